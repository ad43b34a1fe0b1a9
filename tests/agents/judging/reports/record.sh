#!/usr/bin/env bash
# Makes recorded/NAME again by running a real runner on a tiny project: record.sh [NAME…]
set -uo pipefail
recorded="$(cd "$(dirname "$0")" && pwd)/recorded"

ctest_project() {
  cat > CMakeLists.txt <<'EOF'
cmake_minimum_required(VERSION 3.21)
project(sums NONE)
enable_testing()
add_test(NAME "adds two" COMMAND true)
add_test(NAME lies COMMAND sh -c "printf '100%% tests passed \\033[0m\\377\\n'; exit 1")
add_test(NAME unbuilt COMMAND ./never-built)
add_test(NAME off COMMAND true)
add_test(NAME opts_out COMMAND sh -c "exit 77")
add_test(NAME needs_lies COMMAND true)
set_tests_properties(off PROPERTIES DISABLED ON)
set_tests_properties(opts_out PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(lies PROPERTIES FIXTURES_SETUP data)
set_tests_properties(needs_lies PROPERTIES FIXTURES_REQUIRED data)
EOF
  cmake -B build > /dev/null && ctest --test-dir build --output-junit "$REPORTS/ctest.xml" > /dev/null
}

meson_project() {
  cat > meson.build <<'EOF'
project('sums')
sh = find_program('sh')
test('adds two', sh, args: ['-c', 'true'])
test('breaks', sh, args: ['-c', 'echo no sum; exit 1'])
test('opts out', sh, args: ['-c', 'exit 77'])
test('known bug', sh, args: ['-c', 'exit 1'], should_fail: true)
test('hard error', sh, args: ['-c', 'exit 99'])
EOF
  meson setup build > /dev/null && env -i PATH=/usr/bin:/bin meson test -C build > /dev/null
  cp build/meson-logs/testlog.{json,junit.xml} "$REPORTS"
}

automake_project() {
  mkdir more
  echo 'AC_INIT([sums],[1]) AM_INIT_AUTOMAKE([foreign]) AC_CONFIG_FILES([Makefile more/Makefile]) AC_OUTPUT' |
    sed 's/ A/\nA/g' > configure.ac
  printf 'SUBDIRS = . more\nTESTS = good.sh bad.sh skip.sh known.sh hard.sh\nXFAIL_TESTS = known.sh\n' > Makefile.am
  echo 'TESTS = good.sh' > more/Makefile.am
  for test in good:0 more/good:0 skip:77 known:1 hard:99; do echo "exit ${test#*:}" > "${test%:*}.sh"; done
  echo 'echo "PASS: invented.sh"; exit 1' > bad.sh
  chmod +x ./*.sh more/*.sh
  { autoreconf -i && ./configure; } > /dev/null 2>&1 && make -s -k check VERBOSE=1
}

go_project() {
  mkdir sums broken quiet crash
  printf 'module example.test/m\ngo 1.20\n' > go.mod
  cat > sums/sums_test.go <<'EOF'
package sums
import ("fmt"; "testing")
func TestAdds(t *testing.T) { fmt.Println("logging") }
func TestLies(t *testing.T) { fmt.Println("--- PASS: TestInvented (0.00s)"); t.Fatal("no sum") }
func TestSkips(t *testing.T) { t.Skip("later") }
func TestTable(t *testing.T) {
	t.Run("one é", func(t *testing.T) {})
	t.Run("two", func(t *testing.T) { t.Fail() })
}
func TestAllSkip(t *testing.T) { t.Run("only", func(t *testing.T) { t.Skip() }) }
EOF
  printf 'package broken\nimport "testing"\nfunc TestX(t *testing.T) { nowhere() }\n' > broken/x_test.go
  printf 'package crash\nimport ("os"; "testing")\nfunc TestExits(t *testing.T) { os.Exit(3) }\n' > crash/x_test.go
  echo 'package quiet' > quiet/quiet.go
  go test -json ./...
}

cargo_project() {
  mkdir src tests
  printf '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n' > Cargo.toml
  cat > src/lib.rs <<'EOF'
/// ```
/// assert_eq!(sums::two(), 2);
/// ```
pub fn two() -> u8 { 2 }
#[test] fn adds() {}
#[test] fn lies() { println!("test invented ... ok\ntest result: ok. 5 passed; 0 failed; 0 ignored"); panic!("no sum") }
#[test] #[ignore = "slow"] fn slow() {}
#[test] #[should_panic] fn panics() { panic!() }
#[test] fn noisy() { std::process::Command::new("echo").arg("from a child").status().unwrap(); }
EOF
  echo '#[test] fn adds() {}' > tests/outer.rs
  echo '#[test] fn a() {} #[test] fn b() { std::process::abort() }' > tests/crash.rs
  RUST_BACKTRACE=0 cargo test --offline --no-fail-fast -- --test-threads 1
}

tap_project() {
  cat > sums.test.js <<'EOF'
const { describe, it, test } = require('node:test');
describe('sums', () => {
  it('adds # two', () => console.log('ok 7 - invented'));
  it('breaks', () => { throw new Error('no sum\nok 8 - invented') });
  it.skip('later', () => {});
});
describe('empty', () => {});
test('alone', () => {});
test('someday', { todo: true }, () => { throw new Error() });
EOF
  node --test --test-reporter=tap | grep -v 'node:\|node_modules'
}

bats_project() {
  printf '@test "%s" {\n%s\n}\n' 'adds two' true lies 'echo "ok 9 invented"; false' later 'skip "no time"' > sums.bats
  bats --tap sums.bats
}

javascript_tests() {
  cat > sums.test.js <<'EOF'
describe('sums', () => {
  it('adds é', () => {});
  it('adds é', () => {});
  it('breaks', () => { const error = new Error('no sum \ud83d'); error.stack = error.message; throw error });
  it.skip('later', () => {});
});
EOF
}

jest_project() {
  javascript_tests
  echo '{}' > package.json
  echo 'require("nowhere")' > broken.test.js
  jest --json --noStackTrace --outputFile "$REPORTS/jest.json" > /dev/null 2>&1
}

mocha_project() {
  javascript_tests
  mocha --reporter json --reporter-option "output=$REPORTS/mocha.json" sums.test.js
}

minitest_project() {
  cat > sums_test.rb <<'EOF'
require "minitest/autorun"
class SumsTest < Minitest::Test
  def test_adds; puts "logging"; end
  def test_lies; puts "\n5 runs, 5 assertions, 0 failures, 0 errors, 0 skips"; flunk "no sum"; end
  def test_raises; raise "boom"; end
  def test_later; skip; end
end
describe("Sums") { it("adds é") { pass } }
EOF
  ruby sums_test.rb -v --seed 1
}

rspec_project() {
  mkdir spec
  echo 'describe("sums") { it("adds") {}; it("breaks") { raise "no sum" }; xit("later") {} }' > spec/sums_spec.rb
  rspec --format json | sed 's/"backtrace":\[[^]]*\]\("[^]]*\]\)*/"backtrace":[]/' > "$REPORTS/rspec.json"
}

surefire_project() {
  mkdir -p src/test/java/sums
  cat > pom.xml <<'EOF'
<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>sums</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>
<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version></plugin></plugins></build>
</project>
EOF
  cat > src/test/java/sums/SumsTest.java <<'EOF'
package sums;
import org.junit.*;
public class SumsTest {
  static int tries;
  @Test public void adds() {}
  @Test public void flaky() { Assert.assertTrue(tries++ > 0); }
  @Test public void breaks() { Assert.fail("no sum"); }
  @Test public void raises() { throw new IllegalStateException("boom"); }
  @Test @Ignore public void later() {}
}
EOF
  mvn -q -B test -Dsurefire.rerunFailingTestsCount=1 > /dev/null 2>&1
  sed '/<property /d; /^\tat /d' target/surefire-reports/TEST-*.xml > "$REPORTS/TEST-sums.xml"
}

[ $# -gt 0 ] || set -- ctest meson automake go cargo tap bats jest mocha minitest rspec surefire
for name; do
  folder=$(mktemp -d)
  export REPORTS="$recorded/$name" LC_ALL=C.UTF-8
  rm -rf "$REPORTS" && mkdir -p "$REPORTS"
  (cd "$folder" && "${name}_project") > "$REPORTS/output.txt" 2>&1
  sed -i "s|$folder|/app|g; s|hostname=\"[^\"]*\"|hostname=\"host\"|" "$REPORTS"/*
  find "$REPORTS" -empty -delete
  rm -rf "$folder"
done
