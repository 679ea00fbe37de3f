//! Loops, and sizes that depend on data. A branch is a loop of at most one iteration.
//!
//! ```text
//! counter = 0;  start: Test;  the body;  Repeat;  end:
//! ```

use crate::{Long, Size};

instructions! {
    /// Goes on at instruction `end` if the condition is false, or the counter has reached `trips`.
    /// Its output is absent.
    Test = 74 => {
        parameters {
            trips: Size,
            /// A flag: it is a run error if the condition still holds after `trips` iterations.
            is_bound: u32,
            /// Past this instruction.
            end: u32,
        }
        inputs { counter: Long, condition: Option<u8> }
        output: u8,
    }

    /// Adds 1 to its output, the counter, and goes on at instruction `start`.
    Repeat = 75 => {
        parameters {
            start: u32,
            /// The most that a whole run repeats, in all its loops. More is damage.
            budget: u32,
        }
        inputs { none: () }
        output: Long,
    }

    /// `y[counter] = row`. The rest of `y` is left as it is.
    PutRow = 76 => {
        parameters { bytes: Size }
        inputs { row: u8, counter: Long }
        output: u8,
    }

    /// Sets a formula of the kind `MEASURED` to `x`, and computes those after it, up to the next
    /// such. A value that is negative or past the bound is a run error. Its output is absent.
    Measure = 77 => {
        parameters { formula: u32 }
        inputs { x: Long }
        output: u8,
    }
}
