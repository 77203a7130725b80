// The table of functions by self and total share, or in a diff by the change of those.

const ROWS_AT_A_TIME = 100;
const LONG_NAME = 30;

class FunctionTable {
  // onChoose(name) is called for a row that is clicked or entered.
  constructor(mode, onChoose) {
    Object.assign(this, { mode, onChoose, column: "self" });
    this.box = byId("functions");
    this.body = this.box.querySelector("tbody");
    this.sortButtons = this.box.querySelectorAll("th button");
    this.matches = null;
    this.current = -1;
    for (const button of this.sortButtons) button.onclick = () => this.sortBy(button.value);
    byId("more").onclick = () => this.addRows();
    this.body.addEventListener("keydown", event => this.press(event));
  }

  setTree(tree) {
    this.tree = tree;
    this.sortBy(this.column);
  }

  figure(column, name) {
    const { after, before } = this.tree.functions[column];
    return this.tree.change(after[name], before[name]);
  }

  sortBy(column) {
    this.column = column;
    const other = column === "self" ? "total" : "self";
    const size = (by, name) => Math.abs(this.figure(by, name));
    this.order = [...this.tree.used].sort(
      (a, b) => size(column, b) - size(column, a) || size(other, b) - size(other, a));
    this.largestSelf = this.order.reduce((most, name) => Math.max(most, size("self", name)), 1e-9);
    for (const { value, parentNode } of this.sortButtons) {
      if (value === column) parentNode.setAttribute("aria-sort", "descending");
      else parentNode.removeAttribute("aria-sort");
    }
    this.draw();
  }

  draw() {
    this.listed = this.order.filter(name => !this.matches || this.matches[name]);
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

  cell(column, name) {
    const { tree } = this, figure = this.figure(column, name);
    const cell = element("td", tree.isDiff ? formatChange(figure) : formatShare(figure));
    const sides = tree.isDiff ? ["before", "after"] : ["after"];
    const values = sides.map(side => tree.functions[column][side][name]);
    cell.title = values.map(value => formatValue(this.mode, value)).join(" → ");
    if (tree.isDiff && figure) cell.className = figure > 0 ? "grew" : "shrank";
    return cell;
  }

  row(name) {
    const text = this.tree.names[name], kind = this.tree.kinds[name];
    const [whole, short = whole] = shortForms(visible(text));
    const label = element("td", element("bdi", whole.length > LONG_NAME ? short : whole));
    if (!this.tree.isDiff) label.prepend(swatch(kindColour(kind, text)));
    label.title = `${whole} (${KINDS[kind].label})`;
    const row = element("tr", this.cell("self", name), this.cell("total", name), label);
    const bar = Math.abs(this.figure("self", name)) / this.largestSelf;
    row.style.setProperty("--bar", `${100 * bar}%`);
    row.tabIndex = -1;
    row.onclick = () => this.onChoose(name);
    return row;
  }

  mark(name) {
    this.current = name;
    for (const row of this.body.rows)
      row.setAttribute("aria-current", this.listed[row.sectionRowIndex] === name);
  }

  press(event) {
    const row = event.target;
    if (event.key === "Enter") row.click();
    else if (event.key === "ArrowUp") row.previousElementSibling?.focus();
    else if (event.key === "ArrowDown") row.nextElementSibling?.focus();
    else return;
    event.preventDefault();
  }
}
