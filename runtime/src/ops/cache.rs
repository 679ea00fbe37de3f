//! Attention over keys and values that stay in the state, in the order that the float GEMM reads.
//!
//! The queries of all heads that share a head of the cache are rows of one GEMM, so a token reads
//! the cache once. Nothing that a query computes depends on the other rows.

use qmote_format::instructions::{Append, Cache, CachedAttention};
use qmote_kernels::{
    COLUMN_BLOCK, Clamp, FloatGemm, FloatWeights, Kernels, Matrix, MatrixMut, Operand, pairwise,
};

use super::attention::{self, Rows};
use super::gemm::epilogue::FLOAT_COST;
use super::{Context, Damaged, Op, Outcome, Output, Run, norm, slices};
use crate::sizes::volume;

/// The most queries in one GEMM.
const MOST_ROWS: usize = 24;

/// The sizes of a cache in one run. Its tokens fit, and no size is 0.
#[derive(Clone, Copy)]
struct Shape {
    depth: usize,
    width: usize,
    past: usize,
    tokens: usize,
    /// The floats of one head's values.
    values: usize,
    /// With its keys.
    head: usize,
}

impl Shape {
    fn new(context: &Context, cache: &Cache) -> Result<Self, Damaged> {
        let (past, tokens) = (context.sizes.get(cache.past)?, context.sizes.get(cache.tokens)?);
        let ([values, keys], capacity) = (cache.head_floats(), cache.capacity as usize);
        let (depth, width) = (cache.depth as usize, cache.width as usize);
        let head = values.checked_add(keys).ok_or(Damaged)?;
        let is_sound = past + tokens <= capacity && capacity.is_multiple_of(COLUMN_BLOCK);
        let shape = Self { depth, width, past, tokens, values, head };
        (is_sound && values > 0 && keys > 0).then_some(shape).ok_or(Damaged)
    }
}

impl Run for Append {
    fn run(op: Op<Self>, context: &Context, state: Output<u8>, _: Output) -> Outcome {
        let Shape { depth, width, past, tokens, values, head } = Shape::new(context, &op.cache)?;
        let place = Output::new(state.whole()?.get_mut(op.offset as usize..).ok_or(Damaged)?);
        let held = place.cast::<f32>().shaped(&[op.cache.heads as usize, head])?;
        for (index, held) in slices::rows_mut(held, head).enumerate() {
            let new =
                |input, view| Rows::new(context.sizes, context.whole(input)?, view, [0, index]);
            let (new_keys, new_values) =
                (new(op.keys(), &op.views[0])?, new(op.values(), &op.views[1])?);
            let (values, keys) = held.split_at_mut_checked(values).ok_or(Damaged)?;
            let rows = slices::rows_mut(values.get_mut(past * width..).ok_or(Damaged)?, width);
            for (token, row) in rows.take(tokens).enumerate() {
                slices::copy(new_values.get(token, width)?, row);
            }
            let mut token = 0;
            while token < tokens {
                let lane = (past + token) % COLUMN_BLOCK;
                let count = (COLUMN_BLOCK - lane).min(tokens - token);
                let panel = keys.get_mut((past + token - lane) * depth + lane..).ok_or(Damaged)?;
                new_keys.to_columns(context.kernels, [token, count, depth], panel)?;
                token += count;
            }
        }
        Ok(())
    }
}

impl Run for CachedAttention {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        let shape = Shape::new(context, &op.cache)?;
        let (heads, share) = (op.cache.heads as usize, volume(&[op.group as usize, shape.width])?);
        let (held, line) =
            (context.input(op.held(), &[heads, shape.head])?, volume(&[heads, share])?);
        let output = output.shaped(&[shape.tokens, line])?;
        let cost = [output.len(), shape.past + shape.tokens, 2 * FLOAT_COST];
        let threads = context.pool.threads_for(cost.into_iter().fold(1, usize::saturating_mul));

        let mut all = MatrixMut::new(output, shape.tokens, line, line).ok_or(Damaged)?;
        let parts =
            slices::rows(held, shape.head).enumerate().map(|it| (it, all.take_columns(share)));
        let work = |workspace: &mut [f32], ((index, held), output)| {
            Head { op, context, shape, index, held }.attend(workspace, output)
        };
        context.pool.share(threads, workspace.cast().whole()?, parts, work)
    }
}

/// One head of the cache.
struct Head<'a> {
    op: Op<'a, CachedAttention>,
    context: &'a Context<'a>,
    shape: Shape,
    index: usize,
    held: &'a [f32],
}

impl Head<'_> {
    /// The token of a row, and its head within the group.
    fn locate(&self, row: usize) -> [usize; 2] {
        let group = (self.op.group as usize).max(1);
        [row / group, row % group]
    }

    /// The start of the query of a row, or of its mask.
    fn operand<'a>(
        &self,
        values: &'a [f32],
        view: usize,
        row: usize,
        length: usize,
    ) -> Result<&'a [f32], Damaged> {
        let [token, member] = self.locate(row);
        let head = self.index * self.op.group as usize + member;
        Rows::new(self.context.sizes, values, &self.op.views[view], [0, head])?.get(token, length)
    }

    fn attend(&self, workspace: &mut [f32], mut output: MatrixMut<f32>) -> Outcome {
        let (Self { op, context, held, .. }, kernels) = (self, self.context.kernels);
        let Shape { depth, width, past, tokens, values, .. } = self.shape;
        let (given, mask) = (context.whole(op.queries())?, context.or_empty(op.mask())?);
        let (rows, block) =
            (tokens * op.group as usize, workspace.len() / op.cache.query_floats().max(1));
        for first in (0..rows).step_by(block.clamp(1, MOST_ROWS)) {
            let count = block.clamp(1, MOST_ROWS).min(rows - first);
            let seen = |row: usize| past + self.locate(first + row)[0] + 1;
            let (most, mut room) =
                (seen(count - 1), Output::new(bytemuck::cast_slice_mut(workspace)));
            // Rows of scores start on a cache line.
            let line = most.next_multiple_of(COLUMN_BLOCK);
            let scores = room.take::<f32>(&[count, line])?;
            let (results, queries) = (room.take(&[count, width])?, room.take(&[count, depth])?);

            for (row, query) in slices::rows_mut(queries, depth).enumerate() {
                slices::copy(self.operand(given, 0, first + row, depth)?, query);
            }
            kernels.combine::<pairwise::Mul>(queries, Operand::Same(op.scale));
            let keys = FloatWeights {
                values: held.get(values..).unwrap_or_default(),
                columns: line,
                row_stride: COLUMN_BLOCK,
                panel_stride: COLUMN_BLOCK * depth,
            };
            self.multiply((queries, [count, depth, depth]), keys, scores)?;

            let mut factors = [0.0; MOST_ROWS];
            for ((row, scores), factor) in
                slices::rows_mut(scores, line).enumerate().zip(&mut factors)
            {
                let (scores, future) = scores.split_at_mut_checked(seen(row)).ok_or(Damaged)?;
                let mask = if mask.is_empty() {
                    mask
                } else {
                    self.operand(mask, 1, first + row, scores.len())?
                };
                if !mask.is_empty() {
                    kernels.combine::<pairwise::Add>(scores, Operand::Each(mask));
                }
                let top = attention::top(kernels, op.masking, scores, mask);
                *factor = norm::exponentials(kernels, scores, top);
                future.fill(0.0);
            }

            self.multiply(
                (scores, [count, most, line]),
                FloatWeights::row_major(held, width, width),
                results,
            )?;
            for ((row, result), factor) in slices::rows_mut(results, width).enumerate().zip(factors)
            {
                let [token, member] = self.locate(first + row);
                attention::normalize(kernels, result, factor);
                slices::copy(result, output.row(token).get_mut(member * width..).ok_or(Damaged)?);
            }
        }
        Ok(())
    }

    /// A matrix with these rows, columns and stride, times `right`.
    fn multiply(
        &self,
        (left, [rows, columns, stride]): (&[f32], [usize; 3]),
        right: FloatWeights,
        output: &mut [f32],
    ) -> Outcome {
        let left = Matrix::new(left, rows, columns, stride).ok_or(Damaged)?;
        let gemm = FloatGemm::new(left, right, None, Clamp::NONE).ok_or(Damaged)?;
        let output = MatrixMut::new(output, rows, right.columns, right.columns).ok_or(Damaged)?;
        self.context.kernels.float_gemm(&gemm, output);
        Ok(())
    }
}
