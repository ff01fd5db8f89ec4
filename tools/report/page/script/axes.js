// The ways to lay a timeline out from left to right. An axis has:
//   name        for its button
//   edges       where each point begins, strictly ascending, and then where the last one ends
//   ticks(left, right, most)   about `most` of {at, label}, or fewer

function eventAxis(timeline) {
  const edges = timeline.moments.map((moment) => moment - timeline.moments[0]);
  edges.push(edges.at(-1) + 1);
  return {
    name: "Events",
    edges,
    ticks: (left, right, most) =>
      multiplesBetween(roundInterval((right - left) / most), left, right).map((at, i) => ({
        at,
        label: i ? grouped(at) : `event ${grouped(at)}`,
      })),
  };
}

// Spaced as the events are, with a tick where a step begins.
function stepAxis(timeline, chart) {
  const events = eventAxis(timeline);
  const { edges } = events;
  const stepAt = (at) => timeline.steps[clamp(countBelow(edges, at) - 1, 0, timeline.length - 1)];
  const stepsEnd = edges[timeline.pointOf(chart.end) + 1];
  const ticks = (left, right, most) => {
    const [first, last] = [stepAt(left), stepAt(right)];
    const steps = new Set([first, 1, ...multiplesBetween(roundInterval((last - first) / most), first, last)]);
    return [...steps]
      .filter((step) => step >= Math.max(1, first) && step <= last && left < stepsEnd)
      .map((step) => ({ at: edges[countBelow(timeline.steps, step)], label: `step ${grouped(step)}` }));
  };
  return { ...events, name: "Steps", ticks };
}

function timeAxis(timeline) {
  // Many events share a microsecond, and each needs a place of its own.
  const NUDGE = 1e-3;
  const edges = timeline.times.map((time, point) => time + point * NUDGE);
  edges.push(edges.at(-1) + (edges.at(-1) - edges[0]) / timeline.length);
  return {
    name: "Time",
    edges,
    ticks(left, right, most) {
      const interval = roundInterval((right - left) / most);
      return multiplesBetween(interval, left, right).map((at) => ({ at, label: seconds(at, interval) }));
    },
  };
}

const hasTimes = (timeline) => timeline.times.at(-1) > timeline.times[0];

// The most telling comes first.
function axesOf(timeline, chart) {
  const steps = chart.timeline.has_steps && stepAxis(timeline, chart);
  return [steps, hasTimes(timeline) && timeAxis(timeline), eventAxis(timeline)].filter(Boolean);
}

// Where a point is on every axis, as in "Step 3, at 1.204 s, after event 512".
function describePoint(timeline, chart, point) {
  const MILLISECOND = 1000;
  const [moment, step] = [timeline.moments[point], timeline.steps[point]];
  const event = moment - timeline.moments[0];
  const text = [
    chart.timeline.has_steps && moment <= chart.end && (step ? `step ${grouped(step)}` : "before step 1"),
    hasTimes(timeline) && `at ${seconds(timeline.times[point], MILLISECOND)}`,
    `after event ${grouped(event)}`,
  ].filter(Boolean).join(", ");
  return text[0].toUpperCase() + text.slice(1);
}
