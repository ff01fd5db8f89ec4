// Shows one device at a time, at first the one whose verdict answers for all.

const report = JSON.parse($("data").textContent);
let explorer;

function showChapter(index) {
  showVerdict(report.chapters[index], report.omitted);
  explorer = new Explorer(report.chapters[index]);
  listenToChart(explorer);
}

$("runs").textContent = report.runs;
$("runs").hidden = !report.runs;
offerChoice($("devices"), report.chapters.map((each) => `${each.name}: ${spaced(each.verdict)}`), showChapter);
showChapter(0);

// A canvas follows neither its width, which a scroll bar changes too, nor the colour scheme.
new ResizeObserver(() => explorer.draw()).observe($("chart"));
matchMedia("(prefers-color-scheme: dark)").onchange = () => explorer.draw();
onscroll = hideTooltip;
