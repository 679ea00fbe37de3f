//! Requantizing, and operations on each pair of quantized values, `N` vectors at a time.

use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut};

use super::{Integers, Terms, lanes};
use crate::quantized::{Multiplier, OutputStage, QOperation, QPair, Requantization};
use crate::{Matrix, MatrixMut, portable};

/// Lets `kernel` change each block of `outputs` from as many `inputs`. The rest goes through padded
/// copies, and the same code.
#[inline(always)]
fn in_blocks<T: Pod, From: Pod, To: Pod>(
    inputs: &[T],
    outputs: &mut [i8],
    kernel: impl Fn(From, To) -> To,
) {
    let (length, block) = (inputs.len().min(outputs.len()), size_of::<To>());
    let (inputs, last_inputs) = inputs[..length].split_at(length - length % block);
    let (outputs, rest) = outputs[..length].split_at_mut(inputs.len());
    let (mut from, mut to) = (From::zeroed(), To::zeroed());
    let (mut inputs, mut outputs, mut is_last) =
        (cast_slice::<T, u8>(inputs), outputs, rest.is_empty());
    if !is_last {
        bytes_of_mut(&mut from)[..size_of_val(last_inputs)]
            .copy_from_slice(cast_slice(last_inputs));
        bytes_of_mut(&mut to)[..rest.len()].copy_from_slice(cast_slice(rest));
    }
    let mut last = Some((bytes_of(&from), cast_slice_mut(bytes_of_mut(&mut to))));
    loop {
        for (from, to) in
            inputs.chunks_exact(size_of::<From>()).zip(outputs.chunks_exact_mut(block))
        {
            // SAFETY: each chunk is as long as its vectors.
            unsafe {
                to.as_mut_ptr().cast::<To>().write_unaligned(kernel(lanes(from, 0), lanes(to, 0)))
            };
        }
        match last.take() {
            Some(padded) if !is_last => ((inputs, outputs), is_last) = (padded, true),
            _ => break,
        }
    }
    if !rest.is_empty() {
        rest.copy_from_slice(&cast_slice(bytes_of(&to))[..rest.len()]);
    }
}

/// Replaces each block of `left` by `kernel` of it and of the same block of `right`.
#[inline(always)]
pub fn in_pairs<B: Pod>(left: &mut [i8], right: &[i8], kernel: impl Fn(B, B) -> B) {
    in_blocks(
        right,
        left,
        #[inline(always)]
        |right, left| kernel(left, right),
    )
}

/// `function` of each vector and its index. Unlike `array::map`, it is always inlined.
#[inline(always)]
fn each<T: Copy, U: Pod, const N: usize>(
    vectors: [T; N],
    function: impl Fn(T, usize) -> U,
) -> [U; N] {
    let mut results = [U::zeroed(); N];
    for (index, result) in results.iter_mut().enumerate() {
        *result = function(vectors[index], index);
    }
    results
}

/// `x` within the bounds at which the multiplier's shift to the left would wrap.
#[inline(always)]
fn bounded<I: Integers>(isa: I, x: I::Ints, by: Multiplier) -> I::Ints {
    let limit = i32::MAX.wrapping_shr(by.left.into());
    if by.left == 0 { x } else { isa.larger(isa.smaller(x, isa.same(limit)), isa.same(!limit)) }
}

/// See [`Kernels::requantize`](crate::Kernels::requantize).
#[inline(always)]
pub fn requantize<I: Integers>(
    isa: I,
    acc: Matrix<u32>,
    by: &Requantization,
    mut output: MatrixMut<i8>,
) {
    let (rows, width) =
        (acc.rows().min(output.rows()), acc.columns().min(output.columns()).min(by.bias().len()));
    if width < I::LANES {
        return portable::requantize(acc, by, output);
    }
    super::each_start(
        width,
        I::LANES,
        #[inline(always)]
        |first| {
            // SAFETY: the terms, and each of these rows on both sides, have a whole vector there.
            unsafe {
                let (bias, terms) = Terms::of_columns(isa, by, first);
                for row in 0..rows {
                    let [outputs] =
                        isa.finish([isa.plus(lanes(acc.row(row), first), bias)], [&terms]);
                    output
                        .row(row)
                        .as_mut_ptr()
                        .add(first)
                        .cast::<I::Bytes>()
                        .write_unaligned(outputs);
                }
            }
        },
    );
}

/// See [`Kernels::rescale`](crate::Kernels::rescale).
#[inline(always)]
pub fn rescale<I: Integers, const N: usize>(
    isa: I,
    acc: &[i32],
    by: Multiplier,
    stage: OutputStage,
    outputs: &mut [i8],
) {
    let terms = Terms::new(isa, isa.same_scales(by), stage);
    in_blocks(
        acc,
        outputs,
        #[inline(always)]
        |acc: [I::Ints; N], _| {
            isa.finish(
                each(
                    acc,
                    #[inline(always)]
                    |x, _| bounded(isa, x, by),
                ),
                [&terms; N],
            )
        },
    );
}

/// See [`Kernels::qadd`](crate::Kernels::qadd).
#[inline(always)]
pub fn qadd<I: Integers, const N: usize>(isa: I, pair: &QPair, left: &mut [i8], right: &[i8]) {
    at_common_scale::<I, N>(
        isa,
        pair,
        left,
        right,
        #[inline(always)]
        |a, b| isa.plus(a, b),
    )
}

/// Brings both sides to their common scale, combines them, and requantizes that.
#[inline(always)]
fn at_common_scale<I: Integers, const N: usize>(
    isa: I,
    pair: &QPair,
    left: &mut [i8],
    right: &[i8],
    combine: impl Fn(I::Ints, I::Ints) -> I::Ints,
) {
    let (scales, zeros) =
        ([isa.same_scales(pair.inputs[0]), isa.same_scales(pair.inputs[1])], pair.zeros);
    let terms = Terms::new(isa, isa.same_scales(pair.output), pair.output_stage);
    let scaled = super::inlined(
        #[inline(always)]
        |side: usize, values| {
            isa.scale(isa.widened(isa.centred(values, zeros[side] as i8)), &scales[side])
        },
    );
    in_blocks(
        right,
        left,
        #[inline(always)]
        |right: [I::Bytes; N], left: [I::Bytes; N]| {
            let results = each(
                left,
                #[inline(always)]
                |left, at| combine(scaled(0, left), scaled(1, right[at])),
            );
            isa.finish(results, [&terms; N])
        },
    );
}

/// See [`Kernels::qbinary`](crate::Kernels::qbinary).
#[inline(always)]
pub fn qbinary<I: Integers, const N: usize>(
    isa: I,
    operation: QOperation,
    pair: &QPair,
    left: &mut [i8],
    right: &[i8],
) {
    use QOperation::*;
    let (zeros, stage) = (pair.zeros.map(|zero| zero as i8), pair.output_stage);
    let products = super::inlined(
        #[inline(always)]
        |left: [I::Bytes; N], right: [I::Bytes; N], terms: &Terms<I>| {
            let product = super::inlined(
                #[inline(always)]
                |left, at: usize| {
                    isa.product(isa.centred(left, zeros[0]), isa.centred(right[at], zeros[1]))
                },
            );
            isa.finish(each(left, product), [terms; N])
        },
    );
    match operation {
        Min => left.iter_mut().zip(right).for_each(|(left, &right)| *left = right.min(*left)),
        Max => left.iter_mut().zip(right).for_each(|(left, &right)| *left = right.max(*left)),
        Div => portable::qbinary(operation, pair, left, right),
        Sub | SquaredDifference => at_common_scale::<I, N>(
            isa,
            pair,
            left,
            right,
            #[inline(always)]
            |a, b| {
                let difference = isa.minus(a, b);
                if operation == Sub {
                    difference
                } else {
                    bounded(isa, isa.times(difference, difference), pair.output)
                }
            },
        ),
        Mul => {
            let terms = Terms::new(isa, isa.same_scales(pair.output), stage);
            in_blocks(
                right,
                left,
                #[inline(always)]
                |right, left| products(left, right, &terms),
            )
        }
        PRelu => {
            // No negative result of the first multiplier is used, as if a ReLU followed it.
            let low = stage.low.max(stage.zero as i8).min(stage.high);
            let above =
                Terms::new(isa, isa.same_scales(pair.inputs[0]), OutputStage { low, ..stage });
            let below = Terms::new(isa, isa.same_scales(pair.output), stage);
            in_blocks(
                right,
                left,
                #[inline(always)]
                |right, left: [I::Bytes; N]| {
                    let steps = each(
                        left,
                        #[inline(always)]
                        |left, _| isa.widened(isa.centred(left, zeros[0])),
                    );
                    let (positive, negative) =
                        (isa.finish(steps, [&above; N]), products(left, right, &below));
                    each(
                        left,
                        #[inline(always)]
                        |left, at| isa.if_below(left, zeros[0], [negative[at], positive[at]]),
                    )
                },
            )
        }
    }
}
