// Appends to $TRACE_FILE each function of $TRACED_TREE that runs, with the blocks of it that were passed over.
const fs = require("fs");
const { Session } = require("inspector");

const { TRACED_TREE, TRACE_FILE, RELAY_PORT } = process.env;
const session = new Session();
session.connect();
session.post("Profiler.enable");
session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });

function note(error, coverage) {
  for (const script of error ? [] : coverage.result) {
    // A development server of webpack's gives the project's modules addresses of its own.
    const path = script.url.replace(/^file:\/\//, "").replace(/^webpack-internal:/, TRACED_TREE);
    if (!path.startsWith(`${TRACED_TREE}/`) || path.includes("/node_modules/")) continue;
    fs.writeFileSync(`${TRACE_FILE}.${process.pid}`, ""); // The relay asks which processes have run the project's code.
    for (const { ranges } of script.functions.filter((one) => one.ranges[0].count)) {
      const skipped = ranges.filter((range) => !range.count).map((range) => range.startOffset);
      fs.appendFileSync(TRACE_FILE, `${path} ${ranges[0].startOffset} ${skipped}\n`);
    }
  }
}

setInterval(() => session.post("Profiler.takePreciseCoverage", note), 50).unref();

// Node.js ignores http_proxy, so its clients are sent to the relay here.
if (RELAY_PORT) {
  require("http").Agent.prototype.createConnection = () => require("net").connect(Number(RELAY_PORT), "127.0.0.1");
  const direct = global.fetch;
  const relayed = (to) => (/^http:/.test(to) ? `http://127.0.0.1:${RELAY_PORT}/${to}` : to);
  if (direct) global.fetch = (to, options) => direct(relayed(to), options);
}
