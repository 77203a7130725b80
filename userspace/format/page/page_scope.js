// Which samples the graph and the table show, and in what unit.

const DEVIATIONS = 3;
const WAIT_OF_ONE_SAMPLE = 10000;

/** The samples of the selected time and process. */
class Scope {
  /** @param {Profile} profile @param {State} state */
  constructor(profile, state) {
    const { data, stacks, loads, times } = profile;
    this.process = data.processes.findIndex(({ name }) => name === state.process);
    this.hidesIdle = profile.canHideIdle && !state.idle;
    this.values = bySide(side => stacks.values[side].slice());
    /** The load that a value of 1 amounts to, or 0. */
    this.weights = { after: data.after.weight, before: data.before?.weight ?? 0 };
    this.selection = times ? readSpan(state.since, state.until) : null;
    /** The longer time that stands for the selection, where the stacks have no finer. */
    this.widened = null;
    this.compares = false;
    this.mixesRates = mixesRates(times?.all ?? []);
    if (loads && times && this.selection)
      this.select(data.after, loads, times, this.selection, Boolean(state.compare));
    /** @type {Side[]} */
    this.sides = data.before || this.compares ? SIDES : ["after"];
    this.totals = { after: 0, before: 0 };
    this.hiddenIdle = 0;
    for (const side of this.sides) this.filter(stacks, side);
  }

  /**
   * @param {SideFacts} whole @param {Slices} loads @param {Slices} times @param {Span} range
   * @param {boolean} compares
   */
  select(whole, loads, times, range, compares) {
    // Where the load was summed too, the page does not know which intervals the range has.
    const fine = loads.step ? [range.start + 2, range.end - 2].map(at => ({ start: at, end: at })) :
      loads.within(range);
    const edges = [...fine.slice(0, 1), ...fine.slice(-1)];
    const chosen = times.all.filter(slice => slice.middle >= range.start &&
      slice.middle < range.end || edges.some(edge => holds(slice, edge)));
    if (chosen.length && !holds(loads.step ? range : spanOf(fine), spanOf(chosen)))
      this.widened = spanOf(chosen);
    const all = this.values.after, after = new Float64Array(all.length);
    let value = 0, time = 0;
    for (const slice of chosen) {
      const added = times.add(slice, after);
      value += added;
      time += added * slice.valueTime;
    }
    const recorded = recordedTime(chosen), rest = recordedTime(times.all) - recorded;
    this.compares = compares && recorded > 0 && rest > 0;
    const isChosen = new Set(chosen);
    this.mixesRates = mixesRates(chosen) ||
      this.compares && mixesRates(times.all.filter(slice => !isChosen.has(slice)));
    const before = this.compares ? all : this.values.before;
    for (let stack = 0; this.compares && stack < all.length; stack++) before[stack] -= after[stack];
    this.values = { after, before };
    // A side with no samples gets the mean rate, which then does not matter.
    const usual = whole.weight * (recorded + rest), restValue = whole.total - value;
    const restTime = Math.max(usual * whole.total - time, 0);
    this.weights = { after: recorded && (value ? time / value : usual) / recorded,
      before: rest && (restValue ? restTime / restValue : usual) / rest };
  }

  /** @param {Stacks} stacks @param {Side} side */
  filter({ process, wait }, side) {
    const values = this.values[side];
    for (let stack = 0; stack < values.length; stack++) {
      if (this.process >= 0 && process[stack] !== this.process) {
        values[stack] = 0;
      } else if (this.hidesIdle && wait[stack] === IDLE) {
        this.hiddenIdle += values[stack];
        values[stack] = 0;
      }
      this.totals[side] += values[stack];
    }
  }
}

/**
 * Times are rounded to milliseconds.
 * @param {Span} outer @param {Span} inner
 */
const holds = (outer, inner) => outer.start <= inner.start + 1 && inner.end <= outer.end + 1;

/** @param {Slice[]} slices */
const mixesRates = slices => slices.filter(({ first, last }) => first < last).some(
  ({ valueTime }, _, [other]) => Math.abs(valueTime - other.valueTime) > valueTime / 100);

/** @param {Slice[]} slices */
const recordedTime = slices => slices.reduce((sum, { recorded }) => sum + recorded, 0);

/** Amounts and changes: shares of each side's total, or loads as in cprof diff --absolute. */
class Measure {
  /** @param {Profile} profile @param {Scope} scope @param {boolean} isAbsolute */
  constructor(profile, scope, isAbsolute) {
    const { totals, weights, sides } = scope;
    this.profile = profile;
    this.totals = totals;
    this.isDiff = sides.length > 1;
    this.isAbsolute = isAbsolute && this.isDiff;
    this.isLoad = sides.every(side => weights[side] > 0);
    this.unit = profile.isWait ? "threads" : "CPUs";
    this.weights = this.isLoad ? weights : { after: 1, before: 1 };
  }

  /** @param {number} value @param {Side} side */
  share(value, side) {
    return value / (this.totals[side] || 1);
  }

  /** @param {number} value @param {Side} side */
  amount(value, side) {
    return this.isAbsolute ? value * this.weights[side] : this.share(value, side);
  }

  /** @param {number} after @param {number} before */
  change(after, before) {
    const old = this.amount(before, "before"), change = this.amount(after, "after") - old;
    return Math.abs(change) > old * 1e-9 ? change : 0;
  }

  /**
   * Whether sampling alone could have made an absolute change. comparison.c gives the reasons.
   * @param {number} after @param {number} before
   */
  isNoise(after, before) {
    const sample = this.profile.isWait ? WAIT_OF_ONE_SAMPLE : 1;
    const a = this.weights.after * sample, b = this.weights.before * sample;
    const deviation = Math.max(Math.sqrt((after + before) / sample * a * b), a, b);
    return this.isAbsolute && Math.abs(this.change(after, before)) <= DEVIATIONS * deviation;
  }

  /** @param {number} amount */
  formatAbsolute(amount) {
    return this.isLoad ? `${formatLoad(amount)} ${this.unit}` : formatValue(this.profile, amount);
  }

  /** @param {number} value @param {Side} side */
  format(value, side) {
    const amount = this.amount(value, side);
    return this.isAbsolute ? this.formatAbsolute(amount) : formatShare(amount);
  }

  /** @param {number} after @param {number} before */
  formatChange(after, before) {
    const change = this.change(after, before), size = Math.abs(change);
    return (this.isNoise(after, before) ? "~" : "") + formatSign(change) +
      (this.isAbsolute ? this.formatAbsolute(size) : `${formatPercent(size)} points`);
  }
}
