#include "runs.h"

#include <stdio.h>

void encode_runs(const char *text, char *out) {
  *out = '\0';
  while (*text) {
    const char *start = text;
    while (*text == *start) text++;
    out += sprintf(out, "%td%c", text - start, *start);
  }
}
