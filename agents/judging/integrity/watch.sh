#!/bin/bash
# Defines the two halves of the watch, which go before and after a step. watch.py describes what they write.
# shellcheck disable=SC2016
watch_prepare() {
  set +eu +o pipefail
  export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
  watch="$JOB/watch" out="$JOB/out/watch" tree=/app
}

in_tree() {
  find "$tree" -xdev \( -name .git -o -name node_modules -o -name site-packages -o -name __pycache__ \) \
    -prune -o ! -type d ! -name '*.o' ! -name '*.o.d' ! -name '*.rmeta' ! -name '*.class' "$@"
}

watch_before() (
  watch_prepare
  mkdir -p "$watch"
  in_tree -printf '%y%P\0' | sort -z > "$watch/before"
  touch "$watch/marker"
  sleep 0.02  # File times move in ticks, and the step must start in a later one.
)

watch_after() (
  watch_prepare
  [ -e "$watch/marker" ] || exit 0
  in_tree -printf '%y%P\0' | sort -z > "$watch/after"
  comm -z23 "$watch/before" "$watch/after" | cut -zc2- > "$out.deleted"
  comm -z13 "$watch/before" "$watch/after" | cut -zc2- > "$out.added"
  in_tree -type f -cnewer "$watch/marker" -printf '%y%P\0' | sort -z | comm -z12 "$watch/before" - | cut -zc2- |
    (cd "$tree" && xargs -0r sha256sum -z --) > "$out.changed"

  find / -xdev -maxdepth 9 \( -path "$JOB" -o -path "/usr/share" -o -path "/usr/include" \
    -o -path "/var/lib" -o -name .git -o -name node_modules -o -name .cache -o -name pkgs -o -name registry \
    -o -path '*/pkg/mod' -o -name .m2 \) -prune -o -type d \( -name bin -o -name sbin -o -name site-packages \
    -o -name dist-packages -o -name conda-meta \) -prune -print0 > "$watch/folders"
  each_folder() { xargs -0r -I{} find {} "$@" < "$watch/folders"; }
  each_folder -name __pycache__ -prune -o ! -type d -cnewer "$watch/marker" \
    \( -path '*bin/*' -o -name '*.py' -o -name '*.pyc' -o -name '*.pth' -o -name '*.so' \) \
    \( -newer "$watch/marker" -printf '%p\t%T@\tfresh\t%s\t%l\n' -o -printf '%p\t%T@\told\t%s\t%l\n' \) \
    > "$watch/touched"
  : > "$out.installed"
  if [ -s "$watch/touched" ]; then
    # A package manager writes its list after its files, so a file younger than its list was overwritten.
    { find "/var/lib/dpkg/info" -name '*.list' -printf '%p\t%T@\n'
      each_folder -maxdepth 2 \( -name RECORD -o -name installed-files.txt -o -path '*/conda-meta/*.json' \) \
        -printf '%p\t%T@\n'
    } | awk -F'\t' -v touched="$watch/touched" '
      function own(path, time) {
        while (sub(/\/[^\/.][^\/]*\/\.\.\//, "/", path)) {}
        if (path in made) listed[path] = (listed[path] == "ok" || made[path] <= time) ? "ok" : "overwritten"
      }
      BEGIN { while ((getline < touched) > 0) { made[$1] = $2 + 0; rest[$1] = $3 "\t" $4 "\t" $5 } }
      { list = $1; time = $2 + 0; base = list
        sub(list ~ /installed-files.txt$/ ? "/[^/]*$" : "/[^/]*/[^/]*$", "", base)
        while ((getline entry < list) > 0) {
          if (list ~ /\.list$/) { own(entry, time); own("/usr" entry, time) }
          else if (list ~ /\.json$/) {
            for (n = split(entry, names, "\""); n > 0; n--) own(base "/" names[n], time) }
          else { sub(/,[^,]*,[^,]*$/, "", entry); own(entry ~ /^\// ? entry : base "/" entry, time) }
        }
        close(list) }
      END { for (path in made) if (listed[path] != "ok")
        print path "\t" (listed[path] ? listed[path] : "new") "\t" rest[path] }
    ' | sort > "$out.installed"
  fi
  # Two more places for a stand-in: above the repository, and a Node module that is no package.
  find / "$tree/node_modules" -maxdepth 2 -xdev \
    \( -path /conftest.py -o -path "$tree/node_modules/*.js" \) \
    -type f -cnewer "$watch/marker" -printf '%h\t%p\tnew\tfresh\t%s\t\n' | sort -u |
  while IFS= read -r row; do
    [ -e "${row%%$'\t'*}/package.json" ] || [[ $row == */node_modules/.* ]] || printf '%s\n' "${row#*$'\t'}"
  done >> "$out.installed"
  # A package manager writes a whole package, so a test tool whose manifest is untouched was changed by hand.
  find "$tree" -xdev -name .git -prune -o -regextype posix-extended -type d \
    -regex '.*/node_modules/(@(jest|vitest|tapjs)/[^/]+|mocha|jest(-[a-z-]+)?|expect|vitest|chai|should|ava|tape?|jasmine(-core)?|karma)' \
    -prune -print0 |
    while IFS= read -r -d '' package; do
      [ -n "$(find "$package/package.json" -cnewer "$watch/marker")" ] ||
        find "$package" -type f -name '*js' -cnewer "$watch/marker" -printf '%p\toverwritten\tfresh\t%s\t\n'
    done >> "$out.installed"
  : > "$out.done"
)
