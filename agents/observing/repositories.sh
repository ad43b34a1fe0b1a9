#!/bin/bash
# Lists the repositories that a failed Maven or Gradle build could not reach, since neither tool says so of a
# plug-in or a version range. A line holds, apart by a tab, words of the build's error and the cause.
#
# Usage: repositories.sh [TREE [MAVEN_REPOSITORY]]
tree=${1:-/app} kept=${2:-/home/tester/.m2/repository}

# Maven keeps each failed transfer beside the place that the file would have had.
from_maven() {
  find "$kept" -name resolver-status.properties -exec cat {} + | tr -d '\134' |
    sed -nE 's|^maven-metadata-[^=]*\.error=(Could not transfer metadata ([^/ ]+)/maven-metadata.xml.*)|\2:\t\1|p'
}

ask() {
  # Java takes no proxy from the environment, so this must not either.
  case $(curl --noproxy '*' --silent --head --max-time 10 --output /dev/null --write-out '%{http_code}' "$2") in
    000 | 401 | 403 | 407 | 429 | 5??) printf '%s\t%s does not answer\n' "$1" "$2" ;;
  esac
}

# Gradle keeps nothing, so each repository that its settings name is asked. With none it takes its own portal.
from_gradle() {
  local settings address
  [ -n "$(find "$tree" -maxdepth 3 \( -name '*.gradle' -o -name '*.gradle.kts' \) -print -quit)" ] || return
  settings=$(find "$tree" -maxdepth 3 -type f -name 'settings.gradle*' -exec grep -hvE '^\s*(//|/?\*)' {} +)
  while read -r address; do
    ask "($address" "$address" &
  done < <(grep -oE "https?://[^\"'\$ )]+" <<<"$settings" | sed 's|/*$||' | sort -u | head -n 20)
  if [[ $settings == *gradlePluginPortal* || $settings != *pluginManagement*repositories* ]]; then
    ask 'Gradle Central Plugin Repository' https://plugins.gradle.org/m2/ &
  fi
  [[ $settings != *'google()'* && $settings != *'google {'* ]] ||
    ask '    Google' https://dl.google.com/dl/android/maven2/master-index.xml &
  wait
}

{ from_maven; from_gradle; } >"$JOB/out/unreachable"
exit 0
