//! Shares the work of one instruction among threads.

use core::marker::PhantomData;
use core::panic::RefUnwindSafe;

use bytemuck::Pod;
use spin::mutex::SpinMutex;

use crate::Model;
use crate::ops::Outcome;

/// The least work that pays for handing it to another thread, in int8 multiply-adds.
const LEAST_SHARE: usize = 400_000;
const CACHE_LINE: usize = 64;

/// Threads that can help the caller of a run.
pub trait Workers: Sync + RefUnwindSafe {
    /// The number of threads, the caller included.
    fn count(&self) -> usize;

    /// Does `own`, and meanwhile offers `job` to this many workers, which may never come to it.
    /// Each that does gives it `bytes` of memory.
    fn with_help(
        &self,
        helpers: usize,
        bytes: usize,
        job: &(dyn Fn(&mut [u8]) + Sync),
        own: &mut dyn FnMut(),
    );
}

impl<'a> Model<'a> {
    /// The same model, with its large instructions shared among `workers`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_workers(self, workers: Option<&'a dyn Workers>) -> Self {
        Self { pool: ThreadPool(workers), ..self }
    }
}

/// The threads that an instruction may use, if any.
#[derive(Clone, Copy)]
pub struct ThreadPool<'a>(pub(super) Option<&'a dyn Workers>);

impl ThreadPool<'_> {
    pub(crate) const SERIAL: Self = Self(None);

    /// The number of threads that work of this cost, in int8 multiply-adds, can keep busy.
    pub(crate) fn threads_for(self, cost: usize) -> usize {
        match self.0 {
            Some(workers) if cost >= 2 * LEAST_SHARE => workers.count().min(cost / LEAST_SHARE),
            _ => 1,
        }
    }

    /// Does `work` on each of `parts`, on up to `count` threads. Each has a workspace as large as
    /// the given one.
    pub(crate) fn share<W: Pod, T: Send>(
        self,
        count: usize,
        workspace: &mut [W],
        mut parts: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut [W], T) -> Outcome + Sync,
    ) -> Outcome {
        let work = Outlined(work, PhantomData);
        let Some(workers) = self.0.filter(|_| count > 1) else {
            return parts.try_for_each(|part| work.call(workspace, part));
        };
        // The caller always takes the first part, so that it finds its data in its own cache.
        let parts = Shared { parts: SpinMutex::new((parts.next(), parts)), work };
        drain(workers, count - 1, bytemuck::cast_slice_mut(workspace), &parts)
    }
}

/// The work on a part, of which one copy serves a single thread and several.
struct Outlined<F, W>(F, PhantomData<fn(W)>);

impl<F, W> Outlined<F, W> {
    #[inline(never)]
    fn call<T>(&self, workspace: &mut [W], part: T) -> Outcome
    where
        F: Fn(&mut [W], T) -> Outcome,
    {
        self.0(workspace, part)
    }
}

/// Parts of any type. A `dyn Fn` would bring two more copies of its code, for its other traits.
trait Parts: Sync {
    /// Does the first part or else the next, or gives `None` if there is none left.
    fn work_on(&self, workspace: &mut [u8], is_first: bool) -> Option<Outcome>;
}

struct Shared<I: Iterator, F, W> {
    parts: SpinMutex<(Option<I::Item>, I)>,
    work: Outlined<F, W>,
}

impl<I, F, W> Parts for Shared<I, F, W>
where
    I: Iterator<Item: Send> + Send,
    F: Fn(&mut [W], I::Item) -> Outcome + Sync,
    W: Pod,
{
    fn work_on(&self, workspace: &mut [u8], is_first: bool) -> Option<Outcome> {
        let mut parts = self.parts.lock();
        let part = if is_first { parts.0.take() } else { parts.1.next() };
        drop(parts);
        Some(self.work.call(bytemuck::try_cast_slice_mut(workspace).unwrap_or_default(), part?))
    }
}

/// Does every part, and gives the first fault.
fn drain(workers: &dyn Workers, helpers: usize, workspace: &mut [u8], parts: &dyn Parts) -> Outcome {
    let (outcome, length) = (SpinMutex::<_>::new(Ok(())), workspace.len());
    let work = |workspace: &mut [u8], mut is_first: bool| {
        while let Some(result) = parts.work_on(workspace, core::mem::take(&mut is_first)) {
            if result.is_err() {
                let mut outcome = outcome.lock();
                return *outcome = outcome.and(result);
            }
        }
    };
    let help = |memory: &mut [u8]| {
        let start = if length == 0 { 0 } else { memory.as_ptr().align_offset(CACHE_LINE) };
        if let Some(workspace) = memory.get_mut(start..).and_then(|it| it.get_mut(..length)) {
            work(workspace, false);
        }
    };
    let bytes = if length == 0 { 0 } else { length + CACHE_LINE };
    workers.with_help(helpers, bytes, &help, &mut || work(workspace, true));
    outcome.into_inner()
}
