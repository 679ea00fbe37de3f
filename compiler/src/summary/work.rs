//! A rough measure of how long a run takes, with sizes at their bounds.

use qmote::Model;
use qmote_format::{File, Instruction, Operand, Space, Unit};

/// Reading or writing a byte of the arena counts as this many multiply-adds. That is far more than
/// it takes in a wide tensor, and about right where each row of a few bytes has its own set-up.
const PER_BYTE: u64 = 16;

/// The work of one run, in multiply-adds.
pub fn work(model: &Model) -> u64 {
    let file = model.file();
    file.instructions().iter().map(|it| of_instruction(file, it)).fold(0, u64::saturating_add)
}

fn of_instruction(file: File, instruction: &Instruction) -> u64 {
    let operands = file.table::<Operand>(instruction.operands).iter();
    let in_arena = operands.filter(|operand| operand.space() != Space::File);
    let bytes: u64 = in_arena.map(|operand| operand.bytes() as u64).sum();
    let cost = file.cost(instruction).map_or(0, |cost| match cost.unit {
        Unit::IntegerMacs | Unit::FloatMacs => cost.count(),
        Unit::Reads => cost.count().saturating_mul(PER_BYTE),
    });
    bytes.saturating_mul(PER_BYTE).saturating_add(cost)
}
