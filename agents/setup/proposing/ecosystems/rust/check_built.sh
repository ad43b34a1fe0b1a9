#!/bin/bash
# Succeeds if every target exists. Cargo builds nothing if all is there, and names each file that they come to.
cargo build "${OPTIONS[@]}" --message-format json |
  grep '"package_id":"[^"]*path+file:' | grep -o '"filenames":\["[^"]*' |
  cut -d '"' -f 4 | grep . | xargs -d '\n' ls
