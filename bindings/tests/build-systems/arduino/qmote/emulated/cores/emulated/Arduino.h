// What the library's examples use of Arduino's API.
#pragma once
#include <stddef.h>
#include <stdint.h>

struct Port {
  void begin(unsigned long) {}
  explicit operator bool() const { return true; }
  void write(const uint8_t *bytes, size_t length);
  void print(const char *text);
  void println(const char *text);
  void println(int digit);
};
extern Port Serial;

inline void delay(unsigned long) {}
unsigned long micros();
void setup();
void loop();
