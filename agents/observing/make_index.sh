#!/bin/bash
# Writes the distribution's index of files to /var/lib/contents, one path and package a line. It never fails.
# shellcheck disable=SC2016
set +e +o pipefail
apt-get install -y --no-install-recommends apt-file > /dev/null
apt-cache pkgnames > /tmp/packages
read -r mirror release < <(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Identifier: Packages')
echo "deb-src $mirror $release main" > /etc/apt/sources.list.d/sources.list
apt-get update -o APT::Get::List-Cleanup=0 -o Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled=false
contents() {
  mkdir -p /tmp/lists/partial
  echo "deb $mirror $1 main" > /tmp/source.list
  apt-get update -o Dir::State::Lists=/tmp/lists -o Dir::Etc::SourceList=/tmp/source.list \
    -o Dir::Etc::SourceParts=- -o Dir::Cache::pkgcache= \
    -o Acquire::IndexTargets::deb::Packages::DefaultEnabled=false
  compgen -G '/tmp/lists/*Contents-*'
}
contents "$release" || contents bookworm
/usr/lib/apt/apt-helper cat-file /tmp/lists/*Contents-* |
  LC_ALL=C grep -E -e '^((usr/)?(s?bin|games)/|usr/include/|usr/lib/python3/[^/]*/[^/]*(/__init__)?\.py\s)' \
    -e '^usr/(lib|share)/\S*\.(so(\.[0-9]+)?|pc|cmake|m4|typelib|pm)\s' |
  awk 'NR == FNR { known[$1]; next }
    { for (n = split($NF, owners, ","); n; n--) { sub(/.*\//, "", owners[n])
         name = owners[n] in known ? owners[n] : owners[n] "t64"
         if (name in known) print $1, name } }' /tmp/packages - > /var/lib/contents
rm -rf /tmp/lists
exit 0
