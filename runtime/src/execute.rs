//! Runs one step: carves its operands out of the arena and calls its operator.

use crate::context::{Context, Output, Scratch};
use crate::error::Damaged;
use crate::format::{Operand, Step};
use crate::operators::{self, Body, Fault, IndexError};
use crate::sizes::Sizes;
use crate::{Error, Model, Name};

/// Runs a step, and names its node in an error.
pub fn step(
    model: &Model,
    step: &Step,
    sizes: Sizes,
    scratch: &mut Scratch,
    state: &mut [u8],
) -> Result<(), Error> {
    call(model, step, sizes, scratch, state).map_err(|fault| {
        let node = Name::new(model.file.table(step.name));
        match fault {
            Fault::Damaged => Error::Damaged,
            Fault::NotFinite => Error::NotFinite { node },
            Fault::OutOfRange => {
                let second = model.file.table(step.operands).get(1);
                let miss = second.and_then(|&second| scratch.get(second));
                match miss.and_then(|bytes| bytemuck::try_from_bytes(bytes).ok()) {
                    Some(&IndexError { index, length }) => Error::IndexOutOfRange {
                        node,
                        index: index.into(),
                        length: length as usize,
                    },
                    None => Error::Damaged,
                }
            }
        }
    })
}

fn call(
    model: &Model,
    step: &Step,
    sizes: Sizes,
    scratch: &mut Scratch,
    state: &mut [u8],
) -> Result<(), Fault> {
    let file = model.file;
    let ([output, second], inputs) =
        file.table(step.operands).split_first_chunk().ok_or(Damaged)?;
    let [output, second]: [Operand; 2] = [*output, *second];

    // Cut out the later of the two first, so that the earlier one is still in what is left.
    let mut rest = Scratch { start: scratch.start, bytes: scratch.bytes };
    let in_order = output.offset < second.offset;
    let (later, last_gap) = rest.cut(if in_order { second } else { output })?;
    let (earlier, middle_gap) = rest.cut(if in_order { output } else { second })?;
    let [first, second] = if in_order { [earlier, later] } else { [later, earlier] };

    let body = |code: u16| operators::find(model.routines, code.into());
    let mut context = Context {
        kernels: model.kernels.0,
        pool: model.pool,
        sizes,
        function: match (step.function != 0).then(|| body(step.function)).flatten() {
            Some(Body::Function(function)) => Some(function),
            _ => None,
        },
        parameters: file.table(step.parameters),
        inputs,
        output,
        file: file.bytes,
        state: &[],
        gaps: [rest, middle_gap, last_gap],
    };
    match body(step.operator) {
        Some(Body::Operator(run)) => {
            context.state = state;
            run(&context, first, second)
        }
        Some(Body::StateWriter(run)) => run(&context, Output(state), second),
        _ => Err(Fault::Damaged),
    }
}
