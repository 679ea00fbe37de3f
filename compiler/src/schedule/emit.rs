//! Writes out the bands of each chain, and chooses the end of the scratch for each tensor.
//!
//! A chain that runs forward fills the bottom and empties the top, so the next one runs backward.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use qmote_format::Opcode;
use qmote_format::instructions::{Repeat, Test};

use super::chain::{Chain, Limits, Lines, Role, Tensor};
use super::split::{Layers, Part};
use crate::lower::{Instruction, Place, Program, copy_bytes};
use crate::plan::Plan;
use crate::plan::both_ends::{self, End};

struct Emitter<'a> {
    source: &'a Layers,
    program: Program,
    /// For each buffer of the source.
    ends: Vec<Option<End>>,
    /// By the buffer of their tensor, the rows that wait for a later step.
    kept: HashMap<usize, Place>,
}

/// The program with these parts, whose steps keep within `wanted` bytes where they can.
pub fn emit(source: &Layers, parts: &[Part], wanted: i64) -> (Program, Plan) {
    let mut program = Program { instructions: Vec::new(), ..source.program.clone() };
    program.features.retain(|(code, _)| Opcode::from_code(*code).is_none());
    let mut emitter =
        Emitter { source, ends: vec![None; program.buffers.len()], program, kept: HashMap::new() };
    // Where each instruction that runs whole goes.
    let mut positions = HashMap::new();
    for Part { instructions, is_chain, peak, .. } in parts {
        let from = emitter.choose_ends(instructions.clone());
        match source.chain(instructions.clone(), from == End::Bottom).filter(|_| *is_chain) {
            Some(chain) => emitter.chain(&chain, Limits { wanted, needed: wanted.max(*peak) }),
            None => {
                positions.insert(instructions.start, emitter.program.instructions.len());
                emitter.program.push(source.program.instructions[instructions.start].clone());
            }
        }
    }
    let Emitter { mut program, ends, .. } = emitter;
    renumber(&mut program, &positions);
    let plan = both_ends::plan(&program, &ends, source.target);
    (program, plan)
}

fn renumber(program: &mut Program, positions: &HashMap<usize, usize>) {
    program.probes.retain(|probe| positions.contains_key(&probe.instruction));
    program.probes.iter_mut().for_each(|probe| probe.instruction = positions[&probe.instruction]);
    for span in &mut program.loops {
        let [test, repeat] =
            [span.instructions.start(), span.instructions.end()].map(|it| positions[it]);
        span.instructions = test..=repeat;
        program.instructions[test].parameters_mut::<Test>().expect("it starts a loop").end =
            repeat as u32 + 1;
        program.instructions[repeat].parameters_mut::<Repeat>().expect("it ends one").start =
            test as u32;
    }
}

impl Emitter<'_> {
    /// Gives the end of the part's main input: the largest that it frees, or else the largest. Its
    /// results go to the other end.
    fn choose_ends(&mut self, part: Range<usize>) -> End {
        let Layers { program, lifetimes, .. } = self.source;
        let operands = program.instructions[part.clone()].iter().flat_map(Instruction::operands);
        let buffers = BTreeSet::from_iter(operands.filter_map(Place::buffer));
        let (inputs, others): (Vec<_>, Vec<_>) =
            buffers.into_iter().partition(|&it| lifetimes[it].first <= part.start);
        let weight = |&&it: &&usize| {
            program.buffers[it] * if lifetimes[it].last <= part.end { 4 } else { 1 }
        };
        let from =
            inputs.iter().max_by_key(weight).and_then(|&it| self.ends[it]).unwrap_or(End::Top);
        inputs.into_iter().for_each(|it| _ = self.ends[it].get_or_insert(from));
        let results = others.into_iter().filter(|&it| lifetimes[it].last > part.end);
        results.for_each(|it| self.ends[it] = Some(from.other()));
        from
    }

    fn chain(&mut self, chain: &Chain, limits: Limits) {
        // Padding is not always even, so a chain may need a little more to run backward.
        let looser = |it: &Limits| {
            Some(Limits {
                wanted: it.wanted + it.wanted / 256,
                needed: it.needed + it.needed / 128 + 8,
            })
        };
        let mut limits = std::iter::successors(Some(limits), looser);
        let steps = limits
            .find_map(|it| chain.steps(it, i64::MAX, &self.source.target))
            .expect("they have no end");
        let mut from = vec![0; chain.layers.len()];
        for to in steps.progress {
            self.step(chain, [&from, &to]);
            from = to;
        }
    }

    fn step(&mut self, chain: &Chain, [from, to]: [&[i64]; 2]) {
        let tensors = chain.tensors.iter().filter(|it| it.role == Role::Lines);
        let lines = tensors.filter_map(|it| Some((it, it.lines(chain, [from, to])?)));
        let buffers = Vec::from_iter(
            lines.map(|(it, lines)| LineBuffer::new(chain, it, lines, &mut self.program)),
        );
        for (index, layer) in chain.layers.iter().enumerate().filter(|(it, _)| from[*it] < to[*it])
        {
            let name = &layer.instruction.name;
            for buffer in buffers.iter().filter(|it| it.lines.layers[0] == index) {
                if let Some((kept, place)) = self.kept.remove(&buffer.tensor).zip(buffer.kept(0)) {
                    self.program.push(copy_bytes(kept, place, name));
                }
            }
            let rows = as_they_lie(chain, from[index]..to[index], layer.rows);
            let mut band = layer.band(rows, from[index], &mut self.program, &self.source.target);
            for place in band.operands_mut() {
                if let Place::Buffer { index, offset, bytes } = *place
                    && let Some(buffer) = buffers.iter().find(|it| it.tensor == index)
                {
                    *place = buffer.part(offset..offset + bytes);
                }
            }
            self.program.push(band);
            for buffer in buffers.iter().filter(|it| it.lines.layers[1] == index) {
                if let Some(place) = buffer.kept(1) {
                    let kept = self.program.buffer(place.bytes());
                    self.kept.insert(buffer.tensor, kept.clone());
                    self.program.push(copy_bytes(place, kept, name));
                }
            }
        }
    }
}

/// Rows or bytes of a chain, counted from the start of all `total`.
fn as_they_lie(chain: &Chain, range: Range<i64>, total: i64) -> Range<i64> {
    if chain.is_backward { total - range.end..total - range.start } else { range }
}

struct LineBuffer {
    /// The buffer that it stands for.
    tensor: usize,
    /// Its bytes count from the start of that.
    lines: Lines,
    place: Place,
}

impl LineBuffer {
    fn new(
        chain: &Chain,
        tensor: &Tensor,
        Lines { layers, bytes, kept }: Lines,
        program: &mut Program,
    ) -> Self {
        let [mut bytes, taken, left] = [bytes, kept[0].clone(), kept[1].clone()]
            .map(|it| as_they_lie(chain, it, tensor.bytes));
        // Each element keeps its alignment.
        bytes.start -= bytes.start % size_of::<i64>() as i64;
        let place = program.buffer((bytes.end - bytes.start) as usize);
        Self { tensor: tensor.buffer, lines: Lines { layers, bytes, kept: [taken, left] }, place }
    }

    fn part(&self, bytes: Range<usize>) -> Place {
        let start = bytes.start - self.lines.bytes.start as usize;
        self.place.part(start, bytes.len()).expect("it holds all that the step touches")
    }

    /// Where the rows from earlier steps go (0), or where those for later ones lie (1).
    fn kept(&self, which: usize) -> Option<Place> {
        let Range { start, end } = self.lines.kept[which];
        (start < end).then(|| self.part(start as usize..end as usize))
    }
}
