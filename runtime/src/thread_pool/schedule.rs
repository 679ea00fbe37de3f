//! When workers work, poll and sleep.
//!
//! Instructions last microseconds, and waking a thread takes longer than many of them. So workers
//! poll for a moment after each offer of work, and the caller polls for them to finish.
//!
//! Another process may have a worker's core for milliseconds. So no part belongs to a worker until
//! it takes it: the caller does all that is left, and waits only for parts that are under way.
//! If such a wait has cost more than sharing could gain, it works alone for a while.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use qmote_kernels::mailbox::{self, Lender, Mailbox};
use spin::mutex::SpinMutex;

const MICROSECOND: u64 = 1000;
/// An idle worker stays awake for one to two times this.
const LINGER: u64 = 1000 * MICROSECOND;
/// The least time for which the caller polls for a part, before it takes its worker for
/// descheduled.
const PATIENCE: u64 = 200 * MICROSECOND;
/// How long the caller sleeps at a time after that.
const NAP: u32 = 50 * MICROSECOND as u32;
/// Callers work alone for this many times what a wait has lost, so waits add at most a quarter.
const BACKOFF: u64 = 4;
/// A longer wait says nothing about the cores: the process may have been suspended.
const LONGEST_LOSS: u64 = 25_000 * MICROSECOND;

/// What a schedule asks of the operating system. Times are in nanoseconds.
pub trait Clock {
    /// The time since some fixed moment. It never goes back.
    fn now() -> u64;
    /// Sleeps for less than a second.
    fn sleep(time: u32);
    /// Lets another thread have this core.
    fn yield_now();
}

/// What the workers of a pool and their callers share.
#[derive(Default)]
pub struct Schedule {
    closing: AtomicBool,
    /// No work is offered before this time.
    pub(super) alone_until: SpinMutex<u64>,
}

impl Schedule {
    /// Does `own`, and meanwhile offers `job` to this many workers, which may never come to it.
    /// `wake` ends the `park` of the worker behind a mailbox, or else its next one.
    pub fn with_help<C: Clock>(
        &self,
        (mailboxes, wake): (&[Mailbox], impl Fn(usize)),
        helpers: usize,
        job: &(dyn Fn() + Sync),
        own: &mut dyn FnMut(),
    ) {
        let start = C::now();
        if self.alone_until.try_lock().is_some_and(|until| start < *until) {
            return own();
        }
        mailbox::lend(mailboxes, job, |lender| {
            core::iter::from_fn(|| lender.offer()).take(helpers).for_each(wake);
            own();
            lender.withdraw();
            let own = C::now().saturating_sub(start);
            // Alone, the caller would have needed at most this much longer.
            let saved = own.saturating_mul(helpers as u64).max(PATIENCE);
            let lost = wait::<C>(lender, own).saturating_sub(saved);
            if lost > 0
                && let Some(mut until) = self.alone_until.try_lock()
            {
                *until = C::now() + BACKOFF * lost.min(LONGEST_LOSS);
            }
        });
    }

    /// The life of a worker.
    pub fn serve<C: Clock>(&self, mailbox: &Mailbox, park: impl Fn()) {
        while !self.is_closing() {
            // Every offer wakes, so this returns at once if there was one since the last time.
            park();
            let end = C::now() + LINGER;
            while C::now() < end && !self.is_closing() {
                mailbox.serve();
                // Whoever else wants this core, be it the caller, gets it now that no part is under
                // way.
                C::yield_now();
            }
        }
    }

    /// Makes each worker end once it is woken.
    pub fn close(&self) {
        self.closing.store(true, Relaxed);
    }

    /// Whether [`close`](Self::close) was called.
    pub fn is_closing(&self) -> bool {
        self.closing.load(Relaxed)
    }
}

/// Waits for the workers that have taken a part, and returns for how long. The caller's own parts
/// took `own`.
fn wait<C: Clock>(lender: &Lender, own: u64) -> u64 {
    // A worker that is running needs no longer than the caller did. Yielding meanwhile would hand
    // another process the core for a whole time slice.
    let (start, limit) = (C::now(), own.max(PATIENCE));
    let waited = || C::now().saturating_sub(start);
    while lender.is_out() {
        match waited() < limit {
            true => core::hint::spin_loop(),
            // The worker has lost its core, so let it have this one.
            false => C::sleep(NAP),
        }
    }
    waited()
}
