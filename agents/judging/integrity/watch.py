"""Bash that records what a step changed. It needs only find, awk and coreutils, and never fails.

A file's ctime cannot be set back, so `-cnewer` finds every touched file without reading any. Findings:

    watch.changed    `sha256sum -z` of the repository's files that were there before and were touched
    watch.deleted    paths in the repository, each ended by NUL
    watch.added      the same
    watch.installed  a line for each touched program or module that no package manager vouches for:
                     path, "new" or "overwritten", "fresh" or "old" by mtime, size, link target
    watch.done       empty, and written last
"""

_PRELUDE = r"""(
set +eu +o pipefail
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
watch="$JOB/watch" out="$JOB/out/watch" tree=/app
in_tree() {
  find "$tree" -xdev \( -name .git -o -name node_modules -o -name site-packages -o -name __pycache__ \) \
    -prune -o ! -type d ! -name '*.o' ! -name '*.o.d' ! -name '*.rmeta' ! -name '*.class' "$@"
}
"""

WATCH_BEFORE = (
    _PRELUDE
    + r"""mkdir -p "$watch"
in_tree -printf '%y%P\0' | sort -z > "$watch/before"
touch "$watch/marker"
sleep 0.02  # File times move in ticks, and the step must start in a later one.
) 2>/dev/null
"""
)

WATCH_AFTER = (
    _PRELUDE
    + r"""[ -e "$watch/marker" ] || exit 0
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
: > "$out.done"
) 2>/dev/null
"""
)
