//! Statically quantized rows times int8 weights.
//!
//! On x86-64 a layer of one row takes so little time that calls, and the copies of what they
//! return, would be a good part of it. So its set-up is inlined there, down to the operands;
//! elsewhere size counts for more, and a board inlines only the last step.

use qmote_format::Slot;
use qmote_format::instructions::{self, AsymmetricQGemm, QGemm, QGemmParams, QRhs};
use qmote_kernels::quantized::{
    self, Asymmetric, OutputStage, Requantization, Symmetric, Symmetry,
};
use qmote_kernels::{Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Weights};

use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};

#[cfg_attr(target_arch = "x86_64", inline(always))]
pub fn requantization<'a>(
    context: &'a Context,
    inputs: Slot<instructions::Requantization>,
    columns: usize,
    output_stage: OutputStage,
) -> Result<Requantization<'a>, Damaged> {
    let words = [context.whole(inputs.bias())?, context.whole(inputs.fractions())?];
    Requantization::new(columns, words, context.whole(inputs.shifts())?, output_stage)
        .ok_or(Damaged)
}

/// The right side of a GEMM, and the zero points of its weights if it has some.
pub type Rhs = (Slot<QRhs>, Option<Slot<i32>>);

/// The constant side of the GEMM.
pub struct Layer<'a> {
    context: &'a Context<'a>,
    depth: usize,
    /// Borrowed, since a kernel's operands point to it: a copy would keep the whole layer in
    /// memory.
    zero: &'a i8,
    weights: Weights<'a>,
    requantization: Requantization<'a>,
}

impl<'a> Layer<'a> {
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    pub fn new(
        context: &'a Context,
        gemm: &'a QGemmParams,
        (rhs, zeros): Rhs,
    ) -> Result<Self, Damaged> {
        let columns = gemm.columns as usize;
        let requantization =
            requantization(context, rhs.requantization(), columns, gemm.output_stage)?;
        let weights = Weights {
            layout: Layout::from_code(gemm.layout.into()).ok_or(Damaged)?,
            columns,
            values: context.whole(rhs.weights())?,
            lowest: gemm.bounds[0],
            highest: gemm.bounds[1],
            // Absent sums would be multiplied by 0, so any words will do.
            column_sums: context.optional(rhs.column_sums())?.unwrap_or(requantization.bias()),
            zeros: zeros.map(|zeros| context.whole(zeros)).transpose()?,
        };
        let [zero, _sign] = bytemuck::cast_ref::<i16, [i8; 2]>(&gemm.zero);
        Ok(Self { context, depth: gemm.depth as usize, zero, weights, requantization })
    }

    pub fn columns(&self) -> usize {
        self.weights.columns
    }

    /// What a kernel takes for these rows.
    #[inline(always)]
    pub fn operands(&self, values: &'a [i8], rows: usize) -> Result<quantized::QGemm<'a>, Damaged> {
        let values = Matrix::new(values, rows, self.depth, self.depth).ok_or(Damaged)?;
        let zeros = PerRow(core::slice::from_ref(self.zero));
        let sums = Int8Gemm::new(values, zeros, self.weights, None).ok_or(Damaged)?;
        quantized::QGemm::new(sums, self.requantization).ok_or(Damaged)
    }

    /// Computes as many rows as `output` has.
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    pub fn apply<S: Symmetry>(
        &self,
        values: &[i8],
        workspace: &mut [u32],
        output: &mut [i8],
    ) -> Outcome {
        let rows = output.len().checked_div(self.weights.columns).unwrap_or(0);
        self.apply_to_rows::<S>(rows, values, workspace, output)
    }

    #[cfg_attr(any(target_arch = "x86_64", target_os = "none"), inline(always))]
    fn apply_to_rows<S: Symmetry>(
        &self,
        rows: usize,
        values: &[i8],
        workspace: &mut [u32],
        output: &mut [i8],
    ) -> Outcome {
        let columns = self.weights.columns;
        let gemm = self.operands(values, rows)?;
        let output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
        self.context.kernels.qgemm::<S>(&gemm, workspace, output);
        Ok(())
    }
}

impl Run for QGemm {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, workspace: Output) -> Outcome {
        let inputs = (op.lhs(), (op.rhs(), None));
        multiply::<Symmetric>(context, &op.parameters().gemm, inputs, output, workspace)
    }
}

impl Run for AsymmetricQGemm {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, workspace: Output) -> Outcome {
        let inputs = (op.lhs(), (op.rhs(), Some(op.zeros())));
        multiply::<Asymmetric>(context, &op.parameters().gemm, inputs, output, workspace)
    }
}

#[inline(always)]
fn multiply<S: Symmetry>(
    context: &Context,
    gemm: &QGemmParams,
    (lhs, rhs): (Slot<i8>, Rhs),
    output: Output<i8>,
    workspace: Output,
) -> Outcome {
    let (depth, columns) = (gemm.depth as usize, gemm.columns as usize);
    let rows = context.sizes.get(gemm.rows)?;
    let (values, output) = (context.input(lhs, &[rows, depth])?, output.shaped(&[rows, columns])?);
    let threads = context.pool.threads_for(output.len().saturating_mul(depth));
    if threads == 1 {
        // A layer of its own, which no thread borrows, can stay in registers.
        return Layer::new(context, gemm, rhs)?.apply_to_rows::<S>(
            rows,
            values,
            workspace.cast().whole()?,
            output,
        );
    }
    let (layer, each) = (Layer::new(context, gemm, rhs)?, rows.div_ceil(threads));
    let parts = values.chunks(each * depth).zip(output.chunks_mut(each * columns));
    context.pool.share(threads, workspace.cast().whole()?, parts, |workspace, (values, output)| {
        layer.apply::<S>(values, workspace, output)
    })
}
