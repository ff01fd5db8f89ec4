"use strict";
// All text goes in through textContent, so nothing from a trace becomes markup.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const AXIS = 72;
let chapter, timeline, memory, blocks, moment, targets = [];

function make(tag, text = "", ...children) {
  const element = document.createElement(tag);
  element.textContent = text;
  element.append(...children);
  return element;
}

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; bytes >= 1024; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit === 0 ? 0 : bytes < 100 ? 2 : 1)} ${units[unit]}`;
}

const sum = (items) => items.reduce((total, each) => total + each.size, 0);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// An indented line is a command.
const prose = (tag, text) =>
  make(tag, "", ...text.split("\n").map((line) => make(line.startsWith(" ") ? "code" : "div", line.trim())));

function fillTable(id, rows, hasBars) {
  const most = Math.max(1, ...rows.map((row) => row[1]));
  $(id).replaceChildren(...rows.map(([label, bytes, remark = ""]) => {
    const row = make("tr", "", make("td", label), make("td", size(bytes)), make("td", remark));
    if (hasBars) {
      const bar = make("div");
      bar.style.width = `${(100 * bytes) / most}%`;
      row.appendChild(make("td", "", bar)).className = "bar";
    }
    return row;
  }));
}

function prepare(canvas, height) {
  const width = canvas.clientWidth;
  canvas.style.height = `${height}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return [pen, width];
}

function drawChart() {
  const [top, floor] = [18, 180];
  const [pen, width] = prepare($("chart"), floor + 18);
  const highest = Math.max(1, ...timeline.reserved, ...timeline.allocated);
  const showsRoom = chapter.room && (chapter.failure || chapter.room < 2 * highest);
  const most = Math.max(highest, showsRoom ? chapter.room : 0);
  const length = timeline.last - timeline.first + 1;
  const x = (at) => AXIS + ((width - AXIS) * (at - timeline.first + 0.5)) / length;
  const y = (bytes) => floor - ((floor - top) * bytes) / most;
  for (const [points, name] of [[timeline.reserved, "idle"], [timeline.allocated, "live"]]) {
    const step = (width - AXIS) / points.length;
    pen.beginPath();
    pen.moveTo(AXIS, floor);
    points.forEach((bytes, i) => [i, i + 1].forEach((edge) => pen.lineTo(AXIS + edge * step, y(bytes))));
    pen.lineTo(width, floor);
    pen.fillStyle = colour(name);
    pen.fill();
  }
  pen.fillStyle = colour("quiet");
  pen.fillText("first event", AXIS, floor + 14);
  if (showsRoom) {
    pen.fillText("room on the card", AXIS, y(chapter.room) - 5);
    pen.fillRect(AXIS, y(chapter.room), width - AXIS, 1);
  }
  pen.textAlign = "right";
  pen.fillText(`event ${(length - 1).toLocaleString("en")}`, width, floor + 14);
  for (const share of [0, 0.5, 1]) pen.fillText(size(most * share), AXIS - 6, y(most * share) + 4);
  pen.fillStyle = colour("fail");
  for (const at of timeline.failures) pen.fillRect(Math.min(x(at), width - 3) - 2, top - 10, 4, floor - top + 10);
  pen.fillStyle = colour("ink");
  pen.fillRect(Math.min(x(moment), width - 3) - 0.5, 0, 1, floor);
}

// Both lists are in address order.
function segmentsNow() {
  const exists = (each) => each.born < moment && moment <= each.born + each.life;
  const segments = [];
  for (const piece of memory.filter(exists)) {
    const last = segments.at(-1);
    if (last?.tag && piece.tag && last.offset + last.size === piece.offset) last.size += piece.size;
    else segments.push({ ...piece, blocks: [] });
  }
  const live = blocks.filter(exists);
  let home = 0;
  for (const block of live) {
    while (home < segments.length && segments[home].offset + segments[home].size <= block.offset) home++;
    if (segments[home]?.offset <= block.offset) segments[home].blocks.push(block);
  }
  return [segments.sort((a, b) => b.size - a.size), live];
}

// Segments flow like words, largest first, all to one scale.
function drawMap(segments) {
  const [row, gap] = [16, 3];
  const width = $("map").clientWidth;
  const scale = (width * Math.min(10, 2 + segments.length / 8)) / Math.max(1, sum(segments));
  const spacing = segments.length > 1000 ? 0 : gap;
  targets = [];
  let cursor = 0;
  for (const segment of segments) {
    const length = Math.max(spacing ? 2 : 0, segment.size * scale);
    if (length <= width && (cursor % width) + length > width) cursor = Math.ceil(cursor / width) * width;
    const used = sum(segment.blocks);
    const isPinned = !segment.tag && 2 * used < segment.size && segment.size - used > 2 << 20;
    const about = `segment of ${size(segment.size)}, ${size(segment.size - used)} of it free`;
    targets.push({ from: cursor, length, name: "idle", text: `A ${about}` });
    for (const block of segment.blocks) {
      const wide = Math.min(length, Math.max(block.size * scale, isPinned ? 5 : 0.5));
      const from = cursor + Math.min(((block.offset - segment.offset) * length) / segment.size, length - wide);
      const text = `${size(block.size)} from ${timeline.places[block.tag]}, in a ${about}`;
      targets.push({ from, length: wide, name: isPinned ? "pin" : "live", text, pins: isPinned && segment.size - used });
    }
    cursor += length + spacing;
  }
  const [pen] = prepare($("map"), Math.max(1, Math.ceil((cursor - spacing) / width - 1e-6)) * (row + gap));
  const colours = { idle: colour("idle"), live: colour("live"), pin: colour("pin") };
  for (const { from, length, name } of targets) {
    pen.fillStyle = colours[name];
    for (let line = Math.floor(from / width); line * width < from + length; line++) {
      pen.fillRect(from - line * width, line * (row + gap), length > 4 && name === "live" ? length - 0.5 : length, row);
    }
  }
  const worst = targets.reduce((a, b) => (b.pins > (a?.pins ?? 0) ? b : a), null);
  $("pointed").textContent = worst ? `Worst pin: ${worst.text}` : "Point at a block to see where it is from.";
  $("map").onpointermove = (event) => {
    const at = Math.floor(event.offsetY / (row + gap)) * width + event.offsetX;
    const target = targets.findLast((each) => each.from <= at && at <= each.from + each.length);
    if (target) $("pointed").textContent = target.text;
  };
}

function showMoment(wanted) {
  wanted = Math.max(timeline.first, Math.min(timeline.last, Math.round(wanted)));
  const nearer = (a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a);
  moment = timeline.stops.length ? timeline.stops.reduce(nearer) : wanted;
  $("moment").value = wanted;
  const [segments, live] = segmentsNow();
  $("now").textContent =
    `After event ${(moment - timeline.first).toLocaleString("en")}: ${size(sum(live))} in use, ${size(sum(segments))} reserved.` +
    (timeline.stops.length ? ` This trace is long, so the map has ${new Set(timeline.stops).size} moments.` : "") +
    (timeline.partial ? " Its smallest blocks are left out." : "");
  const held = new Map();
  for (const block of live) {
    const [bytes, count] = held.get(block.tag) ?? [0, 0];
    held.set(block.tag, [bytes + block.size, count + 1]);
  }
  const rows = [...held].map(([place, [bytes, count]]) => [timeline.places[place], bytes, `×${count}`]);
  fillTable("holders", rows.sort((a, b) => b[1] - a[1]).slice(0, 12), true);
  drawChart();
  drawMap(segments);
}

function unpack(numbers) {
  return Array.from({ length: numbers.length / 5 }, (_, i) => {
    const [born, life, offset, size, tag] = numbers.slice(5 * i, 5 * i + 5);
    return { born, life, offset, size, tag };
  });
}

function showChapter(index) {
  chapter = data.chapters[index];
  timeline = chapter.timeline;
  [memory, blocks] = [unpack(timeline.memory), unpack(timeline.blocks)];
  const [verdict, ...others] = chapter.findings;
  [...$("devices").children].forEach((button, i) => button.setAttribute("aria-pressed", i === index));
  $("source").textContent = `Caulk report on ${chapter.trace}`;
  $("verdict").className = chapter.verdict;
  $("verdict").textContent = chapter.verdict.replace("_", " ");
  $("headline").textContent = chapter.name + verdict.summary.slice(2);
  fillTable("facts", verdict.facts.map((fact) => [fact.label, fact.bytes, fact.remark]));
  $("reasons").replaceChildren(...verdict.evidence.map((text) => prose("p", text)));
  $("evidence").hidden = !verdict.facts.length && !verdict.evidence.length;
  $("advice").replaceChildren(...verdict.advice.split("\n\n").filter(Boolean).map((text) => prose("li", text)));
  $("also").replaceChildren(...others.map((each) => prose("p", `Also: ${each.summary} ${each.advice.split("\n\n")[0]}`)));
  $("action").hidden = !verdict.advice && !others.length;

  const name = (trial, i) => (i ? trial.policy.replace("pytorch:", "") : "your settings");
  const cost = (trial) => [trial.remark, trial.fits && `${(trial.churn_us / 1000).toFixed(0)} ms of churn`].filter(Boolean).join("; ");
  fillTable("trials", chapter.trials.map((trial, i) => [name(trial, i), trial.needs, cost(trial)]).filter((row) => row[1]), true);
  if (!$("trials").children.length) $("trials").append(make("tr", "", make("td", "No replay applies to this trace.")));
  const { reserved, ...parts } = chapter.breakdown;
  $("parts-title").textContent = `The ${size(reserved)} reserved ${chapter.moment}`;
  fillTable("parts", Object.entries(parts).filter((part) => part[1]).map(([key, bytes]) => [key.replace("_", " "), bytes]), true);
  const omitted = data.omitted ? [`${data.omitted} more devices are not shown; caulk diagnose lists them.`] : [];
  $("caveats").replaceChildren(...[...chapter.caveats, ...omitted].map((text) => prose("p", text)));

  Object.assign($("moment"), { min: timeline.first, max: timeline.last });
  $("reset").textContent = `Show it ${chapter.moment}`;
  showMoment(timeline.focus);
}

if (data.chapters.length > 1) {
  data.chapters.forEach((each, index) => {
    $("devices").appendChild(make("button", `${each.name}: ${each.verdict.replace("_", " ")}`)).onclick = () => showChapter(index);
  });
}
$("moment").oninput = () => showMoment(Number($("moment").value));
$("reset").onclick = () => showMoment(timeline.focus);
$("chart").onpointerdown = $("chart").onpointermove = (event) => {
  const share = (event.offsetX - AXIS) / ($("chart").clientWidth - AXIS);
  if (event.buttons) showMoment(timeline.first - 0.5 + share * (timeline.last - timeline.first + 1));
};
onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => showMoment(moment);
showChapter(0);
// The first drawing may have brought a scroll bar, which narrows the page.
showMoment(moment);
