// The points of packed_timeline.hpp. A point is an index into each of the lists here.

// As many colours as an eye can tell apart. The holders come largest first, after the one that stands
// for all others, so a large holder's band is its own index.
const OWN_BANDS = 10;
const OTHERS = 0;
const bandOf = (holder) => (holder <= OWN_BANDS ? holder : OTHERS);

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
  #holderCount;
  #changes = [];

  constructor(chart) {
    this.#holderCount = chart.holders.length;
    const held = new Array(Math.min(this.#holderCount, OWN_BANDS + 1)).fill(0);
    this.bands = held.map(() => []);
    for (const packed = new Unpacker(chart.timeline.points); packed.hasMore; ) {
      const point = this.moments.length;
      for (const list of [this.moments, this.steps, this.times, this.reserved]) {
        list.push((list.at(-1) ?? 0) + packed.change());
      }
      for (let count = packed.number(); count > 0; count--) {
        const change = { point, holder: packed.number(), bytes: packed.change(), blocks: packed.change() };
        this.#changes.push(change);
        held[bandOf(change.holder)] += change.bytes;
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

  // Those that hold anything, largest first.
  holdingsAt(point) {
    const holdings = Array.from({ length: this.#holderCount }, (_, holder) => ({ holder, bytes: 0, blocks: 0 }));
    for (const change of this.#changes) {
      if (change.point > point) break;
      holdings[change.holder].bytes += change.bytes;
      holdings[change.holder].blocks += change.blocks;
    }
    return holdings.filter((each) => each.blocks > 0).sort((a, b) => b.bytes - a.bytes);
  }

  // A band shakes all those above it, so those whose bytes stay longest go at the bottom.
  #steadiestFirst() {
    const gained = this.bands.map(() => 0);
    for (const { holder, bytes } of this.#changes) gained[bandOf(holder)] += Math.max(0, bytes);
    const stay = this.bands.map((bytes, band) => (band === OTHERS ? 0 : sum(bytes) / gained[band]));
    return [...this.bands.keys()].filter((band) => gained[band] > 0).sort((a, b) => stay[b] - stay[a]);
  }
}
