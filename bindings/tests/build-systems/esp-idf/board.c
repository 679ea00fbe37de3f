// The example's board.h, over picolibc's semihosting.
#include "board.h"

#include <stdio.h>

void board_print(const char *text) { fputs(text, stdout); }

void board_print_hex(uint32_t word) { printf("%08lx\n", (unsigned long)word); }
