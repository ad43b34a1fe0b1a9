#!/bin/bash
# Prints the version of Java, and of each jar that Maven or Gradle has fetched into the home folder CACHES.
echo "java==$(javac -version 2>&1 | cut -d ' ' -f 2)"
find "$CACHES" -name '*.jar' \( -path '*/.m2/*' -o -path '*/files-2.1/*' \) -printf '%f\n' |
  sed -E 's/-([0-9].*)\.jar$/==\1/' | sort -u
