//! What host and firmware tell each other, in little-endian words.
//!
//! A *block* is a length in bytes, then that many bytes, padded to whole words. A *tensor* is a
//! block with its shape, then a block with its data.
//!
//! | Direction | Content |
//! |---|---|
//! | The job, in flash | [`Settings`], the model as a block, then for each step a tensor for each input. A model with a front end has one tensor of samples, and a step for each result |
//! | The answer, on standard output | For each step: stack bytes, interrupts taken, the kernel set's name as a block, a tensor for each output |

#![no_std]

/// The words before the model's block, as many as it takes to start the model at a cache line.
pub type Settings = [u32; 15];

/// The setting that says where to stop. The host counts instructions up to either side of the
/// inference, and subtracts.
pub const STOP: usize = 0;
/// The setting that gives the period of the timer interrupt, in ticks.
pub const PERIOD: usize = 1;
/// The setting that gives the number of inferences. State carries over between them.
pub const STEPS: usize = 2;

/// Stop after the answer.
pub const AT_END: u32 = 0;
/// Stop once the first inputs are in place.
pub const BEFORE_RUN: u32 = 1;
/// Stop once the first outputs are ready.
pub const AFTER_RUN: u32 = 2;

/// Exit status: the runtime returned an error.
pub const REFUSED: i32 = 10;
/// Exit status: a panic.
pub const PANICKED: i32 = 11;
/// Exit status: a hard fault.
pub const FAULTED: i32 = 12;

/// Adds a block to `words`.
pub fn push_block(words: &mut impl Extend<u8>, bytes: &[u8]) {
    words.extend((bytes.len() as u32).to_le_bytes());
    words.extend(
        bytes.iter().copied().chain(core::iter::repeat_n(0, bytes.len().wrapping_neg() % 4)),
    );
}

/// Takes a block off the front of `words`.
pub fn take_block<'a>(words: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(words.split_off(..4)?.try_into().ok()?) as usize;
    words.split_off(..length.checked_next_multiple_of(4)?)?.get(..length)
}
