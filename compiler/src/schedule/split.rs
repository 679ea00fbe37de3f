//! Splits a program into chains and whole instructions, at the least cost for a limit on memory.

use std::ops::Range;

use super::chain::{Chain, Limits, Surroundings};
use super::layer::Layer;
use crate::lower::Program;
use crate::plan::{Lifetime, lifetimes};
use crate::target::TargetSpec;

/// The most instructions in a chain.
pub const LONGEST_CHAIN: usize = 32;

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
        let mut best = vec![None::<([i64; 2], Part)>; self.layers.len() + 1];
        for start in 0..self.layers.len() {
            let before =
                if start == 0 { Some([0; 2]) } else { best[start].as_ref().map(|it| it.0) };
            let Some([excess, overhead]) = before else { continue };
            for part in self.parts_from(start, limits, longest) {
                let more =
                    if part.peak > limits.wanted { part.instructions.len() as i64 } else { 0 };
                let (total, known) =
                    ([excess + more, overhead + part.overhead], &mut best[part.instructions.end]);
                if known.as_ref().is_none_or(|it| total < it.0) {
                    *known = Some((total, part));
                }
            }
        }
        let (mut parts, mut end) = (Vec::new(), self.layers.len());
        while end > 0 {
            let (_, part) = best[end].take()?;
            end = part.instructions.start;
            parts.push(part);
        }
        parts.reverse();
        Some(parts)
    }

    fn parts_from(&self, start: usize, limits: Limits, longest: usize) -> Vec<Part> {
        let (Limits { wanted, needed }, whole) = (limits, self.whole(start));
        let mut parts = Vec::from_iter((whole.peak <= needed).then_some(whole));
        for end in (start + 1..=self.layers.len()).take(longest) {
            let fits_whole = self.in_use[start..end].iter().all(|[_, during]| *during <= wanted);
            let after = self.in_use.get(end).map_or(0, |[before, _]| *before);
            if fits_whole || after > needed {
                continue;
            }
            let Some(chain) = self.chain(start..end, false) else { break };
            parts.extend(chain.steps(limits, &self.target).map(|steps| Part {
                instructions: start..end,
                is_chain: true,
                peak: steps.peak,
                overhead: steps.overhead.max(1),
            }));
        }
        parts
    }
}
