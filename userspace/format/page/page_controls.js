// What the buttons and the keys do.

/** @param {Page} page */
function bindControls(page) {
  const { address, timeline } = page, search = findElement("#search", HTMLInputElement);
  const update = address.update.bind(address);
  /** @type {Record<string, () => void>} */
  const keys = {
    "/": () => search.select(),
    "?": () => findElement("#help", HTMLDialogElement).showModal(),
    "+": () => timeline?.zoomIn(),
    "=": () => timeline?.zoomIn(),
    "-": () => timeline?.zoom(4),
    a: () => update({ frames: page.showsAll ? "program" : "all" }),
    b: () => timeline?.canvas.focus(),
    c: () => page.copyStack(),
    d: () => page.setTheme(!isDark()),
    f: () => page.toggleFocus(page.graph.selected.name),
    i: () => page.turn(!page.shown.view.inverted),
    m: () => update({ measure: page.shown.measure.isAbsolute ? "share" : "absolute" }),
    n: () => timeline?.selectNextMark(),
    p: () => timeline?.bars.peak.load && timeline.select(timeline.bars.peak),
    r: () => update({ compare: address.state.compare || !page.shown.scope.selection ? "" : "1" }),
    t: () => page.showTable(page.table.box.hidden),
    w: () => update({ idle: address.state.idle ? "" : "1" }),
    Backspace: () => page.goBack(),
    Escape: () => page.undo(),
  };
  const clicks = {
    "callers-first": () => page.turn(false),
    "callees-first": () => page.turn(true),
    reset: () => page.reset(),
    unselect: () => timeline?.select(null),
    peak: keys.p, "zoom-in": keys["+"], "zoom-out": keys["-"], compare: keys.r, focus: keys.f,
    "all-frames": keys.a, idle: keys.w, "show-table": keys.t, theme: keys.d, "show-help": keys["?"],
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  // These have a key of the state as their name.
  for (const button of document.querySelectorAll("button"))
    if (button.name) button.onclick = () => update({ [button.name]: button.value });
  byId("all-frames").hidden = !page.profile.hasInterpreter;
  byId("idle").hidden = !page.profile.canHideIdle;
  search.oninput = () => update({ search: search.value }, "typing");

  document.addEventListener("keydown", event => {
    const { key, target } = event;
    if (event.defaultPrevented || event.altKey || byId("help").hasAttribute("open") ||
      target instanceof HTMLSelectElement) return;
    if (event.ctrlKey || event.metaKey) {
      // The browser's own search cannot see into a canvas.
      if (key !== "f") return;
      keys["/"]();
    } else if (target === search) {
      if (key !== "Enter" && key !== "Escape") return;
      if (key === "Escape") update({ search: "" });
      page.graph.box.focus();
    } else if (key in keys) {
      keys[key]();
    } else if ((key === "Enter" && target instanceof HTMLButtonElement) || !page.graph.press(key)) {
      return;
    } else {
      page.graph.box.focus();
    }
    event.preventDefault();
  });
}
