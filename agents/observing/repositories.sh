#!/bin/bash
# Lists the repositories that a failed Maven or Gradle build could not reach, since neither tool says so of a
# plug-in or a version range. A line holds, apart by a tab, words of the build's error and the cause.
#
# Usage: repositories.sh [TREE [MAVEN_REPOSITORY [TOOLS]]]
tree=${1:-/app} kept=${2:-/home/tester/.m2/repository} tools=${3:-/opt}

# Maven keeps each failed transfer beside the place that the file would have had.
from_maven() {
  find "$kept" -name resolver-status.properties -exec cat {} + | tr -d '\134' |
    sed -nE 's|^maven-metadata-[^=]*\.error=(Could not transfer metadata ([^/ ]+)/maven-metadata.xml.*)|\2:\t\1|p'
}

# Prints the address that the installed Gradle has for one of its own repositories, by its constant's name.
built_in() {
  local jars
  jars=$(find "$tools" "$kept/../../.gradle/wrapper" \( -name 'gradle-core-*.jar' -o -name 'gradle-dependency-management-*.jar' \) -printf '%p:' 2>/dev/null)
  javap -constants -cp "$jars" org.gradle.api.internal.artifacts.BaseRepositoryFactory \
    org.gradle.api.artifacts.ArtifactRepositoryContainer 2>/dev/null | sed -nE "s/.* $1 = \"(.*)\";/\1/p"
}

ask() {
  [ -n "$2" ] || return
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
    ask 'Gradle Central Plugin Repository' "$(built_in PLUGIN_PORTAL_DEFAULT_URL)" &
  fi
  [[ $settings != *'google()'* && $settings != *'google {'* ]] ||
    ask '    Google' "$(built_in GOOGLE_URL)" &
  wait
}

{ from_maven; from_gradle; } >"$JOB/out/unreachable"
exit 0
