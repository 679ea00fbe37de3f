//! Start-up that the programs share. The host writes `memory.x`, and defines the symbols here.

#![no_std]

#[cfg_attr(target_arch = "arm", path = "cortex_m.rs")]
#[cfg_attr(target_arch = "riscv32", path = "riscv.rs")]
mod arch;
#[cfg(all(feature = "interrupts", target_arch = "arm"))]
pub mod interrupts;

use core::slice;
use core::sync::atomic::{AtomicBool, Ordering};

#[cfg(feature = "self-test")]
pub use arch::cycles;
use qmote_board_protocol as protocol;
use semihosting::process::exit;

/// Makes `$main` what the core runs after reset.
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        #[unsafe(export_name = "main")]
        extern "C" fn after_reset() -> ! {
            $main()
        }
    };
}

unsafe extern "C" {
    static _job_start: u32;
    static _job_end: u32;
    static mut _spare_start: u8;
    static mut _spare_end: u8;
    static _stack_end: u32;
    static _stack_start: u32;
}

/// Prepares the core, and returns the board's spare RAM. A second call ends the program.
pub fn start() -> &'static mut [u8] {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.load(Ordering::Relaxed) {
        exit(protocol::PANICKED);
    }
    STARTED.store(true, Ordering::Relaxed);

    #[cfg(target_arch = "arm")]
    arch::trap_misalignment();
    let (start, end) = (&raw mut _spare_start, &raw mut _spare_end);
    // SAFETY: the linker puts nothing in this RAM, QEMU zeroes it, and it is handed out once.
    unsafe { slice::from_raw_parts_mut(start, end.addr() - start.addr()) }
}

/// The flash that the host fills in after linking; see [`protocol`].
pub fn job() -> &'static [u32] {
    let (start, end) = (&raw const _job_start, &raw const _job_end);
    // SAFETY: the region is readable, and nothing writes to it.
    unsafe { slice::from_raw_parts(start, (end.addr() - start.addr()) / 4) }
}

/// The most stack that has been in use since reset, when all of it was painted.
pub fn stack_bytes() -> usize {
    let (mut word, top) = (&raw const _stack_end, &raw const _stack_start);
    // SAFETY: the words lie within the stack, and the scan stops before those that are live.
    while word < top && unsafe { word.read_volatile() } == arch::STACK_PAINT_VALUE {
        word = word.wrapping_add(1);
    }
    top.addr() - word.addr()
}
