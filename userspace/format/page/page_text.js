// Names, numbers and colours as the page shows them. Names only ever become text nodes.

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

const byId = id => document.getElementById(id);
const isDark = () => document.documentElement.dataset.theme === "dark";
const themeColour = name => getComputedStyle(document.documentElement).getPropertyValue(name);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("span");
  made.className = "swatch";
  made.style.background = colour;
  return made;
}

// Sizes a canvas to its box in the screen's own pixels, which clears it.
function prepareCanvas(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  context.textBaseline = "middle";
  return context;
}

// Control characters, and those that turn text round, are shown rather than obeyed.
function visible(text) {
  const cut = text.length > LONGEST_NAME ? text.slice(0, LONGEST_NAME) + "…" : text;
  return cut.replace(/[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    character => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

// Ever shorter forms of a name. Those of C++ and Rust start with namespaces that many share.
function shortForms(name) {
  if (!name.includes("::") || /\boperator\b/.test(name)) return [name];
  let plain = name.replace(/ \[clone .*/, "").replace(/^<([^ ]*)(?: as .*)?>::/, "$1::");
  for (let last; plain !== last;)
    [last, plain] = [plain, plain.replace(/<[^<>]*>|\([^()]*\)/g, "")];
  const parts = plain.split("::").filter(Boolean);
  return parts.length ? [name, parts.slice(-2).join("::"), parts[parts.length - 1]] : [name];
}

const formatCount = count => count.toLocaleString("en-US");
const formatShare = share => (100 * share).toFixed(share && share < 0.001 ? 3 : 1) + "%";
const formatChange = change => (change < 0 ? "−" : "+") + formatShare(Math.abs(change));
const formatCounted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function formatMicroseconds(value, digits = 4) {
  const units = [[3600e6, "h"], [60e6, "min"], [1e6, "s"], [1e3, "ms"]];
  const [size, unit] = units.find(([size]) => value >= 2 * size) || [1, "µs"];
  return `${formatCount(Number((value / size).toPrecision(digits)))} ${unit}`;
}

function formatValue(mode, value) {
  return mode === "cpu" ? formatCounted(value, "sample") : formatMicroseconds(value);
}

// A name keeps its shade from page to page.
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

// `change` runs from -1, the largest loss on the page, to 1.
function changeColour(change) {
  const strength = Math.sqrt(Math.min(Math.abs(change), 1)), hue = change > 0 ? 2 : 215;
  return isDark() ? `hsl(${hue}, ${strength * 70}%, ${24 + strength * 19}%)` :
    `hsl(${hue}, ${strength * 92}%, ${91 - strength * 25}%)`;
}
