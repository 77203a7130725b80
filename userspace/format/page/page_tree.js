// The profile as a call tree, and the views of it that the graph draws.
"use strict";

// Nodes are places in typed arrays, in preorder, so a subtree runs from `node` to `end[node]`.
// Node 0 stands for the whole profile. Nothing here recurses: stacks may be very deep.
class CallTree {
  constructor(data) {
    this.names = data.names;
    this.kinds = [...data.kinds];
    this.isDiff = "before" in data;
    this.build(data.stacks);
    this.sum();
    this.sumFunctions();
  }

  // html.c describes `stacks`.
  build(stacks) {
    const valueCount = this.isDiff ? 2 : 1;
    let capacity = 1;
    for (let at = 0; at < stacks.length; at += 2 + stacks[at + 1] + valueCount)
      capacity += stacks[at + 1];
    this.name = new Int32Array(capacity).fill(-1);
    this.parent = new Int32Array(capacity);
    this.depth = new Int32Array(capacity);
    this.self = this.newValues(capacity);
    this.size = 1;

    const path = [], roots = new Map();
    for (let at = 0; at < stacks.length;) {
      path.length = stacks[at++];
      for (let left = stacks[at++]; left > 0; left--) {
        const name = stacks[at++];
        if (path.length) path.push(this.addNode(path[path.length - 1], name));
        else path.push(name < 0 ? 0 : this.addNode(0, this.rootName(roots, name)));
      }
      const leaf = path[path.length - 1];
      this.self.after[leaf] += stacks[at++];
      if (this.isDiff) this.self.before[leaf] += stacks[at++];
    }
  }

  newValues(count) {
    return { after: new Float64Array(count), before: new Float64Array(count) };
  }

  addNode(parent, name) {
    this.name[this.size] = name;
    this.parent[this.size] = parent;
    this.depth[this.size] = this.depth[parent] + 1;
    return this.size++;
  }

  // A thread may have the name of a function, so root frames get names of their own.
  rootName(roots, name) {
    if (!roots.has(name)) {
      roots.set(name, this.names.push(this.names[name]) - 1);
      this.kinds.push("r");
    }
    return roots.get(name);
  }

  sum() {
    this.total = { after: this.self.after.slice(), before: this.self.before.slice() };
    this.end = new Int32Array(this.size).fill(1);
    this.maxDepth = 0;
    for (let node = this.size - 1; node > 0; node--) {
      const parent = this.parent[node];
      this.total.after[parent] += this.total.after[node];
      this.total.before[parent] += this.total.before[node];
      this.end[node] = Math.max(this.end[node], node + 1);
      this.end[parent] = Math.max(this.end[parent], this.end[node]);
      this.maxDepth = Math.max(this.maxDepth, this.depth[node]);
    }
  }

  // A function that calls itself adds to its total once.
  sumFunctions() {
    const count = this.names.length;
    const self = this.newValues(count), total = this.newValues(count);
    const countedUntil = new Int32Array(count);
    for (let node = 1; node < this.size; node++) {
      const name = this.name[node];
      self.after[name] += this.self.after[node];
      self.before[name] += this.self.before[node];
      if (node < countedUntil[name]) continue;
      countedUntil[name] = this.end[node];
      total.after[name] += this.total.after[node];
      total.before[name] += this.total.before[node];
    }
    this.functions = { self, total };
    this.used = [...this.names.keys()].filter(name => countedUntil[name]);
  }

  // The nodes whose name passes a test, less those that lie under another such.
  outermost(test) {
    const found = [];
    for (let node = 1; node < this.size;) {
      if (test(this.name[node])) {
        found.push(node);
        node = this.end[node];
      } else {
        node++;
      }
    }
    return found;
  }

  share(value, side) {
    return value / (this.total[side][0] || 1);
  }

  change(after, before) {
    return this.share(after, "after") - this.share(before, "before");
  }
}

// One box of the graph. It stands for `nodes` of the tree, until it has been given children.
class Frame {
  constructor(parent, name, kind) {
    this.parent = parent;
    this.name = name;
    this.kind = kind;
    this.depth = parent ? parent.depth + 1 : 0;
    this.after = this.before = 0;
    this.nodes = [];
    this.origins = [];
    this.children = null;
  }

  path() {
    const frames = [];
    for (let frame = this; frame; frame = frame.parent) frames.push(frame);
    return frames.reverse();
  }
}

// The tree from the callers or from the callees, whole or from one function (`focus`, or -1).
// Frames are made when they are first drawn: turned round, a tree can be a thousand times larger.
class View {
  constructor(tree, inverted, focus) {
    Object.assign(this, { tree, inverted, focus });
    this.values = inverted && focus < 0 ? tree.self : tree.total;
    this.root = new Frame(null, focus, tree.kinds[focus] ?? "r");
    if (focus >= 0) {
      for (const node of tree.outermost(name => name === focus)) this.add(this.root, node, node);
    } else if (inverted) {
      for (let node = 1; node < tree.size; node++)
        if (tree.self.after[node] || tree.self.before[node]) this.add(this.root, node, node);
    } else {
      this.add(this.root, 0, 0);
    }
  }

  // On the way up from a callee, the value stays that of the node where the way began.
  add(frame, node, origin) {
    frame.nodes.push(node);
    if (this.inverted) frame.origins.push(origin);
    frame.after += this.values.after[origin];
    frame.before += this.values.before[origin];
  }

  // A name that both the kernel and a program have, such as memcpy, is listed as native.
  kindBelow(frame, name) {
    const kind = this.tree.kinds[name];
    return kind === "n" && frame.kind === "k" && !this.inverted ? "k" : kind;
  }

  childrenOf(frame) {
    if (frame.children) return frame.children;
    const { tree } = this, byName = new Map();
    const add = (node, origin) => {
      const name = tree.name[node];
      let child = byName.get(name);
      if (!child) byName.set(name, child = new Frame(frame, name, this.kindBelow(frame, name)));
      this.add(child, node, origin);
    };
    frame.nodes.forEach((node, place) => {
      if (!this.inverted)
        for (let child = node + 1; child < tree.end[node]; child = tree.end[child])
          add(child, child);
      else if (frame.name < 0) add(node, node);
      else if (tree.parent[node]) add(tree.parent[node], frame.origins[place]);
    });
    const size = child => tree.share(child.after, "after") + tree.share(child.before, "before");
    frame.children = [...byName.values()].sort((a, b) => size(b) - size(a));
    frame.nodes = frame.origins = null;
    return frame.children;
  }
}
