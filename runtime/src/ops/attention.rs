//! Attention, one head at a time and a few queries at a time, so that the whole matrix of scores
//! is never held.
//!
//! A row of scores becomes `e^(score - top)`. Its sum divides the result, which is shorter.

use bytemuck::Pod;
use qmote_format::Slot;
use qmote_format::instructions::{
    Attention, AttentionInputs, AttentionParams, Heads, MaskedAttention, Masking,
};
use qmote_kernels::{
    COLUMN_BLOCK, Clamp, FloatGemm, FloatWeights, Kernels, Matrix, MatrixMut, Operand, pairwise,
};

use super::gemm::epilogue::FLOAT_COST;
use super::slices::{self, rows_mut};
use super::{Context, Damaged, Op, Outcome, Output, Run, norm};
use crate::kernel_set::Sets;
use crate::sizes::{Sizes, volume};

/// One head's part of an operand.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    /// It is 0 where all rows are the same.
    stride: usize,
}

impl<'a> Rows<'a> {
    pub fn new(
        sizes: Sizes,
        values: &'a [f32],
        view: &Heads,
        [item, head]: [usize; 2],
    ) -> Result<Self, Damaged> {
        let start = (sizes.get(view.offset)?)
            .wrapping_add(item.wrapping_mul(sizes.get(view.strides[0])?))
            .wrapping_add(head.wrapping_mul(sizes.get(view.strides[1])?));
        Ok(Self {
            values: values.get(start..).unwrap_or_default(),
            stride: sizes.get(view.strides[2])?,
        })
    }

    /// Makes `count` rows from `first` on the first columns of `panel`.
    pub fn to_columns(
        self,
        kernels: Sets,
        [first, count, depth]: [usize; 3],
        panel: &mut [f32],
    ) -> Outcome {
        let each = self.together(depth).min(count);
        for column in (0..count).step_by(each.max(1)) {
            let to = bytemuck::cast_slice_mut(panel.get_mut(column..).unwrap_or_default());
            let to = MatrixMut::new(to, depth, each, COLUMN_BLOCK).ok_or(Damaged)?;
            kernels.transpose::<u32>(self.matrix(first + column, each, depth)?, to);
        }
        Ok(())
    }

    pub fn get(self, row: usize, length: usize) -> Result<&'a [f32], Damaged> {
        slices::part(self.values, row.checked_mul(self.stride).ok_or(Damaged)?, length)
    }

    /// So many rows of this length can be one matrix, whose rows may not overlap.
    fn together(self, length: usize) -> usize {
        if self.stride >= length { usize::MAX } else { 1 }
    }

    /// `count` rows from `first` on, at most as many as go [`together`](Self::together).
    fn matrix<T: Pod>(
        self,
        first: usize,
        count: usize,
        length: usize,
    ) -> Result<Matrix<'a, T>, Damaged> {
        let values = self.values.get(first.wrapping_mul(self.stride)..).unwrap_or_default();
        Matrix::new(bytemuck::cast_slice(values), count, length, self.stride.max(length))
            .ok_or(Damaged)
    }
}

struct Job<'a> {
    context: &'a Context<'a>,
    sizes: &'a AttentionParams,
    /// The queries, the keys, the values and the mask.
    inputs: [&'a [f32]; 4],
    masking: Masking,
    keys: usize,
    depth: usize,
}

impl Run for Attention {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        let plain = Masking { replaces: 0, zeroes_nan: 0 };
        attend(context, (&op.attention, plain), op.inputs(), output, workspace)
    }
}

impl Run for MaskedAttention {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        attend(context, (&op.attention, op.masking), op.inputs(), output, workspace)
    }
}

fn attend(
    context: &Context,
    (sizes, masking): (&AttentionParams, Masking),
    inputs: Slot<AttentionInputs>,
    output: Output<f32>,
    workspace: Output,
) -> Outcome {
    let size = |size| context.sizes.get(size);
    let (batch, heads, queries) = (size(sizes.batch)?, size(sizes.heads)?, size(sizes.queries)?);
    let (keys, depth, width) = (size(sizes.keys)?, size(sizes.depth)?, size(sizes.width)?);
    let output = output.shaped(&[batch, queries, heads, width])?;
    if output.is_empty() || keys == 0 {
        output.fill(0.0);
        return Ok(());
    }

    let cost = [batch, heads, queries, keys, depth + width, FLOAT_COST];
    let threads = context.pool.threads_for(cost.into_iter().fold(1, usize::saturating_mul));
    let line = heads * width;
    let mut all = MatrixMut::new(output, batch * queries, line, line).ok_or(Damaged)?;
    let parts = (0..batch).flat_map(|item| {
        let mut rows = all.take_rows(queries);
        (0..heads).map(move |head| ([item, head], rows.take_columns(width)))
    });
    let inputs = [
        context.whole(inputs.queries())?,
        context.whole(inputs.keys())?,
        context.whole(inputs.values())?,
        context.or_empty(inputs.mask())?,
    ];
    let job = Job { context, sizes, inputs, masking, keys, depth };
    let work = |workspace: &mut [f32], (head, output)| job.head(head, workspace, output);
    context.pool.share(threads, workspace.cast().whole()?, parts, work)
}

impl Job<'_> {
    /// One head's queries, keys, values and mask.
    fn operands(&self, head: [usize; 2]) -> Result<[Rows<'_>; 4], Damaged> {
        let (sizes, mut all) = (self.context.sizes, [Rows { values: &[], stride: 0 }; 4]);
        for ((rows, values), view) in all.iter_mut().zip(self.inputs).zip(&self.sizes.views) {
            *rows = Rows::new(sizes, values, view, head)?;
        }
        Ok(all)
    }

    /// The scaled keys as the columns of a matrix, in panels.
    fn pack_keys(&self, keys: Rows, workspace: &mut [f32]) -> Outcome {
        for (index, panel) in rows_mut(workspace, COLUMN_BLOCK * self.depth).enumerate() {
            let first = index * COLUMN_BLOCK;
            let used = COLUMN_BLOCK.min(self.keys - first);
            // Whatever the workspace held could be subnormal, and slow to multiply.
            if used < COLUMN_BLOCK {
                panel.fill(0.0);
            }
            keys.to_columns(self.context.kernels, [first, used, self.depth], panel)?;
        }
        self.context.kernels.combine::<pairwise::Mul>(workspace, Operand::Same(self.sizes.scale));
        Ok(())
    }

    fn head(
        &self,
        head: [usize; 2],
        mut workspace: &mut [f32],
        mut output: MatrixMut<f32>,
    ) -> Outcome {
        let (kernels, width) = (self.context.kernels, output.columns());
        let [queries, keys, values, mask] = self.operands(head)?;
        // Rows of scores start on a cache line.
        let line = self.keys.next_multiple_of(COLUMN_BLOCK);
        let sizes = [volume(&[line, width])?, volume(&[line, self.depth])?];
        let both = workspace.split_off_mut(..sizes[0].saturating_add(sizes[1])).ok_or(Damaged)?;
        let (packed, panels) = both.split_at_mut_checked(sizes[0]).ok_or(Damaged)?;
        self.pack_keys(keys, panels)?;
        // Side by side, the values stay in the level 1 cache whatever their stride was. With the keys
        // after them, the last row too can be read in whole vectors.
        for (key, row) in rows_mut(packed, width).take(self.keys).enumerate() {
            slices::copy(values.get(key, width)?, row);
        }
        let values = FloatWeights::row_major(both, width, width);
        let keys = FloatWeights {
            values: both.get(sizes[0]..).unwrap_or_default(),
            columns: self.keys,
            row_stride: COLUMN_BLOCK,
            panel_stride: COLUMN_BLOCK * self.depth.max(1),
        };

        // A mask that is the same for all queries is the GEMM's bias.
        let (has_mask, is_shared) = (!mask.values.is_empty(), mask.stride == 0);
        let bias = (has_mask && is_shared).then_some(mask.values);
        let most = AttentionParams::MOST_QUERIES.min(queries.together(self.depth));
        let block = (workspace.len() / line).min(most).max(1);
        for first in (0..output.rows()).step_by(block) {
            let mut results = output.slice(first..first + block);
            let (count, mut factors) = (results.rows(), [0.0; AttentionParams::MOST_QUERIES]);
            let mut scores = MatrixMut::new(workspace, count, self.keys, line).ok_or(Damaged)?;
            let scoring =
                FloatGemm::new(queries.matrix(first, count, self.depth)?, keys, bias, Clamp::NONE);
            kernels.float_gemm(&scoring.ok_or(Damaged)?, scores.slice(0..count));
            for (row, factor) in factors.iter_mut().enumerate().take(count) {
                let mask = if has_mask { mask.get(first + row, self.keys)? } else { &[] };
                if has_mask && !is_shared {
                    kernels.combine::<pairwise::Add>(scores.row(row), Operand::Each(mask));
                }
                *factor = top(kernels, self.masking, scores.row(row), mask);
                if !norm::is_medium_row(self.keys) {
                    *factor = norm::exponentials(kernels, scores.row(row), *factor);
                }
            }
            if norm::is_medium_row(self.keys) {
                let scores = workspace.get_mut(..count * line).ok_or(Damaged)?;
                norm::exponentials_of_rows(kernels, scores, [self.keys, line], &mut factors);
            }
            let scores = Matrix::new(workspace, count, self.keys, line).ok_or(Damaged)?;
            let mixing = FloatGemm::new(scores, values, None, Clamp::NONE).ok_or(Damaged)?;
            kernels.float_gemm(&mixing, results.slice(0..count));
            for (row, &factor) in factors.iter().enumerate().take(count) {
                normalize(kernels, results.row(row), factor);
            }
        }
        Ok(())
    }
}

/// The largest of a row of scores, to which `mask` has been added. The row may change.
pub fn top(kernels: Sets, masking: Masking, scores: &mut [f32], mask: &[f32]) -> f32 {
    /// Only a score this large, or NaN, shows through a mask that is added to it.
    const HUGE: f32 = 1e20;
    let mut top = kernels.range(scores).high;
    if masking.replaces != 0 && !(-HUGE..HUGE).contains(&top) {
        for (score, &mask) in scores.iter_mut().zip(mask) {
            *score = if mask <= Masking::HIDDEN { mask } else { *score };
        }
        top = kernels.range(scores).high;
    }
    if masking.zeroes_nan != 0 && !top.is_finite() {
        // These give weights of 0.
        scores.fill(f32::NEG_INFINITY);
        return 0.0;
    }
    top
}

/// Completes a result by the factor of its softmax.
#[inline(always)]
pub fn normalize(kernels: Sets, result: &mut [f32], factor: f32) {
    // Only weights of 0 have no finite factor and are not NaN.
    let factor = if factor == f32::INFINITY { 1.0 } else { factor };
    kernels.combine::<pairwise::Mul>(result, Operand::Same(factor));
}
