//! What the GEMMs with float results share: splitting the work, and finishing results while they
//! are in cache.

use core::ops::Range;

use qmote_format::instructions::Activation;
use qmote_kernels::{Clamp, FloatGemm, Int8Gemm, Kernels, MatrixMut, Operand, pairwise};

use crate::kernel_set::Sets;
use crate::ops::{Context, Damaged, IS_BOARD, Outcome};
use crate::thread_pool::ThreadPool;

/// A multiple of every kernel's tile, and enough rows to pay for reading the weights.
const ROW_BLOCK: usize = 48;
/// Threads take columns in multiples of this, which are whole tiles too.
const COLUMN_SHARE: usize = 48;
/// A float multiply-add takes about as long as this many int8 ones.
pub const FLOAT_COST: usize = 4;

/// With something left to do after the kernel, rows are taken this many at a time: about as many
/// as keep their results in the level 1 cache.
pub fn block_rows(rows: usize, columns: usize) -> usize {
    let wanted = (4096 / columns.max(1)).max(ROW_BLOCK);
    rows.div_ceil((rows / wanted).max(1)).next_multiple_of(24).max(1)
}

/// Any of those GEMMs.
pub trait Multiply: Sized + Sync {
    /// The cost of one result, in int8 multiply-adds.
    fn cost(&self) -> usize;
    fn rows(&self, rows: Range<usize>) -> Self;
    fn columns_from(&self, first: usize) -> Option<Self>;
    fn run(&self, kernels: Sets, output: MatrixMut<f32>);
}

impl Multiply for Int8Gemm<'_> {
    fn cost(&self) -> usize {
        self.lhs().columns()
    }

    fn rows(&self, rows: Range<usize>) -> Self {
        self.slice(rows)
    }

    fn columns_from(&self, first: usize) -> Option<Self> {
        self.skip_columns(first)
    }

    #[inline(always)]
    fn run(&self, kernels: Sets, output: MatrixMut<f32>) {
        kernels.gemm(self, output.bits());
    }
}

impl Multiply for FloatGemm<'_> {
    fn cost(&self) -> usize {
        self.left().columns().saturating_mul(FLOAT_COST)
    }

    fn rows(&self, rows: Range<usize>) -> Self {
        self.slice(rows)
    }

    fn columns_from(&self, first: usize) -> Option<Self> {
        self.skip_columns(first)
    }

    #[inline(always)]
    fn run(&self, kernels: Sets, output: MatrixMut<f32>) {
        kernels.float_gemm(self, output);
    }
}

/// What follows the kernel. A residual is laid out like the output, or is empty.
pub struct Epilogue<'a> {
    pub context: &'a Context<'a>,
    pub activation: &'a Activation,
}

impl Epilogue<'_> {
    #[inline(always)]
    pub fn clamp(&self) -> Clamp {
        Clamp { low: self.activation.clamp[0], high: self.activation.clamp[1] }
    }

    /// Computes and finishes a GEMM. Threads split many rows among them, and else the columns.
    #[inline(always)]
    pub fn multiply(
        &self,
        pool: ThreadPool,
        gemm: &impl Multiply,
        residual: &[f32],
        mut output: MatrixMut<f32>,
    ) -> Outcome {
        let (rows, columns, stride) = (output.rows(), output.columns(), output.stride());
        let threads = pool.threads_for(gemm.cost().saturating_mul(rows * columns));
        if threads == 1 {
            self.in_blocks(gemm, residual, output);
            return Ok(());
        }
        let by_rows = rows >= threads * ROW_BLOCK || columns < threads * COLUMN_SHARE;
        let (length, each) = match by_rows {
            true => (rows, rows.div_ceil(threads)),
            false => (columns, columns.div_ceil(threads).next_multiple_of(COLUMN_SHARE)),
        };
        let parts = (0..length).step_by(each).map(|first| match by_rows {
            true => ([first, 0], output.take_rows(each)),
            false => ([0, first], output.take_columns(each)),
        });
        pool.share::<u8, _>(threads, &mut [], parts, |_, ([row, column], output)| {
            let part = gemm.rows(row..row + output.rows()).columns_from(column).ok_or(Damaged)?;
            let residual = residual.get(row * stride + column..).unwrap_or_default();
            self.in_blocks(&part, residual, output);
            Ok(())
        })
    }

    #[inline(always)]
    fn in_blocks(&self, gemm: &impl Multiply, residual: &[f32], mut output: MatrixMut<f32>) {
        let (kernels, rows) = (self.context.kernels, output.rows());
        if self.context.function.is_none() && residual.is_empty() {
            return gemm.run(kernels, output);
        } else if IS_BOARD {
            // A board has no cache to stay in.
            gemm.run(kernels, output.slice(0..rows));
            return self.finish(residual, output);
        }
        let block = block_rows(rows, output.columns());
        for first in (0..rows).step_by(block) {
            let residual = residual.get(first * output.stride()..).unwrap_or_default();
            gemm.rows(first..first + block).run(kernels, output.slice(first..first + block));
            self.finish(residual, output.slice(first..first + block));
        }
    }

    /// Adds the residual, and applies the instruction's function.
    pub fn finish(&self, residual: &[f32], output: MatrixMut<f32>) {
        let (kernels, mut output) = (self.context.kernels, output.joined());
        for row in 0..output.rows() {
            if let Some(residual @ [_, ..]) = residual.get(row * output.stride()..) {
                kernels.combine::<pairwise::Add>(output.row(row), Operand::Each(residual));
            }
            if let Some(function) = self.context.function {
                function(kernels, self.activation.constants, output.row(row));
            }
        }
    }
}
