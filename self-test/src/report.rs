//! Runs the cases, and writes what it finds as Markdown.

use core::fmt::{self, Write};

use qmote::ops::Routine;
use qmote::{Error, Instance, KernelSet, Model};

use crate::stimulus::{Stimulus, checksum};
use crate::{Case, Cases};

/// A time is the least of this many runs. Under an operating system, the first ones warm the core.
const RUNS: usize = if cfg!(target_os = "none") { 3 } else { 50 };

/// What times are measured with.
pub struct Clock<'a> {
    /// Such as "cycles".
    pub unit: &'a str,
    /// The time since some fixed moment.
    pub now: &'a dyn Fn() -> u64,
}

/// Cases, and what they run with.
pub struct SelfTest<'a> {
    /// What to run.
    pub cases: Cases<'a>,
    /// The operators that they use.
    pub routines: &'static [Routine],
    /// As large as the cases say.
    pub arena: &'a mut [u8],
    /// For the timed cases.
    pub clock: Clock<'a>,
}

impl SelfTest<'_> {
    /// Writes the report as it goes, and returns whether every kernel set passed every case.
    pub fn run(&mut self, out: &mut dyn Write) -> Result<bool, fmt::Error> {
        let (cases, version) = (self.cases, env!("CARGO_PKG_VERSION"));
        let timed = || cases.iter().filter(|case| case.is_timed);
        writeln!(out, "qmote {version} self-test, for {}", env!("QMOTE_TARGET"))?;
        writeln!(out, "Device and clock rate: (fill in)\n")?;
        write!(out, "| Kernels | Recorded bits |")?;
        timed().try_for_each(|case| write!(out, " {}, {} |", case.name, self.clock.unit))?;
        write!(out, "\n|---|---|")?;
        timed().try_for_each(|_| write!(out, "--:|"))?;

        let mut has_passed = cases.iter().next().is_some();
        for set in KernelSet::available() {
            write!(out, "\n| {set} | ")?;
            let (mut right, mut all) = (0, 0);
            for case in cases.iter() {
                all += 1;
                match self.with_instance(case, set, checksum) {
                    Ok(found) if found == case.checksum => right += 1,
                    Ok(_) => write!(out, "{} differs; ", case.name)?,
                    Err(error) => write!(out, "{} fails ({error}); ", case.name)?,
                }
            }
            has_passed &= right == all;
            write!(out, "{right} of {all} |")?;
            for case in timed() {
                let now = self.clock.now;
                match self.with_instance(case, set, |instance| least_time(instance, now)) {
                    Ok(time) => write!(out, " {time} |")?,
                    Err(_) => write!(out, " |")?,
                }
            }
        }
        writeln!(out, "\n\n{}", if has_passed { "Passed." } else { "FAILED." })?;
        Ok(has_passed)
    }

    fn with_instance<T>(
        &mut self,
        case: Case,
        set: KernelSet,
        work: impl FnOnce(&mut Instance) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let model = Model::with_routines(case.model, self.routines)?.with_kernels(set);
        // No result may depend on what an arena holds.
        self.arena.fill(0xff);
        work(&mut model.instance(self.arena)?)
    }
}

fn least_time(instance: &mut Instance, now: &dyn Fn() -> u64) -> Result<u64, Error> {
    (0..RUNS).try_fold(u64::MAX, |least, _| {
        let mut stimulus = Stimulus::START;
        instance.reset();
        stimulus.apply(instance)?;
        let start = now();
        instance.run()?;
        Ok(least.min(now().wrapping_sub(start)))
    })
}
