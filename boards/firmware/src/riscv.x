/* The layout of firmware for RISC-V. The host writes memory.x. */
INCLUDE memory.x
ENTRY(_start)

SECTIONS {
  .text : { KEEP(*(.text.start)) *(.text .text.*) } > FLASH
  .rodata : { *(.srodata .srodata.* .rodata .rodata.*) . = ALIGN(4); } > FLASH
  .data : ALIGN(4) { _data_start = .; *(.sdata .sdata.* .data .data.*) . = ALIGN(4); _data_end = .; } > RAM AT > FLASH
  _data_source = LOADADDR(.data);
  .bss (NOLOAD) : { *(.sbss .sbss.* .bss .bss.*) . = ALIGN(4); _stack_end = .; } > RAM
  _stack_start = ORIGIN(RAM) + LENGTH(RAM);
  /DISCARD/ : { *(.eh_frame) }
}
