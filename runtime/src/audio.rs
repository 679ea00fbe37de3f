//! What a model's front end takes.

use qmote_format::instructions::{Listen, QUEUE_START};
use qmote_format::{File, Op, Operand};

use crate::Model;

/// The sound that a model takes if it was packed with a front end, and when it gives results.
///
/// Result `i` is ready after `first_result() + i * interval()` samples of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AudioInfo {
    sample_rate: u32,
    first_result: usize,
    interval: usize,
    padding: usize,
}

impl AudioInfo {
    /// The samples in a second. There is one channel.
    pub fn sample_rate(self) -> u32 {
        self.sample_rate
    }

    /// The samples that the first result takes.
    pub fn first_result(self) -> usize {
        self.first_result
    }

    /// The samples from one result to the next.
    pub fn interval(self) -> usize {
        self.interval
    }

    /// The zeros that the front end puts before a stream, where frames are centered. For the last
    /// frames of a clip, add as many after its end.
    pub fn padding(self) -> usize {
        self.padding
    }
}

/// A model's `Listen` instruction.
pub(crate) struct Stream<'a> {
    pub op: Op<'a, Listen>,
    pub samples: Operand,
    pub rows: Operand,
    pub row: Operand,
    pub features: Operand,
}

impl<'a> Stream<'a> {
    pub fn of(file: File<'a>) -> Option<Self> {
        let first = file.instructions().first()?;
        let op = file.decode::<Listen>(first)?;
        let input = |slot| file.input(first, slot);
        let (samples, rows) = (input(op.samples())?, input(op.rows())?);
        Some(Self { samples, rows, row: input(op.row())?, features: input(op.features())?, op })
    }
}

impl Model<'_> {
    /// What its front end takes, if it was packed with `--audio`. [`Instance::listen`](crate::Instance::listen)
    /// then takes samples.
    pub fn audio(&self) -> Option<AudioInfo> {
        let Stream { op, samples, rows, row, .. } = Stream::of(self.file)?;
        let frame = samples.bytes().checked_sub(QUEUE_START)? / size_of::<i16>();
        let later_frames =
            rows.bytes().checked_sub(QUEUE_START)?.checked_div(row.bytes())?.checked_sub(1)?;
        let (hop, padding) = (op.hop as usize, op.padding as usize);
        Some(AudioInfo {
            sample_rate: op.sample_rate,
            first_result: later_frames
                .checked_mul(hop)?
                .checked_add(frame.checked_sub(padding)?)?,
            interval: hop.checked_mul(op.stride as usize)?,
            padding,
        })
    }
}
