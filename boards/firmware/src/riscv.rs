//! What differs on RISC-V. It runs in machine mode, with no interrupts, from `riscv.x`.

use qmote_board_protocol as protocol;

pub const STACK_PAINT_VALUE: u32 = 0xcccc_cccc;

core::arch::global_asm!(
    ".section .text.start, \"ax\"",
    ".globl _start",
    "_start: la t0, 7f; csrw mtvec, t0; la sp, _stack_start",
    // The three ranges follow each other: data, zeros, and the stack to paint.
    "la a0, _data_start; la a1, _data_end; la a2, _data_source; j 2f",
    "1: lw t0, (a2); sw t0, (a0); addi a0, a0, 4; addi a2, a2, 4; 2: bltu a0, a1, 1b",
    "la a1, _stack_end; j 4f",
    "3: sw zero, (a0); addi a0, a0, 4; 4: bltu a0, a1, 3b",
    "li t0, {paint}",
    "5: sw t0, (a0); addi a0, a0, 4; bltu a0, sp, 5b",
    "tail main",
    ".balign 4",
    "7: la sp, _stack_start; tail {trap}",
    paint = const STACK_PAINT_VALUE,
    trap = sym trap,
);

extern "C" fn trap() -> ! {
    semihosting::process::exit(protocol::FAULTED)
}

/// The core's cycles since reset.
#[cfg(feature = "self-test")]
pub fn cycles() -> u64 {
    let (low, high): (u32, u32);
    // SAFETY: it only reads counters, again if the low word has carried meanwhile.
    unsafe {
        core::arch::asm!(
            "1: csrr {high}, mcycleh; csrr {low}, mcycle; csrr {again}, mcycleh",
            "bne {high}, {again}, 1b",
            low = out(reg) low,
            high = out(reg) high,
            again = out(reg) _,
            options(nostack),
        );
    }
    u64::from(high) << 32 | u64::from(low)
}

struct NoInterrupts;
critical_section::set_impl!(NoInterrupts);

// SAFETY: there is one hart, and it never enables an interrupt.
unsafe impl critical_section::Impl for NoInterrupts {
    unsafe fn acquire() {}
    unsafe fn release((): ()) {}
}
