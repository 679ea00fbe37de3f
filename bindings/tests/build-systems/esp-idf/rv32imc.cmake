set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER riscv64-unknown-elf-gcc)
set(CMAKE_C_FLAGS_INIT "-march=rv32imc -mabi=ilp32 -Os --specs=picolibc.specs")
set(CMAKE_EXE_LINKER_FLAGS_INIT "--oslib=semihost --crt0=semihost -Wl,--fatal-warnings \
-Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=0x100000 \
-Wl,--defsym=__ram=0x80100000,--defsym=__ram_size=0x10000,--defsym=__stack_size=0x2000")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
