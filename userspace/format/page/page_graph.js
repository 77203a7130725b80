// The flame graph. The canvas is as large as the window and only what shows is drawn, so the
// cost depends on neither the number of stacks nor their depth.

const ROW_HEIGHT = 18;
const ROWS_ABOVE_ZOOM = 4;
const NARROWEST_BOX = 1;
const NARROWEST_LABEL = 24;

class Graph {
  // `listener` has onHover(frame or null, event) and onSelect().
  constructor(isDiff, listener) {
    this.listener = listener;
    this.box = byId("graph");
    this.canvas = this.box.querySelector("canvas");
    this.afterWeight = isDiff ? 0.5 : 1;
    this.matches = null;
    this.boxes = [];

    new ResizeObserver(() => this.draw()).observe(this.box);
    this.box.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("mousemove", event => this.hover(this.frameAt(event), event));
    this.canvas.addEventListener("mouseleave", event => this.hover(null, event));
    this.canvas.addEventListener("click", event => this.zoomTo(this.frameAt(event)));
  }

  // Show a view of it next.
  setTree(tree) {
    this.tree = tree;
    this.largestChange = 1e-9;
    for (let node = 0; tree.isDiff && node < tree.size; node++) {
      const change = tree.change(tree.total.after[node], tree.total.before[node]);
      this.largestChange = Math.max(this.largestChange, Math.abs(change));
    }
  }

  show(view) {
    this.view = view;
    this.zoom = view.root;
    this.zooms = [];
    this.hovered = null;
    this.select(view.root);
  }

  // In a diff, a mix of both shares, so that what went away has a box as well as what came.
  sizeOf(frame) {
    return this.afterWeight * this.tree.share(frame.after, "after") +
      (1 - this.afterWeight) * this.tree.share(frame.before, "before");
  }

  childrenOf(frame) {
    return this.view.childrenOf(frame).filter(child => this.sizeOf(child) > 0);
  }

  nameOf(frame) {
    return frame.name < 0 ? "all" : visible(this.tree.names[frame.name]);
  }

  // Lays out the rows down to `lastRow`. Frames too narrow to draw share a box with no frame.
  layOut(width, lastRow) {
    const scale = width / (this.sizeOf(this.zoom) || 1);
    const boxes = this.zoom.path().map(frame => ({ frame, x: 0, width, row: frame.depth }));
    for (let next = boxes.length - 1; next < boxes.length; next++) {
      let { frame, x, row } = boxes[next], narrow = null;
      if (!frame || row >= lastRow) continue;
      for (const child of this.view.childrenOf(frame)) {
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

  draw() {
    const height = this.box.clientHeight, top = this.box.scrollTop;
    const rowsInSight = Math.ceil(height / ROW_HEIGHT);
    const firstRow = Math.floor(top / ROW_HEIGHT), lastRow = firstRow + rowsInSight;
    const boxes = this.layOut(this.canvas.clientWidth, lastRow + 1);
    // Until its last row has been seen, the graph is taken to be as deep as the tree.
    const deepest = boxes[boxes.length - 1].row;
    const rows = deepest > lastRow ? Math.max(this.tree.maxDepth, deepest) : deepest;
    byId("graph-height").style.height = `${Math.max((rows + 1) * ROW_HEIGHT, height)}px`;
    this.canvas.style.height = `${height}px`;
    if (this.box.scrollTop < top) return this.draw();

    const context = prepareCanvas(this.canvas);
    const colours = { text: themeColour("--text"), faded: themeColour("--line") };
    context.translate(0, -top);
    this.boxes = boxes.filter(box => box.row >= firstRow);
    for (const box of this.boxes) this.drawBox(context, box, colours);
  }

  colourOf(frame) {
    const { tree } = this;
    if (!tree.isDiff) return kindColour(frame.kind, tree.names[frame.name]);
    return changeColour(tree.change(frame.after, frame.before) / this.largestChange);
  }

  drawBox(context, { frame, x, width, row }, colours) {
    const y = row * ROW_HEIGHT, inner = width > 3 ? width - 1 : width;
    const faded = !frame || (this.matches && !this.matches[frame.name]);
    context.globalAlpha = faded || row < this.zoom.depth ? 0.6 : 1;
    context.fillStyle = faded ? colours.faded : this.colourOf(frame);
    context.fillRect(x, y, inner, ROW_HEIGHT - 1);
    if (!frame) return;
    if (width >= NARROWEST_LABEL) {
      context.fillStyle = colours.text;
      context.fillText(this.fit(context, this.nameOf(frame), inner - 8), x + 4, y + ROW_HEIGHT / 2);
    }
    if (frame === this.hovered || (frame === this.selected && frame.parent)) {
      context.globalAlpha = frame === this.selected ? 1 : 0.5;
      context.strokeStyle = colours.text;
      context.lineWidth = 1.5;
      context.strokeRect(x + 0.75, y + 0.75, Math.max(inner - 1.5, 0.5), ROW_HEIGHT - 2.5);
    }
  }

  fit(context, wholeName, room) {
    const forms = shortForms(wholeName);
    const name = forms.find(form => context.measureText(form).width <= room) ?? forms.pop();
    let text = name;
    for (let length = name.length, width; (width = context.measureText(text).width) > room;) {
      length = Math.min(length - 1, Math.floor(length * room / width));
      if (length < 1) return "";
      text = name.slice(0, length) + "…";
    }
    return text;
  }

  frameAt({ offsetX, offsetY }) {
    const row = Math.floor((offsetY + this.box.scrollTop) / ROW_HEIGHT);
    const box = this.boxes.find(
      box => box.row === row && offsetX >= box.x && offsetX < box.x + box.width);
    return box ? box.frame : null;
  }

  hover(frame, event) {
    this.listener.onHover(frame, event);
    if (frame === this.hovered) return;
    this.hovered = frame;
    this.canvas.style.cursor = frame ? "pointer" : "";
    this.draw();
  }

  // Scrolls to `wantedTop` as far as the frame stays in sight, and zooms out if the frame lies
  // beside the zoomed one.
  select(frame, wantedTop = this.box.scrollTop) {
    if (!frame) return;
    if (!frame.path().includes(this.zoom) && !this.zoom.path().includes(frame))
      this.zoom = frame.parent;
    this.selected = frame;
    const y = frame.depth * ROW_HEIGHT, height = this.box.clientHeight;
    const top = Math.max(Math.min(wantedTop, y), y + 2 * ROW_HEIGHT - height);
    byId("graph-height").style.height = `${top + height}px`;
    this.box.scrollTop = top;
    this.draw();
    this.listener.onSelect();
  }

  zoomTo(frame) {
    if (!frame) return;
    if (frame !== this.zoom) this.zooms.push(this.zoom);
    this.zoom = frame;
    this.select(frame, Math.max(frame.depth - ROWS_ABOVE_ZOOM, 0) * ROW_HEIGHT);
  }

  zoomBack() {
    this.zoom = this.zooms.pop() || this.view.root;
    this.select(this.selected);
  }

  widestChild(frame) {
    return this.childrenOf(frame).sort((a, b) => this.sizeOf(b) - this.sizeOf(a))[0];
  }

  // The next sibling, even one too narrow to have a box, or else the next box in the row.
  neighbour(frame, step) {
    const siblings = frame.parent ? this.childrenOf(frame.parent) : [];
    const row = this.boxes.filter(box => box.frame?.depth === frame.depth).map(box => box.frame);
    const next = frames => frames.includes(frame) ? frames[frames.indexOf(frame) + step] : null;
    return next(siblings) || next(row);
  }

  // Returns whether the key is one of the graph's.
  press(key) {
    let frame = this.selected;
    switch (key) {
    case "ArrowUp": this.select(frame.parent); break;
    case "ArrowDown": this.select(this.widestChild(frame)); break;
    case "ArrowLeft": this.select(this.neighbour(frame, -1)); break;
    case "ArrowRight": this.select(this.neighbour(frame, 1)); break;
    case "Home": this.select(this.view.root); break;
    case "End":
      for (let child; (child = this.widestChild(frame));) frame = child;
      this.select(frame);
      break;
    case "Enter": this.zoomTo(frame); break;
    case "Backspace": this.zoomBack(); break;
    default: return false;
    }
    return true;
  }
}
