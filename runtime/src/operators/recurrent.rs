//! LSTM and GRU. What the input adds to the gates is one large product, made beforehand; here the
//! hidden state adds its part, step by step.

use qmote_kernels::functions::{Clip, Sigmoid, Tanh};
use qmote_kernels::pairwise::{Add, Mul, Sub};
use qmote_kernels::{Kernels, Operand::Each, Quantization};

use super::dense::{self, Quantized};
use super::slices::{self, rows, rows_mut};
use super::{Context, Damaged, Fault, Outcome, Output, matmul};
use crate::format::parameters::{DynamicGemm, MatMul, Recurrent};
use crate::sizes::volume;

/// The input of a step where the constants of its products start.
const PRODUCTS: usize = 3;

/// A kind of weights.
pub trait Weights {
    /// Multiplies `input`, a row for each sequence, by product `index` of the step.
    fn multiply(run: &mut Run, index: usize, input: &[f32], output: &mut [f32]) -> Outcome;
}

pub struct Floats;

impl Weights for Floats {
    fn multiply(run: &mut Run, index: usize, input: &[f32], output: &mut [f32]) -> Outcome {
        let (_, records) = run.context.parameters_and::<Recurrent, MatMul>()?;
        let record = records.get(index).ok_or(Damaged)?;
        let layer = matmul::Layer::new(run.context, record, PRODUCTS + 2 * index)?;
        layer.apply(run.context.pool, input, &[], output)
    }
}

pub struct Int8;

impl Weights for Int8 {
    fn multiply(run: &mut Run, index: usize, input: &[f32], output: &mut [f32]) -> Outcome {
        let (context, kernels) = (run.context, run.context.kernels);
        let groups = if run.record.per_row != 0 { run.batch } else { 1 };
        let (scales, rest) = run.spare.split_at_mut_checked(groups).ok_or(Damaged)?;
        let rest: &mut [i8] = bytemuck::cast_slice_mut(rest);
        let (zeros, codes) = rest.split_at_mut_checked(groups).ok_or(Damaged)?;
        let length = input.len() / groups;
        let runs = rows(input, length).zip(rows_mut(codes, length));
        for ((values, codes), (scale, zero)) in runs.zip(scales.iter_mut().zip(zeros.iter_mut())) {
            let quantization =
                Quantization::covering(kernels.range(values)).ok_or(Fault::NotFinite)?;
            kernels.quantize(values, quantization, codes);
            (*scale, *zero) = (quantization.scale, quantization.zero);
        }
        let (_, records) = context.parameters_and::<Recurrent, DynamicGemm>()?;
        let record = records.get(index).ok_or(Damaged)?;
        let layer = dense::Layer::new(context, record, PRODUCTS + 5 * index)?;
        layer.apply(context.pool, Quantized { codes, zeros, scales }, &[], output)
    }
}

/// One direction over a batch of sequences.
pub struct Run<'a> {
    context: &'a Context<'a>,
    record: &'a Recurrent,
    batch: usize,
    /// The workspace that is left for quantizing.
    spare: &'a mut [f32],
}

/// One step of all sequences.
struct Step<'a> {
    hidden: usize,
    /// What the input adds to the gates.
    inputs: &'a [f32],
    state: &'a mut [f32],
    /// Room for four times the hidden state.
    gates: &'a mut [f32],
    /// Whether a sequence is long enough to have this step.
    is_active: &'a dyn Fn(usize) -> bool,
}

/// Calls `advance` for each step, and copies the hidden state that it leaves to the output.
fn unroll(
    context: &Context,
    [output, mut workspace]: [Output; 2],
    [gate_count, state_count]: [usize; 2],
    advance: impl Fn(&mut Run, Step) -> Outcome,
) -> Outcome {
    let record = context.parameters::<Recurrent>()?;
    let (steps, batch) = (context.sizes.get(record.steps)?, context.sizes.get(record.batch)?);
    let hidden = record.hidden as usize;
    let each = volume(&[batch, hidden])?;
    let output = output.shaped::<f32>(&[steps, each])?;
    let (inputs, lengths) =
        (context.input(0, &[steps, each, gate_count])?, context.whole::<i32>(2)?);
    let (state, gates) = (workspace.take(&[state_count, each])?, workspace.take(&[4, each])?);
    slices::copy(context.input(1, &[state_count, each])?, state);
    let mut run = Run { context, record, batch, spare: workspace.whole()? };

    for index in 0..output.len() / each.max(1) {
        let time = if record.reverse != 0 { steps - 1 - index } else { index };
        let is_active = &|row: usize| lengths.get(row).is_none_or(|&length| (time as i32) < length);
        let inputs = slices::part(inputs, time * each * gate_count, each * gate_count)?;
        advance(&mut run, Step { hidden, inputs, state, gates, is_active })?;
        let results = rows_mut(output.get_mut(time * each..).ok_or(Damaged)?, hidden);
        for (row, (result, state)) in results.zip(rows(state, hidden)).take(batch).enumerate() {
            if is_active(row) { slices::copy(state, result) } else { result.fill(0.0) }
        }
    }
    Ok(())
}

fn halves(values: &mut [f32]) -> (&mut [f32], &mut [f32]) {
    values.split_at_mut(values.len() / 2)
}

pub fn lstm<W: Weights>(context: &Context, output: Output, workspace: Output) -> Outcome {
    let kernels = context.kernels;
    unroll(context, [output, workspace], [4, 2], |run, step| {
        let (size, (hidden, cell)) = (step.hidden, halves(step.state));
        W::multiply(run, 0, hidden, step.gates)?;
        kernels.combine::<Add>(step.gates, Each(step.inputs));
        let states = rows_mut(hidden, size).zip(rows_mut(cell, size));
        let sequences = rows_mut(step.gates, 4 * size).zip(states).enumerate();
        for (_, (gates, (hidden, cell))) in sequences.filter(|(row, _)| (step.is_active)(*row)) {
            kernels.map::<Sigmoid>([0.0; 2], gates.get_mut(..3 * size).ok_or(Damaged)?);
            let (first, second) = halves(gates);
            let ((input, output), (forget, candidate)) = (halves(first), halves(second));
            kernels.map::<Tanh>([0.0; 2], candidate);
            kernels.combine::<Mul>(candidate, Each(input));
            kernels.combine::<Mul>(cell, Each(forget));
            kernels.combine::<Add>(cell, Each(candidate));
            if let limit @ f32::MIN_POSITIVE.. = run.record.cell_clip {
                kernels.map::<Clip>([-limit, limit], cell);
            }
            slices::copy(cell, hidden);
            kernels.map::<Tanh>([0.0; 2], hidden);
            kernels.combine::<Mul>(hidden, Each(output));
        }
        Ok(())
    })
}

pub fn gru<W: Weights>(context: &Context, output: Output, workspace: Output) -> Outcome {
    let kernels = context.kernels;
    unroll(context, [output, workspace], [3, 1], |run, step| {
        let (size, hidden, reset_after) = (step.hidden, step.state, run.record.reset_after != 0);
        let (gates, rest) = halves(step.gates);
        let (candidates, recalled) = halves(rest);
        W::multiply(run, 0, hidden, gates)?;
        slices::copy(hidden, recalled);
        let sequences = rows_mut(gates, 2 * size).zip(rows(step.inputs, 3 * size));
        for ((gates, inputs), recalled) in sequences.zip(rows_mut(recalled, size)) {
            kernels.combine::<Add>(gates, Each(inputs));
            kernels.map::<Sigmoid>([0.0; 2], gates);
            if !reset_after {
                kernels.combine::<Mul>(recalled, Each(halves(gates).1));
            }
        }

        W::multiply(run, 1, recalled, candidates)?;
        let states = rows_mut(candidates, size).zip(rows_mut(hidden, size));
        let sequences = rows_mut(gates, 2 * size).zip(rows(step.inputs, 3 * size)).zip(states);
        let active = sequences.enumerate().filter(|(row, _)| (step.is_active)(*row));
        for (_, ((gates, inputs), (candidate, hidden))) in active {
            let (update, reset) = halves(gates);
            if reset_after {
                kernels.combine::<Mul>(candidate, Each(reset));
            }
            kernels.combine::<Add>(candidate, Each(slices::part(inputs, 2 * size, size)?));
            kernels.map::<Tanh>([0.0; 2], candidate);
            // This is `update * hidden + (1 - update) * candidate`.
            kernels.combine::<Sub>(hidden, Each(candidate));
            kernels.combine::<Mul>(hidden, Each(update));
            kernels.combine::<Add>(hidden, Each(candidate));
        }
        Ok(())
    })
}
