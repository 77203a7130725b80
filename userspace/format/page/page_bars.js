// The load within a window of time, as bars. A load is CPUs busy, or threads waiting.

const NARROWEST_BAR = 4;
const ROUND_STEPS = [0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200,
  10800, 21600, 43200, 86400, 604800].map(seconds => 1000 * seconds);

const roundStep = (/** @type {number} */ least) => ROUND_STEPS.find(step => step >= least) ?? least;

/** Some slices of the load, summed. */
class Bar {
  /** @param {Slice} first @param {number} processCount */
  constructor(first, processCount) {
    this.start = first.start;
    this.end = first.end;
    this.recorded = 0;
    /** The time that its samples stand for: of those that count, and by key. */
    this.time = 0;
    this.times = new Float64Array(2 * processCount + 2);
    /** The slice with the highest load. */
    this.peak = { start: first.start, end: first.end, load: 0 };
  }

  get load() {
    return this.time / this.recorded;
  }
}

class Bars {
  /** @param {Profile} profile @param {Slices} loads @param {Span} span @param {Scope} scope */
  constructor(profile, loads, span, scope, width = 1) {
    const count = profile.data.processes.length;
    const step = roundStep((span.end - span.start) / width * NARROWEST_BAR);
    const counted = new Uint8Array(2 * count + 2).map((_, key) => Number(
      (scope.process < 0 || key >> 1 === scope.process) && !(scope.hidesIdle && key % 2)));
    // What is left of an interval when a run ends has too few samples for a peak.
    const shortest = Math.min(recordedTime(loads.all) / loads.all.length / 4, 1000);
    const zone = profile.zoneAt(span.start);
    this.idleWeight = Number(!scope.hidesIdle);
    /** @type {Bar[]} */
    this.all = [];
    let place = NaN;
    for (const slice of loads.all) {
      if (slice.end <= span.start || slice.start >= span.end) continue;
      if (place !== (place = Math.floor((slice.middle + zone) / step)))
        this.all.push(new Bar(slice, count));
      const bar = this.all[this.all.length - 1];
      const time = loads.add(slice, bar.times, profile.data.after.weight ? slice.valueTime : 1000,
        counted);
      bar.start = Math.min(bar.start, slice.start);
      bar.end = Math.max(bar.end, slice.end);
      bar.recorded += slice.recorded;
      bar.time += time;
      if (slice.recorded >= shortest && time / slice.recorded > bar.peak.load)
        bar.peak = { start: slice.start, end: slice.end, load: time / slice.recorded };
    }
    this.recorded = this.all.reduce((sum, bar) => sum + bar.recorded, 0) || 1;
    this.mean = this.all.reduce((sum, bar) => sum + bar.time, 0) / this.recorded;
    this.peak = this.all.reduce((most, { peak }) => peak.load > most.load ? peak : most,
      { ...span, load: 0 });
    /** Squares rank a short spike with steady work. */
    this.processes = profile.data.processes.map((_, process) => ({
      process,
      load: this.all.reduce((sum, bar) => sum + this.timeOf(bar, process), 0) / this.recorded,
      rank: this.all.reduce((sum, bar) => sum + this.timeOf(bar, process) ** 2 / bar.recorded, 0),
    })).filter(({ load, process }) => load || process === scope.process)
      .sort((a, b) => b.rank - a.rank);
  }

  /** @param {Bar} bar @param {number} process */
  timeOf({ times }, process) {
    return times[2 * process] + this.idleWeight * times[2 * process + 1];
  }
}
