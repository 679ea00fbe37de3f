//! A rough measure of how long a run takes, with sizes at their bounds.

use qmote::Model;
use qmote_format::instructions::Test;
use qmote_format::{File, Instruction, Operand, Space, Unit};

/// Reading or writing a byte of the arena counts as this many multiply-adds. That is far more than
/// it takes in a wide tensor, and about right where each row of a few bytes has its own set-up.
const PER_BYTE: u64 = 16;

/// The work of one run, in multiply-adds.
pub fn work(model: &Model) -> u64 {
    let file = model.file();
    let each = file.instructions().iter().zip(executions(file));
    each.map(|(it, times)| of_instruction(file, it).saturating_mul(times))
        .fold(0, u64::saturating_add)
}

/// How often each instruction runs, at most.
pub fn executions(file: File) -> impl Iterator<Item = u64> {
    // The end of each loop that is open, and how often its body runs.
    let mut open = Vec::<(usize, u64)>::new();
    file.instructions().iter().enumerate().map(move |(at, instruction)| {
        open.retain(|&(end, _)| end > at);
        let times = open.last().map_or(1, |&(_, times)| times);
        if let Some(test) = file.decode::<Test>(instruction) {
            open.push((
                test.end as usize,
                times.saturating_mul(file.bounds().of(test.trips) as u64),
            ));
        }
        times
    })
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
