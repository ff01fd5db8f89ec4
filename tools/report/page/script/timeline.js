// The points of packed_timeline.hpp. A point is an index into each of the lists here.

// The holder, and the band, that stands for all the small ones. Any other band has the index of its
// one holder.
const OTHERS = 0;

class Timeline {
  moments = [];
  steps = [];
  times = [];
  reserved = [];
  inUse = [];
  // The bytes of each band, at each point.
  bands;
  // The bands that ever hold anything, from the bottom up.
  stack;
  #holders;
  #changes = [];

  constructor(chart) {
    this.#holders = chart.holders;
    const held = chart.holders.filter((holder, index) => holder.band === index).map(() => 0);
    this.bands = held.map(() => []);
    for (const packed = new Unpacker(chart.timeline.points); packed.hasMore; ) {
      const point = this.moments.length;
      for (const list of [this.moments, this.steps, this.times, this.reserved]) {
        list.push((list.at(-1) ?? 0) + packed.change());
      }
      for (let count = packed.number(); count > 0; count--) {
        const change = { point, holder: chart.holders[packed.number()], bytes: packed.change(), blocks: packed.change() };
        this.#changes.push(change);
        held[change.holder.band] += change.bytes;
      }
      held.forEach((bytes, band) => this.bands[band].push(bytes));
      this.inUse.push(sum(held));
    }
    this.stack = this.#steadiestFirst();
  }

  get length() {
    return this.moments.length;
  }

  // Each landmark has a point of its own.
  pointOf(moment) {
    return countBelow(this.moments, moment);
  }

  // The {holder, bytes, blocks} of those that hold anything, largest first.
  holdingsAt(point) {
    const holdings = new Map(this.#holders.map((holder) => [holder, { holder, bytes: 0, blocks: 0 }]));
    for (const change of this.#changes) {
      if (change.point > point) break;
      const holding = holdings.get(change.holder);
      holding.bytes += change.bytes;
      holding.blocks += change.blocks;
    }
    return [...holdings.values()].filter((each) => each.blocks > 0).sort((a, b) => b.bytes - a.bytes);
  }

  // A band shakes all those above it, so those whose bytes stay longest go at the bottom.
  #steadiestFirst() {
    const gained = this.bands.map(() => 0);
    for (const { holder, bytes } of this.#changes) gained[holder.band] += Math.max(0, bytes);
    const stay = this.bands.map((bytes, band) => (band === OTHERS ? 0 : sum(bytes) / gained[band]));
    return [...this.bands.keys()].filter((band) => gained[band] > 0).sort((a, b) => stay[b] - stay[a]);
  }
}
