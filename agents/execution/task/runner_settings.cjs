// Usage: node runner_settings.cjs SOLVERS TASKS. Gives the first package.json the second's test settings.
const fs = require("fs");

const [solvers, tasks] = process.argv.slice(2);
const read = (path) => JSON.parse(fs.readFileSync(path, "utf8").replace(/^\uFEFF/, ""));
const manifest = read(solvers);
const wanted = read(tasks);
const before = JSON.stringify(manifest);

function take(from, into, pattern) {
  for (const key of Object.keys(from).concat(Object.keys(into))) {
    if (pattern.test(key)) into[key] = from[key];
  }
  return into;
}

take(wanted, manifest, /^(jest|mocha|ava|tap|nyc|c8|vitest)$/);
if (wanted.scripts || manifest.scripts) {
  manifest.scripts = take(wanted.scripts || {}, manifest.scripts || {}, /^(pre|post)?test/);
}
if (JSON.stringify(manifest) !== before) fs.writeFileSync(solvers, JSON.stringify(manifest, null, 2) + "\n");
