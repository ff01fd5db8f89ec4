// Arithmetic, and numbers as words.

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

// How many of the ascending numbers are less than `value`.
function countBelow(numbers, value) {
  let [low, high] = [0, numbers.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The least of 1, 2, 5, 10, 20 and so on that is no less than `least`.
function roundInterval(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, least)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function multiplesBetween(interval, from, to) {
  const first = Math.ceil(from / interval);
  return Array.from({ length: Math.floor(to / interval) - first + 1 }, (_, i) => (first + i) * interval);
}

const grouped = (number) => number.toLocaleString("en");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

// As the command line writes it.
function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; bytes >= 1024; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit === 0 ? 0 : bytes < 100 ? 2 : 1)} ${units[unit]}`;
}

// With enough decimals to tell apart two times that differ by `precision`. Both are microseconds.
function seconds(time, precision) {
  const digits = clamp(6 - Math.floor(Math.log10(precision)), 0, 6);
  return `${(time / 1e6).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })} s`;
}
