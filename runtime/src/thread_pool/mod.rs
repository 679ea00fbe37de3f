//! The threads that an instruction may use. Without an operating system there is only the caller.

cfg_select! {
    all(feature = "std", not(target_os = "none")) => {
        mod threaded;
        pub use threaded::{ThreadPool, Threads};
    }
    _ => {
        mod serial;
        pub use serial::ThreadPool;
    }
}
