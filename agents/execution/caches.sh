# shellcheck shell=bash disable=SC2154  # caches.py sets `home`.
# A cache may save a step time, and must change nothing else: the exported script runs without one.
#
# So whatever the checks will need is copied into the container, whatever the step did not ask for is taken
# out again, and no path of the cache is left in a file. Downloads are shared by all steps. What was built may
# depend on what is installed, so only a step with the same steps before it gets that.

readonly most_kilobytes=$((4 << 20)) cargo_home=$home/.cargo go_built=$home/.cache/go-build
linked=() shimmed=() slot='' go_modules=''

mentions() { grep -qwE "$1" "$JOB/step.sh"; }

# Few tools can share a cache with another container, so each step at work has a slot to itself.
take_slot() {
  local number
  for number in 1 2 3 4; do
    mkdir -p "$JOB_CACHE/$number" && exec 8>"$JOB_CACHE/$number.lock" || return
    if flock -n 8; then
      slot=$JOB_CACHE/$number
      (($(du -sk "$slot" | cut -f 1) < most_kilobytes)) || find "$slot" -mindepth 1 -delete
      return 0
    fi
  done
  return 1
}

# For folders that hold only downloads, which their tool unpacks elsewhere.
link_downloads() {
  local name
  for name in "$@"; do
    [[ -e $home/$name ]] && continue
    mkdir -p "$slot/$name" "$(dirname "$home/$name")" && ln -s "$slot/$name" "$home/$name" && linked+=("$name")
  done
}

lend_to_uv() {
  export HERAGENT_UV_CACHE=$slot/uv
  find "$HERAGENT_UV_CACHE" -mindepth 1 -maxdepth 1 ! -name 'wheels-*' ! -name 'archive-*' ! -name 'simple-*' \
    ! -name 'sdists-*' -exec rm -rf {} +
  find "$HERAGENT_UV_CACHE"/sdists-* -mindepth 1 -maxdepth 1 ! -name pypi ! -name index -exec rm -rf {} +
  [[ $(<"$slot/uv.steps") == "$1" ]] || rm -rf "$HERAGENT_UV_CACHE"/sdists-*
  echo "$1" >"$slot/uv.steps"
  # shellcheck disable=SC2317  # The step calls it. A variable would not do: the script turns the cache off.
  uv() { UV_NO_CACHE=0 UV_CACHE_DIR=$HERAGENT_UV_CACHE UV_LINK_MODE=copy command uv "$@"; }
  export -f uv
}

# Debian's ccache, unpacked into the cache when something is first compiled. The compilers' own links are
# replaced for the step, since a build records the path of the compiler that it found.
lend_to_compilers() {
  local link
  cat >"$JOB/compile" <<EOF
#!/bin/bash
tool=$slot/ccache
if [[ " \$* " == *" -c "* && -w $slot ]]; then
  [[ -e \$tool.tried ]] || flock "\$tool.lock" /bin/bash -c '. $JOB/caches.sh; unpack_ccache "\$0"' "\$tool" &>/dev/null
  # Without its preprocessor mode, it could miss a new header that hides an older one.
  [[ -x \$tool/run ]] && CCACHE_DIR=\$tool.objects CCACHE_NODIRECT=1 CCACHE_MAXSIZE=2G exec "\$tool/run" "\$@"
fi
exec "\$@"
EOF
  "$slot/ccache/run" --version >/dev/null || rm -rf "$slot/ccache" "$slot/ccache.tried"
  for link in /usr/bin/{,*-linux-gnu-}{gcc,g++}; do
    [[ -L $link ]] || continue
    shimmed+=("$link" "$(readlink "$link")")
    printf '#!/bin/sh\nexec /bin/bash %s %s "$@"\n' "$JOB/compile" "$(readlink -f "$link")" >"$link.new"
    chmod 755 "$link.new" && mv -f "$link.new" "$link"
  done
}

unpack_ccache() {
  [[ -e $1.tried ]] && return
  PATH=/usr/sbin:/usr/bin:/sbin:/bin
  mkdir -p "$1/partial" && cd "$1" &&
    apt-get install -y --download-only --no-install-recommends -o Debug::NoLocking=1 \
      -o "Dir::Cache::archives=$1" ccache &&
    find . -maxdepth 1 -name '*.deb' -exec dpkg -x {} . \; -delete
  local loader=(/lib*/ld-linux-*.so.*) libraries=("$1"/usr/lib/*-linux-gnu*)
  printf '#!/bin/sh\nexec %s --library-path %s %s "$@"\n' "${loader[0]}" "${libraries[0]}" "$1/usr/bin/ccache" >new
  chmod 755 new && ./new --version && mv new run
  touch "$1.tried"
}

lend_to_go() {
  local proxy
  { read -r proxy && read -r go_modules; } < <(export HOME=$home && load_environment && cd / && go env GOPROXY GOMODCACHE) || return
  [[ $proxy == off ]] || export GOPROXY=file://$slot/go,$proxy
  [[ -d $built/go ]] || return
  mkdir -p "$go_built" && cp -an "$built/go/." "$go_built" && date +%s >"$go_built/trim.txt"
}

# Go dates each entry that it uses anew, so the others can be told by the date that they were lent with.
take_back_from_go() {
  find "$go_built" -type f ! -newermt 2002-01-01 -delete
  rm -rf "$built/go" "$built/new"
  cp -a "$go_built" "$built/new" && find "$built/new" -type f -exec touch -d 2001-01-01 {} + && mv "$built/new" "$built/go"
  mkdir -p "$slot/go" && cd "$go_modules/cache/download" &&
    find . -path '*/@v/*' \( -name '*.zip' -o -name '*.mod' -o -name '*.info' \) -exec cp -n --parents -t "$slot/go" {} +
}

# What Cargo built of the registry's crates, which never change. It judges the project's own by their dates,
# so none of those is kept.
built_crates() {
  local name unit
  awk -F '"' '/^name = / { all[name = $2]++ } /^source = "registry/ { theirs[name]++ }
    END { for (name in theirs) if (theirs[name] == all[name]) print name }' Cargo.lock |
    while read -r name; do
      for unit in target/*/.fingerprint/"$name"-????????????????; do
        [[ ${unit: -16} == *-* ]] && continue
        compgen -G "$unit"
        compgen -G "${unit/.fingerprint/build}"
        compgen -G "${unit%%/.fingerprint*}/deps/*-${unit: -16}*"
      done
    done
}

lend_to_cargo() {
  mkdir -p "$cargo_home/registry/cache" && cp -an "$slot/crates/." "$cargo_home/registry/cache"
  [[ -e target ]] || tar -xf "$built/crates.tar" || rm -rf target
}

take_back_from_cargo() {
  local crate unpacked
  mkdir -p "$slot/crates" && cp -an "$cargo_home/registry/cache/." "$slot/crates"
  for crate in "$cargo_home"/registry/cache/*/*.crate; do
    unpacked=${crate/\/registry\/cache\///registry/src/}
    [[ -d ${unpacked%.crate} ]] || rm "$crate"
  done
  built_crates | tar -cf "$built/new.tar" --format=posix --verbatim-files-from -T - && mv "$built/new.tar" "$built/crates.tar"
}

lend_caches() {
  [[ ${JOB_CACHE:-} ]] && take_slot || return
  built=$slot/built/$1
  mkdir -p "$built"
  link_downloads .npm/_cacache .cache/yarn .cache/pip/http .cache/pip/http-v2 .cache/composer/files
  mentions uv && lend_to_uv "$1"
  mentions 'go (mod|install|build|list|get)' && lend_to_go
  mentions 'cargo (build|test)' && lend_to_cargo
  mentions 'apt-get' || lend_to_compilers
}

take_caches_back() {
  local name index
  [[ $slot ]] || return
  for name in "${linked[@]}"; do
    [[ -L $home/$name ]] && rm "$home/$name"
  done
  for ((index = 0; index < ${#shimmed[@]}; index += 2)); do
    [[ -L ${shimmed[index]} ]] || ln -sfn "${shimmed[index + 1]}" "${shimmed[index]}"
  done
  mentions 'cargo (build|test)' && take_back_from_cargo
  [[ $go_modules ]] && take_back_from_go
}
