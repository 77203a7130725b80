// The short labels of functions, and the search for them.

const LONG_NAME = 30;
const MOST_PARTS = 3;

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
 * Of each name, the argument or parameter in which they first differ.
 * @param {string[]} names
 */
function differingParts(names) {
  const split = names.map(name => name.match(/\w+|\W/g) ?? []), [first] = split;
  let head = 0;
  while (head < first.length && split.every(words => words[head] === first[head])) head++;
  return split.map(words => {
    let end = head;
    for (let depth = 0; end < words.length; end++) {
      depth += Number("<(".includes(words[end])) - Number(">)".includes(words[end]));
      if (depth < 0 || (!depth && words[end] === "," && end > head)) break;
    }
    const part = words.slice(head, end).join("").replace(/^[, ]+| +$/g, "");
    return part.length > LONG_NAME ? part.replace(/([<(]).*/, "$1…") : part;
  });
}

/**
 * Long names lose their namespaces and parameters, but for the parts that tell them apart.
 * @param {string[]} names
 */
function makeLabels(names) {
  const wholes = names.map(visible);
  const labels = wholes.map(whole => whole.length > LONG_NAME && shortForms(whole)[1] || whole);
  for (let round = 0, unclear = [...names.keys()]; unclear.length; round++) {
    /** @type {Map<string, number[]>} */
    const alike = new Map();
    for (const name of unclear)
      alike.get(labels[name])?.push(name) ?? alike.set(labels[name], [name]);
    const groups = [...alike.values()].filter(group => group.length > 1);
    for (const group of groups) {
      differingParts(group.map(name => wholes[name])).forEach((part, place) => {
        const name = group[place];
        if (round === MOST_PARTS) labels[name] = wholes[name];
        else if (part && labels[name] !== wholes[name]) labels[name] += ` [${part}]`;
      });
    }
    unclear = round < MOST_PARTS ? groups.flat() : [];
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
    // As a part of an expression, a marker or operator() would match nearly any name.
    const literal = query.replace(/^\[[^\]]*\]$|\[(js|[a-z]{4}[^\]]*)\]|\(\)/g,
      text => text.replace(/\W/g, "\\$&"));
    const pattern = new RegExp(between ?? literal, anyCase ? "i" : "");
    if (!between && !/[|^$*+?\\{.[]/.test(query)) return { matches };
    return { matches: test(text => pattern.test(text)), isExpression: true };
  } catch (error) {
    return { matches, error: String(error).replace(/.*: /, "").toLowerCase() };
  }
}
