//! DynamicGemm layers and convolutions.
//!
//! On x86-64 a layer of one row takes so little time that calls, and the copies of what they return,
//! would be a good part of it. So its set-up is inlined there, down to the operands; elsewhere
//! size counts for more.

use qmote_kernels::quantized::{self, OutputStage, QConv, Requantization};
use qmote_kernels::{Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Weights};

use crate::format::quantized::{QDepthwise, QGemm, Requantize};
use crate::operators::unfold::{Im2col, records};
use crate::operators::{Context, Damaged, Outcome, Output};
use crate::thread_pool::ThreadPool;

/// That which follows the first input of a step.
#[cfg_attr(target_arch = "x86_64", inline(always))]
fn requantization<'a>(
    context: &'a Context,
    columns: usize,
    output_stage: OutputStage,
) -> Result<Requantization<'a>, Damaged> {
    let words = [context.whole(1)?, context.whole(2)?];
    Requantization::new(columns, words, context.whole(3)?, output_stage).ok_or(Damaged)
}

/// The constant side of a product.
struct Layer<'a> {
    context: &'a Context<'a>,
    depth: usize,
    /// Borrowed, since a product points to it: a copy would keep the whole layer in memory.
    zero: &'a i8,
    weights: Weights<'a>,
    requantization: Requantization<'a>,
}

impl<'a> Layer<'a> {
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    fn new(context: &'a Context, record: &'a QGemm) -> Result<Self, Damaged> {
        let columns = record.columns as usize;
        let requantization = requantization(context, columns, record.output_stage)?;
        let weights = Weights {
            layout: Layout::from_code(record.layout.into()).ok_or(Damaged)?,
            columns,
            values: context.whole(4)?,
            lowest: record.bounds[0],
            highest: record.bounds[1],
            // Absent sums would be multiplied by 0, so any words will do.
            sums: context.optional(5)?.unwrap_or(requantization.bias()),
            zeros: None,
        };
        let [zero, _sign] = bytemuck::cast_ref::<i16, [i8; 2]>(&record.zero);
        Ok(Self { context, depth: record.depth as usize, zero, weights, requantization })
    }

    #[inline(always)]
    fn gemm(&self, codes: &'a [i8], rows: usize) -> Result<quantized::QGemm<'a>, Damaged> {
        let codes = Matrix::new(codes, rows, self.depth, self.depth).ok_or(Damaged)?;
        let zeros = PerRow(core::slice::from_ref(self.zero));
        let sums = Int8Gemm::new(codes, zeros, self.weights, None).ok_or(Damaged)?;
        quantized::QGemm::new(sums, self.requantization).ok_or(Damaged)
    }

    /// Computes as many rows as `output` has.
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    fn apply(&self, codes: &[i8], spare: &mut [u32], output: &mut [i8]) -> Outcome {
        let columns = self.weights.columns;
        let rows = output.len().checked_div(columns).unwrap_or(0);
        let product = self.gemm(codes, rows)?;
        let output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
        self.context.kernels.qgemm(&product, spare, output);
        Ok(())
    }
}

pub fn dense(context: &Context, output: Output, workspace: Output) -> Outcome {
    let record = context.parameters::<QGemm>()?;
    let (depth, columns) = (record.depth as usize, record.columns as usize);
    let rows = context.sizes.get(record.rows)?;
    let (codes, output) = (context.input(0, &[rows, depth])?, output.shaped(&[rows, columns])?);
    let threads = context.pool.threads_for(output.len().saturating_mul(depth));
    if threads == 1 {
        // A layer of its own, which no thread borrows, can stay in registers.
        return Layer::new(context, record)?.apply(codes, workspace.whole()?, output);
    }
    let (layer, each) = (Layer::new(context, record)?, rows.div_ceil(threads));
    let parts = codes.chunks(each * depth).zip(output.chunks_mut(each * columns));
    context.pool.share(threads, workspace.whole()?, parts, |spare, (codes, output)| {
        layer.apply(codes, spare, output)
    })
}

pub fn convolution(context: &Context, mut output: Output, mut workspace: Output) -> Outcome {
    let (window, record) = records::<QGemm>(context)?;
    let (layer, input) = (Layer::new(context, record)?, context.input(0, &window.input_shape())?);
    let (columns, padding, spare) =
        (layer.weights.columns, &[record.padding as i8], record.spare as usize);
    let product = layer.gemm(&[], 0)?;
    if let Some(whole) = QConv::new(&window, input, padding[0], &product) {
        let codes = output.reborrow().shaped(&window.output_shape(columns))?;
        let room = workspace.reborrow().whole()?;
        if codes.is_empty() || context.kernels.qconv(&whole, room, codes) {
            return Ok(());
        }
    }
    let unfolding = Im2col { window, input, columns, padding, cost: 1, spare };
    unfolding.run(context.pool, [output, workspace], |_: ThreadPool, block| {
        layer.apply(block.windows, block.spare, block.output)
    })
}

pub fn depthwise(context: &Context, output: Output, _: Output) -> Outcome {
    let record = context.parameters::<QDepthwise>()?;
    let window = context.sizes.window(&record.window)?;
    let operands = [context.whole(0)?, context.whole(4)?];
    let by = requantization(context, window.channels, record.output_stage)?;
    let convolution = quantized::QDepthwise::new(window, operands, record.zero as i8, by);
    let output = output.shaped(&window.output_shape(window.channels))?;
    context.kernels.qdepthwise(&convolution.ok_or(Damaged)?, output);
    Ok(())
}

pub fn requantize(context: &Context, output: Output, _: Output) -> Outcome {
    let record = context.parameters::<Requantize>()?;
    let (rows, columns) =
        (context.sizes.get(record.shape.rows)?, context.sizes.get(record.shape.columns)?);
    let (by, output) =
        (requantization(context, columns, record.output_stage)?, output.shaped(&[rows, columns])?);
    if !output.is_empty() {
        let sums = Matrix::new(context.whole(0)?, rows, columns, columns).ok_or(Damaged)?;
        let output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
        context.kernels.requantize(sums, &by, output);
    }
    Ok(())
}
