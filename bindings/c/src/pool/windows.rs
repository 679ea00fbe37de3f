//! Threads, clocks and memory on Windows.

use core::cell::UnsafeCell;
use core::ffi::c_void;
use core::{ptr, slice};

use qmote::thread_pool::Clock;

use super::Worker;

type Handle = *mut c_void;

const INFINITE: u32 = u32::MAX;
const HEAP_ZERO_MEMORY: u32 = 8;

#[link(name = "kernel32", kind = "raw-dylib")]
unsafe extern "system" {
    safe fn QueryPerformanceCounter(count: &mut i64) -> i32;
    safe fn QueryPerformanceFrequency(frequency: &mut i64) -> i32;
    safe fn SwitchToThread() -> i32;
    safe fn GetProcessHeap() -> Handle;
    fn HeapAlloc(heap: Handle, flags: u32, bytes: usize) -> *mut u8;
    fn HeapFree(heap: Handle, flags: u32, memory: *mut u8) -> i32;
    fn CreateThread(
        attributes: *const c_void,
        stack_bytes: usize,
        main: extern "system" fn(*const c_void) -> u32,
        argument: *const c_void,
        flags: u32,
        id: *mut u32,
    ) -> Handle;
    fn WaitForSingleObject(handle: Handle, milliseconds: u32) -> u32;
    fn CloseHandle(handle: Handle) -> i32;
    fn AcquireSRWLockExclusive(lock: *mut usize);
    fn ReleaseSRWLockExclusive(lock: *mut usize);
    fn SleepConditionVariableSRW(
        condition: *mut usize,
        lock: *mut usize,
        ms: u32,
        flags: u32,
    ) -> i32;
    fn WakeAllConditionVariable(condition: *mut usize);
}

pub struct System;

impl Clock for System {
    fn now() -> u64 {
        const SECOND: u64 = 1_000_000_000;
        let (mut count, mut frequency) = (0, 1);
        QueryPerformanceCounter(&mut count);
        QueryPerformanceFrequency(&mut frequency);
        let (count, frequency) = (count as u64, frequency.max(1) as u64);
        count / frequency * SECOND + count % frequency * SECOND / frequency
    }

    /// A real sleep would last for a tick of the scheduler, which is up to 16 ms.
    fn sleep(_: u32) {
        SwitchToThread();
    }

    fn yield_now() {
        SwitchToThread();
    }
}

/// Calls `job` with that many zeros, if there is memory for them.
pub fn with_memory(bytes: usize, job: impl FnOnce(&mut [u8])) {
    // SAFETY: the memory is initialized, and is this function's until it frees it.
    unsafe {
        let memory = HeapAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, bytes);
        if !memory.is_null() {
            job(slice::from_raw_parts_mut(memory, bytes));
            HeapFree(GetProcessHeap(), 0, memory);
        }
    }
}

pub struct Thread(Handle);

impl Thread {
    /// # Safety
    ///
    /// `worker` stays until the thread is joined.
    pub unsafe fn spawn(worker: &Worker) -> Option<Self> {
        extern "system" fn main(worker: *const c_void) -> u32 {
            // SAFETY: this is the worker that `spawn` was given.
            unsafe { &*worker.cast::<Worker>() }.serve();
            0
        }
        let worker = ptr::from_ref(worker).cast();
        // SAFETY: the null pointers ask for default attributes and for no id.
        let handle = unsafe { CreateThread(ptr::null(), 0, main, worker, 0, ptr::null_mut()) };
        (!handle.is_null()).then_some(Self(handle))
    }

    pub fn join(self) {
        // SAFETY: the handle is open, and this consumes it.
        unsafe {
            WaitForSingleObject(self.0, INFINITE);
            CloseHandle(self.0);
        }
    }
}

/// A lock with a condition. Each is one word, which starts as 0. It must not move once it is used.
pub struct Monitor(UnsafeCell<usize>, UnsafeCell<usize>);

/// A monitor whose lock this thread holds.
pub struct Locked<'a>(&'a Monitor);

impl Monitor {
    pub fn new() -> Self {
        Self(0.into(), 0.into())
    }

    pub fn locked<R>(&self, work: impl FnOnce(Locked) -> R) -> R {
        // SAFETY: the lock is initialized, and this thread releases what it has acquired.
        unsafe {
            AcquireSRWLockExclusive(self.0.get());
            let result = work(Locked(self));
            ReleaseSRWLockExclusive(self.0.get());
            result
        }
    }

    /// Neither word holds anything to free.
    pub unsafe fn retire(&self) {}
}

impl Locked<'_> {
    pub fn wait(&self) {
        // SAFETY: this thread holds the lock.
        unsafe { SleepConditionVariableSRW(self.0.1.get(), self.0.0.get(), INFINITE, 0) };
    }

    pub fn wake_all(&self) {
        // SAFETY: the condition is initialized.
        unsafe { WakeAllConditionVariable(self.0.1.get()) };
    }
}
