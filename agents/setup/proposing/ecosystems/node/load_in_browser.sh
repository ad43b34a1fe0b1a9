#!/usr/bin/env bash
# Bundles the library at $ENTRY as an application for browsers would, and runs the bundle in Chromium.
# A library that needs Node.js's own modules does not bundle, and one that throws never marks the page.
esbuild "$ENTRY" --bundle --platform=browser --log-level=error --outfile=bundle.js \
  --define:global=window --define:process.env.NODE_ENV='"production"' \
  --loader:.{png,jpg,gif,svg,woff,woff2,ttf,eot}=dataurl
echo ';document.documentElement.setAttribute("data-loaded", "yes")' | cat bundle.js - >marking
echo '<meta charset="utf-8"><body><script src="marking"></script>' >page.html
timeout 120 chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
  --user-data-dir=profile --enable-logging=stderr --dump-dom page.html >loaded 2>console
sed -n 's/.*:CONSOLE[^]]*\] //p' console
grep -q 'data-loaded="yes"' loaded
