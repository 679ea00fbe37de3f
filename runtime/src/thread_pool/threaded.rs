//! Shares the work of one operator among threads.
//!
//! Operators last microseconds, and waking a thread takes longer than many of them. So workers
//! stay awake for a moment after each piece of work, and the caller polls for them to finish.

extern crate std;

use core::fmt;
use core::num::NonZero;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use rayon_core::{ThreadPoolBuilder, Yield};

use crate::operators::Outcome;
use crate::{Error, Model};

/// How long an idle worker stays awake.
const LINGER: Duration = Duration::from_millis(1);
/// The least work that pays for handing it to another thread, in int8 multiply-adds.
const LEAST_SHARE: usize = 400_000;
const CACHE_LINE: usize = 64;

/// Threads that share the large operators of a run. They change the speed, and never a value.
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
    /// All but the caller; `None` if that is nobody.
    workers: Option<rayon_core::ThreadPool>,
    /// How many workers are polling for work.
    awake: Arc<AtomicUsize>,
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
        let builder = ThreadPoolBuilder::new().thread_name(|index| std::format!("qmote-{index}"));
        let workers = (count > 1).then(|| builder.num_threads(count - 1).build()).transpose();
        let workers = workers.map_err(|_| Error::ThreadsUnavailable { count })?;
        Ok(Self { workers, awake: Arc::default() })
    }

    /// The number of threads, the caller included.
    pub fn count(&self) -> usize {
        1 + self.workers.as_ref().map_or(0, rayon_core::ThreadPool::current_num_threads)
    }

    fn keep_awake(&self, workers: &rayon_core::ThreadPool) {
        if self.awake.compare_exchange(0, self.count() - 1, Relaxed, Relaxed).is_err() {
            return;
        }
        let awake = Arc::clone(&self.awake);
        workers.spawn_broadcast(move |_| {
            let mut last_work = Instant::now();
            while last_work.elapsed() < LINGER {
                match rayon_core::yield_now() {
                    Some(Yield::Executed) => last_work = Instant::now(),
                    _ => std::thread::yield_now(),
                }
            }
            awake.fetch_sub(1, Relaxed);
        });
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Threads").field("count", &self.count()).finish()
    }
}

impl<'a> Model<'a> {
    /// The same model, with its large operators shared among these threads.
    #[must_use]
    pub fn with_threads(self, threads: &'a Threads) -> Self {
        Self { pool: ThreadPool(Some(threads)), ..self }
    }
}

/// The threads that an operator may use, if any.
#[derive(Clone, Copy)]
pub struct ThreadPool<'a>(Option<&'a Threads>);

impl ThreadPool<'_> {
    pub const SERIAL: Self = Self(None);

    /// The number of threads that work of this cost, in int8 multiply-adds, can keep busy.
    pub fn threads_for(self, cost: usize) -> usize {
        self.0.map_or(1, |threads| (cost / LEAST_SHARE).clamp(1, threads.count()))
    }

    /// Does `work` on each of `parts`, on `count` threads. Each has a workspace as large as the
    /// given one.
    pub fn share<W: Pod + Send, T>(
        self,
        count: usize,
        workspace: &mut [W],
        mut parts: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut [W], T) -> Outcome + Sync,
    ) -> Outcome {
        let found = self.0.and_then(|threads| Some((threads, threads.workers.as_ref()?)));
        let Some((threads, workers)) = found.filter(|_| count > 1) else {
            return parts.try_for_each(|part| work(workspace, part));
        };
        // The caller always takes the first part, so that it finds its data in its own cache.
        let (first, length) = (parts.next(), workspace.len());
        let (parts, fault, busy) =
            (Mutex::new(parts), OnceLock::new(), AtomicUsize::new(count - 1));
        let drain = |first: Option<T>, workspace: &mut [W]| {
            let rest = core::iter::from_fn(|| parts.lock().ok()?.next());
            let outcome = first.into_iter().chain(rest).try_for_each(|part| work(workspace, part));
            let _ = outcome.map_err(|error| fault.set(error));
        };
        threads.keep_awake(workers);
        workers.in_place_scope(|scope| {
            for _ in 1..count {
                scope.spawn(|_| {
                    let _leaving = Leaving(&busy);
                    let mut room = std::vec![W::zeroed(); length + CACHE_LINE.min(length)];
                    let start = room.as_ptr().align_offset(CACHE_LINE).min(room.len() - length);
                    drain(None, &mut room[start..start + length]);
                });
            }
            drain(first, workspace);
            while busy.load(Acquire) > 0 {
                std::thread::yield_now();
            }
        });
        fault.into_inner().map_or(Ok(()), Err)
    }
}

/// Counts a worker out when it is dropped.
struct Leaving<'a>(&'a AtomicUsize);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}
