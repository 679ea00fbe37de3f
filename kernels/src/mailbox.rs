//! Lends a borrowed job to threads that outlive it, and takes it back from those that never came.
//!
//! A scoped task of the usual thread pools cannot be withdrawn, so its owner waits until a worker
//! has been scheduled to run it, even if no work is left by then.
//!
//! ```text
//! empty ── offer ─▶ a job ── serve ─▶ busy ── the job returns ─▶ empty
//!                     └───── withdrawn by its owner ───────────▶ empty
//! ```

use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

const EMPTY: *mut () = ptr::null_mut();
/// No [`Loan`] lies at an odd address.
const BUSY: *mut () = ptr::without_provenance_mut(1);

/// Where one worker looks for a job. It is polled, so it shares its cache lines with nothing.
#[derive(Default)]
#[repr(align(128))]
pub struct Mailbox(AtomicPtr<()>);

struct Loan<'a> {
    job: &'a (dyn Fn() + Sync),
    /// The mailboxes that hold it, and the workers that run it. It may not end before this is 0.
    holders: AtomicUsize,
}

impl Mailbox {
    /// Runs the job that is on offer, if there is one.
    pub fn serve(&self) {
        let seen = self.0.load(Relaxed);
        if seen == EMPTY || seen == BUSY {
            return;
        }
        let Ok(loan) = self.0.compare_exchange(seen, BUSY, Acquire, Relaxed) else { return };
        let serving = Serving { mailbox: self, loan: loan.cast() };
        // SAFETY: the exchange took over the mailbox's place among the holders, and `serving` keeps
        // it until the job has returned. The job is `Sync`.
        unsafe { ((*serving.loan).job)() }
    }
}

/// Gives a loan back when it is dropped, also after a panic in the job.
struct Serving<'a> {
    mailbox: &'a Mailbox,
    loan: *const Loan<'a>,
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        // This comes first, so that the owner finds the mailbox empty for its next job.
        self.mailbox.0.store(EMPTY, Relaxed);
        // SAFETY: this worker is a holder up to here, and does not touch the loan again.
        unsafe { (*self.loan).holders.fetch_sub(1, Release) };
    }
}

/// A job that can be offered to workers while [`lend`] lasts.
pub struct Lender<'a> {
    loan: &'a Loan<'a>,
    mailboxes: &'a [Mailbox],
    /// No mailbox from this one on was offered the job.
    reached: usize,
}

/// Calls `owner`, which can offer `job` to the workers behind `mailboxes`. Then it withdraws the
/// offers that are left, and spins until each worker that took one has finished.
pub fn lend(
    mailboxes: &[Mailbox],
    job: &(dyn Fn() + Sync),
    owner: impl for<'a> FnOnce(&mut Lender<'a>),
) {
    let loan = Loan { job, holders: AtomicUsize::new(0) };
    // `owner` must accept any lifetime, so it cannot swap the lender for that of another loan, and
    // this one is dropped before `loan` is.
    owner(&mut Lender { loan: &loan, mailboxes, reached: 0 });
}

impl Lender<'_> {
    fn address(&self) -> *mut () {
        ptr::from_ref(self.loan).cast_mut().cast()
    }

    /// Puts the job in the next empty mailbox, and returns the index of that.
    pub fn offer(&mut self) -> Option<usize> {
        while let Some(mailbox) = self.mailboxes.get(self.reached) {
            self.reached += 1;
            self.loan.holders.fetch_add(1, Relaxed);
            if mailbox.0.compare_exchange(EMPTY, self.address(), Release, Relaxed).is_ok() {
                return Some(self.reached - 1);
            }
            self.loan.holders.fetch_sub(1, Relaxed);
        }
        None
    }

    /// Takes the job out of the mailboxes whose workers have not begun it.
    pub fn withdraw(&mut self) {
        for mailbox in self.mailboxes.iter().take(core::mem::take(&mut self.reached)) {
            // A failed exchange would take the cache line from a worker that is polling it.
            if mailbox.0.load(Relaxed) == self.address()
                && mailbox.0.compare_exchange(self.address(), EMPTY, Relaxed, Relaxed).is_ok()
            {
                self.loan.holders.fetch_sub(1, Relaxed);
            }
        }
    }

    /// Whether the job is still on offer or running.
    pub fn is_out(&self) -> bool {
        self.loan.holders.load(Acquire) > 0
    }
}

impl Drop for Lender<'_> {
    fn drop(&mut self) {
        self.withdraw();
        while self.is_out() {
            core::hint::spin_loop();
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    #[test]
    fn a_job_runs_once_for_each_offer_and_never_after_its_loan() {
        let (mailboxes, runs) = (<[Mailbox; 2]>::default(), AtomicUsize::new(0));
        lend(&mailboxes, &|| _ = runs.fetch_add(1, Relaxed), |lender| {
            assert_eq!([(); 3].map(|()| lender.offer()), [Some(0), Some(1), None]);
            mailboxes[0].serve();
            mailboxes[0].serve();
            assert!(lender.is_out());
        });
        mailboxes[1].serve();
        assert_eq!(runs.into_inner(), 1);
    }

    #[test]
    fn a_mailbox_that_is_full_or_busy_is_passed_over() {
        let mailboxes = <[Mailbox; 2]>::default();
        let other = || lend(&mailboxes, &|| (), |lender| assert_eq!(lender.offer(), Some(1)));
        lend(&mailboxes, &other, |lender| {
            lender.offer();
            other();
            assert!(lender.is_out(), "the other owner withdrew this offer");
            mailboxes[0].serve();
            assert!(!lender.is_out());
        });
    }

    #[test]
    fn a_panic_on_either_side_leaves_the_mailboxes_empty() {
        let mailboxes = <[Mailbox; 2]>::default();
        let both_panic = || {
            lend(&mailboxes, &|| panic!("in the job"), |lender| {
                while lender.offer().is_some() {}
                mailboxes[0].serve();
            })
        };
        assert!(catch_unwind(AssertUnwindSafe(both_panic)).is_err());
        assert!(mailboxes.iter().all(|mailbox| mailbox.0.load(Relaxed) == EMPTY));
    }
}
