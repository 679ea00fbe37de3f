//! Pooling and reductions.

use qmote_format::DType::{I8, I16};
use qmote_kernels::quantized::{Multiplier, OutputStage};

use super::{Merge, Op16, OutputQuantization, QOp, QTensor, multiplier};
use crate::error::{Error, Result, decline_unless};
use crate::graph::{Dim, Graph, Id, Op, Window, WindowAxis, inverse, permuted, volume};

/// The sum of more values than this can leave 32 bits.
const MOST_TAPS: usize = i32::MAX as usize / 255;

impl Graph {
    /// It changes no value.
    pub const FULL_RANGE: OutputStage = OutputStage { zero: 0, low: i8::MIN, high: i8::MAX };

    /// A maximum or a mean takes the quantized values as they are, and only clamps by
    /// `output_stage`. That does not apply to 16-bit values.
    pub fn qpool(
        &mut self,
        x: Id,
        merge: Merge,
        window: Window,
        output_stage: OutputStage,
    ) -> Result<Id> {
        let taps = window.taps();
        let is_wide = self[x].element == I16;
        let most = if is_wide || matches!(merge, Merge::ScaledMean(..)) {
            MOST_TAPS >> 8
        } else {
            MOST_TAPS
        };
        decline_unless!(
            taps <= most || is_wide && merge == Merge::Maximum,
            "a sum of {taps} values can overflow"
        );
        let shape = window.result(&self[x].shape, self[x].shape[3].clone());
        if is_wide {
            return self.add(
                Op::Int16(Op16::Pool { merge, window: window.into() }),
                &[x],
                I16,
                shape,
            );
        }
        let is_raw = matches!(merge, Merge::Maximum | Merge::Mean);
        let output_stage =
            if is_raw { OutputStage { zero: 0, ..output_stage } } else { output_stage };
        self.add(
            Op::Quantized(QOp::Pool { merge, output_stage, window: window.into() }),
            &[x],
            I8,
            shape,
        )
    }

    /// Merges the quantized values along `axes`, which keep a length of 1. `merge` is given their
    /// number.
    pub fn qreduce(
        &mut self,
        x: Id,
        axes: &[usize],
        merge: impl FnOnce(usize) -> Result<Merge>,
        output_stage: OutputStage,
    ) -> Result<Id> {
        let (mut shape, mut order) = (self[x].shape.clone(), self.memory_order(x));
        // The merged axes move together, to where the last of them is.
        let end = order.iter().rposition(|axis| axes.contains(axis)).map_or(0, |last| last + 1);
        order[..end].sort_by_key(|axis| axes.contains(axis));
        let start = order.iter().position(|axis| axes.contains(axis)).unwrap_or(0);
        let ordered = self.transpose(x, &order)?;
        let [outer, count, inner] =
            [0..start, start..end, end..order.len()].map(|axes| volume(&self[ordered].shape[axes]));
        let taps = count.fixed().filter(|&taps| taps > 0);
        let varies =
            || Error::declined(format_args!("its axes must have a fixed size, not {count}"));
        let taps = taps.ok_or_else(varies)?;

        // The rows lie end to end as one line, so that a kernel takes many in a call.
        let images = self.reshape(ordered, vec![1.into(), 1.into(), &outer * count, inner])?;
        let across = WindowAxis { taps, stride: taps, ..WindowAxis::none(outer) };
        let merged = self.qpool(
            images,
            merge(taps)?,
            Window([WindowAxis::none(1.into()), across]),
            output_stage,
        )?;
        axes.iter().for_each(|&axis| shape[axis] = Dim::from(1));
        let merged = self.reshape(merged, permuted(&shape, &order))?;
        self.transpose(merged, &inverse(&order))
    }

    /// The sum along `axes`, or their mean.
    pub fn qsum(
        &mut self,
        x: QTensor,
        axes: &[usize],
        mean: bool,
        output: OutputQuantization,
    ) -> Result<Id> {
        let levels = f64::from(1 << (8 * self[x.id].element.bytes()));
        let merge = |count: usize| {
            // With a larger ratio too, any sum but 0 lies past every value.
            let most = levels * if mean { count as f64 } else { 1.0 };
            let ratio = multiplier((f64::from(x.scale) / f64::from(output.scale)).min(most))?;
            let bias = x.centring_bias(count);
            // The division by the count goes into the fraction, as far as the shift allows.
            let shift = i32::from(ratio.left) - i32::from(ratio.right);
            let moved = (count.ilog2() as i32).min(31 + shift);
            let fraction = (i64::from(ratio.fraction) << moved) / count as i64;
            let divided = Multiplier::new(fraction as i32, (shift - moved) as i8);
            Ok(Merge::Sum(bias, if mean { divided } else { ratio }))
        };
        self.qreduce(x.id, axes, merge, output.output_stage)
    }
}
