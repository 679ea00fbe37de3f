//! A stream of samples. They fill a queue of one frame, and each frame adds a row to a queue of one
//! window of features. Both lie in the state, so how a stream is cut changes nothing.

use qmote_format::instructions::QUEUE_START;
use qmote_format::{Damaged, Operand, Port};

use super::{Instance, Phase};
use crate::Error;
use crate::audio::Stream;

impl Instance<'_> {
    /// Takes samples off the front of `samples` until there are enough for a result, and runs the
    /// network. It returns `true` if the outputs are ready, and `false` once it has taken all.
    ///
    /// ```no_run
    /// # let packed = std::fs::read("wake_word.qmote")?;
    /// # let mut arena = qmote::Arena::<16384>::new();
    /// # let mut instance = qmote::Model::new(&packed)?.instance(&mut arena)?;
    /// # let blocks = [[0_i16; 256]; 8];
    /// for block in &blocks {
    ///     let mut samples = &block[..];
    ///     while instance.listen(&mut samples)? {
    ///         println!("{:?}", instance.output::<u8>(0)?);
    ///     }
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// Outputs last until the next call. [`reset`](Self::reset) starts a new stream.
    ///
    /// # Errors
    ///
    /// If the model has no [front end](crate::Model::audio), or as [`run`](Self::run).
    pub fn listen(&mut self, samples: &mut &[i16]) -> Result<bool, Error> {
        Ok(self.feed(samples)? && self.run().map(|()| true)?)
    }

    /// [`listen`](Self::listen) without the network. If it returns `true`, the input holds the
    /// features, for [`run`](Self::run) or [`step`](Self::step).
    ///
    /// # Errors
    ///
    /// If the model has no front end, or its state is not valid. It is not between two steps, since
    /// the front end and the network share the scratch; the run can then still be finished.
    pub fn feed(&mut self, samples: &mut &[i16]) -> Result<bool, Error> {
        let stream = Stream::of(self.model.file).ok_or(Error::NoFrontEnd)?;
        if self.state.last() != Some(&0) {
            return Err(Error::StateInvalid);
        }
        self.phase = Phase::TakingInputs;
        self.set_asked(0, false);
        let (op, frame_end) = (&stream.op, stream.op.frame_end as usize);
        while !samples.is_empty() {
            let mut queue = Queue::new(self.state, stream.samples)?;
            let taken = queue.push(bytemuck::cast_slice(samples))?;
            *samples = samples.get(taken.div_ceil(size_of::<i16>())..).ok_or(Damaged)?;
            if !queue.is_full() {
                break;
            }
            self.run_part(1..frame_end)?;
            let hop = (op.hop as usize).saturating_mul(size_of::<i16>());
            Queue::new(self.state, stream.samples)?.pop(hop)?;

            let mut queue = Queue::new(self.state, stream.rows)?;
            queue.push(self.tensors.get(stream.row).ok_or(Damaged)?)?;
            if queue.is_full() {
                self.run_part(frame_end..op.end as usize)?;
                let stride = stream.row.bytes().saturating_mul(op.stride as usize);
                Queue::new(self.state, stream.rows)?.pop(stride)?;
                return Ok(self.take_as_input(stream.features).map(|()| true)?);
            }
        }
        Ok(false)
    }

    fn run_part(&mut self, instructions: core::ops::Range<usize>) -> Result<(), Error> {
        for index in instructions.start..instructions.end.min(self.instructions.len()) {
            self.phase = Phase::Running(index);
            let _ = self.step()?;
        }
        self.phase = Phase::TakingInputs;
        Ok(())
    }

    fn take_as_input(&mut self, features: Operand) -> Result<(), Damaged> {
        let file = self.model.file;
        let input: &Port = file.table(file.header.inputs).first().ok_or(Damaged)?;
        self.tensors.copy(features, input.data)?;
        self.set_asked(0, true);
        Ok(())
    }
}

/// Bytes that wait in the state, the oldest first.
struct Queue<'a> {
    count: &'a mut u32,
    bytes: &'a mut [u8],
}

impl<'a> Queue<'a> {
    fn new(state: &'a mut [u8], place: Operand) -> Result<Self, Damaged> {
        let whole = state.get_mut(place.range()).ok_or(Damaged)?;
        let (start, bytes) = whole.split_first_chunk_mut::<QUEUE_START>().ok_or(Damaged)?;
        let [count, _] = bytemuck::try_from_bytes_mut::<[u32; 2]>(start).map_err(|_| Damaged)?;
        Ok(Self { count, bytes })
    }

    fn is_full(&self) -> bool {
        *self.count as usize == self.bytes.len()
    }

    /// Adds as many as fit, and gives that number. It is never 0, so a damaged file cannot stall a
    /// stream.
    fn push(&mut self, bytes: &[u8]) -> Result<usize, Damaged> {
        let free = self.bytes.get_mut(*self.count as usize..).ok_or(Damaged)?;
        let length = Some(free.len().min(bytes.len())).filter(|&it| it > 0).ok_or(Damaged)?;
        free[..length].copy_from_slice(&bytes[..length]);
        *self.count += length as u32;
        Ok(length)
    }

    /// Drops the first bytes of a full queue.
    fn pop(&mut self, length: usize) -> Result<(), Damaged> {
        *self.count = self.bytes.len().checked_sub(length).ok_or(Damaged)? as u32;
        self.bytes.copy_within(length.., 0);
        Ok(())
    }
}
