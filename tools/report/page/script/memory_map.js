// Draws the segments and blocks of packed_map.hpp at one moment, and tells what is at a place on it.

function unpackLifespans(text) {
  let address = 0;
  return unpackAll(text, (packed) => {
    address += packed.number();
    const from = packed.number();
    return { address, from, until: from + packed.number(), size: packed.number(), tag: packed.number() };
  });
}

// Pages can be released one by one, and a gap no larger than a small segment is not worth a remark.
function isStranded(segment) {
  const SMALL_SEGMENT = 2 << 20;
  return !segment.isPages && segment.blocks.length > 0 && 2 * segment.free > segment.size && segment.free > SMALL_SEGMENT;
}

class MemoryMap {
  // In CSS pixels.
  static #ROW = 16;
  static #GAP = 3;

  #canvas;
  #reserved;
  #blocks;
  #stops;
  // The moment that it shows, and the segments then, largest first.
  moment;
  #segments;
  // The last drawing, as {from, length, segment, block}, along its rows joined end to end.
  #shapes;

  constructor(canvas, { map, holders }) {
    this.#canvas = canvas;
    this.#reserved = unpackLifespans(map.reserved);
    this.#blocks = unpackLifespans(map.blocks).map((block) => ({ ...block, holder: holders[block.tag] }));
    this.#stops = unpackAll(map.stops, (packed) => packed.number());
  }

  // Goes to the wanted moment, or to the nearest one that the map has.
  moveTo(wanted) {
    const nearer = (a, b) => (Math.abs(b - wanted) < Math.abs(a - wanted) ? b : a);
    this.moment = this.#stops.length ? this.#stops.reduce(nearer) : wanted;
    const exists = (each) => each.from <= this.moment && this.moment < each.until;
    const endOf = (each) => each.address + each.size;
    const segments = [];
    for (const { address, size, tag } of this.#reserved.filter(exists)) {
      const last = segments.at(-1);
      if (last?.isPages && tag && endOf(last) === address) last.size += size;
      else segments.push({ address, size, isPages: tag === 1, blocks: [] });
    }
    let home = 0;
    for (const block of this.#blocks.filter(exists)) {
      while (home < segments.length && endOf(segments[home]) <= block.address) home++;
      if (segments[home]?.address <= block.address) segments[home].blocks.push(block);
    }
    for (const segment of segments) segment.free = segment.size - sum(segment.blocks.map((block) => block.size));
    this.#segments = segments.sort((a, b) => b.size - a.size);
  }

  // Undefined if none is stranded.
  get mostStranded() {
    return this.#segments.filter(isStranded).sort((a, b) => b.free - a.free)[0];
  }

  shapeAt({ x, y }) {
    const at = Math.floor(y / (MemoryMap.#ROW + MemoryMap.#GAP)) * this.#canvas.clientWidth + x;
    return this.#shapes.findLast((shape) => shape.from <= at && at <= shape.from + shape.length);
  }

  // `litBand` is null, or the one band that is not faded.
  draw(litBand) {
    // In pixels. A block wider than this can spare a hairline to part it from the next.
    const WIDE = 4;
    const width = Math.max(1, this.#canvas.clientWidth);
    const pitch = MemoryMap.#ROW + MemoryMap.#GAP;
    const rows = this.#layOut(width);
    const pen = penFor(this.#canvas, rows * pitch);
    const [idle, hatching] = [colour("idle"), MemoryMap.#hatching(pen)];
    // Asking for a colour is slow, and there may be many thousands of blocks.
    const bandColours = [];
    const colourOf = ({ band }) => (bandColours[band] ??= bandColour(band));
    for (const { from, length, segment, block } of this.#shapes) {
      pen.fillStyle = block ? colourOf(block.holder) : isStranded(segment) ? hatching : idle;
      pen.globalAlpha = litBand === null || block?.holder.band === litBand ? 1 : FADED;
      for (let row = Math.floor(from / width); row * width < from + length; row++) {
        pen.fillRect(from - row * width, row * pitch, block && length > WIDE ? length - 0.5 : length, MemoryMap.#ROW);
      }
    }
  }

  // Segments flow like words, all to one scale. Gives the count of rows.
  #layOut(width) {
    // Beyond this many, the gaps would take more room than the segments.
    const MOST_SPACED = 1000;
    // In pixels, so that even the smallest shows, and one that strands a segment stands out.
    const [LEAST_SEGMENT, LEAST_BLOCK, LEAST_STRANDING_BLOCK] = [2, 0.5, 5];
    const segments = this.#segments;
    const rowsOfBytes = Math.min(10, 2 + segments.length / 8);
    const scale = (width * rowsOfBytes) / Math.max(1, sum(segments.map((segment) => segment.size)));
    const spacing = segments.length > MOST_SPACED ? 0 : MemoryMap.#GAP;
    this.#shapes = [];
    let cursor = 0;
    for (const segment of segments) {
      const length = Math.max(spacing ? LEAST_SEGMENT : 0, segment.size * scale);
      if (length <= width && (cursor % width) + length > width) cursor = Math.ceil(cursor / width) * width;
      this.#shapes.push({ from: cursor, length, segment });
      const least = isStranded(segment) ? LEAST_STRANDING_BLOCK : LEAST_BLOCK;
      for (const block of segment.blocks) {
        const wide = Math.min(length, Math.max(block.size * scale, least));
        const offset = Math.min(((block.address - segment.address) * length) / segment.size, length - wide);
        this.#shapes.push({ from: cursor + offset, length: wide, segment, block });
      }
      cursor += length + spacing;
    }
    return Math.max(1, Math.ceil(Math.round(cursor - spacing) / width));
  }

  // Any plain colour could be taken for a holder's.
  static #hatching(pen) {
    const SIDE = 6;
    const tile = Object.assign(make("canvas"), { width: SIDE, height: SIDE }).getContext("2d");
    tile.fillStyle = colour("idle");
    tile.fillRect(0, 0, SIDE, SIDE);
    tile.fillStyle = colour("stranded");
    for (let y = 0; y < SIDE; y++) {
      for (const x of [SIDE - 1 - y, (SIDE - y) % SIDE]) tile.fillRect(x, y, 1, 1);
    }
    return pen.createPattern(tile.canvas, "repeat");
  }
}
