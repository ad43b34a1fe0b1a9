# shellcheck shell=bash
# Moves an environment to a task's commit, with the network, and records the tree. No fix is given to it.
#
# The folder $given holds tree.pl, the `bridge` from the environment's commit, the list `sources` of
# files that git does not know, and the fix's changes to `manifests`, with the lists `manifest-paths` and
# `old-manifests`. The function `rebuild` runs the steps that the changed files call for.
: "${given:?}"
mkdir -p /opt/heragent-task
if [ -s "$given/bridge" ]; then
  perl "$given/tree.pl" advance "$given/bridge"
  rebuild
fi
# What the fix depends on is fetched now, since grading is offline. Its code is not there to build.
if [ -s "$given/manifests" ] && git -C /app apply "$given/manifests"; then
  cp "$given/manifest-paths" /opt/heragent-task/changed
  rebuild || :
  git -C /app apply -R "$given/manifests" ||
    xargs -0 -r git -C /app checkout -- <"$given/old-manifests"
fi
perl "$given/tree.pl" seal "$given/sources"
