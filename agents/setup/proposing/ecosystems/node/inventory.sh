#!/usr/bin/env bash
# Prints `name==version` for Node.js and for each installed package.
echo "node==$(node --version)"
find . -regextype posix-extended -regex '.*/node_modules/(@[^/]+/)?[^/@.][^/]*/package\.json' -print0 |
  xargs -0r node -e 'for (const file of process.argv.slice(1)) try {
    const { name, version } = require(file); console.log(name + "==" + version)
  } catch (error) {}' | sort -u
