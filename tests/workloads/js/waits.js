// Waits for ever: the main thread in a read, and a worker on a lock below a built-in.
"use strict";

const fs = require("fs");
const { isMainThread, Worker } = require("worker_threads");

const cell = new Int32Array(new SharedArrayBuffer(4));
const timeout = process.argv[2] === "again" ? 5 : Infinity;

function nap() {
  for (;;) Atomics.wait(cell, 0, 0, timeout);
}

function listen() {
  fs.writeSync(1, "ready\n");
  fs.readSync(0, Buffer.alloc(1));
}

if (isMainThread) new Worker(__filename, { argv: process.argv.slice(2) }).on("online", listen);
else [1].forEach(nap);
