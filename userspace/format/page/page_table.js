// The table of functions by self and total, or in a comparison by the change of one of those.

const ROWS_AT_A_TIME = 100;

/**
 * @typedef {object} TableContent
 * @property {Record<Column, Values>} functions
 * @property {Measure} measure
 * @property {Column} column to sort by
 * @property {boolean[] | undefined} matches
 * @property {string[]} labels
 * @property {Map<number, string>} waits by name: what the function mostly waits for
 *
 * @typedef {"self" | "total"} Column
 */

class FunctionTable {
  /** @param {TableContent} content @param {(name: number) => void} onChoose */
  constructor(content, onChoose) {
    this.content = content;
    this.onChoose = onChoose;
    this.box = byId("functions");
    this.body = findElement("tbody", HTMLTableSectionElement);
    /** @type {number[]} */
    this.listed = [];
    this.current = NO_NAME;
    this.largest = 1;
    byId("more").onclick = () => this.addRows();
    this.body.addEventListener("keydown", event => this.press(event));
  }

  /**
   * What a row is ranked by. Noise comes last.
   * @param {Column} column @param {number} name
   */
  size(column, name) {
    const { functions, measure } = this.content, { after, before } = functions[column];
    const size = Math.abs(measure.change(after[name], before[name]));
    return measure.isAbsolute && measure.isNoise(after[name], before[name]) ? size / 1e9 : size;
  }

  /** @param {TableContent} content */
  show(content) {
    const { functions: { total }, measure, column, matches } = this.content = content;
    const sizes = (/** @type {Column} */ by) => total.after.map((_, name) => this.size(by, name));
    const [first, second] = [sizes(column), sizes(column === "self" ? "total" : "self")];
    const used = [...total.after.keys()].filter(name => total.after[name] || total.before[name]);
    this.largest = (measure.isDiff || column === "self" ? first : second)
      .reduce((most, size) => Math.max(most, size), 1e-9);
    this.listed = used.filter(name => !matches || matches[name])
      .sort((a, b) => first[b] - first[a] || second[b] - second[a]);
    this.box.classList.toggle("diff", measure.isDiff);
    for (const button of this.box.querySelectorAll("button[value]"))
      showPressed(button, (button.getAttribute("value") || "self") === column);
    this.draw();
  }

  draw() {
    this.body.replaceChildren();
    this.box.scrollTop = 0;
    this.addRows();
  }

  addRows() {
    const start = this.body.rows.length;
    for (const name of this.listed.slice(start, start + ROWS_AT_A_TIME))
      this.body.append(this.row(name));
    const left = this.listed.length - this.body.rows.length;
    byId("more").hidden = !left;
    byId("more").textContent = `${formatCount(left)} more`;
    if (!start && this.listed.length) this.body.rows[0].tabIndex = 0;
    this.mark(this.current);
  }

  /** @param {Column} column @param {Side} side @param {number} name */
  cell(column, side, name) {
    const { functions, measure } = this.content, value = functions[column][side][name];
    const plain = formatValue(measure.profile, value, side);
    const showsTime = measure.profile.isWait && !measure.isDiff;
    const cell = element("td", showsTime ? plain : measure.format(value, side));
    cell.title = showsTime ? measure.format(value, side) : plain;
    return cell;
  }

  /** @param {number} name */
  figures(name) {
    const { functions, measure, column } = this.content;
    if (!measure.isDiff)
      return [this.cell("self", "after", name), this.cell("total", "after", name)];
    const [after, before] = [functions[column].after[name], functions[column].before[name]];
    const cell = element("td", measure.formatChange(after, before));
    const change = measure.isNoise(after, before) ? 0 : measure.change(after, before);
    if (change) cell.className = change > 0 ? "grew" : "shrank";
    return [...SIDES.map(side => this.cell(column, side, name)), cell];
  }

  /** @param {number} name */
  row(name) {
    const { measure, labels, waits, column } = this.content;
    const { names, kinds } = measure.profile.stacks, wait = waits.get(name);
    const label = element("div", element("bdi", labels[name]));
    if (!measure.isDiff) label.prepend(swatch(kindColour(kinds[name], names[name])));
    if (wait) label.append(" ", element("small", wait));
    label.title = `${visible(names[name])} (${KINDS[kinds[name]].label})`;
    const row = element("tr", ...this.figures(name), element("td", label));
    const bar = this.size(measure.isDiff ? column : "self", name) / this.largest;
    row.style.setProperty("--bar", `${100 * bar}%`);
    row.tabIndex = -1;
    row.onclick = () => this.onChoose(name);
    return row;
  }

  /** @param {number} name */
  mark(name) {
    this.current = name;
    for (const row of this.body.rows)
      row.setAttribute("aria-current", String(this.listed[row.sectionRowIndex] === name));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const row = /** @type {HTMLTableRowElement} */ (event.target);
    if (event.key === "Enter") row.click();
    else if (event.key === "ArrowUp") this.body.rows[row.sectionRowIndex - 1]?.focus();
    else if (event.key === "ArrowDown") this.body.rows[row.sectionRowIndex + 1]?.focus();
    else return;
    event.preventDefault();
  }
}

/** @param {Profile} profile @param {Sums} sums */
function findMainWaits({ data: { waits }, stacks }, { tree, values }) {
  /** @type {Map<number, number[]>} */
  const byName = new Map();
  for (let stack = 0; waits.length && stack < stacks.count; stack++) {
    const name = tree.name[tree.site[stack]], value = values.after[stack] + values.before[stack];
    const byKind = byName.get(name) ?? waits.map(() => 0);
    byKind[stacks.wait[stack]] += value;
    if (value) byName.set(name, byKind);
  }
  return new Map([...byName].map(([name, byKind]) => {
    const most = Math.max(...byKind), isAll = most > 0.99 * byKind.reduce((sum, its) => sum + its);
    return [name, (isAll ? "" : "mostly ") + waits[byKind.indexOf(most)]];
  }));
}
