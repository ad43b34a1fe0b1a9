#!/bin/bash
# Disables the crates. What is built fails, and what is built again stops before `main`.
find . \( -name target -o -name tests -o -name examples -o -name build.rs \) -prune -o \
  -name '*.rs' \( -name lib.rs -o -exec grep -qE '^(pub )?(async )?fn main' {} \; \) -print0 |
  while IFS= read -r -d '' root; do cat >>"$root" <<'RUST'

#[used] #[unsafe(link_section = ".init_array")]
static DISABLED: extern "C" fn() = { extern "C" fn stop() { panic!("disabled") } stop };
RUST
  done
find target/debug -maxdepth 1 -type f \( -perm /111 -o -name '*.rlib' \) -exec cp /bin/false {} \;
