// The flame graph. The canvas is as large as the window and only what shows is drawn, so the
// cost depends on neither the number of stacks nor their depth.

const ROW_HEIGHT = 18;
const ROWS_ABOVE_ZOOM = 4;
const NARROWEST_BOX = 1;
const NARROWEST_LABEL = 24;

/**
 * Frames too narrow to draw share a box with no frame.
 * @typedef {{frame: Frame | null, x: number, width: number, row: number}} Box
 *
 * @typedef {object} GraphListener
 * @property {(frame: Frame | null, event: MouseEvent) => void} onHover
 * @property {() => void} onSelect
 * @property {(frame: Frame) => void} onZoom
 *
 * @typedef {object} GraphContent
 * @property {View} view
 * @property {Measure} measure
 * @property {string} rootName
 * @property {number} afterWeight the part of AFTER in the widths
 * @property {boolean[] | undefined} matches
 * @property {string[]} labels
 */

class Graph {
  /** @param {GraphContent} content @param {GraphListener} listener */
  constructor(content, listener) {
    this.content = content;
    this.listener = listener;
    this.box = byId("graph");
    this.canvas = findElement("#graph canvas", HTMLCanvasElement);
    this.zoom = this.selected = content.view.root;
    /** @type {Frame | null} */
    this.hovered = null;
    /** @type {Box[]} */
    this.boxes = [];
    this.largestChange = 1;

    new ResizeObserver(() => this.draw()).observe(this.box);
    this.box.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("mousemove", event => this.hover(this.frameAt(event), event));
    this.canvas.addEventListener("mouseleave", event => this.hover(null, event));
    this.canvas.addEventListener("click", event => this.zoomTo(this.frameAt(event)));
  }

  /** @param {GraphContent} content @param {Frame} zoom */
  show(content, zoom) {
    const { view: { sums: { total, tree } }, measure } = this.content = content;
    this.largestChange = 1e-9;
    for (let node = 0; measure.isDiff && node < tree.size; node++) {
      const change = measure.change(total.after[node], total.before[node]);
      this.largestChange = Math.max(this.largestChange, Math.abs(change));
    }
    if (zoom === this.zoom) return this.select(this.selected);
    this.zoom = zoom;
    this.select(zoom, Math.max(zoom.depth - ROWS_ABOVE_ZOOM, 0) * ROW_HEIGHT);
  }

  /**
   * In a diff, a mix of both shares, so that what went away has a box as well as what came.
   * @param {Frame} frame
   */
  sizeOf(frame) {
    const { afterWeight, measure } = this.content;
    return afterWeight * measure.share(frame.after, "after") +
      (1 - afterWeight) * measure.share(frame.before, "before");
  }

  /** @param {Frame} frame */
  childrenOf(frame) {
    return this.content.view.childrenOf(frame).filter(child => this.sizeOf(child) > 0);
  }

  /** @param {Frame} frame */
  nameOf(frame) {
    const { rootName, view } = this.content;
    return frame.parent ? visible(view.sums.tree.stacks.names[frame.name]) : rootName;
  }

  /** @param {number} width @param {number} lastRow */
  layOut(width, lastRow) {
    const scale = width / (this.sizeOf(this.zoom) || 1);
    /** @type {Box[]} */
    const boxes = this.zoom.path().map(frame => ({ frame, x: 0, width, row: frame.depth }));
    for (let next = boxes.length - 1; next < boxes.length; next++) {
      const { frame, row } = boxes[next];
      let { x } = boxes[next], narrow = null;
      if (!frame || row >= lastRow) continue;
      for (const child of this.childrenOf(frame)) {
        const childWidth = this.sizeOf(child) * scale;
        if (childWidth >= NARROWEST_BOX) {
          boxes.push({ frame: child, x, width: childWidth, row: row + 1 });
          narrow = null;
        } else {
          if (!narrow) boxes.push(narrow = { frame: null, x, width: 0, row: row + 1 });
          narrow.width += childWidth;
        }
        x += childWidth;
      }
    }
    return boxes;
  }

  /** @returns {void} */
  draw() {
    const height = this.box.clientHeight, top = this.box.scrollTop;
    const rowsInSight = Math.ceil(height / ROW_HEIGHT);
    const firstRow = Math.floor(top / ROW_HEIGHT), lastRow = firstRow + rowsInSight;
    const boxes = this.layOut(this.canvas.clientWidth, lastRow + 1);
    // Until its last row has been seen, the graph is taken to be as deep as the tree.
    const deepest = boxes[boxes.length - 1].row;
    const { maxDepth } = this.content.view.sums.tree;
    const rows = deepest > lastRow ? Math.max(maxDepth, deepest) : deepest;
    byId("graph-height").style.height = `${Math.max((rows + 1) * ROW_HEIGHT, height)}px`;
    this.canvas.style.height = `${height}px`;
    if (this.box.scrollTop < top) return this.draw();

    const context = prepareCanvas(this.canvas);
    const colours = { text: themeColour("--text"), faded: themeColour("--line") };
    context.translate(0, -top);
    this.boxes = boxes.filter(box => box.row >= firstRow);
    for (const box of this.boxes) this.drawBox(context, box, colours);
  }

  /** @param {Frame} frame */
  colourOf({ kind, name, after, before }) {
    const { measure, view } = this.content;
    if (!measure.isDiff) return kindColour(kind, view.sums.tree.stacks.names[name]);
    return changeColour(
      measure.isNoise(after, before) ? 0 : measure.change(after, before) / this.largestChange);
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {Box} box
   * @param {{text: string, faded: string}} colours
   */
  drawBox(context, { frame, x, width, row }, colours) {
    const { matches } = this.content;
    const y = row * ROW_HEIGHT, inner = width > 3 ? width - 1 : width;
    const faded = !frame || (matches && !matches[frame.name]);
    context.globalAlpha = faded || row < this.zoom.depth ? 0.6 : 1;
    context.fillStyle = faded ? colours.faded : this.colourOf(frame);
    context.fillRect(x, y, inner, ROW_HEIGHT - 1);
    if (!frame) return;
    if (width >= NARROWEST_LABEL) {
      context.fillStyle = colours.text;
      context.fillText(this.fit(context, frame, inner - 8), x + 4, y + ROW_HEIGHT / 2);
    }
    if (frame === this.hovered || (frame === this.selected && frame.parent)) {
      context.globalAlpha = frame === this.selected ? 1 : 0.5;
      context.strokeStyle = colours.text;
      context.lineWidth = 1.5;
      context.strokeRect(x + 0.75, y + 0.75, Math.max(inner - 1.5, 0.5), ROW_HEIGHT - 2.5);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {number} room */
  fit(context, frame, room) {
    const [whole, ...shorter] = shortForms(this.nameOf(frame));
    const forms = frame.parent ? [whole, this.content.labels[frame.name], ...shorter] : [whole];
    const name =
      forms.find(form => context.measureText(form).width <= room) ?? forms[forms.length - 1];
    let text = name;
    for (let length = name.length, width; (width = context.measureText(text).width) > room;) {
      length = Math.min(length - 1, Math.floor(length * room / width));
      if (length < 1) return "";
      text = name.slice(0, length) + "…";
    }
    return text;
  }

  /** @param {MouseEvent} event */
  frameAt({ offsetX, offsetY }) {
    const row = Math.floor((offsetY + this.box.scrollTop) / ROW_HEIGHT);
    const box = this.boxes.find(
      box => box.row === row && offsetX >= box.x && offsetX < box.x + box.width);
    return box ? box.frame : null;
  }

  /** @param {Frame | null} frame @param {MouseEvent} event */
  hover(frame, event) {
    this.listener.onHover(frame, event);
    if (frame === this.hovered) return;
    this.hovered = frame;
    this.canvas.style.cursor = frame ? "pointer" : "";
    this.draw();
  }

  /**
   * Scrolls to `wantedTop` as far as the frame stays in sight, and zooms out if the frame lies
   * beside the zoomed one.
   * @param {Frame | null | undefined} frame
   */
  select(frame, wantedTop = this.box.scrollTop) {
    if (!frame) return;
    this.selected = frame;
    if (frame.parent && !frame.path().includes(this.zoom) && !this.zoom.path().includes(frame))
      this.listener.onZoom(this.zoom = frame.parent);
    const y = frame.depth * ROW_HEIGHT, height = this.box.clientHeight;
    const top = Math.max(Math.min(wantedTop, y), y + 2 * ROW_HEIGHT - height);
    byId("graph-height").style.height = `${top + height}px`;
    this.box.scrollTop = top;
    this.draw();
    this.listener.onSelect();
  }

  /** @param {Frame | null} frame */
  zoomTo(frame) {
    if (frame === this.zoom) this.select(frame);
    else if (frame) this.listener.onZoom(frame);
  }

  /** @param {Frame} frame */
  widestChild(frame) {
    return this.childrenOf(frame).sort((a, b) => this.sizeOf(b) - this.sizeOf(a))[0];
  }

  /**
   * The next sibling, even one too narrow to have a box, or else the next box in the row.
   * @param {Frame} frame @param {number} step
   */
  neighbour(frame, step) {
    const siblings = frame.parent ? this.childrenOf(frame.parent) : [];
    const row = this.boxes.filter(box => box.frame?.depth === frame.depth).map(box => box.frame);
    const next = (/** @type {(Frame | null)[]} */ frames) =>
      frames.includes(frame) ? frames[frames.indexOf(frame) + step] : null;
    return next(siblings) || next(row);
  }

  /**
   * Returns whether the key is one of the graph's.
   * @param {string} key
   */
  press(key) {
    let frame = this.selected;
    switch (key) {
    case "ArrowUp": this.select(frame.parent); break;
    case "ArrowDown": this.select(this.widestChild(frame)); break;
    case "ArrowLeft": this.select(this.neighbour(frame, -1)); break;
    case "ArrowRight": this.select(this.neighbour(frame, 1)); break;
    case "Home": this.select(this.content.view.root); break;
    case "End":
      for (let child; (child = this.widestChild(frame));) frame = child;
      this.select(frame);
      break;
    case "Enter": this.zoomTo(frame); break;
    default: return false;
    }
    return true;
  }
}
