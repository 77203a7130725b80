// The short labels of functions, and the search for them.

const LONG_NAME = 30;

/**
 * Ever shorter forms of a name. Those of C++ and Rust start with namespaces that many share.
 * @param {string} name
 */
function shortForms(name) {
  if (!name.includes("::") || /\boperator\b/.test(name)) return [name];
  let plain = name.replace(/ \[clone .*/, "").replace(/^<([^ ]*)(?: as .*)?>::/, "$1::");
  for (let last; plain !== last;)
    [last, plain] = [plain, plain.replace(/<[^<>]*>|\([^()]*\)/g, "")];
  const parts = plain.split("::").filter(Boolean);
  return parts.length ? [name, parts.slice(-2).join("::"), parts[parts.length - 1]] : [name];
}

/**
 * What is left of each text without the words that all start and end with.
 * @param {string[]} texts
 */
function differingParts(texts) {
  const split = texts.map(text => text.match(/\w+|\W/g) ?? []);
  const most = split.reduce((least, words) => Math.min(least, words.length), Infinity) - 1;
  let head = 0, tail = 0;
  while (head < most && split.every(words => words[head] === split[0][head])) head++;
  while (head + tail < most &&
    split.every(words => words[words.length - 1 - tail] === split[0][split[0].length - 1 - tail]))
    tail++;
  return split.map(words => words.slice(head, words.length - tail).join(""));
}

/**
 * Long names lose their namespaces and parameters, but for the part that tells two of them apart.
 * @param {string[]} names
 */
function makeLabels(names) {
  const wholes = names.map(visible);
  const labels = wholes.map(whole => whole.length > LONG_NAME && shortForms(whole)[1] || whole);
  /** @type {Map<string, number[]>} */
  const alike = new Map();
  labels.forEach((label, name) => alike.get(label)?.push(name) ?? alike.set(label, [name]));
  for (const [label, group] of alike) {
    const parts = group.length > 1 ? differingParts(group.map(name => wholes[name])) : [];
    parts.forEach((part, place) => {
      if (wholes[group[place]] !== label) labels[group[place]] = `${label} [${part}]`;
    });
  }
  return labels;
}

/**
 * Names are full of what regular expressions reserve. So a query is text if any name or label has
 * that text, and only otherwise an expression. Case counts if the query has capitals.
 * @param {string} query @param {string[]} names @param {string[]} labels
 * @returns {{matches: boolean[], isExpression?: boolean, error?: string}}
 */
function searchNames(query, names, labels) {
  const anyCase = query === query.toLowerCase();
  const test = (/** @type {(text: string) => boolean} */ passes) =>
    names.map((text, name) => passes(text) || passes(labels[name]));
  const matches = test(text => (anyCase ? text.toLowerCase() : text).includes(query));
  const between = /^\/(.+)\/$/.exec(query)?.[1];
  if (!between && matches.includes(true)) return { matches };
  try {
    const pattern = new RegExp(between ?? query, anyCase ? "i" : "");
    // A marker that the page lacks, or operator(), would match nearly any name.
    if (!between && (/^\[[^\]]*\]$/.test(query) || !/[|^$*+?\\{.[]/.test(query)))
      return { matches };
    return { matches: test(text => pattern.test(text)), isExpression: true };
  } catch (error) {
    return { matches, error: String(error).replace(/.*: /, "").toLowerCase() };
  }
}
