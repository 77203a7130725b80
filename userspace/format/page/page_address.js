// What the page shows, kept in its address so that a view can be shared, reloaded and left again.

/** An empty text is the default. docs/page.md lists the values. */
const DEFAULT_STATE = {
  since: "", until: "", from: "", to: "", process: "", compare: "", idle: "", frames: "",
  direction: "", focus: "", root: "", zoom: "", upzoom: "", search: "", widths: "", measure: "",
  sort: "",
};

/** @typedef {typeof DEFAULT_STATE} State */

/** @param {Partial<State>} state */
const spellState = state =>
  String(new URLSearchParams(Object.entries(state).filter(([, value]) => value)));

class Address {
  /** @param {Partial<State>} first if the address has none @param {() => void} onChange */
  constructor(first, onChange) {
    if (!location.hash && spellState(first))
      history.replaceState(null, "", `#${spellState(first)}`);
    this.onChange = onChange;
    this.state = Address.read();
    this.gesture = "";
    addEventListener("popstate", () => {
      this.state = Address.read();
      this.gesture = "";
      onChange();
    });
  }

  static read() {
    const given = [...new URLSearchParams(location.hash.slice(1))];
    return { ...DEFAULT_STATE, ...Object.fromEntries(given) };
  }

  /**
   * Changes in a row that name the same `gesture`, such as typing, are one step for Back.
   * @param {Partial<State>} changes
   */
  update(changes, gesture = "") {
    const old = spellState(this.state), goesOn = gesture && gesture === this.gesture;
    this.state = { ...this.state, ...changes };
    if (spellState(this.state) === old) return;
    this.gesture = gesture;
    this.onChange();
    history[goesOn ? "replaceState" : "pushState"](null, "", `#${spellState(this.state)}`);
  }
}

/**
 * The address has seconds since 1970.
 * @param {number} time
 */
const spellSeconds = time => String(Math.round(time) / 1000);

/** @param {string} start @param {string} end @returns {Span | null} */
function readSpan(start, end) {
  const span = { start: Math.round(1000 * Number(start)), end: Math.round(1000 * Number(end)) };
  return start && span.start >= 0 && span.start < span.end && span.end < 1e14 ? span : null;
}

/** @param {Frame} frame */
const spellZoom = frame => frame.path().slice(1).map(({ name }) => name.toString(36)).join(".");
const readZoom = (/** @type {string} */ text) =>
  text.split(".").filter(Boolean).map(name => parseInt(name, 36));
