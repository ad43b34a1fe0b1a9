#ifndef RUNS_H
#define RUNS_H

/* Writes each run as its length and its letter. `out` needs twice the text's length, plus one. */
void encode_runs(const char *text, char *out);

#endif
