//! The int8 product.

use qmote_kernels::{Int8Gemm, Layout, Matrix, MatrixMut, PerRow, Scaling, Weights};

use super::epilogue::Epilogue;
use super::slices::{take, take_mut};
use super::{Context, Damaged, Outcome, Output};
use crate::format::parameters::DynamicGemm;
use crate::thread_pool::ThreadPool;

/// The input of a step that holds the residual.
pub const RESIDUAL: usize = 8;

/// Quantized rows, with one zero point and scale for all or for each.
#[derive(Clone, Copy)]
pub struct Quantized<'a> {
    pub codes: &'a [i8],
    pub zeros: &'a [i8],
    /// Empty for a result of integers.
    pub scales: &'a [f32],
}

impl<'a> Quantized<'a> {
    /// The first three inputs of a step.
    #[inline(always)]
    pub fn of(context: &'a Context, shape: &[usize], groups: usize) -> Result<Self, Damaged> {
        let (codes, zeros) = (context.input(0, shape)?, context.input(1, &[groups])?);
        Ok(Self { codes, zeros, scales: context.whole(2)?.get(..groups).unwrap_or_default() })
    }
}

/// The constant side of the product: a record, and five inputs from `first` on.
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
        record: &'a DynamicGemm,
        first: usize,
    ) -> Result<Self, Damaged> {
        let weights = Weights {
            layout: Layout::from_code(record.layout.into()).ok_or(Damaged)?,
            columns: record.columns as usize,
            values: context.whole(first)?,
            lowest: record.bounds[0],
            highest: record.bounds[1],
            sums: context.whole(first + 1)?,
            zeros: context.optional(first + 2)?,
        };
        let (column_scales, bias) = (context.whole(first + 3)?, context.whole(first + 4)?);
        let epilogue = Epilogue { context, activation: &record.activation };
        Ok(Self { epilogue, depth: record.depth as usize, weights, column_scales, bias })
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
            clamp: self.epilogue.activation.clamp(),
        });
        let codes = Matrix::new(input.codes, rows, depth, depth).ok_or(Damaged)?;
        let product = Int8Gemm::new(codes, PerRow(input.zeros), self.weights, scaling);
        let output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
        self.epilogue.multiply(pool, product.as_ref().ok_or(Damaged)?, residual, output)
    }
}

pub fn dense(context: &Context, output: Output, _: Output) -> Outcome {
    let record = context.parameters::<DynamicGemm>()?;
    let (count, groups) = (context.sizes.get(record.rows)?, context.sizes.get(record.groups)?);
    let mut output = output.shaped::<f32>(&[count, record.columns as usize])?;
    if output.is_empty() || groups == 0 {
        return Ok(());
    }
    let mut all = Quantized::of(context, &[count, record.depth as usize], groups)?;
    let (layer, mut residual) = (Layer::new(context, record, 3)?, context.whole(RESIDUAL)?);

    // Kernels take one quantization for all rows, or one for each.
    let calls = if groups == count { 1 } else { groups };
    let (codes, groups, outputs) = (all.codes.len() / calls, groups / calls, output.len() / calls);
    for _ in 0..calls {
        let (zeros, scales) = (take(&mut all.zeros, groups), take(&mut all.scales, groups));
        let input = Quantized { codes: take(&mut all.codes, codes), zeros, scales };
        let residual = take(&mut residual, outputs);
        layer.apply(context.pool, input, residual, take_mut(&mut output, outputs))?;
    }
    Ok(())
}
