// Reads a handwritten digit. First write the model into this sketch's folder:
//
//   qmote pack digits.onnx --target @PACK_TARGET@ --emit c -o digits.h
#include <qmote.h>

#define DIGITS_IMPLEMENTATION
#include "digits.h"

QMOTE_ALIGNED(QMOTE_ARENA_ALIGNMENT) static uint8_t arena[DIGITS_ARENA_BYTES];
static qmote_model model;
static qmote_instance instance;

static bool succeeds(qmote_status status) {
  if (status != QMOTE_OK) Serial.println(qmote_status_message(status));
  return status == QMOTE_OK;
}

void setup() {
  Serial.begin(115200);
  while (!Serial) {}
  if (!succeeds(digits_model_init(&model, NULL))) return;
  succeeds(qmote_instance_init(&instance, &model, arena, sizeof arena, NULL));
}

void loop() {
  delay(1000);
  // A stroke down the middle of 8 by 8 pixels.
  float pixels[64] = {0}, scores[10];
  for (int row = 0; row < 8; row++) pixels[8 * row + 3] = pixels[8 * row + 4] = 1;
  if (!succeeds(qmote_write_input(&instance, 0, QMOTE_F32, NULL, pixels, sizeof pixels, NULL))) return;
  if (!succeeds(qmote_run(&instance, NULL))) return;
  if (!succeeds(qmote_read_output(&instance, 0, QMOTE_F32, scores, sizeof scores, NULL))) return;

  int best = 0;
  for (int digit = 1; digit < 10; digit++) best = scores[digit] > scores[best] ? digit : best;
  Serial.print("This is a ");
  Serial.println(best);
}
