#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runs.h"

int main(int argc, char **argv) {
  if (argc != 2 || argv[1][0] == '-') {
    fputs("usage: runs WORD\n", stderr);
    return 2;
  }
  char *encoded = malloc(2 * strlen(argv[1]) + 1);
  if (!encoded) return 1;
  encode_runs(argv[1], encoded);
  puts(encoded);
  free(encoded);
  return 0;
}
