// The hook inside Mocha, Jest and `node --test`. It is loaded into every Node.js process, however old.
'use strict';
const fs = require('fs');
const path = require('path');
const Module = require('module');

const out = process.env.WITNESS_OUT;
const { appendFileSync, existsSync, readFileSync } = fs; // Tests may replace them.
const { setTimeout } = global, exit = process.exit.bind(process);
const lingerMs = 1000 * (process.env.WITNESS_LINGER || 0);
const only = (process.env.WITNESS_ONLY || '').split('\t').filter(Boolean);
const plain = (text) => String(text).replace(/[\t\n]/g, ' ');
const inTree = (file) => file.replace(/^file:\/\//, '').replace(/^\/app\//, '');

function record(kind, id, message) {
  const text = String(message || '').slice(0, 1000).replace(/\t/g, ' ').replace(/\n/g, '\x1f');
  appendFileSync(out + '/ledger', [kind, plain(id || ''), text].join('\t') + '\n');
}

// A fault of the hook's own must not reach the runner. The driver then discards the ledger.
function guarded(work) {
  return function () {
    try {
      return work.apply(this, arguments);
    } catch (error) {
      try { record('broken', '', error && error.stack); } catch (unwritable) { /* Nobody can be told. */ }
      return undefined;
    }
  };
}

const done = () => new Set(existsSync(out + '/done') ? readFileSync(out + '/done', 'utf8').split('\n') : []);

// A runner that a test starts inherits the claim, and stays silent.
function claim() {
  if (process.env.WITNESS_CLAIMED) return false;
  process.env.WITNESS_CLAIMED = '1';
  record('begin');
  return true;
}

function endLingering(status) {
  guarded(() => appendFileSync(out + '/lingered', ''))();
  exit(status);
}

function numbering() {
  const seen = new Map();
  return (name) => {
    seen.set(name, (seen.get(name) || 0) + 1);
    return plain(seen.get(name) > 1 ? name + ' #' + seen.get(name) : name);
  };
}

function watchMocha(runner) {
  const over = done(), number = numbering(), ids = new Map();
  // A test that is tried again is a copy, with the same function.
  const idOf = (test) => ids.get(test) || ids.get(test.retriedTest && test.retriedTest()) || test.fullTitle();
  const isDue = (id) => !over.has(id) && (!only.length || only.indexOf(id) >= 0);
  let running;
  const count = (suite) => {
    suite.tests.forEach((test) => ids.set(test, number(test.fullTitle())));
    suite.tests = suite.tests.filter((test) => isDue(ids.get(test)));
    suite.tests.forEach((test) => record('found', ids.get(test)));
    suite.suites.forEach(count);
  };
  const on = (event, hear) => runner.on(event, guarded(hear));
  on('start', () => count(runner.suite)); // By then `.only` has had its effect.
  on('test', (test) => record('start', (running = idOf(test))));
  on('test end', () => (running = undefined));
  on('pass', (test) => record('passed', idOf(test)));
  on('pending', (test) => record('skipped', idOf(test)));
  on('fail', (test, error) => {
    const isHook = test.type === 'hook';
    record(isHook ? 'errored' : 'failed', (isHook && running) || idOf(test), (error && error.message) || error);
  });
  on('end', () => {
    record('end');
    delete process.env.WITNESS_CLAIMED;
    // Grunt and Gulp may have other tasks to run. The timer does not itself keep the process alive.
    if (lingerMs && /^_?mocha\b/.test(path.basename(process.argv[1]))) {
      const end = () => process.env.WITNESS_CLAIMED || endLingering(Math.min(runner.failures || 0, 255));
      setTimeout(end, lingerMs).unref();
    }
  });
}

// Up to Mocha 11 the module is the class. Later ones export it by name.
const hookMocha = guarded((exported) => {
  const prototype = (exported.Runner || exported).prototype, run = prototype.run;
  const watch = guarded((runner) => {
    if (!(runner._grep && runner._grep.source !== '.*') && claim()) watchMocha(runner);
  });
  prototype.run = function () {
    watch(this);
    return run.apply(this, arguments);
  };
});

function awaitMocha() {
  const load = Module._load;
  Module._load = function (request, parent) {
    const exported = load.apply(this, arguments);
    if (/^\.\/runner(\.c?js)?$/.test(request) && parent && /\/mocha\/lib\//.test(parent.filename)) {
      Module._load = load;
      hookMocha(exported);
    }
    return exported;
  };
}

// Jest finds and runs whole files. It takes this module as a filter of them, and as a reporter.
function jestHook(files) {
  if (new.target) return jestReporter;
  const over = done();
  const left = files.filter((file) => !over.has(inTree(file)));
  left.forEach((file) => record('found', inTree(file)));
  return Promise.resolve({ filtered: left.concat(left.map((test) => ({ test }))) }); // Versions differ.
}

const jestReporter = {
  onTestStart: guarded((test) => record('start', inTree(test.path))),
  // This only marks the time of a result, which tells whose look-up came before it.
  onTestCaseResult: guarded((test, one) => record('case', inTree(test.path) + '::' + (one.fullName || one.title).trim())),
  onTestResult: guarded((test, result) => {
    const file = inTree(test.path), number = numbering();
    result.testResults.forEach((one) => {
      const kind = one.status === 'passed' || one.status === 'failed' ? one.status : 'skipped';
      record(kind, number(file + '::' + (one.fullName || one.title).trim()), one.failureMessages.join('\n'));
    });
    record(result.testExecError ? 'errored' : 'done', file, result.testExecError && result.testExecError.message);
  }),
  onRunComplete: guarded(() => record('end')),
  getLastError() {},
};

if (out && !process.env.WITNESS_CLAIMED) {
  const program = path.basename(process.argv[1] || '');
  const has = (pattern) => process.argv.slice(2).some((word) => pattern.test(word));
  // A project's own tool may start Jest too. It is left alone if it names reporters, or runs no test.
  const isPlain = !has(/^(--reporters|--listTests|--version|--showConfig|--clearCache|--help|--$)/);
  const isOpen = (isPlain || has(/^--reporters=default$/)) && !has(/^--filter/);
  if (/^(_?mocha|grunt|gulp)\b/.test(program)) awaitMocha();
  if (/^jest\b/.test(program) && isOpen && claim()) {
    if (isPlain) process.argv.push('--reporters=default');
    process.argv.push('--reporters=' + __filename, '--filter=' + __filename);
    if (done().size) process.argv.push('--runInBand');
  }
}

// A file under `node --test` that calls process.exit looks, to its runner, as if it had finished.
if (out && process.env.NODE_TEST_CONTEXT && process.env.WITNESS_CLAIMED === 'node') {
  process.env.WITNESS_CLAIMED = '1';
  const exit = process.exit, file = inTree(process.argv[1] || '');
  process.exit = function () {
    guarded(record)('died', file);
    return exit.apply(this, arguments);
  };
}

module.exports = Object.assign(jestHook, { guarded, record, done, inTree, numbering });
