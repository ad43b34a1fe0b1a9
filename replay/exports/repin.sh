#!/usr/bin/env bash
# Puts back the certified version of any Python package that has since been resolved otherwise.
set -euo pipefail
# shellcheck source=/dev/null
. "${1:?usage: repin.sh ENVIRONMENT-FILE}"
python -m pip list --format=freeze --exclude-editable 2>/dev/null |
  awk -F== 'NR == FNR { pin[$1] = $2; next } $1 in pin && pin[$1] != $2 { print $1 "==" pin[$1] }' \
    "$(dirname "$0")/python.pins" - |
  xargs -r python -m pip install --no-deps
