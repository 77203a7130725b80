// Names, numbers and colours as the page shows them. Names only ever become text nodes.

/** @type {Record<string, {label: string, hue: number, spread: number, saturation: number}>} */
const KINDS = {
  n: { label: "native", hue: 18, spread: 26, saturation: 88 },
  k: { label: "kernel", hue: 192, spread: 22, saturation: 58 },
  j: { label: "JIT", hue: 105, spread: 40, saturation: 48 },
  p: { label: "Python", hue: 46, spread: 12, saturation: 85 },
  v: { label: "Java", hue: 150, spread: 22, saturation: 55 },
  s: { label: "JavaScript", hue: 325, spread: 20, saturation: 65 },
  m: { label: "marker", hue: 270, spread: 10, saturation: 40 },
  r: { label: "root frame", hue: 220, spread: 0, saturation: 12 },
};
const FONT = "12px system-ui, sans-serif";
const LONGEST_NAME = 1000;

/**
 * @template {Element} T
 * @param {string} selector @param {new () => T} type
 */
function findElement(selector, type) {
  const found = document.querySelector(selector);
  if (found instanceof type) return found;
  throw new TypeError(`the page has no ${selector}`);
}

const byId = (/** @type {string} */ id) => findElement(`#${id}`, HTMLElement);
const buttonById = (/** @type {string} */ id) => findElement(`#${id}`, HTMLButtonElement);
const isDark = () => document.documentElement.dataset.theme === "dark";
const themeColour = (/** @type {string} */ name) =>
  getComputedStyle(document.documentElement).getPropertyValue(name);

/** @param {Element} button @param {boolean} pressed */
function showPressed(button, pressed) {
  button.setAttribute("aria-pressed", String(pressed));
}

/** @param {string} tag @param {(Node | string)[]} children */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {string} colour */
function swatch(colour) {
  const made = element("span");
  made.className = "swatch";
  made.style.background = colour;
  return made;
}

/**
 * Sizes a canvas to its box in the screen's own pixels, which clears it.
 * @param {HTMLCanvasElement} canvas
 */
function prepareCanvas(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  context.textBaseline = "middle";
  return context;
}

/**
 * Control characters, and those that turn text round, are shown rather than obeyed.
 * @param {string} text
 */
function visible(text) {
  const cut = text.length > LONGEST_NAME ? text.slice(0, LONGEST_NAME) + "…" : text;
  return cut.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    character => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

const formatCount = new Intl.NumberFormat("en-US").format;
const formatPercent = (/** @type {number} */ share) =>
  (100 * share).toFixed(share && share < 0.001 ? 3 : 1);
const formatShare = (/** @type {number} */ share) => `${formatPercent(share)}%`;
const formatSign = (/** @type {number} */ change) => change < 0 ? "−" : "+";
const formatCounted = (/** @type {number} */ count, /** @type {string} */ noun) =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} load */
const formatLoad = load => load.toFixed(!load || load >= 0.1 ? 2 : load >= 0.01 ? 3 : 4);

/** @param {number} value */
function formatMicroseconds(value, digits = 4) {
  /** @type {[number, string][]} */
  const units = [[3600e6, "h"], [60e6, "min"], [1e6, "s"], [1e3, "ms"]];
  const [size, unit] = units.find(([size]) => value >= 2 * size) || [1, "µs"];
  return `${formatCount(Number((value / size).toPrecision(digits)))} ${unit}`;
}

/** @param {Profile} profile @param {number} value @param {Side} side */
function formatValue({ isWait, data }, value, side = "after") {
  const unit = data[side]?.unit;
  if (unit) return `${formatCount(value)} ${visible(unit)}`;
  return isWait ? formatMicroseconds(value) : formatCounted(value, "sample");
}

/**
 * A name keeps its shade from page to page.
 * @param {string} kind
 */
function kindColour(kind, name = "") {
  const { hue, spread, saturation } = KINDS[kind];
  let hash = 0x9e3779b9;
  for (let i = 0; i < name.length && i < 100; i++)
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  const first = (hash >>> 24) / 255, second = (hash >>> 16 & 255) / 255;
  return isDark() ?
    `hsl(${hue + first * spread * 0.7}, ${saturation * 0.85}%, ${33 + second * 6}%)` :
    `hsl(${hue + first * spread}, ${saturation}%, ${69 + second * 9}%)`;
}

/** @param {number} change runs from -1, the largest loss on the page, to 1 */
function changeColour(change) {
  const strength = Math.sqrt(Math.min(Math.abs(change), 1)), hue = change > 0 ? 2 : 215;
  return isDark() ? `hsl(${hue}, ${strength * 70}%, ${24 + strength * 19}%)` :
    `hsl(${hue}, ${strength * 92}%, ${91 - strength * 25}%)`;
}
