//! The self-test, for a real board under a debug probe. It needs nothing but the core.

#![no_std]
#![no_main]

use core::fmt;

use qmote::Arena;
use qmote_board_protocol as protocol;
use qmote_self_test::{Clock, INCLUDED, INCLUDED_ARENA_BYTES, SelfTest};
use semihosting::process::exit;

struct Host;

impl fmt::Write for Host {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        semihosting::print!("{text}");
        Ok(())
    }
}

qmote_board_firmware::entry!(main);

fn main() -> ! {
    static mut ARENA: Arena<INCLUDED_ARENA_BYTES> = Arena::new();
    // SAFETY: this runs once, and nothing else names the arena.
    let arena = unsafe { &mut *core::ptr::addr_of_mut!(ARENA) };
    let clock = Clock { unit: "cycles", now: &qmote_board_firmware::cycles };
    let routines = const { qmote::chosen_routines!() };
    let has_passed = SelfTest { cases: INCLUDED, routines, arena, clock }.run(&mut Host);
    exit((has_passed != Ok(true)).into())
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(protocol::PANICKED)
}
