//! Dynamically quantized rows times int8 weights.

use qmote_format::Slot;
use qmote_format::instructions::{DynamicGemm, DynamicGemmParams, DynamicLhs, DynamicRhs};
use qmote_kernels::{Int8Gemm, Layout, Matrix, MatrixMut, PerRow, Scaling, Weights};

use super::epilogue::Epilogue;
use crate::ops::slices::{take, take_mut};
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};
use crate::thread_pool::ThreadPool;

/// Quantized rows, with one zero point and scale for all or for each.
#[derive(Clone, Copy)]
pub struct Quantized<'a> {
    pub values: &'a [i8],
    pub zeros: &'a [i8],
    /// Empty for a result of integers.
    pub scales: &'a [f32],
}

impl<'a> Quantized<'a> {
    #[inline(always)]
    pub fn of(
        context: &'a Context,
        lhs: Slot<DynamicLhs>,
        shape: &[usize],
        groups: usize,
    ) -> Result<Self, Damaged> {
        let (values, zeros) =
            (context.input(lhs.values(), shape)?, context.input(lhs.zeros(), &[groups])?);
        Ok(Self {
            values,
            zeros,
            scales: context.or_empty(lhs.scales())?.get(..groups).unwrap_or_default(),
        })
    }
}

/// The constant side of the GEMM.
pub struct Layer<'a> {
    epilogue: Epilogue<'a>,
    depth: usize,
    weights: Weights<'a>,
    column_scales: &'a [f32],
    bias: &'a [f32],
}

impl<'a> Layer<'a> {
    pub fn new(
        context: &'a Context,
        gemm: &'a DynamicGemmParams,
        rhs: Slot<DynamicRhs>,
    ) -> Result<Self, Damaged> {
        let weights = Weights {
            layout: Layout::from_code(gemm.layout.into()).ok_or(Damaged)?,
            columns: gemm.columns as usize,
            values: context.whole(rhs.weights())?,
            lowest: gemm.bounds[0],
            highest: gemm.bounds[1],
            column_sums: context.whole(rhs.column_sums())?,
            zeros: context.optional(rhs.zeros())?,
        };
        let (column_scales, bias) =
            (context.or_empty(rhs.scales())?, context.or_empty(rhs.bias())?);
        let epilogue = Epilogue { context, activation: &gemm.activation };
        Ok(Self { epilogue, depth: gemm.depth as usize, weights, column_scales, bias })
    }

    pub fn columns(&self) -> usize {
        self.weights.columns
    }

    /// Computes as many rows as `output` has.
    pub fn apply(
        &self,
        pool: ThreadPool,
        input: Quantized,
        residual: &[f32],
        output: &mut [f32],
    ) -> Outcome {
        let (depth, columns) = (self.depth, self.columns());
        let rows = output.len().checked_div(columns).unwrap_or(0);
        let scaling = (!input.scales.is_empty()).then_some(Scaling {
            row_scales: PerRow(input.scales),
            column_scales: self.column_scales,
            bias: self.bias,
            clamp: self.epilogue.clamp(),
        });
        let values = Matrix::new(input.values, rows, depth, depth).ok_or(Damaged)?;
        let gemm = Int8Gemm::new(values, PerRow(input.zeros), self.weights, scaling);
        let output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
        self.epilogue.multiply(pool, gemm.as_ref().ok_or(Damaged)?, residual, output)
    }
}

impl Run for DynamicGemm {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let gemm = &op.parameters().gemm;
        let (count, groups) = (context.sizes.get(gemm.rows)?, context.sizes.get(gemm.groups)?);
        let mut output = output.shaped(&[count, gemm.columns as usize])?;
        if output.is_empty() || groups == 0 {
            return Ok(());
        }
        let mut all = Quantized::of(context, op.lhs(), &[count, gemm.depth as usize], groups)?;
        let (layer, mut residual) =
            (Layer::new(context, gemm, op.rhs())?, context.or_empty(op.residual())?);

        // Kernels take one quantization for all rows, or one for each.
        let calls = if groups == count { 1 } else { groups };
        let (values, groups, outputs) =
            (all.values.len() / calls, groups / calls, output.len() / calls);
        for _ in 0..calls {
            let (zeros, scales) = (take(&mut all.zeros, groups), take(&mut all.scales, groups));
            let input = Quantized { values: take(&mut all.values, values), zeros, scales };
            let residual = take(&mut residual, outputs);
            layer.apply(context.pool, input, residual, take_mut(&mut output, outputs))?;
        }
        Ok(())
    }
}
