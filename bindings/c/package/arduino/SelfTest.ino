// Checks qmote's kernels on this board against recorded bits, and prints their times.
#include <qmote_self_test.h>

static void print(const char *text, size_t length) { Serial.write((const uint8_t *)text, length); }

static uint64_t now() { return micros(); }

void setup() {
  Serial.begin(115200);
  while (!Serial) {}
  qmote_self_test(print, now, "us");
}

void loop() {}
