// Unpacks the data that html.c, stack_list.c and samples.c write. Times are in milliseconds.
"use strict";

/**
 * @typedef {"after" | "before"} Side
 * @typedef {Record<Side, Float64Array>} Values
 * @typedef {{start: number, end: number}} Span
 * @typedef {Span & {load: number, process: string, function: string}} Mark
 * @typedef {{slices: string, step: number}} PackedSlices
 *
 * @typedef {object} SideFacts
 * @property {string} host
 * @property {string} time
 * @property {number} duration in nanoseconds
 * @property {number} total
 * @property {string} [unit] what the values count, if not samples or microseconds
 * @property {number} weight the load that a value of 1 amounts to, or 0 if that is not known
 *
 * @typedef {object} PageData
 * @property {"cpu" | "offcpu" | "lock"} mode
 * @property {string[]} waits the names of their kinds, of which the first is idle
 * @property {boolean} showsAll
 * @property {boolean} isAbsolute
 * @property {Partial<State>} view to open with
 * @property {string} filter
 * @property {SideFacts} [before]
 * @property {SideFacts} after
 * @property {{options: string, process: string, losses: string, marks: Mark[]}} [history]
 * @property {string} kinds
 * @property {string[]} names
 * @property {[number, string][]} paths
 * @property {{name: string, option: string}[]} processes
 * @property {string} stacks
 * @property {number} frameCount
 * @property {boolean} [isFolded]
 * @property {[number, number][]} [zones]
 * @property {PackedSlices} [loads]
 * @property {PackedSlices} [times]
 */

/** @type {Side[]} */
const SIDES = ["before", "after"];
const NO_NAME = -1;
const IDLE = 0;

/** Reads what packing.h describes. */
class NumberReader {
  /** @param {string} text */
  constructor(text) {
    this.letters = new TextEncoder().encode(text);
    this.at = 0;
  }

  next() {
    for (let number = 0, unit = 1; ; unit *= 30) {
      const letter = this.letters[this.at++];
      const digit = letter - 35 - Number(letter > 60) - Number(letter > 92);
      if (!(digit >= 60)) return number + digit * unit;
      number += (digit - 60) * unit;
    }
  }

  signed() {
    const number = this.next();
    return number % 2 ? -(number + 1) / 2 : number / 2;
  }
}

/** The distinct stacks. Each is known by its place. */
class Stacks {
  /** @param {PageData} data */
  constructor(data) {
    const reader = new NumberReader(data.stacks), count = reader.next();
    this.count = count;
    this.names = [...data.names];
    this.kinds = [...data.kinds];
    /** How many frames from the root are those of the stack before. */
    this.shared = new Int32Array(count);
    /** Where its other frames end in `frames`. Each is twice a name, plus 1 if it is hidden. */
    this.ends = new Int32Array(count);
    this.frames = new Int32Array(data.frameCount);
    this.process = new Int32Array(count);
    this.wait = new Int8Array(count).fill(-1);
    /** How many frames lie inside the one that waits. */
    this.site = new Int32Array(count);
    /** @type {Values} */
    this.values = { after: new Float64Array(count), before: new Float64Array(count) };
    /** @type {Map<number, number>} */
    this.roots = new Map();

    for (let stack = 0, at = 0; stack < count; stack++) {
      const first = at;
      this.shared[stack] = reader.next();
      for (let left = reader.next(); left > 0; left--) this.frames[at++] = reader.next() - 2;
      if (!this.shared[stack] && this.frames[first] >= 0)
        this.frames[first] = 2 * this.rootName(this.frames[first] / 2);
      this.ends[stack] = at;
      this.process[stack] = reader.next();
      if (data.waits.length) [this.wait[stack], this.site[stack]] = [reader.next(), reader.next()];
      this.values.after[stack] = reader.next();
      if (data.before) this.values.before[stack] = reader.next();
    }
  }

  /**
   * A thread may have the name of a function, so root frames get names of their own.
   * @param {number} name
   */
  rootName(name) {
    const root = this.roots.get(name) ?? this.names.push(this.names[name]) - 1;
    this.roots.set(name, root);
    this.kinds[root] = "r";
    return root;
  }
}

/**
 * An interval, or a run of them. A value of 1 stands for `valueTime`, which is 0 if not known. Its
 * keys and values run from `first` up to `last`.
 * @typedef {Span & Record<"middle" | "recorded" | "valueTime" | "first" | "last", number>} Slice
 */

/** Values by time and by key. */
class Slices {
  /** @param {PackedSlices} packed */
  constructor({ slices, step }) {
    const reader = new NumberReader(slices), fields = [0, 0, 0, 0];
    this.step = step;
    this.keys = new Int32Array(slices.length);
    this.values = new Float64Array(slices.length);
    /** @type {Slice[]} */
    this.all = [];
    for (let end = 0, last = 0; reader.at < slices.length;) {
      for (let i = 0; i < fields.length; i++) fields[i] += reader.signed();
      const [gap, length, missing, nanoseconds] = fields, start = end + gap, first = last;
      end = start + length;
      last += reader.next();
      this.all.push({ start, end, middle: start + length / 2, first, last,
        recorded: Math.max(length - missing, 1), valueTime: nanoseconds / 1e6 });
      for (let at = first, key = -1; at < last; at++) {
        const head = reader.next(), small = head & 3;
        this.keys[at] = key += (head >>> 2) + 1;
        this.values[at] = small < 3 ? small + 1 : reader.next() + 4;
      }
    }
  }

  /**
   * Adds a slice's values, times `factor`, to `sums`. Returns what it has added under the keys that
   * have a 1 in `counted`, or under all.
   * @param {Slice} slice @param {Float64Array} sums @param {Uint8Array} [counted]
   */
  add({ first, last }, sums, factor = 1, counted) {
    const { keys, values } = this;
    let sum = 0;
    for (let at = first; at < last; at++) {
      sums[keys[at]] += factor * values[at];
      if (!counted || counted[keys[at]]) sum += values[at];
    }
    return factor * sum;
  }

  /**
   * As in cprof report, a slice belongs to the range that holds its middle.
   * @param {Span} range
   */
  within({ start, end }) {
    return this.all.filter(({ middle }) => middle >= start && middle < end);
  }
}

/** @param {Span[]} spans @returns {Span} */
function spanOf(spans) {
  return { start: spans.reduce((first, { start }) => Math.min(first, start), Infinity),
    end: spans.reduce((last, { end }) => Math.max(last, end), -Infinity) };
}

/** All that a page knows. */
class Profile {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.stacks = new Stacks(data);
    this.paths = new Map(data.paths);
    /** By twice the place of a process, plus 1 for its idle waits. */
    this.loads = data.loads && new Slices(data.loads);
    /** By stack. */
    this.times = data.times && new Slices(data.times);
    this.isWait = data.mode !== "cpu";
    this.hasInterpreter = /[pvs]/.test(data.kinds);
    this.canHideIdle =
      this.stacks.wait.includes(IDLE) && this.stacks.wait.some(kind => kind > IDLE);
  }

  /**
   * The distance from UTC where the page was written.
   * @param {number} time
   */
  zoneAt(time) {
    const zones = this.data.zones ?? [];
    return (zones.filter(([from]) => from <= time).pop() ?? zones[0])[1];
  }

  /**
   * The day and the time of day.
   * @param {number} time
   */
  spellTime(time) {
    return new Date(time + this.zoneAt(time)).toISOString().slice(0, 23).split("T");
  }

  /** @param {Span} span */
  spellSpan({ start, end }) {
    const size = end - start < 5000 && (end - start + 50) % 1000 > 100 ? 10 : 8;
    const [[day, from], [lastDay, to]] = [this.spellTime(start), this.spellTime(end)];
    const otherDay = day === lastDay ? "" : `${lastDay} `;
    return `${day} ${from.slice(0, size)} to ${otherDay}${to.slice(0, size)}`;
  }
}
