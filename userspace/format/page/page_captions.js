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
      element("bdi", formatValue(profile, info.total, info === before ? "before" : "after"),
        profile.isWait ? " waited" : ""),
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
  const chosen = data.processes[scope.process];
  // --process also takes one word of a name, so "python3" would add "python3 app.py".
  const isClear = chosen && !data.processes.some(
    other => other !== chosen && other.name.split(" ").includes(chosen.name));
  const process = isClear && chosen.option || data.history.process;
  return `cprof report ${times}${data.history.options}${process} -o range.html`;
}

/** @param {Profile} profile @param {Scope} scope */
function describeLosses(profile, { selection, widened, mixesRates }) {
  const { data: { history, isFolded }, times, loads } = profile;
  const step = (/** @type {Slices} */ slices) => formatMicroseconds(1000 * slices.step);
  return [
    mixesRates && "The sampling rate changes within this time, so what ran at the higher rate " +
      "counts too much in the graph and the table.",
    history?.losses && `To fit --retain-size, part of this history has lost ${history.losses}.`,
    widened && "The stacks have no finer times here, so the graph and the table show " +
      `${profile.spellSpan(widened)}.`,
    times?.step && !selection && `To stay small, this page has stacks in steps of ${step(times)}` +
      (history?.marks.length ? " outside the marked periods" : "") +
      (loads?.step ? `, and the load in steps of ${step(loads)} beside their peaks.` : "."),
    isFolded && "To stay small, this page has [coarse] for the inner frames of rare stacks.",
  ].filter(Boolean).join(" ");
}

/** @param {Profile} profile @param {Scope} scope @param {State} state @param {Span} [peak] */
function showScope(profile, scope, state, peak) {
  const { data } = profile, { selection, totals, weights } = scope;
  const mark = data.history?.marks.find(mark => selection && isSameSpan(mark, selection));
  const load = weights.after && !scope.mixesRates && formatLoad(totals.after * weights.after);
  const isPart = selection || scope.process >= 0 || scope.hidesIdle;
  byId("filter").textContent = data.filter && `Filtered by${visible(data.filter)}`;
  byId("part").replaceChildren(...[
    selection && profile.spellSpan(scope.widened ?? selection),
    scope.process >= 0 && `only ${visible(data.processes[scope.process].name)}`,
    isPart && !data.before && formatValue(profile, totals.after) +
      (load ? `, ${load} ${profile.isWait ? "threads waiting" : "CPUs busy"}` : ""),
    scope.process < 0 && state.process && `no process is named ${visible(state.process)}`,
    selection && state.compare &&
      (scope.compares ? "compared with the rest of the time" : "there is nothing to compare"),
    scope.hidesIdle && `without ${formatValue(profile, scope.hiddenIdle)} of idle waits`,
    mark && `unusual: ${describeMark(profile, mark)}`,
  ].flatMap(text => text ? [element("bdi", text)] : []));

  const losses = describeLosses(profile, scope);
  const isCoarser = profile.times?.step && (scope.widened || !selection) || data.isFolded;
  const range = selection ?? (isCoarser && peak);
  const command = range ? spellCommand(profile, scope, range) : "";
  byId("losses").textContent = losses +
    (isCoarser && command ? ` For the ${selection ? "selection" : "peak"} alone, run:` : "");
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
 * @param {Sums} sums @param {boolean[]} matches
 */
function sumMatches({ tree, total, sides }, matches) {
  const nodes = tree.outermost(name => matches[name]);
  return sides.map(side => nodes.reduce((sum, node) => sum + total[side][node], 0));
}

/**
 * @param {ReturnType<searchNames>} found @param {number} count @param {Measure} measure
 * @param {Sums} sums @param {{frames: Sums, idle: Sums}} unhidden those with each of these shown
 */
function describeMatches({ matches, isExpression, error }, count, measure, sums, unhidden) {
  if (error) return `No name has this text, and it is a bad expression: ${error}`;
  const [shown, frames, idle] = [sums, unhidden.frames, unhidden.idle]
    .map(its => sumMatches(its, matches));
  const spell = (/** @type {number[]} */ values) =>
    values.map((value, place) => measure.format(value, sums.sides[place])).join(" → ");
  return (!count ? "No function matches" : `${formatCounted(count, "function")}, ${spell(shown)}` +
      (measure.isAbsolute ? "" : " of all") + (isExpression ? ", as an expression" : "")) +
    (String(frames) === String(shown) ? "" : `. With all frames: ${spell(frames)}`) +
    (String(idle) === String(shown) ? "" : ". Idle waits have more");
}

/** @param {Frame} frame @param {View} view @param {Measure} measure */
function describeFrame(frame, view, measure) {
  const { profile } = measure;
  const value = (/** @type {Side} */ side) => formatValue(profile, frame[side], side) +
    (measure.isAbsolute && !measure.isLoad ? "" : `, ${measure.format(frame[side], side)}`);
  if (measure.isDiff) {
    return [measure.formatChange(frame.after, frame.before),
      ...SIDES.map(side => `${side}: ${value(side)}`)];
  }
  const lines = [`${value("after")} of all`], path = profile.paths.get(frame.name);
  if (frame.name >= 0 && !view.inverted && !profile.isWait) {
    const callees = view.childrenOf(frame).reduce((sum, child) => sum + child.after, 0);
    lines.push(`self: ${formatValue(profile, frame.after - callees)}`);
  }
  if (frame.name >= 0) lines.push(KINDS[frame.kind].label);
  if (path) lines.push(visible(path));
  return lines;
}
