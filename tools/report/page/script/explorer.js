// One device's history, and what the reader has chosen of it. It keeps the chart, the legend, the map
// and the table of holders in step.

class Explorer {
  // Rows in the table of holders, before the one that sums the rest.
  static #MOST_ROWS = 12;

  #data;
  #map;
  #litBand = null;

  constructor(chapter) {
    this.#data = chapter.chart;
    this.timeline = new Timeline(chapter.chart);
    const axes = axesOf(this.timeline, chapter.chart);
    this.viewport = new Viewport(axes[0]);
    this.chart = new StackedChart($("chart"), chapter, this.timeline, this.viewport);
    this.#map = new MemoryMap($("map"), chapter.chart);

    offerChoice($("axes"), axes.map((axis) => axis.name), (i) => this.changeView((view) => view.switchTo(axes[i])));
    $("plot").style.setProperty("--gutter", `${StackedChart.GUTTER}px`);
    $("to-focus").textContent = `Show it ${chapter.moment}`;
    $("chart-notes").textContent = this.#chartNotes();
    $("map").onpointerdown = $("map").onpointermove = (event) => this.#pointAtMap(event);
    $("map").onpointerleave = hideTooltip;
    this.chooseFocus();
  }

  choose(point) {
    this.point = clamp(point, 0, this.timeline.length - 1);
    this.viewport.reveal(this.point);
    this.#map.moveTo(this.timeline.moments[this.point]);
    $("now").textContent = this.#summaryOf(this.point);
    $("moment").setAttribute("aria-valuetext", $("now").textContent);
    $("map-notes").textContent = this.#mapNotes();
    this.#fillLegend();
    this.#fillTable();
    this.draw();
  }

  chooseFocus() {
    this.choose(this.timeline.pointOf(this.#data.focus));
  }

  // By a few pixels, or by one point where that is farther. `direction` is 1 or -1.
  moveChosen(direction) {
    const MOVES_ACROSS = 200;
    const view = this.viewport;
    const reached = view.pointAt(view.middleOf(this.point) + (direction * view.span) / MOVES_ACROSS);
    this.choose(reached === this.point ? reached + direction : reached);
  }

  // `change` is given the Viewport.
  changeView(change) {
    change(this.viewport);
    this.#drawChart();
  }

  // On the middle of the view, if the chosen moment is out of it.
  zoomOnChosen(factor) {
    const share = this.viewport.shareOf(this.viewport.middleOf(this.point));
    this.changeView((view) => view.zoom(factor, share >= 0 && share <= 1 ? share : 0.5));
  }

  draw() {
    this.#drawChart();
    this.#map.draw(this.#litBand);
  }

  // The parts of a tooltip: the moment, the holder under the pointer, and the other bands.
  describeColumn(share, y) {
    const point = this.chart.pointAt(share);
    const pointed = this.chart.bandAt(point, y);
    const bytesOf = (band) => this.timeline.bands[band][point];
    const others = this.#bandsFromTop().filter((band) => band !== pointed && bytesOf(band) > 0);
    const { holders } = this.#data;
    const rows = others.map((band) => withAmount(holderInBrief(holders[band]), bytesOf(band)));
    return [
      make("div", this.#summaryOf(point)),
      pointed !== undefined &&
        make("div.pointed", holderInFull(holders[pointed]), make("span", size(bytesOf(pointed)))),
      rows.length && make("div", ...rows),
    ];
  }

  #drawChart() {
    const view = this.viewport;
    this.chart.draw(this.point, this.#litBand);
    Object.assign($("moment"), { min: view.left, max: view.right, value: view.middleOf(this.point) });
    $("zoom-in").disabled = view.isClosest;
    $("zoom-out").disabled = $("zoom-reset").disabled = view.isWhole;
    $("earlier").disabled = view.isAtStart;
    $("later").disabled = view.isAtEnd;
  }

  #bandsFromTop() {
    return [...this.timeline.stack].reverse();
  }

  #summaryOf(point) {
    const { inUse, reserved } = this.timeline;
    const when = describePoint(this.timeline, this.#data, point);
    return `${when}: ${size(inUse[point])} in use, ${size(reserved[point])} reserved.`;
  }

  #light(band) {
    this.#litBand = band;
    this.draw();
  }

  #fillLegend() {
    const { holders, refusals } = this.#data;
    const key = (kind, text) => make("div.quiet", make(`span.swatch.${kind}`), text);
    const items = this.#bandsFromTop().map((band) => {
      const item = withAmount(holderInBrief(holders[band]), this.timeline.bands[band][this.point], "li");
      item.tabIndex = 0;
      item.title = holders[band].name;
      item.onpointerenter = item.onfocus = () => this.#light(band);
      item.onpointerleave = item.onblur = () => this.#light(null);
      return item;
    });
    this.#litBand = null;
    $("legend").replaceChildren(withAmount(key("reserved", "reserved"), this.timeline.reserved[this.point], "li"), ...items);
    if (refusals.length) $("legend").append(make("li", key("refusal", "a refused request")));
  }

  #fillTable() {
    const holdings = this.timeline.holdingsAt(this.point);
    const shown = holdings.filter((each) => each.holder !== this.#data.holders[OTHERS]).slice(0, Explorer.#MOST_ROWS);
    const rest = holdings.filter((each) => !shown.includes(each));
    const totalOf = (key) => sum(rest.map((each) => each[key]));
    // Not named as in the legend, whose band also has some of the rows above.
    const holder = { name: "the rest", band: OTHERS };
    if (rest.length) shown.push({ holder, bytes: totalOf("bytes"), blocks: totalOf("blocks") });
    fillHolderTable($("holders"), shown);
  }

  #pointAtMap(event) {
    const shape = this.#map.shapeAt(pointerIn($("map"), event));
    if (!shape) {
      hideTooltip();
      return;
    }
    const { block, segment } = shape;
    const kind = segment.isPages ? "run of pages" : "segment";
    const home = `${kind} of ${size(segment.size)}, ${size(segment.free)} of it free`;
    const text = block ? `A block of ${size(block.size)}, in a ${home}` : `A ${home}`;
    showTooltip(event, block && holderInFull(block.holder), make("div", text));
  }

  #chartNotes() {
    const { has_wrapped, are_names_of_refusal, holders, timeline } = this.#data;
    const occasion = are_names_of_refusal ? "at the last refused request" : "at the end";
    return [
      has_wrapped &&
        "The history has wrapped: its oldest events are lost, and the axis counts from the first that is left.",
      holders.some((holder) => holder.through)
        ? `Names were taken ${occasion}; other blocks go by the place that allocated them.`
        : "Blocks go by the place that allocated them.",
      timeline.stretch > 1 &&
        `This history is long: away from the failure or peak, each point is the fullest of ${grouped(timeline.stretch)} events.`,
    ].filter(Boolean).join(" ");
  }

  #mapNotes() {
    const { moments } = this.timeline;
    const { moment, mostStranded } = this.#map;
    const keeper = mostStranded?.blocks.reduce((a, b) => (b.size > a.size ? b : a));
    return [
      moment !== moments[this.point] &&
        `This is the nearest moment that has a map: after event ${grouped(moment - moments[0])}.`,
      this.#data.map.is_partial && "The smallest blocks are left out.",
      keeper
        ? `Most stranded: ${size(mostStranded.free)} of a segment of ${size(mostStranded.size)}. ` +
          `Its largest block is ${size(keeper.size)}, from ${keeper.holder.name}.`
        : "Point at a block to see its holder.",
    ].filter(Boolean).join(" ");
  }
}
