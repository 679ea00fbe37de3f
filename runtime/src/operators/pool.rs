//! Pooling.

use qmote_kernels::{Kernels, Operand, Window, WindowAxis, pairwise};

use super::slices::{self, rows_mut};
use super::sum::Cascade;
use super::{Context, Outcome, Output};
use crate::format::parameters::Pool;

/// With `LONG`, a window's taps are added in blocks.
pub fn pool<const LONG: bool>(context: &Context, output: Output, workspace: Output) -> Outcome {
    let (record, kernels) = (context.parameters::<Pool>()?, context.kernels);
    let window = context.sizes.window(&record.window)?;
    let Window { down, across, channels, .. } = window;
    let input = context.input::<f32>(0, &window.input_shape())?;
    let output = output.shaped::<f32>(&window.output_shape(channels))?;
    let mut cascade = LONG.then(|| Cascade::new(kernels, workspace, channels)).transpose()?;
    let is_maximum = !LONG && record.kind == Pool::MAXIMUM;
    output.fill(if is_maximum { f32::NEG_INFINITY } else { 0.0 });
    let counted = |slide: &WindowAxis, index: usize| match record.kind {
        Pool::MEAN => slide.reach(index).taps.len(),
        _ => slide.taps_within(index, 0..slide.padding[0] + slide.input + slide.padding[1]).len(),
    };

    for (line, results) in rows_mut(output, across.output.wrapping_mul(channels)).enumerate() {
        let (item, y) = (line / down.output, line % down.output);
        let rows = down.reach(y);
        for (x, results) in rows_mut(results, channels).enumerate() {
            let columns = across.reach(x);
            for row in (rows.position..).step_by(down.dilation).take(rows.taps.len()) {
                for column in (columns.position..).step_by(across.dilation).take(columns.taps.len())
                {
                    let values = slices::part(input, window.offset(item, row, column), channels)?;
                    match &mut cascade {
                        Some(cascade) => cascade.add(values, results),
                        None if is_maximum => {
                            kernels.combine::<pairwise::Max>(results, Operand::Each(values))
                        }
                        None => kernels.combine::<pairwise::Add>(results, Operand::Each(values)),
                    }
                }
            }
            if let Some(cascade) = &mut cascade {
                cascade.finish(results);
            }
            if !is_maximum {
                let count = counted(&down, y) as f32 * counted(&across, x) as f32;
                kernels.combine::<pairwise::Div>(results, Operand::Same(count));
            }
        }
    }
    Ok(())
}
