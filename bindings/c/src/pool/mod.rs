//! Workers on the system's own threads, since these libraries have no `std`.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
pub(crate) mod system;

use core::cell::Cell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

use qmote::thread_pool::{Mailbox, Schedule, Workers};

use self::system::{Monitor, System, Thread};
use crate::QMOTE_MAX_THREADS;

const MOST_WORKERS: usize = QMOTE_MAX_THREADS - 1;

/// It stays where it is, since each worker has its address.
pub struct Pool {
    mailboxes: [Mailbox; MOST_WORKERS],
    workers: [Worker; MOST_WORKERS],
    /// How many of both are in use.
    count: usize,
    schedule: Schedule,
    /// Idle workers sleep on it.
    monitor: Monitor,
}

/// What a thread starts from.
pub struct Worker {
    pool: *const Pool,
    index: usize,
    /// Set by `start` and taken by the first `stop`, and by nothing else.
    thread: Cell<Option<Thread>>,
    is_woken: AtomicBool,
}

// SAFETY: after `start`, only the atomics and the monitor change, and `thread` in one `stop`.
unsafe impl Sync for Pool {}
impl core::panic::RefUnwindSafe for Pool {}

impl Pool {
    /// Makes a pool of `threads` at `place`. With `None`, no thread of it is left.
    ///
    /// # Safety
    ///
    /// `place` is writable and aligned, and stays so until the pool is stopped.
    pub unsafe fn start(place: *mut Self, threads: usize) -> Option<()> {
        let count = threads.checked_sub(1).filter(|&count| count <= MOST_WORKERS)?;
        // SAFETY: each field is written in place, since a whole pool would be large for a stack.
        let pool = unsafe {
            for index in 0..MOST_WORKERS {
                let (thread, is_woken) = (Cell::new(None), AtomicBool::new(false));
                (&raw mut (*place).mailboxes[index]).write(Mailbox::default());
                (&raw mut (*place).workers[index]).write(Worker {
                    pool: place,
                    index,
                    thread,
                    is_woken,
                });
            }
            (&raw mut (*place).count).write(count);
            (&raw mut (*place).schedule).write(Schedule::default());
            (&raw mut (*place).monitor).write(Monitor::new());
            &*place
        };
        for worker in pool.workers.iter().take(count) {
            // SAFETY: the worker stays until `stop` has joined its thread.
            let Some(thread) = (unsafe { Thread::spawn(worker) }) else {
                pool.stop();
                return None;
            };
            worker.thread.set(Some(thread));
        }
        Some(())
    }

    pub fn stop(&self) {
        let is_first = self.monitor.locked(|monitor| {
            let is_first = !self.schedule.is_closing();
            if is_first {
                self.schedule.close();
                monitor.wake_all();
            }
            is_first
        });
        if is_first {
            self.workers.iter().filter_map(|worker| worker.thread.take()).for_each(Thread::join);
            // SAFETY: the workers have ended, and nothing wakes a pool that is closing.
            unsafe { self.monitor.retire() };
        }
    }

    fn wake(&self, index: usize) {
        if self.workers.get(index).is_some_and(|worker| !worker.is_woken.swap(true, Release)) {
            self.monitor.locked(|monitor| {
                if !self.schedule.is_closing() {
                    monitor.wake_all();
                }
            });
        }
    }
}

impl Worker {
    /// The life of its thread.
    fn serve(&self) {
        // SAFETY: a pool is whole before its first thread starts, and outlives the last.
        let Pool { mailboxes, schedule, monitor, .. } = unsafe { &*self.pool };
        let Some(mailbox) = mailboxes.get(self.index) else { return };
        schedule.serve::<System>(mailbox, || {
            monitor.locked(|monitor| {
                while !self.is_woken.swap(false, Acquire) && !schedule.is_closing() {
                    monitor.wait();
                }
            })
        });
    }
}

impl Workers for Pool {
    fn count(&self) -> usize {
        if self.schedule.is_closing() { 1 } else { 1 + self.count }
    }

    fn with_help(
        &self,
        helpers: usize,
        bytes: usize,
        job: &(dyn Fn(&mut [u8]) + Sync),
        own: &mut dyn FnMut(),
    ) {
        let mailboxes = self.mailboxes.get(..self.count).unwrap_or_default();
        // A worker that gets no memory leaves the work to the others.
        let job = || system::with_memory(bytes, job);
        self.schedule.with_help::<System>(
            (mailboxes, |index| self.wake(index)),
            helpers,
            &job,
            own,
        );
    }
}
