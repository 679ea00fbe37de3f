//! Shares the work of one instruction among threads.
//!
//! Instructions last microseconds, and waking a thread takes longer than many of them. So workers
//! poll for a moment after each offer of work, and the caller polls for them to finish.
//!
//! Another process may have a worker's core for milliseconds. So no part belongs to a worker until
//! it takes it: the caller does all that is left, and waits only for parts that are under way.
//! If such a wait has cost more than sharing could gain, it works alone for a while.

extern crate std;

use core::fmt;
use core::num::NonZero;
use core::panic::AssertUnwindSafe;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::vec::Vec;

use bytemuck::Pod;
use qmote_kernels::mailbox::{self, Lender, Mailbox};

use crate::ops::Outcome;
use crate::{Error, Model};

/// An idle worker stays awake for one to two times this.
const LINGER: Duration = Duration::from_millis(1);
/// The least time for which the caller polls for a part, before it takes its worker for
/// descheduled.
const PATIENCE: Duration = Duration::from_micros(200);
/// How long the caller sleeps at a time after that.
const NAP: Duration = Duration::from_micros(50);
/// Callers work alone for this many times what a wait has lost, so waits add at most a quarter.
const BACKOFF: u32 = 4;
/// A longer wait says nothing about the cores: the process may have been suspended.
const LONGEST_LOSS: Duration = Duration::from_millis(25);
/// The least work that pays for handing it to another thread, in int8 multiply-adds.
const LEAST_SHARE: usize = 400_000;
/// Mailboxes are allocated before any thread starts, so an absurd count is refused first.
const MOST_THREADS: usize = 1 << 16;
const CACHE_LINE: usize = 64;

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
    /// No work is offered before this time.
    alone_until: Mutex<Instant>,
}

struct Shared {
    /// One for each worker.
    mailboxes: Vec<Mailbox>,
    closing: AtomicBool,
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
        let shared = Arc::new(Shared { mailboxes, closing: AtomicBool::new(false) });
        let mut threads =
            Self { workers: Vec::new(), shared, alone_until: Mutex::new(Instant::now()) };
        for index in 0..count - 1 {
            let shared = Arc::clone(&threads.shared);
            let builder = thread::Builder::new().name(std::format!("qmote-{index}"));
            let worker = builder.spawn(move || serve(&shared.mailboxes[index], &shared.closing));
            threads.workers.push(worker.map_err(|_| Error::ThreadsUnavailable { count })?);
        }
        Ok(threads)
    }

    /// The number of threads, the caller included.
    pub fn count(&self) -> usize {
        1 + self.workers.len()
    }

    /// Does `own`, and meanwhile offers `job` to this many workers, which may never come to it.
    fn with_help(&self, helpers: usize, job: impl Fn() + Sync, own: impl FnOnce()) {
        let start = Instant::now();
        if self.alone_until.try_lock().is_ok_and(|until| start < *until) {
            return own();
        }
        let panic = Mutex::new(None);
        let job = || {
            if let Err(payload) = std::panic::catch_unwind(AssertUnwindSafe(&job)) {
                let _ = panic.lock().map(|mut panic| *panic = Some(payload));
            }
        };
        mailbox::lend(&self.shared.mailboxes, &job, |lender| {
            for index in core::iter::from_fn(|| lender.offer()).take(helpers) {
                self.workers[index].thread().unpark();
            }
            own();
            lender.withdraw();
            let own = start.elapsed();
            // Alone, the caller would have needed at most this much longer.
            let saved = own.saturating_mul(helpers as u32).max(PATIENCE);
            let lost = wait(lender, own).saturating_sub(saved);
            if !lost.is_zero()
                && let Ok(mut until) = self.alone_until.try_lock()
            {
                *until = Instant::now() + BACKOFF * lost.min(LONGEST_LOSS);
            }
        });
        if let Ok(Some(payload)) = panic.into_inner() {
            std::panic::resume_unwind(payload);
        }
    }
}

/// The life of a worker.
fn serve(mailbox: &Mailbox, closing: &AtomicBool) {
    while !closing.load(Relaxed) {
        // Every offer unparks, so this returns at once if there was one since the last time.
        thread::park();
        let start = Instant::now();
        while start.elapsed() < LINGER && !closing.load(Relaxed) {
            mailbox.serve();
            // Whoever else wants this core, be it the caller, gets it now that no part is under
            // way.
            thread::yield_now();
        }
    }
}

/// Waits for the workers that have taken a part, and returns for how long. The caller's own parts
/// took `own`.
fn wait(lender: &Lender, own: Duration) -> Duration {
    // A worker that is running needs no longer than the caller did. Yielding meanwhile would hand
    // another process the core for a whole time slice.
    let (start, limit) = (Instant::now(), own.max(PATIENCE));
    while lender.is_out() {
        match start.elapsed() < limit {
            true => core::hint::spin_loop(),
            // The worker has lost its core, so let it have this one.
            false => thread::sleep(NAP),
        }
    }
    start.elapsed()
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.shared.closing.store(true, Relaxed);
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
        Self { pool: ThreadPool(Some(threads)), ..self }
    }
}

/// The threads that an instruction may use, if any.
#[derive(Clone, Copy)]
pub struct ThreadPool<'a>(Option<&'a Threads>);

impl ThreadPool<'_> {
    pub const SERIAL: Self = Self(None);

    /// The number of threads that work of this cost, in int8 multiply-adds, can keep busy.
    pub fn threads_for(self, cost: usize) -> usize {
        self.0.map_or(1, |threads| (cost / LEAST_SHARE).clamp(1, threads.count()))
    }

    /// Does `work` on each of `parts`, on up to `count` threads. Each has a workspace as large as
    /// the given one.
    pub fn share<W: Pod + Send, T>(
        self,
        count: usize,
        workspace: &mut [W],
        mut parts: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut [W], T) -> Outcome + Sync,
    ) -> Outcome {
        let Some(threads) = self.0.filter(|_| count > 1) else {
            return parts.try_for_each(|part| work(workspace, part));
        };
        // The caller always takes the first part, so that it finds its data in its own cache.
        let (first, length) = (parts.next(), workspace.len());
        let (parts, fault) = (Mutex::new(parts), OnceLock::new());
        let drain = |first: Option<T>, workspace: &mut [W]| {
            let rest = core::iter::from_fn(|| parts.lock().ok()?.next());
            let outcome = first.into_iter().chain(rest).try_for_each(|part| work(workspace, part));
            let _ = outcome.map_err(|error| fault.set(error));
        };
        let help = || {
            let mut room = std::vec![W::zeroed(); length + CACHE_LINE.min(length)];
            let start = room.as_ptr().align_offset(CACHE_LINE).min(room.len() - length);
            drain(None, &mut room[start..start + length]);
        };
        threads.with_help(count - 1, help, || drain(first, workspace));
        fault.into_inner().map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests;
