// Joins the graph, the table and the timeline to the controls and the keyboard.

const HEADINGS = { cpu: "CPU profile", offcpu: "Off-CPU time", lock: "Lock waits" };
const TOOLTIP_DISTANCE = 14;

class Page {
  constructor(data) {
    const darkSystem = matchMedia("(prefers-color-scheme: dark)");
    document.documentElement.dataset.theme = darkSystem.matches ? "dark" : "light";
    darkSystem.onchange = () => this.setTheme(darkSystem.matches);

    this.mode = data.mode;
    this.data = data;
    this.paths = new Map(data.paths?.map(({ name, path }) => [name, path]));
    this.trees = new Map();
    this.showFacts(data);
    this.timeline = data.timeline.length > 3 ? new Timeline(data) : null;
    this.table = new FunctionTable(this.mode, name => this.toggleFocus(name));
    this.graph = new Graph("before" in data, this);
    this.bindControls();
    this.showTable(true);
    this.showAllFrames(data.showsAll ?? true);
    this.graph.box.focus();
  }

  // The direction, the search and the focus stay, as far as the other frames have that function.
  showAllFrames(all) {
    const { data, trees } = this, { view } = this.graph, focus = this.tree?.names[view.focus];
    this.showsAll = all || !data.program;
    if (!trees.has(this.showsAll))
      trees.set(this.showsAll, new CallTree(this.showsAll ? data : { ...data, ...data.program }));
    this.tree = trees.get(this.showsAll);
    this.graph.setTree(this.tree);
    this.table.setTree(this.tree);
    byId("all-frames").setAttribute("aria-pressed", this.showsAll);
    this.showLegend();
    this.setView(view?.inverted ?? false,
      this.tree.used.find(name => this.tree.names[name] === focus) ?? -1);
    if (byId("search").value) this.search(byId("search").value);
  }

  showFacts({ before, after }) {
    const heading = HEADINGS[this.mode] + (before ? ": what changed" : "");
    byId("heading").textContent = heading;
    document.title = [visible(after.host), heading, after.time].filter(Boolean).join(" · ");
    for (const [label, info] of before ? [["Before", before], ["After", after]] : [["", after]]) {
      const facts = [
        label && element("span", label),
        info.host && element("bdi", visible(info.host)),
        info.time && element("span", info.time),
        info.duration && element("span", formatMicroseconds(info.duration / 1000, 3)),
        element("bdi", formatValue(this.mode, info.total), this.mode === "cpu" ? "" : " waited"),
      ];
      byId("facts").append(element("div", ...facts.filter(Boolean)));
    }
  }

  showLegend() {
    const { tree } = this, present = new Set(tree.used.map(name => tree.kinds[name]));
    const kinds = [..."knpvsjm"].filter(kind => present.has(kind));
    const items = tree.isDiff ?
      [[changeColour(1), "share grew"], [changeColour(-1), "share shrank"]] :
      kinds.map(kind => [kindColour(kind), KINDS[kind].label]);
    byId("legend").replaceChildren(
      ...items.map(([colour, label]) => element("span", swatch(colour), label)));
  }

  bindControls() {
    const { graph } = this;
    const keys = {
      "/": () => byId("search").select(),
      "?": () => byId("help").showModal(),
      a: () => this.showAllFrames(!this.showsAll),
      c: () => this.copyStack(),
      d: () => this.setTheme(!isDark()),
      f: () => this.toggleFocus(graph.selected.name),
      i: () => this.setView(!graph.view.inverted, graph.view.focus),
      t: () => this.showTable(this.table.box.hidden),
      Escape: () => this.undo(),
    };
    const clicks = {
      "callers-first": () => this.setView(false, graph.view.focus),
      "callees-first": () => this.setView(true, graph.view.focus),
      reset: () => this.reset(),
      focus: keys.f,
      "all-frames": keys.a,
      "show-table": keys.t,
      theme: keys.d,
      "show-help": keys["?"],
    };
    for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
    byId("widths").hidden = !("before" in this.data);
    byId("all-frames").hidden = !this.data.program;
    for (const button of byId("widths").children) {
      button.onclick = () => {
        graph.afterWeight = Number(button.value);
        graph.show(graph.view);
      };
    }
    byId("search").oninput = event => this.search(event.target.value);
    document.addEventListener("keydown", event => this.press(event, keys));
  }

  press(event, keys) {
    const { key, target } = event;
    if (event.defaultPrevented || event.altKey || byId("help").open) return;
    if (event.ctrlKey || event.metaKey) {
      // The browser's own search cannot see into a canvas.
      if (key !== "f") return;
      keys["/"]();
    } else if (target === byId("search")) {
      if (key !== "Enter" && key !== "Escape") return;
      if (key === "Escape") this.search("");
      this.graph.box.focus();
    } else if (key in keys) {
      keys[key]();
    } else if ((key === "Enter" && target.tagName === "BUTTON") || !this.graph.press(key)) {
      return;
    } else {
      this.graph.box.focus();
    }
    event.preventDefault();
  }

  setView(inverted, focus) {
    this.table.mark(focus);
    this.graph.show(new View(this.tree, inverted, focus));
  }

  // A function that calls nothing has only its callers to show.
  toggleFocus(name) {
    const { view } = this.graph, { self, total } = this.tree.functions;
    if (name < 0 || name === view.focus) return this.setView(view.inverted, -1);
    const isLeaf = ["before", "after"].every(side => self[side][name] === total[side][name]);
    this.setView(view.inverted || isLeaf, name);
  }

  undo() {
    const { graph } = this;
    if (graph.zoom !== graph.view.root) graph.show(graph.view);
    else if (graph.view.focus >= 0) this.setView(graph.view.inverted, -1);
    else this.search("");
  }

  reset() {
    this.search("");
    this.setView(false, -1);
  }

  showTable(shown) {
    this.table.box.hidden = !shown;
    byId("show-table").setAttribute("aria-pressed", shown);
  }

  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.showLegend();
    for (const part of [this.graph, this.table, this.timeline]) part?.draw();
  }

  // Names are full of what regular expressions reserve, so a query matches either way. Case
  // counts only if the query has capitals.
  static matcher(query) {
    const anyCase = query === query.toLowerCase();
    const holdsText = name => (anyCase ? name.toLowerCase() : name).includes(query);
    try {
      const pattern = new RegExp(query, anyCase ? "i" : "");
      return name => holdsText(name) || pattern.test(name);
    } catch {
      return holdsText;
    }
  }

  search(query) {
    const { tree } = this, matches = query ? tree.names.map(Page.matcher(query)) : null;
    if (!query) byId("search").value = "";
    this.graph.matches = this.table.matches = matches;
    this.graph.draw();
    this.table.draw();
    byId("matches").textContent = matches ? this.describeMatches(matches) : "";
    this.onSelect();
  }

  describeMatches(matches) {
    const { tree } = this, nodes = tree.outermost(name => matches[name]);
    if (!nodes.length) return "No function matches";
    const share = side =>
      formatShare(tree.share(nodes.reduce((sum, node) => sum + tree.total[side][node], 0), side));
    const shares = tree.isDiff ? `${share("before")} → ${share("after")}` : share("after");
    return `${formatCounted(this.table.listed.length, "function")}, ${shares} of all`;
  }

  describe(frame) {
    const { tree, graph } = this;
    const value = side =>
      `${formatValue(this.mode, frame[side])}, ${formatShare(tree.share(frame[side], side))}`;
    if (tree.isDiff) {
      const change = formatChange(tree.change(frame.after, frame.before));
      return [change, `before: ${value("before")}`, `after: ${value("after")}`];
    }
    const lines = [`${value("after")} of all`];
    if (frame.name >= 0 && !graph.view.inverted) {
      const callees = graph.view.childrenOf(frame).reduce((sum, child) => sum + child.after, 0);
      lines.push(`self: ${formatValue(this.mode, frame.after - callees)}`);
    }
    if (frame.name >= 0) lines.push(KINDS[frame.kind].label);
    const path = this.paths.get(tree.names[frame.name]);
    if (path) lines.push(visible(path));
    return lines;
  }

  onSelect() {
    const { selected, view, zoom, matches, afterWeight } = this.graph;
    byId("status-name").textContent = this.graph.nameOf(selected);
    byId("status-values").textContent = this.describe(selected).join("  ·  ");
    byId("callers-first").setAttribute("aria-pressed", !view.inverted);
    byId("callees-first").setAttribute("aria-pressed", view.inverted);
    for (const button of byId("widths").children)
      button.setAttribute("aria-pressed", Number(button.value) === afterWeight);
    byId("focus").setAttribute("aria-pressed", view.focus >= 0);
    byId("focus").disabled = selected.name < 0;
    byId("reset").disabled = zoom.name < 0 && !matches && !view.inverted;
    byId("tooltip").hidden = true;
  }

  onHover(frame, { clientX, clientY }) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !frame;
    if (!frame) return;
    tooltip.firstChild.textContent = this.graph.nameOf(frame);
    tooltip.lastChild.textContent = this.describe(frame).join("\n");
    const place = (at, size, room) => at + TOOLTIP_DISTANCE + size < room ?
      at + TOOLTIP_DISTANCE : Math.max(at - TOOLTIP_DISTANCE - size, 0);
    tooltip.style.left = `${place(clientX, tooltip.offsetWidth, innerWidth)}px`;
    tooltip.style.top = `${place(clientY, tooltip.offsetHeight, innerHeight)}px`;
  }

  async copyStack() {
    const { graph } = this, frames = graph.selected.path().filter(frame => frame.name >= 0);
    if (!graph.view.inverted) frames.reverse();
    try {
      await navigator.clipboard.writeText(frames.map(frame => graph.nameOf(frame) + "\n").join(""));
      byId("status-values").textContent = `Copied ${formatCounted(frames.length, "frame")}`;
    } catch {
      byId("status-values").textContent = "The browser does not let this page copy";
    }
  }
}

const page = new Page(JSON.parse(byId("profile").textContent));
