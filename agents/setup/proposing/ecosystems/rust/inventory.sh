#!/bin/bash
# Prints the version of Rust, and of each package in the lock file.
rustc --version | awk '{ print "rustc==" $2 }'
awk -F '"' '/^name = / { name = $2 } /^version = "/ { print name "==" $2 }' Cargo.lock
