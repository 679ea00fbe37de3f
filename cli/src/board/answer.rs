//! What the firmware says after a run; see [`protocol`](qmote_board_protocol).

use anyhow::{Context, Result};
use qmote::Model;

use crate::array::Array;

const SHORT: &str = "the board's answer is cut short";

pub struct Answer {
    pub stack_bytes: u32,
    pub interrupts: u32,
    pub kernels: String,
    pub outputs: Vec<Array>,
}

impl Answer {
    /// With `steps`, the outputs are stacked along a new first axis.
    pub fn parse(mut bytes: &[u8], model: &Model, steps: Option<usize>) -> Result<Self> {
        let mut all = Self::step(&mut bytes, model)?;
        let Some(steps) = steps else { return Ok(all) };
        all.outputs.iter_mut().for_each(|stack| stack.shape.insert(0, steps));
        for _ in 1..steps {
            let next = Self::step(&mut bytes, model)?;
            // The firmware counts both from reset.
            (all.stack_bytes, all.interrupts) = (next.stack_bytes, next.interrupts);
            for (stack, output) in all.outputs.iter_mut().zip(next.outputs) {
                stack.bytes.extend(output.bytes);
            }
        }
        Ok(all)
    }

    fn step(bytes: &mut &[u8], model: &Model) -> Result<Self> {
        let (stack_bytes, interrupts) = (word(bytes)?, word(bytes)?);
        let kernels = str::from_utf8(block(bytes)?)?.into();
        let outputs = model.outputs().map(|output| {
            let sizes = block(bytes)?.as_chunks().0.iter();
            let shape = sizes.map(|&size| u32::from_le_bytes(size) as usize).collect();
            Ok(Array { element: output.element_type(), shape, bytes: block(bytes)?.into() })
        });
        Ok(Self { stack_bytes, interrupts, kernels, outputs: outputs.collect::<Result<_>>()? })
    }
}

fn word(bytes: &mut &[u8]) -> Result<u32> {
    Ok(u32::from_le_bytes(bytes.split_off(..4).context(SHORT)?.try_into()?))
}

fn block<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    qmote_board_protocol::take_block(bytes).context(SHORT)
}
