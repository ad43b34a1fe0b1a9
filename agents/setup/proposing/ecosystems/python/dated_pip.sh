#!/usr/bin/env bash
# Installs with the pip of an old Python, which knows no dates, as of $UV_EXCLUDE_NEWER. A new pip says which
# version of each package was the newest then. With MUST_EXIST, a package that had none is not even fetched.
set -e
newest() {
  /opt/uv/bin/pip index versions --python-version "$PYTHON_VERSION" --uploaded-prior-to "$UV_EXCLUDE_NEWER" "$1"
}
[ -n "${UV_EXCLUDE_NEWER:-}" ] || exec python -m pip "$@"
for word in ${MUST_EXIST:+"${@:2}"}; do
  [[ $word == [-/]* ]] || newest "${word%%[^[:alnum:]._-]*}"
done
python -m pip "$@"
for name in $(python -m pip freeze | sed -n 's/^\([[:alnum:]][^ =]*\)==.*/\1/p'); do
  newest "$name" | sed -n '1s/ (\(.*\))/<=\1/p'
done >/opt/dated.txt
python -m pip "$@" -c /opt/dated.txt
