// Shows what the address asks for in the graph, the table and the timeline.

const TOOLTIP_DISTANCE = 14;
const NO_ZOOM = { zoom: "", upzoom: "" };
const NO_FOCUS = { focus: "", root: "" };
/** @type {Record<string, number>} */
const AFTER_WEIGHTS = { before: 0, after: 1 };

class Page {
  /** @param {PageData} data */
  constructor(data) {
    const darkSystem = matchMedia("(prefers-color-scheme: dark)");
    document.documentElement.dataset.theme = darkSystem.matches ? "dark" : "light";
    darkSystem.onchange = () => this.setTheme(darkSystem.matches);

    const profile = this.profile = new Profile(data), { names, kinds } = profile.stacks;
    this.labels = [...makeLabels(data.names), ...names.slice(data.names.length).map(visible)];
    this.address = new Address(data.view, () => this.render());
    /** @type {Map<string, {inputs: unknown[], result: unknown}>} */
    this.memos = new Map();
    /**
     * The zooms and focuses that Backspace goes back to.
     * @type {Partial<State>[]}
     */
    this.trail = [];
    this.isRoot = (/** @type {number} */ name) => kinds[name] === "r";
    this.shown = this.compute();
    this.graph = new Graph(this.shown.graph, this);
    this.table = new FunctionTable(this.shown.table, name => this.toggleFocus(name));
    this.timeline = profile.loads &&
      new Timeline(profile, profile.loads, this.address, this.shown.scope);
    showFacts(profile);
    bindControls(this);
    this.showTable(true);
    this.render();
    this.graph.box.focus({ preventScroll: true });
  }

  /**
   * Makes a result again only when one of its inputs has changed.
   * @template T
   * @param {string} name @param {unknown[]} inputs @param {() => T} make
   */
  memo(name, inputs, make) {
    let known = this.memos.get(name);
    if (!known || known.inputs.some((input, place) => input !== inputs[place]))
      this.memos.set(name, known = { inputs, result: make() });
    return /** @type {T} */ (known.result);
  }

  get showsAll() {
    const { frames } = this.address.state;
    return frames ? frames === "all" : this.profile.data.showsAll;
  }

  /** @param {boolean} showsAll */
  treeOf(showsAll) {
    const { stacks, hasInterpreter } = this.profile, all = showsAll || !hasInterpreter;
    return this.memo(`tree ${all}`, [], () => new CallTree(stacks, all));
  }

  /** What a search would find if frames, or idle waits, were not hidden. */
  unhide() {
    const { scope, sums } = this.shown, tree = this.treeOf(true);
    const withIdle = () => new Scope(this.profile, { ...this.address.state, idle: "1" }).values;
    return this.memo("unhidden", [sums], () => ({
      frames: tree === sums.tree ? sums : new Sums(tree, scope.values, scope.sides),
      idle: scope.hidesIdle ? new Sums(sums.tree, withIdle(), scope.sides) : sums,
    }));
  }

  compute() {
    const { profile, labels, showsAll } = this, { state } = this.address;
    const tree = this.treeOf(showsAll);
    const scope = this.memo("scope", [state.since, state.until, state.process, state.compare,
      state.idle], () => new Scope(profile, state));
    const isAbsolute =
      state.measure ? state.measure === "absolute" : profile.data.isAbsolute || scope.compares;
    const measure =
      this.memo("measure", [scope, isAbsolute], () => new Measure(profile, scope, isAbsolute));
    const sums = this.memo("sums", [tree, scope], () => new Sums(tree, scope.values, scope.sides));
    const functions = this.memo("functions", [sums], () => sums.byFunction());
    const query = state.search.trim(), found = this.memo("search", [query],
      () => query ? searchNames(query, profile.stacks.names, labels) : undefined);
    const matches = found?.matches, { view, rootName } = this.computeView(sums, functions);
    /** @type {Column} */
    const column = state.sort === "total" ? "total" : "self";
    const table = this.memo("table", [measure, sums, column, matches],
      () => ({ functions, measure, column, matches, labels, waits: findMainWaits(profile, sums) }));
    const afterWeight = measure.isDiff ? AFTER_WEIGHTS[state.widths] ?? 0.5 : 1;
    return { scope, measure, sums, found, view, table,
      graph: { view, measure, rootName, afterWeight, matches, labels } };
  }

  /**
   * Each direction has a zoom. That of the other one decides which samples this one shows.
   * @param {Sums} sums @param {Record<Column, Values>} functions
   */
  computeView(sums, { self, total }) {
    const { state } = this.address, { names } = this.profile.stacks;
    const focus = names.findIndex((text, name) => text === state.focus &&
      this.isRoot(name) === Boolean(state.root) && (total.after[name] || total.before[name]));
    // A function that calls nothing has only its callers to show.
    const isLeaf = focus >= 0 && SIDES.every(side => self[side][focus] === total[side][focus]);
    const inverted = state.direction ? state.direction === "callees" : isLeaf;
    const otherZoom = inverted ? state.zoom : state.upzoom;
    return this.memo("view", [sums, inverted, state.focus, state.root, otherZoom], () => {
      const other = otherZoom ? new View(sums, !inverted, focus) : null;
      const frame = other?.find(readZoom(otherZoom));
      const rootName = focus >= 0 ? visible(names[focus]) :
        state.focus ? `all, as ${visible(state.focus)} has no samples here` : "all";
      if (!other || !frame?.parent) return { view: new View(sums, inverted, focus), rootName };
      return { view: new View(other.sumsOf(frame), inverted, focus),
        rootName: `${rootName}, within the zoom to ${visible(names[frame.name])}` };
    });
  }

  render() {
    const { scope, measure, sums, found, view, table, graph } = this.shown = this.compute();
    const { state } = this.address, search = findElement("#search", HTMLInputElement);
    this.timeline?.show(scope);
    showScope(this.profile, scope, state, this.timeline?.bars.peak);
    this.memo("rows", [table, isDark()], () => {
      this.table.show(table);
      showLegend(this.profile, measure, table.functions.total);
      byId("matches").textContent =
        found ? describeMatches(found, this.table.listed.length, measure, sums, this.unhide()) : "";
    });
    this.table.mark(view.focus);
    this.graph.show(graph, view.find(readZoom(view.inverted ? state.upzoom : state.zoom)));

    if (search.value !== state.search) search.value = state.search;
    search.setAttribute("aria-invalid", String(Boolean(found?.error)));
    byId("widths").hidden = byId("measure").hidden = !measure.isDiff;
    for (const button of byId("widths").querySelectorAll("button"))
      showPressed(button, (AFTER_WEIGHTS[button.value] ?? 0.5) === graph.afterWeight);
    for (const button of byId("measure").querySelectorAll("button"))
      showPressed(button, measure.isAbsolute === (button.value === "absolute"));
    showPressed(byId("callers-first"), !view.inverted);
    showPressed(byId("callees-first"), view.inverted);
    showPressed(byId("focus"), view.focus >= 0);
    showPressed(byId("all-frames"), this.showsAll);
    showPressed(byId("idle"), !scope.hidesIdle);
    buttonById("reset").disabled = !Object.values(state).some(Boolean);
  }

  /** @param {Partial<State>} changes of the zoom or the focus */
  goTo(changes) {
    const { zoom, upzoom, focus, root, direction } = this.address.state;
    this.trail.push({ zoom, upzoom, focus, root, direction });
    this.address.update(changes);
  }

  goBack() {
    const { zoom, upzoom, focus } = this.address.state, last = this.trail.pop();
    if (last) this.address.update(last);
    else if (zoom || upzoom || focus) this.undo();
  }

  reset() {
    this.trail = [];
    this.address.update(DEFAULT_STATE);
  }

  undo() {
    const zooms = [{ zoom: "" }, { upzoom: "" }], { state } = this.address;
    /** @type {Partial<State>[]} */
    const steps = [...this.shown.view.inverted ? zooms.reverse() : zooms, NO_FOCUS, { search: "" },
      { compare: "" }, { process: "" }, { since: "", until: "" }, { from: "", to: "" }];
    this.trail = [];
    this.address.update(steps.find(
      step => Object.keys(step).some(key => state[/** @type {keyof State} */ (key)])) ?? {});
  }

  /** @param {boolean} inverted */
  turn(inverted) {
    this.address.update(
      { direction: inverted ? "callees" : this.shown.view.focus >= 0 ? "callers" : "" });
  }

  /** @param {number} name */
  toggleFocus(name) {
    const { direction } = this.address.state, isNew = name >= 0 && name !== this.shown.view.focus;
    this.goTo({ ...NO_ZOOM, direction: direction === "callees" ? direction : "",
      ...isNew ? { focus: this.profile.stacks.names[name], root: this.isRoot(name) ? "1" : "" } :
        NO_FOCUS });
  }

  /** @param {boolean} shown */
  showTable(shown) {
    this.table.box.hidden = !shown;
    showPressed(byId("show-table"), shown);
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.render();
  }

  /** @param {Frame} frame */
  onZoom(frame) {
    this.goTo({ [this.shown.view.inverted ? "upzoom" : "zoom"]: spellZoom(frame) });
  }

  onSelect() {
    const { selected } = this.graph, { view, measure } = this.shown;
    byId("status-name").textContent = this.graph.nameOf(selected);
    byId("status-values").textContent = describeFrame(selected, view, measure).join("  ·  ");
    buttonById("focus").disabled = selected.name < 0;
    byId("tooltip").hidden = true;
  }

  /** @param {Frame | null} frame @param {MouseEvent} event */
  onHover(frame, { clientX, clientY }) {
    const tooltip = byId("tooltip"), { view, measure } = this.shown;
    tooltip.hidden = !frame;
    if (!frame) return;
    tooltip.replaceChildren(element("bdi", this.graph.nameOf(frame)),
      element("div", describeFrame(frame, view, measure).join("\n")));
    /** @param {number} at @param {number} size @param {number} room */
    const place = (at, size, room) => at + TOOLTIP_DISTANCE + size < room ?
      at + TOOLTIP_DISTANCE : Math.max(at - TOOLTIP_DISTANCE - size, 0);
    tooltip.style.left = `${place(clientX, tooltip.offsetWidth, innerWidth)}px`;
    tooltip.style.top = `${place(clientY, tooltip.offsetHeight, innerHeight)}px`;
  }

  async copyStack() {
    const names = this.graph.selected.path().filter(({ name }) => name >= 0)
      .map(({ name }) => visible(this.profile.stacks.names[name]) + "\n");
    if (!this.shown.view.inverted) names.reverse();
    try {
      await navigator.clipboard.writeText(names.join(""));
      byId("status-values").textContent = `Copied ${formatCounted(names.length, "frame")}`;
    } catch {
      byId("status-values").textContent = "The browser does not let this page copy";
    }
  }
}

const page = new Page(JSON.parse(byId("profile").textContent ?? ""));
