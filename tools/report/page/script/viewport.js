// The part of an axis that is in view, from `left` to `right`.

class Viewport {
  // In events, or in microseconds, which is as close as two events come. A closer view shows no more.
  static #LEAST_SPAN = 8;

  constructor(axis) {
    this.axis = axis;
    this.reset();
  }

  get span() {
    return this.right - this.left;
  }

  get isAtStart() {
    return this.left <= this.axis.edges[0];
  }

  get isAtEnd() {
    return this.right >= this.axis.edges.at(-1);
  }

  get isWhole() {
    return this.isAtStart && this.isAtEnd;
  }

  // Rounding may leave the span a little over the least.
  get isClosest() {
    return this.span <= 1.001 * Viewport.#LEAST_SPAN;
  }

  // A share is a position as a fraction of the view's width.
  shareOf(position) {
    return (position - this.left) / this.span;
  }

  positionOf(share) {
    return this.left + share * this.span;
  }

  middleOf(point) {
    return (this.axis.edges[point] + this.axis.edges[point + 1]) / 2;
  }

  pointAt(position) {
    const { edges } = this.axis;
    const next = countBelow(edges, position);
    return clamp(edges[next] === position ? next : next - 1, 0, edges.length - 2);
  }

  reset() {
    [this.left, this.right] = [this.axis.edges[0], this.axis.edges.at(-1)];
  }

  // As near to that as the axis allows.
  show(left, right) {
    const [start, end] = [this.axis.edges[0], this.axis.edges.at(-1)];
    const span = Math.max(right - left, Viewport.#LEAST_SPAN);
    const middle = (left + right) / 2;
    this.left = Math.max(start, Math.min(middle - span / 2, end - span));
    this.right = Math.min(end, Math.max(middle + span / 2, start + span));
  }

  // What is at `share` stays there.
  zoom(factor, share) {
    const anchor = this.positionOf(share);
    const span = Math.max(this.span / factor, Viewport.#LEAST_SPAN);
    this.show(anchor - share * span, anchor + (1 - share) * span);
  }

  pan(share) {
    this.show(this.positionOf(share), this.positionOf(share + 1));
  }

  reveal(point) {
    const share = this.shareOf(this.middleOf(point));
    if (share < 0 || share > 1) this.pan(share - 0.5);
  }

  // Changes the axis, and keeps in view the points that were.
  switchTo(axis) {
    const first = this.pointAt(this.left);
    const end = countBelow(this.axis.edges, this.right);
    this.axis = axis;
    this.show(axis.edges[first], axis.edges[end]);
  }

  // The point for each of `count` columns: the fullest that begins in it, or else the one that
  // runs through it. So every column is a real moment, and no peak is lost.
  columns(count, inUse) {
    const { edges } = this.axis;
    let next = countBelow(edges, this.left);
    return Array.from({ length: count }, (_, column) => {
      const end = this.positionOf((column + 1) / count);
      const first = next;
      let fullest = Math.max(0, first - 1);
      for (; next < inUse.length && edges[next] < end; next++) {
        if (next === first || inUse[next] >= inUse[fullest]) fullest = next;
      }
      return fullest;
    });
  }
}
