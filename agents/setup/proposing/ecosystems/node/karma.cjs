// The project's own settings, on headless Chromium and with a report of each test.
const path = require('path'), own = path.resolve(OWN_SETTINGS), results = [];
function Report() {
  this.onSpecComplete = (_, test) => results.push({
    title: test.suite.concat(test.description).join(' '), failureMessages: (test.log || []).map(String),
    status: test.skipped ? 'skipped' : test.success ? 'passed' : 'failed' });
  this.onBrowserComplete = ({ lastResult: last }) => {
    while (results.length < last.total) results.push({ title: '(never run)', status: 'unknown' });
    const status = last.error || last.disconnected ? 'failed' : '';
    require('fs').writeFileSync(process.env.REPORTS + '/karma.json',
      JSON.stringify({ testResults: [{ name: 'karma', status, assertionResults: results }] }));
  };
}
module.exports = (config) => {
  const chrome = () => Object.values(config.customLaunchers || {}).find((one) => /^Chrom/.test(one.base)) || {};
  const adapt = () => config.set({
    basePath: path.resolve(path.dirname(own), config.basePath || ''), singleRun: true, autoWatch: false,
    client: { jasmine: { failFast: false, stopOnSpecFailure: false }, mocha: { bail: false } }, browsers: ['Container'],
    customLaunchers: { Container: { base: 'ChromeHeadless', flags: ['--no-sandbox'].concat(chrome().flags || []) } },
    plugins: config.plugins.concat({ 'reporter:each': ['type', Report] }), reporters: ['dots', 'each'] });
  const loaded = require(own), done = (loaded.default || loaded)(config);
  return done && done.then ? done.then(adapt) : adapt();
};
