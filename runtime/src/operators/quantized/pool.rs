//! Pooling, which also serves reductions.

use qmote_kernels::{Kernels, Window};

use crate::format::quantized::QPool;
use crate::operators::slices::{self, rows_mut};
use crate::operators::{Context, Outcome, Output};

/// Channels are summed this many at a time, on the stack.
const BLOCK: usize = 64;

pub fn pool(context: &Context, output: Output, _: Output) -> Outcome {
    let (record, kernels) = (context.parameters::<QPool>()?, context.kernels);
    let window = context.sizes.window(&record.window)?;
    let Window { down, across, channels, .. } = window;
    let input = context.input::<i8>(0, &window.input_shape())?;
    let output = output.shaped::<i8>(&window.output_shape(channels))?;

    for (line, results) in rows_mut(output, across.output.wrapping_mul(channels)).enumerate() {
        let (item, rows) = (line / down.output, down.reach(line % down.output));
        for (x, pixel) in rows_mut(results, channels).enumerate() {
            let columns = across.reach(x);
            let count = (rows.taps.len() * columns.taps.len()).max(1) as u32;
            for (block, codes) in pixel.chunks_mut(BLOCK).enumerate() {
                let (mut sums, length) = ([0; BLOCK], codes.len());
                codes.fill(record.output_stage.low);
                for y in (0..rows.taps.len()).map(|tap| rows.position + tap * down.dilation) {
                    let mut at = window.offset(item, y, columns.position) + block * BLOCK;
                    for _ in columns.taps.clone() {
                        let values = slices::part(input, at, length)?;
                        match record.kind {
                            QPool::MAXIMUM => kernels.max_i8(codes, values),
                            _ => kernels.accumulate_i8(&mut sums, values),
                        }
                        at = at.wrapping_add(window.offset(0, 0, across.dilation));
                    }
                }
                for (code, &sum) in codes.iter_mut().zip(&sums) {
                    *code = match record.kind {
                        QPool::MAXIMUM => record.output_stage.high.min(*code),
                        QPool::MEAN => record.output_stage.apply(rounded_quotient(sum, count)),
                        QPool::SCALED_MEAN => {
                            let centred = sum.wrapping_add(record.bias.wrapping_mul(count as i32));
                            let mean = rounded_quotient(centred << 8, count);
                            record.output_stage.apply(record.multiplier.saturating(mean))
                        }
                        _ => record
                            .output_stage
                            .apply(record.multiplier.saturating(sum.wrapping_add(record.bias))),
                    };
                }
            }
        }
    }
    Ok(())
}

/// With halves rounded away from 0.
fn rounded_quotient(sum: i32, count: u32) -> i32 {
    let magnitude = (sum.unsigned_abs() + count / 2).checked_div(count).unwrap_or(0) as i32;
    if sum < 0 { magnitude.wrapping_neg() } else { magnitude }
}
