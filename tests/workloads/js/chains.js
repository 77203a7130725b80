// Calls `spin` in each way that JavaScript has. First it prints those calls as V8 itself sees them.
"use strict";

const vm = require("vm");
const { isMainThread, Worker } = require("worker_threads");

let traces = [];

function note() {
  const { prepareStackTrace } = Error;

  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (error, sites) => sites;
  traces.push(new Error().stack.slice(1).filter(site => site.getLineNumber()).map(site => [
    site.getFunctionName() || `<anonymous>:${site.getEnclosingLineNumber()}`,
    site.getScriptNameOrSourceURL() || "[eval]", site.getLineNumber()]));
  Error.prepareStackTrace = prepareStackTrace;
}

function spin(x) {
  if (traces) note();
  for (let i = 0; i < 400; i++) x = (x * 31 + i) % 65521; // the loop
  return x;
}

class Cart {
  constructor(x) {
    this.x = spin(x);
  }

  total() {
    const first = price(this.x);

    return first + price(first);
  }
}

const price = x => tax(x) + 1;
const tax = x => spin(x) * 2;
const größe = x => spin(x) + 1;
const 合計𠮷 = x => größe(x) + 1;
const shop = { tills: {} };

shop.tills.open = function (x) {
  return 合計𠮷(x) + 1;
};

function* orders(x) {
  yield spin(x);
}

function down(x, depth) {
  return depth ? down(x, depth - 1) + 1 : spin(x);
}

// A function that counts down from its argument, as a module of WebAssembly.
const countDown = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(
  "0061736d01000000" + "01060160017f017f" + "03020100" + "07050101660000" + "0a12011000" +
  "034020004101" + "6b22000d000b" + "20000b", "hex"))).exports.f;

function compute(x) {
  const left = countDown(2000);

  return left + spin(x);
}

function match(x) {
  const found = /(a|b)*c[0-9]/.test("abababababababababab");

  return found + spin(x);
}

const evaluated = eval("(function evaluated(x) {\n  return spin(x) + 1;\n})");
const labelled = eval("(function labelled(x) { return spin(x) + 1; })\n//# sourceURL=made.js");
const shifted = vm.runInThisContext("(function shifted(call, x) {\r\n  return call(x) + 1;\r\n})",
  { filename: ["a long name ", "in pieces ", "€.js"].reduce((a, b) => a + b), lineOffset: 100 });

function round(x) {
  x = new Cart(x).total();
  x = shop.tills.open(x);
  x = orders(x).next().value;
  x = down(x, 3);
  x = compute(x);
  x = match(x);
  x = evaluated(x);
  x = labelled(x);
  x = shifted(spin, x);
  [x, 1].sort((a, b) => spin(a) - b);
  return x;
}

function rounds(count) {
  for (let i = 0; i < count; i++) round(i);
  setImmediate(rounds, 200);
  if (traces) require("fs").writeSync(1, JSON.stringify(traces) + "\n");
  traces = null;
}

if (isMainThread && process.argv[2] === "worker") new Worker(__filename);
else setImmediate(rounds, 1);
