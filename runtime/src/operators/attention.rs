//! Attention, one head at a time and a few queries at a time, so that the whole matrix of scores
//! is never held.
//!
//! A row of scores becomes `e^(score - top)`. Its sum divides the result, which is shorter.

use qmote_kernels::{
    COLUMN_BLOCK, Clamp, FloatGemm, FloatWeights, Kernels, Matrix, MatrixMut, Operand, pairwise,
};

use super::epilogue::FLOAT_COST;
use super::slices::{self, rows_mut};
use super::{Context, Damaged, Outcome, Output, softmax};
use crate::format::parameters::{Attention, Heads, Masking};
use crate::sizes::volume;

/// At most this many queries are taken at a time, if the workspace has room for their scores.
pub const QUERY_BLOCK: usize = 12;

/// One head's part of an operand.
#[derive(Clone, Copy)]
struct Rows<'a> {
    values: &'a [f32],
    /// It is 0 where all rows are the same.
    stride: usize,
}

impl<'a> Rows<'a> {
    fn get(self, row: usize, length: usize) -> Result<&'a [f32], Damaged> {
        slices::part(self.values, row.checked_mul(self.stride).ok_or(Damaged)?, length)
    }
}

struct Job<'a> {
    context: &'a Context<'a>,
    record: &'a Attention,
    masking: Masking,
    keys: usize,
    depth: usize,
}

pub fn attention(context: &Context, output: Output, workspace: Output) -> Outcome {
    run(context, Masking { replaces: 0, zeroes_nan: 0 }, [output, workspace])
}

pub fn masked(context: &Context, output: Output, workspace: Output) -> Outcome {
    let (_, masking) = context.parameters_and::<Attention, Masking>()?;
    run(context, *masking.first().ok_or(Damaged)?, [output, workspace])
}

fn run(context: &Context, masking: Masking, [output, workspace]: [Output; 2]) -> Outcome {
    let record = context.parameters::<Attention>()?;
    let size = |size| context.sizes.get(size);
    let (batch, heads, queries) = (size(record.batch)?, size(record.heads)?, size(record.queries)?);
    let (keys, depth, width) = (size(record.keys)?, size(record.depth)?, size(record.width)?);
    let output = output.shaped::<f32>(&[batch, queries, heads, width])?;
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
    let job = Job { context, record, masking, keys, depth };
    let work = |workspace: &mut [f32], (head, output)| job.head(head, workspace, output);
    context.pool.share(threads, workspace.whole()?, parts, work)
}

impl Job<'_> {
    fn operand(&self, index: usize, [item, head]: [usize; 2]) -> Result<Rows<'_>, Damaged> {
        let (sizes, values) = (self.context.sizes, self.context.whole(index)?);
        let &Heads { offset, strides } = self.record.operands.get(index).ok_or(Damaged)?;
        let start = (sizes.get(offset)?)
            .wrapping_add(item.wrapping_mul(sizes.get(strides[0])?))
            .wrapping_add(head.wrapping_mul(sizes.get(strides[1])?));
        Ok(Rows { values: values.get(start..).unwrap_or_default(), stride: sizes.get(strides[2])? })
    }

    /// The scaled keys as the columns of a matrix, in panels.
    fn pack_keys<'a>(&self, keys: Rows, room: &'a mut [f32]) -> Result<FloatWeights<'a>, Damaged> {
        let (lines, _) = room.as_chunks_mut::<COLUMN_BLOCK>();
        for (index, panel) in rows_mut(lines, self.depth).enumerate() {
            let first = index * COLUMN_BLOCK;
            for column in 0..COLUMN_BLOCK.min(self.keys - first) {
                for (line, &value) in panel.iter_mut().zip(keys.get(first + column, self.depth)?) {
                    line[column] = value;
                }
            }
            // Whatever the workspace held could be subnormal, and slow to multiply.
            if let Some(used) = self.keys.checked_sub(first).filter(|&used| used < COLUMN_BLOCK) {
                panel.iter_mut().for_each(|line| line[used..].fill(0.0));
            }
        }
        self.context.kernels.combine::<pairwise::Mul>(room, Operand::Same(self.record.scale));
        let panel_stride = COLUMN_BLOCK * self.depth.max(1);
        Ok(FloatWeights {
            values: room,
            columns: self.keys,
            row_stride: COLUMN_BLOCK,
            panel_stride,
        })
    }

    /// [`softmax::exponentials`] of a row of scores, to which `mask` has been added.
    fn exponentials(&self, scores: &mut [f32], mask: &[f32]) -> f32 {
        /// Only a score this large, or NaN, shows through a mask that is added to it.
        const HUGE: f32 = 1e20;
        let kernels = self.context.kernels;
        let mut top = kernels.range(scores).high;
        if self.masking.replaces != 0 && !(-HUGE..HUGE).contains(&top) {
            for (score, &mask) in scores.iter_mut().zip(mask) {
                *score = if mask <= Masking::HIDDEN { mask } else { *score };
            }
            top = kernels.range(scores).high;
        }
        if self.masking.zeroes_nan != 0 && !top.is_finite() {
            scores.fill(0.0);
            return 1.0;
        }
        softmax::exponentials(kernels, scores, top)
    }

    fn head(&self, head: [usize; 2], mut room: &mut [f32], mut output: MatrixMut<f32>) -> Outcome {
        let (kernels, width) = (self.context.kernels, output.columns());
        let (queries, mask) = (self.operand(0, head)?, self.operand(3, head)?);
        let queries = Matrix::new(queries.values, output.rows(), self.depth, queries.stride);
        // Rows of scores start on a cache line.
        let line = self.keys.next_multiple_of(COLUMN_BLOCK);
        let panels = room.split_off_mut(..volume(&[line, self.depth])?).ok_or(Damaged)?;
        let keys = self.pack_keys(self.operand(1, head)?, panels)?;

        // Side by side, the values stay in the level 1 cache whatever their stride was.
        let packed = room.split_off_mut(..volume(&[line, width])?).ok_or(Damaged)?;
        let values = self.operand(2, head)?;
        for (key, row) in rows_mut(packed, width).take(self.keys).enumerate() {
            slices::copy(values.get(key, width)?, row);
        }
        let values = FloatWeights::row_major(packed, width, width);

        // A mask that is the same for all queries is the product's bias.
        let (has_mask, is_shared) = (!mask.values.is_empty(), mask.stride == 0);
        let bias = (has_mask && is_shared).then_some(mask.values);
        let scoring = FloatGemm::new(queries.ok_or(Damaged)?, keys, bias, Clamp::NONE);
        let (scoring, block) = (scoring.ok_or(Damaged)?, (room.len() / line).clamp(1, QUERY_BLOCK));
        for first in (0..output.rows()).step_by(block) {
            let mut results = output.slice(first..first + block);
            let (count, mut factors) = (results.rows(), [0.0; QUERY_BLOCK]);
            let mut scores = MatrixMut::new(room, count, self.keys, line).ok_or(Damaged)?;
            kernels.float_gemm(&scoring.slice(first..first + count), scores.slice(0..count));
            for (row, factor) in factors.iter_mut().enumerate().take(count) {
                let mask = if has_mask { mask.get(first + row, self.keys)? } else { &[] };
                if has_mask && !is_shared {
                    kernels.combine::<pairwise::Add>(scores.row(row), Operand::Each(mask));
                }
                *factor = self.exponentials(scores.row(row), mask);
            }
            let scores = Matrix::new(room, count, self.keys, line).ok_or(Damaged)?;
            let mixing = FloatGemm::new(scores, values, None, Clamp::NONE).ok_or(Damaged)?;
            kernels.float_gemm(&mixing, results.slice(0..count));
            for (row, &factor) in factors.iter().enumerate().take(count) {
                kernels.combine::<pairwise::Mul>(results.row(row), Operand::Same(factor));
            }
        }
        Ok(())
    }
}
