//! The unary operators, eight values a turn, and the binary ones, sixteen.
//!
//! Each loop takes only whole blocks and is compiled once; a padded copy of the rest goes through
//! the same loop.

use bytemuck::cast;
use qmote_kernels::Operand;
use qmote_kernels::functions::{Function, Parameters};
use qmote_kernels::lanes::Lanes;
use qmote_kernels::pairwise::Pairwise;
use qmote_kernels::vector::Both;

use super::isa::{Quad, TwoQuads};
use crate::blocks;

type Block = [f32; 8];
type TwoBlocks = [f32; 16];

#[inline(always)]
fn lanes(block: Block) -> Lanes<TwoQuads> {
    Lanes::new(Both(Quad), cast(block))
}

/// See [`Kernels::map`](qmote_kernels::Kernels::map).
#[inline]
pub fn map<F: Function>(parameters: Parameters, values: &mut [f32]) {
    update(map_blocks::<F>, parameters, values)
}

/// See [`Kernels::combine`](qmote_kernels::Kernels::combine).
#[inline]
pub fn combine<P: Pairwise>(left: &mut [f32], right: Operand) {
    match right {
        Operand::Each(right) => zip(combine_blocks::<P>, right, left),
        Operand::Same(right) => update(combine_blocks_with::<P>, [right, 0.0], left),
    }
}

#[inline(never)]
fn update<const N: usize>(
    kernel: fn(Parameters, &mut [[f32; N]]),
    parameters: Parameters,
    values: &mut [f32],
) {
    blocks::update(values, |blocks| kernel(parameters, blocks))
}

#[inline(never)]
fn zip(kernel: fn(&[TwoBlocks], &mut [TwoBlocks]), right: &[f32], left: &mut [f32]) {
    blocks::zip(right, left, kernel)
}

fn map_blocks<F: Function>([first, second]: Parameters, blocks: &mut [Block]) {
    let parameters = [lanes([first; 8]), lanes([second; 8])];
    for block in blocks {
        *block = cast(F::evaluate(lanes(*block), parameters).raw);
    }
}

#[inline(always)]
fn combined<P: Pairwise>(left: TwoBlocks, right: TwoBlocks) -> TwoBlocks {
    let four = Both(Both(Quad));
    cast(P::evaluate(Lanes::new(four, cast(left)), Lanes::new(four, cast(right))).raw)
}

fn combine_blocks<P: Pairwise>(right: &[TwoBlocks], left: &mut [TwoBlocks]) {
    for (left, &right) in left.iter_mut().zip(right) {
        *left = combined::<P>(*left, right);
    }
}

fn combine_blocks_with<P: Pairwise>([right, _]: Parameters, left: &mut [TwoBlocks]) {
    for left in left {
        *left = combined::<P>(*left, [right; 16]);
    }
}
