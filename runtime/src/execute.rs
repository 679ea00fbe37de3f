//! Runs one instruction: carves its operands out of the arena and calls its body.

use qmote_format::Damaged;
use qmote_format::instructions::IndexError;
use qmote_format::{Instruction, Operand};

use crate::context::{Context, Output, Scratch};
use crate::ops::{self, Body, Fault};
use crate::sizes::Sizes;
use crate::{Error, Model, Name};

/// What a fault of an instruction means to a caller.
pub fn explain(model: &Model, instruction: &Instruction, scratch: &Scratch, fault: Fault) -> Error {
    let node = Name::new(model.file.table(instruction.name));
    match fault {
        Fault::Damaged | Fault::Steers => Error::Damaged,
        Fault::NotFinite => Error::NotFinite { node },
        Fault::OutOfRange => {
            let second = model.file.operands(instruction).map(|(&[_, second], _)| second);
            let error = second.and_then(|second| scratch.get(second));
            match error.and_then(|bytes| bytemuck::try_from_bytes(bytes).ok()) {
                Some(&IndexError { index, length }) => {
                    Error::IndexOutOfRange { node, index: index.into(), length: length as usize }
                }
                None => Error::Damaged,
            }
        }
    }
}

pub fn run(
    model: &Model,
    instruction: &Instruction,
    sizes: Sizes,
    scratch: &mut Scratch,
    state: &mut [u8],
) -> Result<(), Fault> {
    let file = model.file;
    let parameters = file.records(instruction.parameters)?;
    let (&[output, second], inputs) =
        file.records::<Operand>(instruction.operands)?.split_first_chunk().ok_or(Damaged)?;

    // Cut out the later of the two first, so that the earlier one is still in what is left.
    let mut rest = Scratch { start: scratch.start, bytes: scratch.bytes };
    let in_order = output.offset < second.offset;
    let (later, last_gap) = rest.cut(if in_order { second } else { output })?;
    let (earlier, middle_gap) = rest.cut(if in_order { output } else { second })?;
    let [first, second] = if in_order { [earlier, later] } else { [later, earlier] };

    let body = |code: u16| ops::find(model.routines, code.into());
    let mut context = Context {
        kernels: model.kernels.0,
        pool: model.pool,
        sizes,
        function: match (instruction.function != 0).then(|| body(instruction.function)).flatten() {
            Some(Body::Function(function)) => Some(function),
            _ => None,
        },
        parameters,
        inputs,
        output,
        file: file.bytes,
        state: &[],
        gaps: [rest, middle_gap, last_gap],
    };
    match body(instruction.opcode) {
        Some(Body::Instruction(run)) => {
            context.state = state;
            run(&context, first, second)
        }
        Some(Body::StateWriter(run)) => run(&context, Output::new(state), second),
        Some(Body::Control(_)) => Err(Fault::Steers),
        _ => Err(Fault::Damaged),
    }
}
