// Draws the stacked timeline, and tells what is at a place on it.

class StackedChart {
  // In CSS pixels: room for a size on the left, a label above, and the ticks below.
  static GUTTER = 60;
  static TOP = 20;
  static FLOOR = 270;
  static HEIGHT = 292;
  // Half the width of the mark of a refusal, which is often at the right edge.
  static #MARK = 6;
  // Enough for "event 1,000,000".
  static #TICK_SPACING = 110;

  #canvas;
  #chapter;
  #timeline;
  #viewport;
  // The point in each column of device pixels, as last drawn.
  #columns;
  // The bytes at the top, as last drawn.
  #ceiling;

  constructor(canvas, chapter, timeline, viewport) {
    this.#canvas = canvas;
    this.#chapter = chapter;
    this.#timeline = timeline;
    this.#viewport = viewport;
  }

  get width() {
    return Math.max(1, this.#canvas.clientWidth - StackedChart.GUTTER - StackedChart.#MARK);
  }

  shareAt(x) {
    return clamp((x - StackedChart.GUTTER) / this.width, 0, 1);
  }

  xOf(share) {
    return StackedChart.GUTTER + share * this.width;
  }

  pointAt(share) {
    return this.#columns[Math.min(Math.floor(share * this.#columns.length), this.#columns.length - 1)];
  }

  // Undefined above the stack.
  bandAt(point, y) {
    let bytes = 0;
    return this.#timeline.stack.find((band) => this.#yOf((bytes += this.#timeline.bands[band][point])) < y);
  }

  // `litBand` is null, or the one band that is not faded.
  draw(chosenPoint, litBand) {
    const pen = penFor(this.#canvas, StackedChart.HEIGHT);
    const { inUse, reserved } = this.#timeline;
    const { room, failure } = this.#chapter;
    this.#columns = this.#viewport.columns(Math.ceil(this.width * devicePixelRatio), inUse);
    const highest = Math.max(1, ...this.#columns.map((point) => Math.max(inUse[point], reserved[point])));
    // A distant limit would flatten the chart, which is worth it only to show a failure whole.
    const showsRoom = room && (room < 2 * highest || (failure && this.#viewport.isWhole));
    this.#ceiling = Math.max(highest, showsRoom ? room : 0);

    this.#drawSizes(pen);
    this.#drawTicks(pen);
    this.#drawBands(pen, litBand);
    this.#drawReserved(pen);
    if (showsRoom) this.#drawRoom(pen, room);
    this.#drawCursor(pen, chosenPoint);
    for (const moment of this.#chapter.chart.refusals) this.#drawRefusal(pen, this.#timeline.pointOf(moment));
  }

  #yOf(bytes) {
    return StackedChart.FLOOR - ((StackedChart.FLOOR - StackedChart.TOP) * bytes) / this.#ceiling;
  }

  #drawSizes(pen) {
    const MOST_LINES = 6;
    const interval = Math.max(1, 2 ** Math.ceil(Math.log2(this.#ceiling / MOST_LINES)));
    pen.textAlign = "right";
    for (const bytes of multiplesBetween(interval, 0, this.#ceiling)) {
      const y = Math.round(this.#yOf(bytes));
      pen.fillStyle = colour("rule");
      pen.fillRect(StackedChart.GUTTER, y, this.width, 1);
      pen.fillStyle = colour("quiet");
      pen.fillText(size(bytes).replace(/\.?0+ (?=.iB)/, " "), StackedChart.GUTTER - 6, y + 4);
    }
  }

  // A label follows its tick. One that would touch the one before, or leave the chart, is left out.
  #drawTicks(pen) {
    const { axis, left, right } = this.#viewport;
    const PADDING = 4;
    pen.textAlign = "left";
    pen.fillStyle = colour("quiet");
    let free = 0;
    for (const { at, label } of axis.ticks(left, right, Math.max(2, this.width / StackedChart.#TICK_SPACING))) {
      const x = Math.round(this.xOf(Math.max(0, this.#viewport.shareOf(at))));
      const end = x + pen.measureText(label).width + PADDING;
      const hasLabel = x >= free && end <= this.xOf(1);
      if (at >= left) pen.fillRect(x, StackedChart.FLOOR, 1, hasLabel ? 4 * PADDING : PADDING);
      if (!hasLabel) continue;
      pen.fillText(label, x + PADDING, StackedChart.FLOOR + 4 * PADDING);
      free = end + PADDING;
    }
  }

  #traceOutline(pen, bytesOfColumns) {
    pen.beginPath();
    bytesOfColumns.forEach((bytes, column) => {
      for (const edge of [column, column + 1]) pen.lineTo(StackedChart.GUTTER + edge / devicePixelRatio, this.#yOf(bytes));
    });
  }

  // From the top down, each filled to the floor, so that no seam shows between two.
  #drawBands(pen, litBand) {
    const { stack, bands, inUse } = this.#timeline;
    let tops = this.#columns.map((point) => inUse[point]);
    for (const band of [...stack].reverse()) {
      this.#traceOutline(pen, tops);
      pen.lineTo(this.xOf(1), StackedChart.FLOOR);
      pen.lineTo(this.xOf(0), StackedChart.FLOOR);
      pen.fillStyle = bandColour(band);
      pen.fill();
      if (litBand !== null && band !== litBand) {
        pen.fillStyle = colour("card");
        pen.globalAlpha = 1 - FADED;
        pen.fill();
        pen.globalAlpha = 1;
      }
      tops = tops.map((bytes, column) => bytes - bands[band][this.#columns[column]]);
    }
  }

  #drawReserved(pen) {
    this.#traceOutline(pen, this.#columns.map((point) => this.#timeline.reserved[point]));
    pen.strokeStyle = colour("ink");
    pen.lineWidth = 1.25;
    pen.stroke();
  }

  #drawRoom(pen, room) {
    const y = Math.round(this.#yOf(room));
    pen.fillStyle = pen.strokeStyle = colour("quiet");
    pen.fillText(`room on the card: ${size(room)}`, this.xOf(0), y - 5);
    pen.lineWidth = 1;
    pen.setLineDash([4, 4]);
    pen.beginPath();
    for (const share of [0, 1]) pen.lineTo(this.xOf(share), y - 0.5);
    pen.stroke();
  }

  // Null if it is out of view.
  #xOfPoint(point) {
    const view = this.#viewport;
    if (view.axis.edges[point + 1] <= view.left || view.axis.edges[point] >= view.right) return null;
    return Math.floor(this.xOf(clamp(view.shareOf(view.middleOf(point)), 0, 1))) + 0.5;
  }

  #drawCursor(pen, point) {
    const x = this.#xOfPoint(point);
    if (x === null) return;
    pen.fillStyle = colour("ink");
    pen.fillRect(x - 0.5, 0, 1, StackedChart.FLOOR);
  }

  // Above the chart, since a line through it would hide the very peak that failed.
  #drawRefusal(pen, point) {
    const x = this.#xOfPoint(point);
    if (x === null) return;
    pen.beginPath();
    pen.lineTo(x - StackedChart.#MARK, 0);
    pen.lineTo(x + StackedChart.#MARK, 0);
    pen.lineTo(x, 2 * StackedChart.#MARK);
    pen.fillStyle = colour("fail");
    pen.fill();
  }
}
