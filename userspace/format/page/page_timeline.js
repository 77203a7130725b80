// Load over time, from the intervals of a history. Times are in the zone of the page's writer.

const AXIS_HEIGHT = 18;
const NARROWEST_BAR = 3;
const TICK_SPACING = 110;
const TICK_SECONDS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 604800];

class Timeline {
  constructor(data) {
    this.points = [];
    for (let at = 0; at < data.timeline.length; at += 3) {
      const [start, duration, value] = data.timeline.slice(at, at + 3);
      this.points.push({ start, end: start + Math.max(duration, 1), value });
    }
    this.start = this.points.reduce((first, point) => Math.min(first, point.start), Infinity);
    this.span = this.points.reduce((last, point) => Math.max(last, point.end), 0) - this.start;
    this.zone = data.utcOffset * 1000;
    // What one value a millisecond amounts to.
    if (data.mode !== "cpu") [this.scale, this.unit] = [1e-3, "threads waiting"];
    else if (data.after.period) [this.scale, this.unit] = [data.after.period / 1e6, "CPUs busy"];
    else [this.scale, this.unit] = [1e3, "samples a second"];

    byId("timeline").hidden = false;
    this.canvas = byId("timeline").querySelector("canvas");
    this.chosen = null;
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    this.canvas.onpointerdown = event => {
      this.canvas.setPointerCapture(event.pointerId);
      this.anchor = this.barAt(event);
      this.point(event);
    };
    this.canvas.onpointermove = event => this.point(event);
    this.canvas.onpointerleave = () => this.draw();
    this.draw();
  }

  // A bar's load is the mean over the time that was recorded, and null where none was.
  makeBars(width) {
    const shortest = this.points.reduce((least, p) => Math.min(least, p.end - p.start), Infinity);
    const count = Math.max(Math.round(Math.min(width / NARROWEST_BAR, this.span / shortest)), 1);
    const step = this.span / count;
    const bars = Array.from({ length: count }, (_, i) =>
      ({ start: this.start + i * step, end: this.start + (i + 1) * step, value: 0, time: 0 }));
    for (const { start, end, value } of this.points) {
      for (let i = Math.floor((start - this.start) / step); i < count && bars[i].start < end; i++) {
        const time = Math.min(end, bars[i].end) - Math.max(start, bars[i].start);
        bars[i].value += value * time / (end - start);
        bars[i].time += time;
      }
    }
    for (const bar of bars) bar.load = bar.time > 0 ? bar.value * this.scale / bar.time : null;
    return bars;
  }

  draw() {
    const { clientWidth: width, clientHeight } = this.canvas, height = clientHeight - AXIS_HEIGHT;
    const context = prepareCanvas(this.canvas);
    const xOf = time => Math.round((time - this.start) / this.span * width);
    this.bars = this.makeBars(width);
    const peak = this.bars.reduce((most, bar) => Math.max(most, bar.load), 0);
    context.fillStyle = themeColour("--accent");
    for (const { start, end, load } of this.bars) {
      const size = load === null ? 0 : Math.max(load / (peak || 1) * (height - 2), 1);
      const outside = this.chosen && (end <= this.chosen.start || start >= this.chosen.end);
      context.globalAlpha = outside ? 0.25 : 0.7;
      context.fillRect(xOf(start), height - size, xOf(end) - xOf(start), size);
    }
    context.globalAlpha = 1;
    context.fillStyle = themeColour("--dim");
    const least = this.span / width * TICK_SPACING;
    const step = TICK_SECONDS.map(seconds => seconds * 1000).find(size => size >= least) || least;
    const first = Math.ceil((this.start + this.zone) / step) * step - this.zone;
    for (let time = first; xOf(time) < width - TICK_SPACING / 2; time += step) {
      const [day, clock] = this.formatTime(time).split(" ");
      context.fillRect(xOf(time), height, 1, 5);
      context.fillText(clock === "00:00:00" ? day : clock.slice(0, step < 60000 ? 8 : 5),
        xOf(time) + 4, height + 10);
    }
    byId("load").textContent = `Peak: ${this.formatLoad(peak)}`;
    byId("range").className = this.chosen ? "command" : "";
    byId("range").textContent =
      this.chosen ? this.rangeOptions() : "Drag to get the options for a shorter report";
  }

  formatLoad(load) {
    if (load === null) return "not recorded";
    return `${formatCount(Number(load.toPrecision(3)))} ${this.unit}`;
  }

  formatTime(time) {
    return new Date(time + this.zone).toISOString().slice(0, 19).replace("T", " ");
  }

  rangeOptions() {
    const { start, end } = this.chosen;
    return `--since @${Math.floor(start / 1000)} --until @${Math.ceil(end / 1000)}`;
  }

  barAt({ offsetX }) {
    const place = Math.floor(offsetX / this.canvas.clientWidth * this.bars.length);
    return this.bars[Math.max(Math.min(place, this.bars.length - 1), 0)];
  }

  point(event) {
    const bar = this.barAt(event);
    if (event.buttons && this.anchor) {
      const start = Math.min(bar.start, this.anchor.start);
      const end = Math.max(bar.end, this.anchor.end);
      this.chosen = bar.start === this.anchor.start ? null : { start, end };
      this.draw();
    }
    byId("load").textContent = `${this.formatTime(bar.start)}: ${this.formatLoad(bar.load)}`;
  }
}
