// generations.js FIRST COUNT: evaluates, runs and drops scripts that differ in nothing but the
// numbers in their names. Each works and waits while the thread's name has its number too.
// It needs --expose-gc.
"use strict";

const vm = require("vm");

const [first, count] = process.argv.slice(2).map(Number);
const never = new Int32Array(new SharedArrayBuffer(4));

for (let number = first; number < first + count; number++) {
  process.title = `js-${number}`;
  vm.runInThisContext(`{
    const inner_${number} = (n, never) => {
      let x = 1;
      for (let i = 0; i < n; i++) x = (x * 3 | 1) & 0xffff;
      if (never) Atomics.wait(never, 0, 0, 80);
      return x;
    };
    (function outer_${number}(never) {
      for (let i = 0; i < 2000; i++) inner_${number}(1000);
      inner_${number}(1, never);
    }) }`, `made_${number}.js`)(never);
  if (number % 20 === 0) global.gc();
}
