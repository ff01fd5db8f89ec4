// Reads what packed_numbers.hpp writes.

class Unpacker {
  static #DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  #text;
  #at = 0;

  constructor(text) {
    this.#text = text;
  }

  get hasMore() {
    return this.#at < this.#text.length;
  }

  // It multiplies, because JavaScript's shifts keep only 32 bits.
  number() {
    const base = Unpacker.#DIGITS.length / 2;
    let number = 0;
    for (let weight = 1; ; weight *= base) {
      const digit = Unpacker.#DIGITS.indexOf(this.#text[this.#at++]);
      number += (digit % base) * weight;
      if (digit < base) return number;
    }
  }

  change() {
    const number = this.number();
    return number % 2 ? -(number + 1) / 2 : number / 2;
  }
}

// Calls `read` with an Unpacker until the text is used up, and gives the results.
function unpackAll(text, read) {
  const unpacker = new Unpacker(text);
  const results = [];
  while (unpacker.hasMore) results.push(read(unpacker));
  return results;
}
