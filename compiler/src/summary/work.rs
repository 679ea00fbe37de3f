//! A rough measure of how long a run takes, with sizes at their bounds.

use qmote::Model;
use qmote::format::{File, Operand, Space, Step};

use super::product::{Product, pooled_taps};

/// Reading or writing a byte of the arena counts as this many multiply-adds. That is far more than
/// it takes in a wide tensor, and about right where each row of a few bytes has its own set-up.
const PER_BYTE: u64 = 16;

/// The work of one run, in multiply-adds.
pub fn work(model: &Model) -> u64 {
    let file = model.file();
    file.table(file.header.steps)
        .iter()
        .map(|step| of_step(file, step))
        .fold(0, u64::saturating_add)
}

fn of_step(file: File, step: &Step) -> u64 {
    let operands = file.table::<Operand>(step.operands).iter();
    let in_arena = operands.filter(|operand| operand.space() != Space::File);
    let bytes: u64 = in_arena.map(|operand| operand.bytes() as u64).sum();
    let read = bytes.saturating_add(pooled_taps(file, step).unwrap_or(0));
    let macs = Product::read(file, step).map_or(0, |product| product.macs());
    read.saturating_mul(PER_BYTE).saturating_add(macs)
}
