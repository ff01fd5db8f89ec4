// Turns the pointer, the wheel, the keys and the buttons into calls on an Explorer.

const ZOOM_STEP = 2;
// Half of what was in view stays in view.
const PAN_STEP = 0.5;

// A click chooses a moment, and a drag chooses what to zoom to.
function listenToPointer(explorer) {
  // In pixels. A hand slips this far in a click.
  const LEAST_DRAG = 5;
  const [canvas, selection, { chart }] = [$("chart"), $("selection"), explorer];
  const shareOf = (event) => chart.shareAt(pointerIn(canvas, event).x);
  let start = null;
  const draggedTo = (event) => [start, shareOf(event)].sort((a, b) => a - b);
  const isDrag = ([from, to]) => (to - from) * chart.width >= LEAST_DRAG;
  const stop = () => {
    start = null;
    selection.hidden = true;
    hideTooltip();
  };

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    start = shareOf(event);
    // Only a real pointer can be captured.
    if (event.isTrusted) canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (start === null) {
      showTooltip(event, ...explorer.describeColumn(shareOf(event), pointerIn(canvas, event).y));
      return;
    }
    const [from, to] = draggedTo(event);
    hideTooltip();
    selection.hidden = !isDrag([from, to]);
    selection.style.left = `${chart.xOf(from)}px`;
    selection.style.width = `${(to - from) * chart.width}px`;
    selection.style.height = `${StackedChart.FLOOR}px`;
  };
  canvas.onpointerup = (event) => {
    if (start === null) return;
    const [from, to] = draggedTo(event);
    stop();
    if (isDrag([from, to])) explorer.changeView((view) => view.show(view.positionOf(from), view.positionOf(to)));
    else explorer.choose(chart.pointAt(from));
  };
  canvas.onpointercancel = canvas.onpointerleave = stop;
  canvas.ondblclick = () => explorer.changeView((view) => view.reset());
}

function listenToWheel(explorer) {
  // A notch of the wheel is about 100 pixels, or 3 lines.
  const [PIXELS_TO_DOUBLE, PIXELS_PER_LINE] = [200, 33];
  const { chart, viewport } = explorer;
  $("chart").onwheel = (event) => {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_LINE;
    const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    // With nothing to do here, the wheel goes on scrolling the page.
    if (viewport.isWhole && (isSideways || event.deltaY >= 0)) return;
    event.preventDefault();
    hideTooltip();
    const share = chart.shareAt(pointerIn($("chart"), event).x);
    if (isSideways) explorer.changeView((view) => view.pan((unit * (event.deltaX || event.deltaY)) / chart.width));
    else explorer.changeView((view) => view.zoom(2 ** ((-unit * event.deltaY) / PIXELS_TO_DOUBLE), share));
  };
}

function listenToButtonsAndKeys(explorer) {
  $("zoom-in").onclick = () => explorer.zoomOnChosen(ZOOM_STEP);
  $("zoom-out").onclick = () => explorer.zoomOnChosen(1 / ZOOM_STEP);
  $("zoom-reset").onclick = () => explorer.changeView((view) => view.reset());
  $("earlier").onclick = () => explorer.changeView((view) => view.pan(-PAN_STEP));
  $("later").onclick = () => explorer.changeView((view) => view.pan(PAN_STEP));
  $("to-focus").onclick = () => explorer.chooseFocus();
  $("moment").oninput = () => explorer.choose(explorer.viewport.pointAt($("moment").valueAsNumber));

  const press = (id) => () => $(id).click();
  const keys = {
    "+": press("zoom-in"),
    "=": press("zoom-in"),
    "-": press("zoom-out"),
    0: press("zoom-reset"),
    Escape: press("zoom-reset"),
    ArrowLeft: (event) => (event.shiftKey ? $("earlier").click() : explorer.moveChosen(-1)),
    ArrowRight: (event) => (event.shiftKey ? $("later").click() : explorer.moveChosen(1)),
  };
  $("plot").onkeydown = (event) => {
    // With a modifier, these keys are the browser's own zoom and history.
    if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key](event);
  };
}

function listenToChart(explorer) {
  listenToPointer(explorer);
  listenToWheel(explorer);
  listenToButtonsAndKeys(explorer);
}
