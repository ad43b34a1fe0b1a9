#include <string.h>

#include "runs.h"

static int differs(const char *text, const char *expected) {
  char encoded[64];
  encode_runs(text, encoded);
  return strcmp(encoded, expected) != 0;
}

int main(void) {
  return differs("", "") || differs("ab", "1a1b") || differs("zzzzzzzzzzzz", "12z");
}
