//! Threads, where there is an operating system.

use qmote::thread_pool::Workers;

use crate::error::{Failure, report};
use crate::memory::{self, Room};
use crate::pool::Pool;
use crate::{qmote_error, qmote_model, qmote_status};

/// The most threads that can share a run.
pub const QMOTE_MAX_THREADS: usize = 64;

/// Threads that share the large operators of a run. They change the speed, and never a value. Any
/// number of models and instances can use the same ones. It must not be moved or copied.
///
/// Libraries for targets with no operating system lack the three functions that take it.
#[repr(C)]
pub struct qmote_threads {
    private_: [u64; 1408],
}

impl qmote_threads {
    const MARK: u32 = u32::from_le_bytes(*b"qThr");

    /// The places of its mark and of its pool, which is more strictly aligned than C aligns it.
    fn places(threads: *const Self) -> Result<(*mut u32, *mut Pool), Failure> {
        const { assert!(size_of::<Pool>() + align_of::<Pool>() <= size_of::<Self>()) };
        let mark = memory::non_null(threads.cast_mut())?.cast::<u32>();
        let pool = mark.map_addr(|address| (address + 4).next_multiple_of(align_of::<Pool>()));
        Ok((mark, pool.cast()))
    }

    /// # Safety
    ///
    /// `threads` is null or readable, and outlives every use of the result.
    unsafe fn pool(threads: *const Self) -> Result<&'static Pool, Failure> {
        let (mark, pool) = Self::places(threads)?;
        // SAFETY: only `qmote_threads_init` writes this mark, once the pool is in its place.
        unsafe { (mark.read() == Self::MARK).then(|| &*pool).ok_or(Failure::NotInitialized) }
    }
}

/// Starts `count - 1` threads: the one that calls `qmote_run` is the first. More than there are
/// cores only slows a run. Unlike a run on one thread, a shared run allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_threads_init(
    threads: *mut qmote_threads,
    count: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: C lends the struct until the threads are stopped, and both places lie within it.
    unsafe {
        report(error, || {
            let (mark, pool) = qmote_threads::places(threads)?;
            mark.write(0);
            Pool::start(pool, count).ok_or(Failure::Threads(count))?;
            mark.write(qmote_threads::MARK);
            Ok(())
        })
    }
}

/// Ends the threads, once they have finished their parts of any run. Models and instances that use
/// them go on with one thread, for as long as `threads` itself is there. It does nothing with NULL,
/// after a failed `qmote_threads_init`, or a second time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_threads_stop(threads: *mut qmote_threads) {
    // SAFETY: `threads` is null or C's struct, which is there for the whole call.
    if let Ok(pool) = unsafe { qmote_threads::pool(threads) } {
        pool.stop();
    }
}

/// Chooses the threads of the instances that are made from now on, which `threads` must outlive.
/// NULL stands for the calling thread alone, which is the default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_set_threads(
    model: *mut qmote_model,
    threads: *const qmote_threads,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: no other thread uses the model during this call, and its instances hold copies of it,
    // so `get_mut` is exclusive. C keeps `threads` alive, which stands in for the `'static` borrow.
    unsafe {
        report(error, || {
            let pool = (!threads.is_null()).then(|| qmote_threads::pool(threads)).transpose()?;
            let model = qmote_model::get_mut(model)?;
            *model = model.with_workers(pool.map(|pool| pool as &dyn Workers));
            Ok(())
        })
    }
}
