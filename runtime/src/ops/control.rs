//! Loops, and sizes that depend on data.
//!
//! A damaged file cannot make a run endless: `Test` and `Listen` only go forward, and the instance, which no
//! instruction can overwrite, counts every `Repeat`.

use bytemuck::Pod;
use qmote_format::instructions::{Listen, Measure, PutRow, Repeat, Reserve, Test};
use qmote_format::{Definition, File, Formula, Instruction, Long, Slot};

use super::{Body, Context, Damaged, HasBody, Op, Outcome, Output, Run, slices};
use crate::context::Scratch;
use crate::sizes::{self, Sizes};
use crate::{Error, Name};

/// Gives the index of the next instruction.
pub type Steer = fn(&mut Machine) -> Result<usize, Error>;

/// What an instruction that steers a run sees of the instance.
pub struct Machine<'a, 'b> {
    pub file: File<'a>,
    pub instruction: &'a Instruction,
    pub index: usize,
    pub sizes: &'a mut [i32],
    pub tensors: &'a mut Scratch<'b>,
    pub repeats: &'a mut u32,
    pub state: &'a mut [u8],
}

impl<'a> Machine<'a, '_> {
    fn decode<I: Definition>(&self) -> Result<Op<'a, I>, Damaged> {
        self.file.decode(self.instruction).ok_or(Damaged)
    }

    /// The first element of an input in the scratch, unless that is absent.
    fn scalar<T: Pod, S>(&self, slot: Slot<S>) -> Result<Option<T>, Damaged> {
        let Some(operand) = self.file.input(self.instruction, slot) else { return Ok(None) };
        let bytes = slices::part(self.tensors.get(operand).ok_or(Damaged)?, 0, size_of::<T>())?;
        bytemuck::try_pod_read_unaligned(bytes).map(Some).map_err(|_| Damaged)
    }

    fn formula(&self, index: u32) -> Result<&'a Formula, Damaged> {
        self.file.table(self.file.header.formulas).get(index as usize).ok_or(Damaged)
    }

    /// Sets a measured formula, and computes those that wait for it.
    fn measure(&mut self, index: u32, given: i64) -> Result<usize, Error> {
        let (formula, at) = (self.formula(index)?, index as usize);
        if !(0..=formula.bound.into()).contains(&given) {
            let (dimension, bound) =
                (Name::new(self.file.table(formula.name)), formula.bound as usize);
            return Err(Error::SizeOutOfRange { dimension, given, bound });
        }
        *self.sizes.get_mut(at).ok_or(Damaged)? = given as i32;
        sizes::evaluate(self.file, self.sizes, at + 1).map(|()| self.index + 1)
    }
}

impl HasBody for Test {
    const BODY: Body = Body::Control(|machine| {
        let op = machine.decode::<Self>()?;
        let counter: i64 = machine.scalar(op.counter())?.ok_or(Damaged)?;
        let holds = machine.scalar::<u8, _>(op.condition())? != Some(0);
        let (bound, end) = (Sizes(machine.sizes).get(op.trips)?, op.end as usize);
        match counter < bound as i64 {
            true if holds => Ok(machine.index + 1),
            false if holds && op.is_bound != 0 => {
                let node = Name::new(machine.file.table(machine.instruction.name));
                Err(Error::LoopTooLong { node, bound })
            }
            _ if end > machine.index => Ok(end),
            _ => Err(Error::Damaged),
        }
    });
}

impl HasBody for Repeat {
    const BODY: Body = Body::Control(|machine| {
        let op = machine.decode::<Self>()?;
        let (&[counter, _], _) = machine.file.operands(machine.instruction).ok_or(Damaged)?;
        let counter = machine.tensors.get_mut(counter).and_then(|it| it.first_chunk_mut());
        let counter = counter.filter(|_| *machine.repeats < op.budget).ok_or(Damaged)?;
        *counter = i64::from_le_bytes(*counter).wrapping_add(1).to_le_bytes();
        *machine.repeats += 1;
        Ok(op.start as usize)
    });
}

impl HasBody for Measure {
    const BODY: Body = Body::Control(|machine| {
        let op = machine.decode::<Self>()?;
        machine.measure(op.formula, machine.scalar(op.x())?.ok_or(Damaged)?)
    });
}

impl HasBody for Reserve {
    const BODY: Body = Body::Control(|machine| {
        let op = machine.decode::<Self>()?;
        let past: i64 = machine.scalar(op.past())?.ok_or(Damaged)?;
        let (given, capacity) =
            (Sizes(machine.sizes).get(op.tokens)?, machine.formula(op.formula)?.bound as usize);
        let free = usize::try_from(past).ok().and_then(|past| capacity.checked_sub(past));
        if let Some(free) = free.filter(|&free| free < given) {
            // Nothing has been written yet, so the run does not count as begun.
            *machine.state.last_mut().ok_or(Damaged)? = 0;
            return Err(Error::ContextFull { given, free, capacity });
        }
        machine.measure(op.formula, past)
    });
}

impl HasBody for Listen {
    const BODY: Body = Body::Control(|machine| {
        let end = machine.decode::<Self>()?.end as usize;
        if end > machine.index { Ok(end) } else { Err(Error::Damaged) }
    });
}

impl Run for PutRow {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let row = context.input(op.row(), &[context.sizes.get(op.bytes)?])?;
        let counter: &Long = context.whole(op.counter())?.first().ok_or(Damaged)?;
        let start = (i64::from(*counter) as usize).checked_mul(row.len()).ok_or(Damaged)?;
        slices::copy(row, output.whole()?.get_mut(start..).ok_or(Damaged)?);
        Ok(())
    }
}
