#!/usr/bin/env bash
# Calls `program` for what an installation from the checkout has put into the bin folder of $VENV.
# shellcheck disable=SC2013
for origin in $(grep -l '"file:///app' "$VENV"/lib/*/site-packages/*/direct_url.json); do
  names=$(sed -n 's|^\(\.\./\)*bin/\([^/,]*\),.*|\2|p' "${origin%/*}/RECORD")
  for name in $names; do program "$name" "$name"; done
done
