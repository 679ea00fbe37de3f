/* host MODEL RUNS [TOKENS [INPUTS]]: calls the probe on seeded input, or on the bytes of the file
 * INPUTS; prints the kernel set and a hash. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct probe {
  const void *model;
  size_t model_bytes;
  const float *input;
  size_t input_values;
  void *arena;
  size_t arena_bytes;
  size_t runs;
  size_t tokens;
  const void *recorded;
  size_t recorded_bytes;
  const char *kernels;
  size_t kernels_bytes;
  uint32_t digest;
};
bool qmote_probe(struct probe *);

enum { BYTES = 1 << 26, VALUES = 1 << 16 };
static _Alignas(64) char model[BYTES], arena[BYTES], recorded[BYTES];
static _Alignas(64) float input[VALUES];

int main(int argc, char **argv) {
  FILE *file = argc >= 3 ? fopen(argv[1], "rb") : NULL;
  if (!file) return 2;
  uint32_t state = 1;
  for (size_t i = 0; i < VALUES; i++) {
    state = state * 1664525 + 1013904223;
    input[i] = (float)((int32_t)(state >> 8) - (1 << 23)) / (1 << 22);
  }
  struct probe probe = {model, fread(model, 1, BYTES, file), input, VALUES, arena, BYTES};
  probe.runs = atoi(argv[2]);
  probe.tokens = argc > 3 ? atoi(argv[3]) : 0;
  if (argc > 4) {
    if (!(file = fopen(argv[4], "rb"))) return 2;
    probe.recorded = recorded;
    probe.recorded_bytes = fread(recorded, 1, BYTES, file);
  }
  if (!qmote_probe(&probe)) return 1;
  printf("%.*s %08" PRIx32 "\n", (int)probe.kernels_bytes, probe.kernels, probe.digest);
  return 0;
}
