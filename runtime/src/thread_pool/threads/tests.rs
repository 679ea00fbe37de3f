//! Barriers and channels fix the order of events here, so no test asks for any speed.

extern crate std;

use core::panic::AssertUnwindSafe;
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;
use std::vec::Vec;

use super::{Std, Threads};
use crate::Error;
use crate::ops::{Fault, Outcome};
use crate::thread_pool::{Clock, ThreadPool};

fn threads(count: usize) -> Threads {
    Threads::new(count.try_into().unwrap()).unwrap()
}

fn share(threads: &Threads, parts: usize, work: impl Fn(usize) -> Outcome + Sync) -> Outcome {
    ThreadPool(Some(threads)).share::<u8, _>(threads.count(), &mut [], 0..parts, |_, it| work(it))
}

/// Shares two parts so that a worker takes the second, which is `work`.
fn on_a_worker(threads: &Threads, work: impl Fn() -> Outcome + Sync) -> Outcome {
    let both_taken = Barrier::new(2);
    share(threads, 2, |part| {
        both_taken.wait();
        if part == 0 { Ok(()) } else { work() }
    })
}

#[test]
fn the_caller_does_not_wait_for_a_worker_that_has_taken_no_work() {
    let (threads, held) = (&threads(2), Barrier::new(2));
    let hold = || {
        held.wait();
        held.wait();
        Ok(())
    };
    thread::scope(|scope| {
        // To any other caller, the only worker is now as absent as if it had no core.
        scope.spawn(|| on_a_worker(threads, hold));
        held.wait();
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || sender.send(share(threads, 2, |_| Ok(())).is_ok()));
        // The limit only turns a deadlock into a failure.
        let finished = receiver.recv_timeout(Duration::from_secs(20));
        held.wait();
        assert_eq!(finished, Ok(true));
    });
}

#[test]
fn an_offer_that_no_worker_comes_to_is_withdrawn() {
    let threads = threads(2);
    // The worker ends, as if it were never scheduled again, and leaves its mailbox empty.
    threads.shared.schedule.close();
    threads.workers[0].thread().unpark();
    while !threads.workers[0].is_finished() {
        thread::yield_now();
    }
    let done = Mutex::new(Vec::new());
    let record = |part| {
        done.lock().unwrap().push(part);
        Ok(())
    };
    assert!(share(&threads, 3, record).is_ok());
    assert_eq!(done.into_inner().unwrap(), [0, 1, 2]);
}

#[test]
fn the_caller_waits_for_a_part_that_is_under_way_and_gets_its_fault() {
    let outcome = on_a_worker(&threads(2), || {
        thread::sleep(Duration::from_millis(20));
        Err(Fault::NotFinite)
    });
    assert!(matches!(outcome, Err(Fault::NotFinite)));
}

#[test]
fn after_a_long_wait_the_caller_works_alone() {
    let (threads, start) = (threads(2), Std::now());
    let stall = || {
        // Far longer than the caller's own part, however slow that was.
        thread::sleep(Duration::from_millis(300) + Duration::from_nanos(2 * (Std::now() - start)));
        Ok(())
    };
    assert!(on_a_worker(&threads, stall).is_ok());
    assert!(*threads.shared.schedule.alone_until.lock() > start + 300_000_000);

    *threads.shared.schedule.alone_until.lock() = u64::MAX;
    let caller = thread::current().id();
    let check = |_| {
        thread::sleep(Duration::from_millis(5));
        assert_eq!(thread::current().id(), caller);
        Ok(())
    };
    assert!(share(&threads, 4, check).is_ok());
}

#[test]
fn a_panic_of_a_worker_reaches_the_caller_and_the_worker_lives_on() {
    let threads = threads(2);
    let run = AssertUnwindSafe(|| on_a_worker(&threads, || panic!("in a part")));
    let payload = std::panic::catch_unwind(run).err().unwrap();
    assert_eq!(payload.downcast_ref(), Some(&"in a part"));
    *threads.shared.schedule.alone_until.lock() = 0;
    assert!(on_a_worker(&threads, || Ok(())).is_ok());
}

#[test]
fn each_part_is_done_once_when_callers_compete_for_the_workers() {
    let threads = threads(3);
    let call = || {
        for _ in 0..300 {
            let mut counts = [0; 5];
            let add = |_: &mut [u8], count: &mut u8| {
                *count += 1;
                thread::yield_now();
                Ok(())
            };
            assert!(ThreadPool(Some(&threads)).share(3, &mut [0], counts.iter_mut(), add).is_ok());
            assert_eq!(counts, [1; 5]);
        }
    };
    thread::scope(|scope| {
        scope.spawn(call);
        call();
    });
}

#[test]
fn an_absurd_number_of_threads_is_an_error() {
    let refusal = Threads::new(core::num::NonZero::<usize>::MAX).unwrap_err();
    assert_eq!(refusal, Error::ThreadsUnavailable { count: usize::MAX });
}
