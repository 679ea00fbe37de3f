// The self-test of a library that `qmote sdk --self-test` has built.

#ifndef QMOTE_SELF_TEST_H
#define QMOTE_SELF_TEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Checks every kernel set against recorded bits, times it, and returns whether all passed.
//
// The report goes to `print` piece by piece, with no zero at the end. `now` reads a clock that
// counts in `unit`, such as "us" or "cycles". Its arena is static, so only one thread at a time may
// call it. On a microcontroller it takes up to 6 KB of stack.
bool qmote_self_test(void (*print)(const char *text, size_t length), uint64_t (*now)(void),
                     const char *unit);

#ifdef __cplusplus
}
#endif

#endif
