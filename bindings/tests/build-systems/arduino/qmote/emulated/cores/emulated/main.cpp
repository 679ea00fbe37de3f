// Runs a sketch's loop once. Its clock only counts the calls.
#include "Arduino.h"
extern "C" {
#include "board.h"
}

Port Serial;

void Port::write(const uint8_t *bytes, size_t length) {
  for (char text[2] = {0}; length--; board_print(text)) text[0] = (char)*bytes++;
}

void Port::print(const char *text) { board_print(text); }

void Port::println(const char *text) {
  print(text);
  print("\n");
}

void Port::println(int digit) {
  const char text[] = {(char)('0' + digit), 0};
  println(text);
}

unsigned long micros() {
  static unsigned long calls;
  return calls++;
}

int main() {
  setup();
  loop();
}
