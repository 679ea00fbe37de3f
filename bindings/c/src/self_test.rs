//! The self-test, for a program that brings its own clock and console. `qmote_self_test.h` declares
//! it.

use core::ffi::c_char;
use core::fmt;

use qmote::Arena;
use qmote_self_test::{Clock, INCLUDED, INCLUDED_ARENA_BYTES, SelfTest};

use crate::memory;
use crate::operators::ROUTINES;

type Print = unsafe extern "C" fn(*const c_char, usize);

struct Console(Print);

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the function takes a text and its length.
        unsafe { self.0(text.as_ptr().cast(), text.len()) };
        Ok(())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qmote_self_test(
    print: Option<Print>,
    now: Option<unsafe extern "C" fn() -> u64>,
    unit: *const c_char,
) -> bool {
    static mut ARENA: Arena<INCLUDED_ARENA_BYTES> = Arena::new();
    // SAFETY: `unit` ends in a zero, and `now` takes nothing. One thread at a time calls this, so
    // the arena has no other borrow.
    unsafe {
        let (Some(print), Some(now), Ok(unit)) = (print, now, memory::name(unit)) else {
            return false;
        };
        let (arena, clock) = (&mut *core::ptr::addr_of_mut!(ARENA), Clock { unit, now: &|| now() });
        SelfTest { cases: INCLUDED, routines: ROUTINES, arena, clock }.run(&mut Console(print))
            == Ok(true)
    }
}

/// Where the program of `qmote self-test TARGET` starts.
#[cfg(all(unix, any(target_arch = "arm", target_arch = "aarch64")))]
#[unsafe(no_mangle)]
extern "C" fn qmote_self_test_start() -> ! {
    use qmote::thread_pool::Clock;

    unsafe extern "C" fn print(text: *const c_char, length: usize) {
        // SAFETY: the text has that length.
        unsafe { libc::write(libc::STDOUT_FILENO, text.cast(), length) };
    }
    extern "C" fn now() -> u64 {
        crate::pool::system::System::now()
    }
    // SAFETY: this is the program's only thread.
    unsafe { libc::_exit((!qmote_self_test(Some(print), Some(now), c"ns".as_ptr())).into()) }
}
