// The words around the graph: whose samples it shows, which it leaves out, and what a box holds.

const HEADINGS = { cpu: "CPU profile", offcpu: "Off-CPU time", lock: "Lock waits" };

/** @param {Profile} profile */
function showFacts(profile) {
  const { mode, before, after } = profile.data;
  const heading = HEADINGS[mode] + (before ? ": what changed" : "");
  byId("heading").textContent = heading;
  document.title = [visible(after.host), heading, after.time].filter(Boolean).join(" · ");
  for (const info of before ? [before, after] : [after]) {
    const facts = [
      before ? [element("span", info === before ? "Before" : "After")] : [],
      info.host ? [element("bdi", visible(info.host))] : [],
      info.time ? [element("span", info.time)] : [],
      info.duration ? [element("span", formatMicroseconds(info.duration / 1000, 3))] : [],
      element("bdi", formatValue(profile, info.total), profile.isWait ? " waited" : ""),
    ];
    byId("facts").append(element("div", ...facts.flat()));
  }
}

/** @param {Profile} profile @param {Mark} mark */
function describeMark({ isWait }, { load, process, function: name }) {
  return `${formatSign(load)}${formatLoad(Math.abs(load))} ${isWait ? "threads" : "CPUs"} in ` +
    visible(process) + (name && `, ${visible(name)}`);
}

/** @param {Profile} profile @param {Scope} scope @param {Span} range */
function spellCommand({ data }, scope, { start, end }) {
  const times = `--since @${spellSeconds(start)} --until @${spellSeconds(end)}`;
  if (!data.history) return "";
  const process = data.processes[scope.process]?.option || data.history.process;
  return `cprof report ${times}${data.history.options}${process} -o range.html`;
}

/** @param {Profile} profile @param {Scope} scope */
function describeLosses(profile, { selection, widened }) {
  const { data: { history, isFolded }, times, loads } = profile;
  const step = (/** @type {Slices} */ slices) => formatMicroseconds(1000 * slices.step);
  return [
    history?.losses && `To fit --retain-size, part of this history has lost ${history.losses}.`,
    widened && "The stacks have no finer times here, so the graph and the table show " +
      `${profile.spellSpan(widened)}.`,
    times?.step && !selection && `To stay small, this page has stacks in steps of ${step(times)}` +
      (history?.marks.length ? " outside the marked periods" : "") +
      (loads?.step ? `, and the load in steps of ${step(loads)}.` : "."),
    isFolded && "To stay small, this page has [coarse] for the inner frames of rare stacks.",
  ].filter(Boolean).join(" ");
}

/** @param {Profile} profile @param {Scope} scope @param {Span | undefined} peak */
function showScope(profile, scope, peak) {
  const { data } = profile, { selection, totals, weights } = scope;
  const mark = data.history?.marks.find(mark => selection && isSameSpan(mark, selection));
  const load = formatLoad(totals.after * weights.after);
  const isPart = selection || scope.process >= 0 || scope.hidesIdle;
  byId("filter").textContent = data.filter && `Filtered by${visible(data.filter)}`;
  byId("part").replaceChildren(...[
    selection && profile.spellSpan(scope.widened ?? selection),
    scope.process >= 0 && `only ${visible(data.processes[scope.process].name)}`,
    isPart && !data.before && formatValue(profile, totals.after) +
      (weights.after ? `, ${load} ${profile.isWait ? "threads waiting" : "CPUs busy"}` : ""),
    scope.compares && "compared with the rest of the time",
    scope.hidesIdle && `without ${formatValue(profile, scope.hiddenIdle)} of idle waits`,
    mark && `unusual: ${describeMark(profile, mark)}`,
  ].flatMap(text => text ? [element("bdi", text)] : []));

  const losses = describeLosses(profile, scope);
  const range = selection ?? (profile.times?.step || data.isFolded ? peak : null);
  const command = range ? spellCommand(profile, scope, range) : "";
  byId("losses").textContent =
    losses + (losses && command && ` For the ${selection ? "selection" : "peak"} alone, run:`);
  byId("range").textContent = command;

  const isEmpty = !totals.after && !totals.before;
  byId("empty").hidden = !isEmpty;
  byId("empty").textContent =
    data.after.total ? "This selection has no samples. Esc shows more." :
      data.filter ? `No samples match${visible(data.filter)}.` : "No samples were taken.";
}

/** @param {Profile} profile @param {Measure} measure @param {Values} totals by name */
function showLegend({ stacks }, measure, totals) {
  const present = new Set(stacks.kinds.filter((_, name) => totals.after[name]));
  const what = !measure.isAbsolute ? "share" : measure.isLoad ? "load" : "value";
  const items = measure.isDiff ?
    [[changeColour(1), `${what} grew`], [changeColour(-1), `${what} shrank`]] :
    [..."knpvsjm"].filter(kind => present.has(kind))
      .map(kind => [kindColour(kind), KINDS[kind].label]);
  byId("legend").replaceChildren(
    ...items.map(([colour, label]) => element("span", swatch(colour), label)));
  if (measure.isAbsolute) byId("legend").append(element("span", "~ within noise"));
}

/**
 * A sample counts once, however many of its frames match.
 * @param {ReturnType<searchNames>} found @param {number} count @param {Sums} sums
 * @param {Measure} measure
 */
function describeMatches({ matches, isExpression, error }, count, { tree, total, sides }, measure) {
  if (error) return `No name has this text, and it is a bad expression: ${error}`;
  if (!count) return "No function matches";
  const nodes = tree.outermost(name => matches[name]);
  const values = sides.map(side => nodes.reduce((sum, node) => sum + total[side][node], 0));
  return `${formatCounted(count, "function")}, ` +
    values.map((value, place) => measure.format(value, sides[place])).join(" → ") +
    (measure.isAbsolute ? "" : " of all") + (isExpression ? ", as an expression" : "");
}

/** @param {Frame} frame @param {View} view @param {Measure} measure */
function describeFrame(frame, view, measure) {
  const { profile } = measure;
  const value = (/** @type {Side} */ side) => formatValue(profile, frame[side]) +
    (measure.isAbsolute && !measure.isLoad ? "" : `, ${measure.format(frame[side], side)}`);
  if (measure.isDiff) {
    return [measure.formatChange(frame.after, frame.before),
      ...SIDES.map(side => `${side}: ${value(side)}`)];
  }
  const lines = [`${value("after")} of all`], path = profile.paths.get(frame.name);
  if (frame.name >= 0 && !view.inverted) {
    const callees = view.childrenOf(frame).reduce((sum, child) => sum + child.after, 0);
    lines.push(`self: ${formatValue(profile, frame.after - callees)}`);
  }
  if (frame.name >= 0) lines.push(KINDS[frame.kind].label);
  if (path) lines.push(visible(path));
  return lines;
}
