// The load over time, on which a range and a process are chosen.

const AXIS_HEIGHT = 18;
const TICK_SPACING = 100;
const FEWEST_BARS = 12;
const PROCESS_HUES = [24, 205, 145, 280, 48, 340];

/** @param {number} place among the busiest processes */
const processColour = place => place in PROCESS_HUES ?
  `hsl(${PROCESS_HUES[place]}, 65%, ${isDark() ? 55 : 50}%)` : "hsl(220, 14%, 50%)";

class Timeline {
  /**
   * @param {Profile} profile @param {Slices} loads @param {Address} address @param {Scope} scope
   */
  constructor(profile, loads, address, scope) {
    this.profile = profile;
    this.loads = loads;
    this.address = address;
    this.scope = scope;
    this.whole = this.window = spanOf(loads.all);
    this.unit = profile.isWait ? "threads waiting" :
      profile.data.after.weight ? "CPUs busy" : "samples a second";
    byId("timeline").hidden = false;
    this.canvas = findElement("#timeline canvas", HTMLCanvasElement);
    this.bars = new Bars(profile, loads, { start: 0, end: 0 }, scope);
    this.barsKey = "";
    this.width = 1;
    /** While the pointer is down, the bar where it began and the range so far. */
    this.drag = /** @type {{anchor: Bar, span: Span} | null} */ (null);
    /** The end of the selection that Shift and an arrow moves. */
    this.movesStart = false;
    this.marks = (profile.data.history?.marks ?? []).map(
      (mark, place) => ({ mark, button: this.makeMark(mark, place) }));
    byId("marks").append(...this.marks.map(({ button }) => button));
    byId("marks").hidden = !this.marks.length;
    this.listen();
  }

  listen() {
    const { canvas } = this;
    new ResizeObserver(() => this.draw()).observe(canvas);
    canvas.onpointerdown = event => {
      const anchor = this.barAt(event);
      canvas.setPointerCapture(event.pointerId);
      if (anchor && !event.button) this.drag = { anchor, span: anchor };
    };
    canvas.onpointermove = event => {
      const bar = this.barAt(event);
      if (bar && this.drag) this.drag.span = spanOf([this.drag.anchor, bar]);
      if (this.drag) this.draw();
      if (bar) byId("load").textContent = this.describeBar(bar);
    };
    canvas.onpointerup = canvas.onpointercancel = event => {
      const span = this.drag?.span;
      this.drag = null;
      this.draw();
      if (span && event.type === "pointerup") this.select(span);
    };
    canvas.onpointerleave = () => this.draw();
    canvas.addEventListener("wheel", event => {
      event.preventDefault();
      if (event.deltaY) this.zoom(event.deltaY > 0 ? 1.5 : 1 / 1.5, this.timeAt(event), "wheel");
    }, { passive: false });
    canvas.onkeydown = event => {
      if (!["ArrowLeft", "ArrowRight"].includes(event.key) || event.altKey) return;
      this.move(event.key === "ArrowLeft" ? -1 : 1, event.shiftKey);
      event.preventDefault();
    };
  }

  /** @param {Mark} mark @param {number} place */
  makeMark(mark, place) {
    const button = element("button", String(place + 1));
    button.title = `${this.profile.spellSpan(mark)}: ${describeMark(this.profile, mark)}`;
    button.style.zIndex = String(100 - place);
    button.onclick = () => this.select(mark);
    return button;
  }

  /** @param {Scope} scope */
  show(scope) {
    const { from, to } = this.address.state;
    this.scope = scope;
    this.window = readSpan(from, to) ?? this.whole;
    buttonById("zoom-out").disabled = this.window === this.whole;
    buttonById("compare").disabled = buttonById("unselect").disabled = !scope.selection;
    showPressed(byId("compare"), scope.compares);
    this.draw();
  }

  /** @param {Span | null} span */
  select(span, gesture = "") {
    if (!span) return this.address.update({ since: "", until: "", compare: "" });
    const isInSight = span.end > this.window.start && span.start < this.window.end;
    const size = Math.max(this.window.end - this.window.start, span.end - span.start);
    this.address.update({ since: spellSeconds(span.start), until: spellSeconds(span.end),
      ...isInSight ? {} : this.spellWindow((span.start + span.end - size) / 2, size) }, gesture);
  }

  selectNextMark() {
    const { marks, scope: { selection } } = this;
    const place = marks.findIndex(({ mark }) => selection && isSameSpan(mark, selection));
    if (marks.length) this.select(marks[(place + 1) % marks.length].mark);
  }

  /**
   * Selects the next bar, or with `extend` moves one end by a bar.
   * @param {number} step
   */
  move(step, extend = false) {
    const { selection } = this.scope, { all } = this.bars;
    if (!selection) return all.length && this.select(all[step > 0 ? 0 : all.length - 1], "arrows");
    if (all.some(bar => holds(bar, selection))) this.movesStart = step < 0;
    const atStart = extend ? this.movesStart : step < 0;
    const edge = atStart ? selection.start : selection.end;
    // Beyond the window, its next slice stands for the bar.
    const next = [all, this.loads.all].map((/** @type {Span[]} */ spans) => step > 0 ?
      spans.find(({ start }) => start >= edge + (atStart ? 2 : -1)) :
      spans.filter(({ end }) => end <= edge + (atStart ? 1 : -2)).pop()).find(Boolean);
    if (!next) return;
    this.select(!extend ? next : atStart ? { start: next.start, end: selection.end } :
      { start: selection.start, end: next.end }, "arrows");
  }

  /** @param {number} start @param {number} size */
  spellWindow(start, size) {
    const { whole, loads: { all } } = this;
    const wanted = Math.max(size, FEWEST_BARS * recordedTime(all) / all.length);
    if (wanted >= whole.end - whole.start - 1) return { from: "", to: "" };
    const from = Math.max(Math.min(start - (wanted - size) / 2, whole.end - wanted), whole.start);
    return { from: spellSeconds(from), to: spellSeconds(from + wanted) };
  }

  /** @param {number} factor of the window's length */
  zoom(factor, at = (this.window.start + this.window.end) / 2, gesture = "") {
    const { start, end } = this.window, from = at - (at - start) * factor;
    this.address.update(this.spellWindow(from, (end - start) * factor), gesture);
  }

  /** To the selection with a margin, or further if it is there. */
  zoomIn() {
    const { start, end } = this.scope.selection ?? this.window, size = 1.2 * (end - start);
    if (size < 0.9 * (this.window.end - this.window.start))
      this.address.update(this.spellWindow((start + end - size) / 2, size));
    else this.zoom(1 / 2);
  }

  /** @param {number} time */
  xOf(time) {
    const { start, end } = this.window;
    return Math.round((time - start) / (end - start) * this.width);
  }

  /** @param {MouseEvent} event */
  timeAt({ offsetX }) {
    const { start, end } = this.window;
    return start + offsetX / this.width * (end - start);
  }

  /**
   * The nearest.
   * @param {MouseEvent} event @returns {Bar | undefined}
   */
  barAt(event) {
    const time = this.timeAt(event);
    const distance = (/** @type {Span} */ { start, end }) => Math.max(start - time, time - end);
    return this.bars.all.reduce(
      (best, bar) => distance(bar) < distance(best) ? bar : best, this.bars.all[0]);
  }

  /** @param {Bar} bar */
  describeBar(bar) {
    const { processes } = this.profile.data;
    const [busiest] = this.bars.processes.map(({ process }) => process)
      .sort((a, b) => this.bars.timeOf(bar, b) - this.bars.timeOf(bar, a));
    return `${this.profile.spellSpan(bar)}: ${formatLoad(bar.load)} ${this.unit}` +
      (bar.peak.load > 1.01 * bar.load ? `, peak ${formatLoad(bar.peak.load)}` : "") +
      (bar.time && this.scope.process < 0 ? `, most in ${visible(processes[busiest].name)}` : "");
  }

  draw() {
    const { window, scope, canvas: { clientWidth: width, clientHeight } } = this;
    const key = String([window.start, window.end, width, scope.process, scope.hidesIdle, isDark()]);
    this.width = width;
    if (key !== this.barsKey) {
      this.barsKey = key;
      this.bars = new Bars(this.profile, this.loads, window, scope, width);
      this.showProcesses();
    }
    const context = prepareCanvas(this.canvas), height = clientHeight - AXIS_HEIGHT;
    const chosen = this.drag?.span ?? scope.selection;
    this.drawBars(context, height);
    if (scope.widened && !this.drag) this.drawSelection(context, height, scope.widened);
    if (chosen) this.drawSelection(context, height, chosen);
    this.drawAxis(context, height);
    for (const { mark, button } of this.marks) {
      const left = Math.max(this.xOf(mark.start), 0), right = Math.min(this.xOf(mark.end), width);
      button.hidden = left > right;
      button.style.left = `${(left + right) / 2}px`;
      button.style.width = `${right - left}px`;
    }
    byId("load").textContent = this.describeWindow();
  }

  describeWindow() {
    const { bars: { all, peak, mean }, scope, loads: { step } } = this;
    if (!peak.load) return all.length ? "No samples in this time" : "This time was not recorded";
    // Longer steps keep only the peaks of the whole load.
    const isMean = step && (scope.process >= 0 || scope.hidesIdle);
    return `Peak${isMean ? ` in steps of ${formatMicroseconds(1000 * step)}` : ""}: ` +
      `${formatLoad(peak.load)} ${this.unit} at ` +
      `${this.profile.spellTime(peak.start).join(" ").slice(0, 19)}. Mean: ${formatLoad(mean)}`;
  }

  /**
   * A pale bar is the peak, and on it the mean by process.
   * @param {CanvasRenderingContext2D} context @param {number} height
   */
  drawBars(context, height) {
    const { bars, scope } = this;
    const most = bars.all.reduce((load, bar) => Math.max(load, bar.peak.load), bars.mean);
    const scale = (height - 2) / (most || 1), pale = themeColour("--text");
    const shown = bars.processes.map(({ process }, place) => ({ process, place })).filter(its =>
      scope.process < 0 ? its.place in PROCESS_HUES : its.process === scope.process);
    const colours = shown.map(({ place }) => processColour(place));
    for (const bar of bars.all) {
      const x = this.xOf(bar.start), room = Math.max(this.xOf(bar.end) - x, 2);
      const fill = (/** @type {string} */ colour, /** @type {number} */ size, base = 0) => {
        context.fillStyle = colour;
        context.fillRect(x, height - base - size, room - Number(room > 6), size);
        return base + size;
      };
      context.globalAlpha = 0.3;
      fill(pale, bar.peak.load * scale);
      context.globalAlpha = 1;
      fill(processColour(-1), Math.max(bar.load * scale, 1));
      shown.reduce((base, { process }, place) =>
        fill(colours[place], bars.timeOf(bar, process) / bar.recorded * scale, base), 0);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {number} height @param {Span} span */
  drawSelection(context, height, { start, end }) {
    const left = this.xOf(start), right = Math.max(this.xOf(end), left + 2);
    context.globalAlpha = 0.6;
    context.fillStyle = themeColour("--back");
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, this.width, height);
    context.globalAlpha = 1;
    context.strokeStyle = themeColour("--text");
    context.strokeRect(left - 0.5, 0.5, right - left + 1, height);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} height */
  drawAxis(context, height) {
    const { window: { start, end }, width } = this;
    const step = roundStep(Math.max((end - start) / width * TICK_SPACING, 1000));
    context.fillStyle = themeColour("--dim");
    for (let tick = start; tick < end; tick += step) {
      const zone = this.profile.zoneAt(tick), time = Math.ceil((tick + zone) / step) * step - zone;
      const [day, clock] = this.profile.spellTime(time), x = this.xOf(time);
      if (x > width - TICK_SPACING / 2) break;
      context.fillRect(x, height, 1, 5);
      context.fillText(clock.startsWith("00:00:00") ? day : clock.slice(0, step < 60000 ? 8 : 5),
        x + 4, height + 10);
    }
  }

  showProcesses() {
    const { bars: { processes }, scope } = this;
    const list = findElement("#other-processes", HTMLSelectElement);
    const nameOf = (/** @type {number} */ process) => this.profile.data.processes[process].name;
    const buttons = processes.flatMap(({ process, load }, place) => {
      const isChosen = process === scope.process;
      if (!(place in PROCESS_HUES) && !isChosen) return [];
      const button = element("button", swatch(processColour(place)),
        element("bdi", visible(nameOf(process))), element("small", formatLoad(load)));
      button.title = `Show only this process. Its mean is ${formatLoad(load)} ${this.unit}.`;
      button.onclick = () => {
        this.address.update({ process: isChosen ? "" : nameOf(process) });
        this.canvas.focus();
      };
      showPressed(button, isChosen);
      return [button];
    });
    const others = processes.slice(PROCESS_HUES.length).map(({ process, load }) =>
      new Option(`${visible(nameOf(process))}  ${formatLoad(load)}`, nameOf(process)));
    list.replaceChildren(new Option(`${others.length} more`, ""));
    for (const option of others) list.append(option);
    list.hidden = !others.length;
    list.onchange = () => this.address.update({ process: list.value });
    const hasPeaks = this.bars.all.some(bar => bar.peak.load > 1.01 * bar.load);
    byId("processes").replaceChildren(...buttons, list,
      ...hasPeaks ? [element("small", "Colours are means, and the pale part is the peak.")] : []);
  }
}

/** @param {Span} a @param {Span} b */
const isSameSpan = (a, b) => holds(a, b) && holds(b, a);
