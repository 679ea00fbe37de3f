//! Workers on the threads of `std`.

extern crate std;

use core::fmt;
use core::num::NonZero;
use core::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::vec::Vec;

use super::{Clock, Mailbox, Schedule, Workers};
use crate::{Error, Model};

/// Mailboxes are allocated before any thread starts, so an absurd count is refused first.
const MOST_THREADS: usize = 1 << 16;

/// Threads that share the large instructions of a run. They change the speed, and never a value.
///
/// Any number of models and instances can use the same threads. Unlike a run on one thread, a
/// shared run allocates.
///
/// ```
/// # let packed = std::fs::read("models/digits.qmote")?;
/// # let mut arena = qmote::Arena::<1024>::new();
/// let threads = qmote::Threads::new(std::thread::available_parallelism()?)?;
/// let mut instance = qmote::Model::new(&packed)?.with_threads(&threads).instance(&mut arena)?;
/// instance.input::<f32>("pixels")?.fill(0.5);
/// instance.run()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Threads {
    /// All but the caller.
    workers: Vec<JoinHandle<()>>,
    shared: Arc<Shared>,
    /// The process that has the workers. A child that it forks has only their handles.
    process: u32,
}

struct Shared {
    /// One for each worker.
    mailboxes: Vec<Mailbox>,
    schedule: Schedule,
}

// A pool outlives a panic in its work. Without these, `std` would take both traits from `Model`.
impl core::panic::UnwindSafe for Threads {}
impl core::panic::RefUnwindSafe for Threads {}

impl Threads {
    /// `count` threads, of which the one that calls [`run`](crate::Instance::run) is the first.
    /// More than there are cores only slows a run.
    ///
    /// # Errors
    ///
    /// If the operating system cannot start that many.
    pub fn new(count: NonZero<usize>) -> Result<Self, Error> {
        let count = count.get();
        if count > MOST_THREADS {
            return Err(Error::ThreadsUnavailable { count });
        }
        let mailboxes = (1..count).map(|_| Mailbox::default()).collect();
        let shared = Arc::new(Shared { mailboxes, schedule: Schedule::default() });
        let mut threads = Self { workers: Vec::new(), shared, process: std::process::id() };
        for index in 0..count - 1 {
            let shared = Arc::clone(&threads.shared);
            let builder = thread::Builder::new().name(std::format!("qmote-{index}"));
            let worker = builder.spawn(move || {
                shared.schedule.serve::<Std>(&shared.mailboxes[index], thread::park)
            });
            threads.workers.push(worker.map_err(|_| Error::ThreadsUnavailable { count })?);
        }
        Ok(threads)
    }

    /// The number of threads, the caller included.
    pub fn count(&self) -> usize {
        1 + self.workers.len()
    }
}

impl Workers for Threads {
    fn count(&self) -> usize {
        self.count()
    }

    fn with_help(
        &self,
        helpers: usize,
        bytes: usize,
        job: &(dyn Fn(&mut [u8]) + Sync),
        own: &mut dyn FnMut(),
    ) {
        let panic = Mutex::new(None);
        let job = || {
            let job = AssertUnwindSafe(|| job(&mut std::vec![0; bytes]));
            if let Err(payload) = std::panic::catch_unwind(job) {
                let _ = panic.lock().map(|mut panic| *panic = Some(payload));
            }
        };
        let Shared { mailboxes, schedule } = &*self.shared;
        let wake = |index: usize| self.workers[index].thread().unpark();
        schedule.with_help::<Std>((mailboxes, wake), helpers, &job, own);
        if let Ok(Some(payload)) = panic.into_inner() {
            std::panic::resume_unwind(payload);
        }
    }
}

struct Std;

impl Clock for Std {
    fn now() -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as u64
    }

    fn sleep(time: u32) {
        thread::sleep(Duration::from_nanos(time.into()))
    }

    fn yield_now() {
        thread::yield_now()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            return self.workers.drain(..).for_each(core::mem::forget);
        }
        self.shared.schedule.close();
        self.workers.iter().for_each(|worker| worker.thread().unpark());
        for worker in self.workers.drain(..) {
            // A worker hands every panic to the caller, and so has none of its own.
            let _ = worker.join();
        }
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Threads").field("count", &self.count()).finish()
    }
}

impl<'a> Model<'a> {
    /// The same model, with its large instructions shared among these threads.
    #[must_use]
    pub fn with_threads(self, threads: &'a Threads) -> Self {
        self.with_workers(Some(threads))
    }
}

#[cfg(test)]
mod tests;
