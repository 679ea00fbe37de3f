//! Splits a program into chains and whole instructions, at the least cost for a limit on memory.

use std::ops::Range;

use super::chain::{Chain, Limits, Surroundings};
use super::layer::Layer;
use crate::lower::Program;
use crate::plan::{Lifetime, lifetimes};
use crate::target::TargetSpec;

/// The most instructions in a chain.
pub const LONGEST_CHAIN: usize = 64;

/// A program whose instructions all run whole, and what bands could make of it.
pub struct Layers {
    pub program: Program,
    pub target: TargetSpec,
    pub lifetimes: Vec<Lifetime>,
    /// `None` for an instruction that must run whole.
    layers: Vec<Option<Layer>>,
    /// For each instruction, the bytes in use just before it, and while it runs whole.
    in_use: Vec<[i64; 2]>,
}

/// Consecutive instructions.
#[derive(Clone, PartialEq)]
pub struct Part {
    pub instructions: Range<usize>,
    /// If not, it is one instruction that runs whole.
    pub is_chain: bool,
    /// The most bytes in use.
    pub peak: i64,
    pub overhead: i64,
}

impl Layers {
    pub fn new(mut program: Program, target: TargetSpec) -> Self {
        let (count, mut layers) = (program.instructions.len(), Vec::new());
        for (index, instruction) in program.instructions.clone().iter().enumerate() {
            let is_in_loop = program.loops.iter().any(|it| it.instructions.contains(&index));
            layers.push(if is_in_loop { None } else { Layer::new(instruction, &mut program) });
        }
        let mut lifetimes = lifetimes(&program);
        let (mut starting, mut ending) = (vec![0; count + 2], vec![0; count + 2]);
        for (lifetime, &bytes) in lifetimes.iter().zip(&program.buffers) {
            if lifetime.first <= lifetime.last {
                starting[lifetime.first] += bytes as i64;
                ending[lifetime.last] += bytes as i64;
            }
        }
        let in_use = (0..count).scan(0, |bytes, time| {
            *bytes += starting[time] - ending[time];
            Some([*bytes, *bytes + starting[time + 1]])
        });
        // Only the banded form of a layer may have a second output.
        for (time, layer) in (1..).zip(&layers) {
            if let Some(buffer) = layer.as_ref().and_then(|it| it.instruction.outputs[1].buffer()) {
                lifetimes[buffer] = Lifetime { first: time, last: time };
            }
        }
        Self { in_use: in_use.collect(), program, target, lifetimes, layers }
    }

    /// The most bytes in use if everything runs whole.
    pub fn peak(&self) -> i64 {
        self.in_use.iter().map(|[_, during]| *during).max().unwrap_or(0)
    }

    pub fn whole(&self, instruction: usize) -> Part {
        let ([_, peak], instructions) = (self.in_use[instruction], instruction..instruction + 1);
        Part { instructions, is_chain: false, peak, overhead: 0 }
    }

    pub fn chain(&self, instructions: Range<usize>, is_backward: bool) -> Option<Chain<'_>> {
        let (start, buffers) = (instructions.start, &self.program.buffers[..]);
        let around = Surroundings {
            buffers,
            lifetimes: &self.lifetimes,
            start,
            in_use: self.in_use[start][0],
        };
        let layers = self.layers[instructions].iter().map(Option::as_ref).collect::<Option<_>>()?;
        Some(Chain::new(layers, around, is_backward))
    }

    /// The cheapest parts that keep within `limits`, of which none is longer than `longest`.
    pub fn split(&self, limits: Limits, longest: usize) -> Option<Vec<Part>> {
        // For each number of instructions: the fewest of them in parts that take more than is wanted,
        // the least overhead, and the last part that gives those.
        let mut best = vec![Some(([0; 2], None::<Part>))];
        for end in 1..=self.layers.len() {
            let mut found = None::<([i64; 2], Option<Part>)>;
            let chains = self.starts(end, limits, longest).map(|start| (start, true));
            for (start, is_chain) in [(end - 1, false)].into_iter().chain(chains) {
                let Some(([excess, overhead], _)) = best[start] else { continue };
                let most = match found {
                    Some(([fewest, _], _)) if fewest < excess => continue,
                    Some(([fewest, least], _)) if fewest == excess => least - overhead - 1,
                    _ => i64::MAX,
                };
                let whole = || Some(self.whole(start)).filter(|it| it.peak <= limits.needed);
                let part = if is_chain { self.banded(start..end, limits, most) } else { whole() };
                let Some(part) = part else { continue };
                let more =
                    if part.peak > limits.wanted { part.instructions.len() as i64 } else { 0 };
                let total = [excess + more, overhead + part.overhead];
                if found.as_ref().is_none_or(|it| total < it.0) {
                    found = Some((total, Some(part)));
                }
            }
            best.push(found);
        }
        let (mut parts, mut end) = (Vec::new(), self.layers.len());
        while end > 0 {
            let part = best[end].take()?.1?;
            end = part.instructions.start;
            parts.push(part);
        }
        parts.reverse();
        Some(parts)
    }

    /// Whether [`split`](Self::split) finds anything within `limit`. It is faster.
    pub fn can_split(&self, limit: i64) -> bool {
        let mut is_reached = vec![true];
        for end in 1..=self.layers.len() {
            let fits = |start: usize| {
                is_reached[start] && self.banded(start..end, limit.into(), i64::MAX).is_some()
            };
            let fits_whole = is_reached[end - 1] && self.whole(end - 1).peak <= limit;
            is_reached.push(fits_whole || self.starts(end, limit.into(), LONGEST_CHAIN).any(fits));
        }
        is_reached[self.layers.len()]
    }

    /// Where a chain that ends at `end` can start and be of use, the nearest first.
    fn starts(&self, end: usize, limits: Limits, longest: usize) -> impl Iterator<Item = usize> {
        let after = self.in_use.get(end).map_or(0, |[before, _]| *before);
        let starts = (0..end).rev().take(if after <= limits.needed { longest } else { 0 });
        let starts = starts.take_while(|&start| self.layers[start].is_some());
        starts.skip_while(move |&start| self.whole(start).peak <= limits.wanted)
    }

    /// These instructions as a chain, if its overhead is at `most` this.
    fn banded(&self, instructions: Range<usize>, limits: Limits, most: i64) -> Option<Part> {
        let steps = (most > 0).then(|| self.chain(instructions.clone(), false))??.steps(
            limits,
            most,
            &self.target,
        )?;
        Some(Part {
            instructions,
            is_chain: true,
            peak: steps.peak,
            overhead: steps.overhead.max(1),
        })
    }
}
