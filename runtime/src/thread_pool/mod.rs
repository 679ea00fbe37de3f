//! The threads that an instruction may use. Without an operating system there is only the caller.
//!
//! `shared` cuts an instruction's work for any `Workers`, and `schedule` decides when those work
//! and wait. Neither needs `std`, so the C library puts the system's own threads under them, as
//! `threads` does those of `std`.

cfg_select! {
    all(feature = "workers", not(target_os = "none")) => {
        mod schedule;
        mod shared;
        pub use qmote_kernels::mailbox::Mailbox;
        pub use schedule::{Clock, Schedule};
        pub use shared::{ThreadPool, Workers};
    }
    _ => {
        mod serial;
        pub use serial::ThreadPool;
    }
}

#[cfg(all(feature = "std", not(target_os = "none")))]
mod threads;
#[cfg(all(feature = "std", not(target_os = "none")))]
pub use threads::Threads;
