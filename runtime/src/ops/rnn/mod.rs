//! LSTM and GRU. What the input adds to the gates is one large GEMM, made beforehand; here the
//! hidden state adds its part, one time step after the other.

mod cell;
mod quantized;

use qmote_format::Slot;
use qmote_format::instructions::{
    DynamicGemmParams, DynamicGru, DynamicLstm, DynamicRhs, FloatGemmParams, FloatRhs, Gru, Lstm,
    Recurrence, Sequences,
};
use qmote_kernels::functions::{Clip, Sigmoid, Tanh};
use qmote_kernels::pairwise::{Add, Mul, Sub};
use qmote_kernels::{Kernels, Operand::Each, Quantization};

pub(super) use self::quantized::Curve;
use super::gemm::dynamic::{self, Quantized};
use super::gemm::float;
use super::slices::{self, rows, rows_mut};
use super::{Context, Damaged, Fault, Op, Outcome, Output, Run};
use crate::sizes::volume;

impl Run for Lstm {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, second: Output) -> Outcome {
        let layer = (&op.recurrence, op.sequences());
        lstm(context, layer, (&op.gemm, op.rhs()), (output, second))
    }
}

impl Run for DynamicLstm {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, second: Output) -> Outcome {
        let layer = (&op.recurrence, op.sequences());
        lstm(context, layer, (&op.gemm, op.rhs()), (output, second))
    }
}

impl Run for Gru {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, second: Output) -> Outcome {
        let ([gates, candidate], rhs) = (&op.gemms, op.rhs().each());
        let gemms = [(gates, rhs[0]), (candidate, rhs[1])];
        gru(context, (&op.recurrence, op.sequences()), gemms, (output, second))
    }
}

impl Run for DynamicGru {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, second: Output) -> Outcome {
        let ([gates, candidate], rhs) = (&op.gemms, op.rhs().each());
        let gemms = [(gates, rhs[0]), (candidate, rhs[1])];
        gru(context, (&op.recurrence, op.sequences()), gemms, (output, second))
    }
}

/// The parameters and the constant inputs of a GEMM with the hidden state.
trait Gemm {
    /// `input` has a row for each sequence.
    fn multiply(&self, run: &mut Direction, input: &[f32], output: &mut [f32]) -> Outcome;
}

impl Gemm for (&FloatGemmParams, Slot<FloatRhs>) {
    fn multiply(&self, run: &mut Direction, input: &[f32], output: &mut [f32]) -> Outcome {
        float::Layer::new(run.context, self.0, self.1)?.apply(run.context.pool, input, &[], output)
    }
}

impl Gemm for (&DynamicGemmParams, Slot<DynamicRhs>) {
    fn multiply(&self, run: &mut Direction, input: &[f32], output: &mut [f32]) -> Outcome {
        let (context, kernels) = (run.context, run.context.kernels);
        let groups = if run.recurrence.per_row != 0 { run.batch } else { 1 };
        let (scales, rest) = run.workspace.split_at_mut_checked(groups).ok_or(Damaged)?;
        let rest: &mut [i8] = bytemuck::cast_slice_mut(rest);
        let (zeros, quantized) = rest.split_at_mut_checked(groups).ok_or(Damaged)?;
        let length = input.len() / groups;
        let runs = rows(input, length).zip(rows_mut(quantized, length));
        for ((values, quantized), (scale, zero)) in
            runs.zip(scales.iter_mut().zip(zeros.iter_mut()))
        {
            let quantization =
                Quantization::covering(kernels.range(values)).ok_or(Fault::NotFinite)?;
            kernels.quantize(values, quantization, quantized);
            (*scale, *zero) = (quantization.scale, quantization.zero);
        }
        let layer = dynamic::Layer::new(context, self.0, self.1)?;
        layer.apply(context.pool, Quantized { values: quantized, zeros, scales }, &[], output)
    }
}

/// One direction over a batch of sequences.
struct Direction<'a> {
    context: &'a Context<'a>,
    recurrence: &'a Recurrence,
    batch: usize,
    /// What is left for quantizing.
    workspace: &'a mut [f32],
}

/// One time step of all sequences.
struct TimeStep<'a> {
    hidden: usize,
    /// What the input adds to the gates.
    inputs: &'a [f32],
    state: &'a mut [f32],
    /// Workspace for four times the hidden state.
    gates: &'a mut [f32],
    /// Whether a sequence is long enough to have this time step.
    is_active: &'a dyn Fn(usize) -> bool,
}

/// Calls `advance` for each time step, and copies the hidden state that it leaves to the output.
fn unroll(
    context: &Context,
    (recurrence, sequences): (&Recurrence, Slot<Sequences>),
    (output, mut workspace): (Output<f32>, Output),
    [gate_count, state_count]: [usize; 2],
    advance: impl Fn(&mut Direction, TimeStep) -> Outcome,
) -> Outcome {
    let (steps, batch) =
        (context.sizes.get(recurrence.time_steps)?, context.sizes.get(recurrence.batch)?);
    let hidden = recurrence.hidden as usize;
    let each = volume(&[batch, hidden])?;
    let output = output.shaped(&[steps, each])?;
    let (inputs, lengths) = (
        context.input(sequences.gates(), &[steps, each, gate_count])?,
        context.or_empty(sequences.lengths())?,
    );
    let (state, gates) = (workspace.take(&[state_count, each])?, workspace.take(&[4, each])?);
    slices::copy(context.input(sequences.state(), &[state_count, each])?, state);
    let mut run = Direction { context, recurrence, batch, workspace: workspace.cast().whole()? };

    for index in 0..output.len() / each.max(1) {
        let time = if recurrence.reverse != 0 { steps - 1 - index } else { index };
        let is_active = &|row: usize| lengths.get(row).is_none_or(|&length| (time as i32) < length);
        let inputs = slices::part(inputs, time * each * gate_count, each * gate_count)?;
        advance(&mut run, TimeStep { hidden, inputs, state, gates, is_active })?;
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

fn lstm(
    context: &Context,
    layer: (&Recurrence, Slot<Sequences>),
    gemm: impl Gemm,
    outputs: (Output<f32>, Output),
) -> Outcome {
    let kernels = context.kernels;
    unroll(context, layer, outputs, [4, 2], |run, step| {
        let (size, (hidden, cell)) = (step.hidden, halves(step.state));
        gemm.multiply(run, hidden, step.gates)?;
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
            if let limit @ f32::MIN_POSITIVE.. = run.recurrence.cell_clip {
                kernels.map::<Clip>([-limit, limit], cell);
            }
            slices::copy(cell, hidden);
            kernels.map::<Tanh>([0.0; 2], hidden);
            kernels.combine::<Mul>(hidden, Each(output));
        }
        Ok(())
    })
}

fn gru(
    context: &Context,
    layer: (&Recurrence, Slot<Sequences>),
    gemms: [impl Gemm; 2],
    outputs: (Output<f32>, Output),
) -> Outcome {
    let kernels = context.kernels;
    unroll(context, layer, outputs, [3, 1], |run, step| {
        let (size, hidden, reset_after) =
            (step.hidden, step.state, run.recurrence.reset_after != 0);
        let (gates, rest) = halves(step.gates);
        let (candidates, recalled) = halves(rest);
        gemms[0].multiply(run, hidden, gates)?;
        slices::copy(hidden, recalled);
        let sequences = rows_mut(gates, 2 * size).zip(rows(step.inputs, 3 * size));
        for ((gates, inputs), recalled) in sequences.zip(rows_mut(recalled, size)) {
            kernels.combine::<Add>(gates, Each(inputs));
            kernels.map::<Sigmoid>([0.0; 2], gates);
            if !reset_after {
                kernels.combine::<Mul>(recalled, Each(halves(gates).1));
            }
        }

        gemms[1].multiply(run, recalled, candidates)?;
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
