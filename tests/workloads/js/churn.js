// Two workers each make COUNT pairs of functions, run them briefly, and drop them. Each runs below
// its worker's own function and as many calls of `down` as its number tells. It needs --expose-gc
// and --allow-natives-syntax.
"use strict";

const vm = require("vm");
const { isMainThread, workerData, Worker } = require("worker_threads");

const optimize = new Function("f", "%PrepareFunctionForOptimization(f); f(1); f(1);" +
  "%OptimizeFunctionOnNextCall(f);");

function down(depth, outer, number) {
  if (depth) return down(depth - 1, outer, number) + 1;
  if (number % 16 === 0) optimize(outer);
  return outer(number % 16 ? 3000 : 200000) + 1;
}

function churn(who, count) {
  for (let number = 0; number < count; number++) {
    const id = `${who}_${String(number).padStart(5, "0")}`;

    down(number % 7, vm.runInThisContext(`{
      const inner_${id} = n => { let x = 1; for (let i = 0; i < n; i++) x = x * 3 | 1; return x; };
      (function outer_${id}(n) { return inner_${id}(n) + 1; }) }`, `made_${id}.js`), number);
    if (number % 100 === 0) global.gc();
  }
}

const roots = {
  a: count => [churn("a", count)],
  b: count => [churn("b", count)],
};

if (isMainThread) {
  console.log("ready");
  process.stdin.once("data", () => {
    process.stdin.destroy();
    for (const who of Object.keys(roots))
      new Worker(__filename, { workerData: { who, count: Number(process.argv[2]) } });
  });
} else {
  roots[workerData.who](workerData.count);
}
