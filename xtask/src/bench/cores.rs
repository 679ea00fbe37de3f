//! Keeps both sides of a race on the same cores, where a shared host slows them alike.

use anyhow::Result;

/// Runs `work` with this thread, and the processes that it starts, on its first `count` cores.
#[cfg(target_os = "linux")]
pub fn confined<T>(count: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    let (all, mut some) = (sched_getaffinity(None)?, CpuSet::new());
    (0..CpuSet::MAX_CPU)
        .filter(|&core| all.is_set(core))
        .take(count)
        .for_each(|core| some.set(core));
    sched_setaffinity(None, &some)?;
    let result = work();
    sched_setaffinity(None, &all)?;
    result
}

/// Only Linux is asked.
#[cfg(not(target_os = "linux"))]
pub fn confined<T>(_count: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    work()
}
