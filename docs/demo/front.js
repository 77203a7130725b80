// The demo's JavaScript program: it renders offers, and reads its template anew for each page.
"use strict";

const fs = require("fs");

/** @type {(prices: number[], budget: number, from: number) => number} */
function bestOffer(prices, budget, from) {
  if (from === prices.length || prices[from] > budget) return 0;
  return Math.max(bestOffer(prices, budget, from + 1),
    prices[from] + bestOffer(prices, budget - prices[from], from + 1));
}

/** @type {() => string} */
function loadTemplate() {
  return fs.readFileSync(__filename, "utf8");
}

function renderPage() {
  const offer = bestOffer([3, 5, 8, 13, 21, 34, 55, 89], 150, 0);

  return loadTemplate().replace(/offers/g, JSON.stringify({ offer }));
}

function serve() {
  for (let page = 0; page < 1000; page++) renderPage();
  setImmediate(serve);
}

console.log("ready");
setImmediate(serve);
