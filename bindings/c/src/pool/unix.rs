//! Threads, clocks and memory on Linux, Android and Apple's systems.

use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::mem::{self, MaybeUninit};
use core::{ptr, slice};

use qmote::thread_pool::Clock;

use super::Worker;

pub struct System;

impl Clock for System {
    fn now() -> u64 {
        // SAFETY: zeros are a valid time, which the call overwrites.
        let time = unsafe {
            let mut time = mem::zeroed();
            libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
            time
        };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }

    fn sleep(time: u32) {
        // SAFETY: zeros are a valid time, and the call only reads it.
        unsafe {
            let mut length: libc::timespec = mem::zeroed();
            length.tv_nsec = time as _;
            libc::nanosleep(&length, ptr::null_mut());
        }
    }

    fn yield_now() {
        // SAFETY: it takes nothing.
        unsafe { libc::sched_yield() };
    }
}

/// Calls `job` with that many zeros, if there is memory for them.
pub fn with_memory(bytes: usize, job: impl FnOnce(&mut [u8])) {
    // SAFETY: what `calloc` gives is initialized, and is this function's until it frees it.
    unsafe {
        let memory = libc::calloc(bytes.max(1), 1);
        if !memory.is_null() {
            job(slice::from_raw_parts_mut(memory.cast(), bytes));
            libc::free(memory);
        }
    }
}

pub struct Thread(libc::pthread_t);

impl Thread {
    /// # Safety
    ///
    /// `worker` stays until the thread is joined.
    pub unsafe fn spawn(worker: &Worker) -> Option<Self> {
        extern "C" fn main(worker: *mut c_void) -> *mut c_void {
            // SAFETY: this is the worker that `spawn` was given.
            unsafe { &*worker.cast::<Worker>() }.serve();
            ptr::null_mut()
        }
        let (mut thread, worker) = (MaybeUninit::uninit(), ptr::from_ref(worker).cast_mut());
        // SAFETY: the call fills in `thread` if it succeeds.
        unsafe {
            (libc::pthread_create(thread.as_mut_ptr(), ptr::null(), main, worker.cast()) == 0)
                .then(|| Self(thread.assume_init()))
        }
    }

    pub fn join(self) {
        // SAFETY: the thread was started, and this consumes its only handle.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}

/// A lock with a condition. It must not move once it is used.
pub struct Monitor(UnsafeCell<libc::pthread_mutex_t>, UnsafeCell<libc::pthread_cond_t>);

/// A monitor whose lock this thread holds.
pub struct Locked<'a>(&'a Monitor);

impl Monitor {
    pub fn new() -> Self {
        Self(libc::PTHREAD_MUTEX_INITIALIZER.into(), libc::PTHREAD_COND_INITIALIZER.into())
    }

    pub fn locked<R>(&self, work: impl FnOnce(Locked) -> R) -> R {
        // SAFETY: the mutex is initialized, and this thread unlocks what it has locked.
        unsafe {
            libc::pthread_mutex_lock(self.0.get());
            let result = work(Locked(self));
            libc::pthread_mutex_unlock(self.0.get());
            result
        }
    }

    /// Frees what the condition holds. The lock holds nothing, and still works.
    ///
    /// # Safety
    ///
    /// Nothing waits or wakes from now on.
    pub unsafe fn retire(&self) {
        // SAFETY: no thread waits on it.
        unsafe { libc::pthread_cond_destroy(self.1.get()) };
    }
}

impl Locked<'_> {
    pub fn wait(&self) {
        // SAFETY: this thread holds the mutex.
        unsafe { libc::pthread_cond_wait(self.0.1.get(), self.0.0.get()) };
    }

    pub fn wake_all(&self) {
        // SAFETY: the condition is initialized.
        unsafe { libc::pthread_cond_broadcast(self.0.1.get()) };
    }
}
