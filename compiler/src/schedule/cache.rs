//! Bands for speed. A chain keeps its inner tensors in the cache, and reads its weights in each step.

use super::Scheduled;
use super::chain::{Limits, Role};
use super::emit::emit;
use super::split::{LONGEST_CHAIN, Layers, Part};
use crate::lower::Place;

/// The bytes of inner tensors that a chain must have for each byte of weights that it reads again.
const WORTH: i64 = 4;

/// Bounds the search, whose time goes with the instructions and the square of the longest chain.
const EFFORT: usize = 200_000;

/// Chains that bring the bytes in use down to about `cache`, where that pays.
pub fn keep_within(layers: &Layers, cache: usize, whole: Scheduled) -> Scheduled {
    // Inputs are in use and yet not in the way. Smaller bands than these were no faster.
    let inputs: usize = layers.program.inputs.iter().map(|port| port.place.bytes()).sum();
    let wanted = (cache.max(inputs + inputs / 2) as i64).max(layers.peak() / 5);
    let limits = Limits { wanted, needed: layers.peak().max(wanted) };
    let longest = (EFFORT / layers.program.instructions.len().max(1)).isqrt().min(LONGEST_CHAIN);
    let mut parts = Vec::new();
    for part in layers.split(limits, longest).unwrap_or_default() {
        match part.is_chain && pays(layers, &part, limits) {
            true => parts.push(part),
            false => parts.extend(part.instructions.map(|it| layers.whole(it))),
        }
    }
    let banded = parts.iter().any(|part| part.is_chain).then(|| emit(layers, &parts, wanted));
    banded.filter(|it| it.1.bytes <= whole.1.bytes).unwrap_or(whole)
}

fn pays(layers: &Layers, part: &Part, limits: Limits) -> bool {
    layers.chain(part.instructions.clone(), false).is_some_and(|chain| {
        let inner: i64 =
            chain.tensors.iter().filter(|it| it.role == Role::Lines).map(|it| it.bytes).sum();
        let operands = chain.layers.iter().flat_map(|layer| &layer.instruction.inputs);
        let weights: usize = operands.filter(|it| it.buffer().is_none()).map(Place::bytes).sum();
        let steps = chain.steps(limits, i64::MAX, &layers.target);
        steps.is_some_and(|it| inner > WORTH * (weights * it.progress.len()) as i64)
    })
}
