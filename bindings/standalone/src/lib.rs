//! What `std` and the platform's start-up files would provide.
//!
//! A crate is linked only if some source names it, so a library names this one under
//! `cfg(standalone)`, and is otherwise free to be linked with `std`.

#![no_std]
#![cfg(not(test))]

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: every platform's C library has this, and it takes nothing.
    #[cfg(not(target_os = "none"))]
    unsafe {
        unsafe extern "C" {
            fn abort() -> !;
        }
        abort()
    }
    #[cfg(target_os = "none")]
    loop {
        core::hint::spin_loop();
    }
}

/// The prebuilt `core` can unwind and so names this. With `panic = "abort"`, nothing calls it.
#[cfg(all(unix, not(target_vendor = "apple")))]
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

// A Mach-O archive cannot hide the name, so it yields to that of any other Rust library.
#[cfg(target_vendor = "apple")]
core::arch::global_asm!(
    ".globl _rust_eh_personality",
    ".private_extern _rust_eh_personality",
    ".weak_definition _rust_eh_personality",
    ".p2align 2",
    "_rust_eh_personality: ret",
);
