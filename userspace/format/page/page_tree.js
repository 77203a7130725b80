// The stacks as a call tree, the sums of some of their samples, and the views that the graph draws.

/**
 * Nodes are places in typed arrays, in preorder, so a subtree runs from `node` to `end[node]`. Node
 * 0 stands for the whole profile. Where frames are hidden, siblings may have one name. Nothing here
 * recurses: stacks may be very deep.
 */
class CallTree {
  /** @param {Stacks} stacks @param {boolean} showsAll */
  constructor(stacks, showsAll) {
    const capacity = stacks.frames.length + 1;
    this.stacks = stacks;
    this.name = new Int32Array(capacity).fill(NO_NAME);
    this.parent = new Int32Array(capacity);
    this.end = new Int32Array(capacity).fill(1);
    this.size = 1;
    this.maxDepth = 0;
    /** By stack: its last node, and the one whose self time it is. They differ in a wait. */
    this.leaf = new Int32Array(stacks.count);
    this.site = new Int32Array(stacks.count);

    const path = [0];
    for (let stack = 0, at = 0; stack < stacks.count; stack++) {
      let depth = stacks.shared[stack];
      for (; at < stacks.ends[stack]; at++, depth++) {
        const frame = stacks.frames[at], isShown = frame >= 0 && (showsAll || frame % 2 === 0);
        path[depth + 1] = isShown ? this.addNode(path[depth], frame >> 1) : path[depth];
      }
      this.leaf[stack] = path[depth];
      this.site[stack] = path[depth - stacks.site[stack]];
      this.maxDepth = Math.max(this.maxDepth, depth);
    }
    for (let node = this.size - 1; node > 0; node--)
      this.end[this.parent[node]] = Math.max(this.end[this.parent[node]], this.end[node]);
  }

  /** @param {number} parent @param {number} name */
  addNode(parent, name) {
    this.name[this.size] = name;
    this.parent[this.size] = parent;
    this.end[this.size] = this.size + 1;
    return this.size++;
  }

  /**
   * The nodes whose name passes a test, less those that lie under another such.
   * @param {(name: number) => boolean} test
   */
  outermost(test, first = 1, end = this.size) {
    const found = [];
    for (let node = first; node < end;) {
      if (test(this.name[node])) {
        found.push(node);
        node = this.end[node];
      } else {
        node++;
      }
    }
    return found;
  }
}

/** @param {(side: Side) => Float64Array} make @returns {Values} */
const bySide = make => ({ after: make("after"), before: make("before") });

/** Self and total values by node. */
class Sums {
  /** @param {CallTree} tree @param {Values} values by stack @param {Side[]} sides */
  constructor(tree, values, sides) {
    this.tree = tree;
    this.values = values;
    this.sides = sides;
    this.self = bySide(() => new Float64Array(tree.size));
    this.total = bySide(() => new Float64Array(tree.size));
    for (const side of sides) this.sum(values[side], this.self[side], this.total[side]);
  }

  /** @param {Float64Array} values @param {Float64Array} self @param {Float64Array} total */
  sum(values, self, total) {
    const { leaf, site, parent, size } = this.tree;
    for (let stack = 0; stack < values.length; stack++) {
      total[leaf[stack]] += values[stack];
      self[site[stack]] += values[stack];
    }
    for (let node = size - 1; node > 0; node--) total[parent[node]] += total[node];
  }

  /** By name. A function that calls itself adds to its total once. */
  byFunction() {
    const { name, end, size, stacks: { names } } = this.tree;
    const sums = { self: bySide(() => new Float64Array(names.length)),
      total: bySide(() => new Float64Array(names.length)) };
    for (const side of this.sides) {
      const [self, total] = [this.self[side], this.total[side]];
      const [selves, totals] = [sums.self[side], sums.total[side]];
      const countedUntil = new Int32Array(names.length);
      for (let node = 1; node < size; node = total[node] ? node + 1 : end[node]) {
        selves[name[node]] += self[node];
        if (node < countedUntil[name[node]]) continue;
        countedUntil[name[node]] = end[node];
        totals[name[node]] += total[node];
      }
    }
    return sums;
  }
}

/** One box of the graph. It stands for `nodes` of the tree, until it has been given children. */
class Frame {
  /** @param {Frame | null} parent @param {number} name @param {string} kind */
  constructor(parent, name, kind) {
    this.parent = parent;
    this.name = name;
    this.kind = kind;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.after = this.before = 0;
    /** @type {number[]} */
    this.nodes = [];
    /**
     * For each of those, the node whose value it carries.
     * @type {number[]}
     */
    this.origins = [];
    /** @type {Frame[] | null} */
    this.children = null;
  }

  path() {
    const frames = [];
    for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent)
      frames.push(frame);
    return frames.reverse();
  }
}

/**
 * The tree from the callers or from the callees, whole or from one function. Frames are made when
 * they are first drawn: turned round, a tree can be a thousand times larger.
 */
class View {
  /** @param {Sums} sums @param {boolean} inverted @param {number} focus a name, or NO_NAME */
  constructor(sums, inverted, focus) {
    const { tree } = sums;
    this.sums = sums;
    this.inverted = inverted;
    this.focus = focus;
    this.values = !inverted ? sums.total : focus === NO_NAME ? sums.self : this.innermost();
    this.root = new Frame(null, focus, tree.stacks.kinds[focus] ?? "r");
    if (inverted) {
      for (let node = 0; node < tree.size; node++) this.add(this.root, node, node);
    } else {
      for (const node of focus === NO_NAME ? [0] : tree.outermost(name => name === focus))
        this.add(this.root, node, node);
    }
  }

  /** A sample goes to the innermost call of the focus, so that the way up passes the others. */
  innermost() {
    const { tree, total } = this.sums;
    const isFocus = (/** @type {number} */ name) => name === this.focus;
    const values = bySide(() => new Float64Array(tree.size));
    for (let node = 1; node < tree.size; node++) {
      if (!isFocus(tree.name[node])) continue;
      const inner = tree.outermost(isFocus, node + 1, tree.end[node]);
      for (const side of SIDES)
        values[side][node] =
          inner.reduce((own, call) => own - total[side][call], total[side][node]);
    }
    return values;
  }

  /** @param {number} origin */
  hasValue(origin) {
    return this.values.after[origin] > 0 || this.values.before[origin] > 0;
  }

  /** @param {Frame} frame @param {number} node @param {number} origin */
  add(frame, node, origin) {
    if (!this.hasValue(origin)) return;
    frame.nodes.push(node);
    frame.origins.push(origin);
    frame.after += this.values.after[origin];
    frame.before += this.values.before[origin];
  }

  /**
   * A name that both the kernel and a program have, such as memcpy, is listed as native.
   * @param {Frame} frame @param {number} name
   */
  kindBelow(frame, name) {
    const kind = this.sums.tree.stacks.kinds[name];
    return kind === "n" && frame.kind === "k" && !this.inverted ? "k" : kind;
  }

  /**
   * The widest first.
   * @param {Frame} frame
   */
  childrenOf(frame) {
    if (frame.children) return frame.children;
    const { tree, total } = this.sums;
    /** @type {Map<number, Frame>} */
    const byName = new Map();
    const add = (/** @type {number} */ node, origin = node) => {
      if (!node || !this.hasValue(origin)) return;
      const name = tree.name[node];
      let child = byName.get(name);
      if (!child) byName.set(name, child = new Frame(frame, name, this.kindBelow(frame, name)));
      this.add(child, node, origin);
    };
    frame.nodes.forEach((node, place) => {
      if (!this.inverted)
        for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) add(child);
      else add(frame.name === NO_NAME ? node : tree.parent[node], frame.origins[place]);
    });
    const size = (/** @type {Frame} */ { after, before }) =>
      after / (total.after[0] || 1) + before / (total.before[0] || 1);
    frame.nodes = frame.origins = [];
    return frame.children = [...byName.values()].sort((a, b) => size(b) - size(a));
  }

  /**
   * Follows names from the root, and passes over those that are not there.
   * @param {number[]} path
   */
  find(path) {
    return path.reduce((frame, name) =>
      this.childrenOf(frame).find(child => child.name === name) ?? frame, this.root);
  }

  /**
   * The sums of the samples of a frame that has no children yet.
   * @param {Frame} frame
   */
  sumsOf(frame) {
    const { tree, values, sides } = this.sums, inside = new Uint8Array(tree.size);
    const isSelf = this.inverted && this.focus === NO_NAME, ends = isSelf ? tree.site : tree.leaf;
    for (const origin of frame.origins) inside[origin] = 1;
    for (let node = 1; !isSelf && node < tree.size; node++) {
      if (!this.inverted || tree.name[node] !== this.focus)
        inside[node] |= inside[tree.parent[node]];
    }
    return new Sums(tree,
      bySide(side => values[side].map((value, stack) => value * inside[ends[stack]])), sides);
  }
}
