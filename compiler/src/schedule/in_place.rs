//! An instruction that can work in place takes over its input's buffer, if nothing reads that later.

use crate::lower::{Instruction, Place, Program};
use crate::plan::lifetimes;

pub fn share(mut program: Program) -> Program {
    let mut lifetimes = lifetimes(&program);
    // For each buffer, the one that takes its place.
    let mut owners = Vec::from_iter(0..program.buffers.len());
    for (time, instruction) in (1..).zip(&program.instructions) {
        let in_place = instruction.opcode.description().in_place;
        let (true, [Place::Buffer { index: output, bytes, .. }, _], [first, others @ ..]) =
            (in_place, &instruction.outputs, &instruction.inputs[..])
        else {
            continue;
        };
        let Some(input) = first.buffer() else { continue };
        let owner = owners[input];
        let is_whole = *first == Place::Buffer { index: input, offset: 0, bytes: *bytes };
        let is_shared = others.iter().any(|other| other.buffer() == Some(input));
        if is_whole && !is_shared && lifetimes[owner].last == time {
            owners[*output] = owner;
            lifetimes[owner].last = lifetimes[*output].last;
        }
    }
    let ports = program.outputs.iter_mut().map(|port| &mut port.place);
    for place in program.instructions.iter_mut().flat_map(Instruction::operands_mut).chain(ports) {
        if let Place::Buffer { index, .. } = place {
            *index = owners[*index];
        }
    }
    program
}
