//! The stages of an integer audio front end.

use qmote_format::DType;
use qmote_format::instructions::{
    AutoScale, Energy, FilterBank, FixedLog, Pcan, Q16Window, QFixedLog, SquareRoot, SubtractNoise,
};

use super::{Call, Lowering};
use crate::error::Result;
use crate::graph::{Node, Smoothing, Stage};

impl Lowering<'_> {
    pub(super) fn front_end(&mut self, node: &Node, stage: &Stage) -> Result<Call> {
        let (length, [x, second, third]) = (self.count(&node.shape)?, self.inputs_of(node));
        Ok(match *stage {
            Stage::Window { shift } => {
                Call::Q16Window(Q16Window { shape: self.matrix(node)?, shift, x, window: second })
            }
            Stage::AutoScale { skips_lowest } => {
                Call::AutoScale(AutoScale { length, skips_lowest: skips_lowest.into(), x })
            }
            Stage::Energy(ref bins) => {
                Call::Energy(Energy { length, start: bins.start as u32, end: bins.end as u32, x })
            }
            Stage::FilterBank => Call::FilterBank(FilterBank {
                length: self.count(&self.graph[node.inputs[0]].shape)?,
                channels: length,
                x,
                slopes: second,
                weights: third,
            }),
            Stage::SquareRoot => Call::SquareRoot(SquareRoot { length, x, shift: second }),
            Stage::SubtractNoise(Smoothing { shares, least, share_bits, noise_bits, clamps }) => {
                Call::SubtractNoise(SubtractNoise {
                    length,
                    shares,
                    least,
                    share_bits,
                    noise_bits,
                    clamps: clamps.into(),
                    x,
                    noise: second,
                })
            }
            Stage::Pcan { shift } => {
                Call::Pcan(Pcan { length, shift, x, noise: second, gains: third })
            }
            Stage::Log { shift, scale, range: range @ 1.. } => {
                let zero = if node.element == DType::I8 { -128 } else { 0 };
                Call::QFixedLog(QFixedLog {
                    length,
                    shift,
                    scale,
                    range,
                    zero,
                    x,
                    corrections: second,
                })
            }
            Stage::Log { shift, scale, range: 0 } => {
                Call::FixedLog(FixedLog { length, shift, scale, x, corrections: second })
            }
        })
    }
}
