//! Gives each buffer a place in the scratch.
//!
//! It is greedy: each goes to the lowest offset that is free for its lifetime. Two orders are tried:
//! largest first, and outwards from the fullest moment, which suits a chain of layers. A program
//! with bands is planned [from both ends](both_ends) of the scratch instead.

pub mod both_ends;
mod occupancy;

use std::cmp::Reverse;

use qmote_format::bookkeeping_bytes;

use self::occupancy::{Occupancy, Slab};
use crate::lower::{Place, Program};
use crate::target::TargetSpec;

pub struct Plan {
    /// The offset of each buffer.
    pub offsets: Vec<usize>,
    /// The end of the highest buffer.
    pub bytes: usize,
    /// What lies before the scratch.
    pub state_bytes: usize,
}

impl Plan {
    /// One that has placed nothing yet.
    fn new(program: &Program, target: TargetSpec) -> Self {
        let (bytes, state_bytes) = (start(program), state_bytes(program, target));
        Self { offsets: vec![bytes; program.buffers.len()], bytes, state_bytes }
    }

    pub fn arena_bytes(&self) -> usize {
        self.state_bytes + self.bytes
    }
}

/// When a buffer is first and last in use. Time 0 is before the run; instruction `i` is time `i +
/// 1`.
#[derive(Clone, Copy)]
pub struct Lifetime {
    pub first: usize,
    pub last: usize,
}

/// The runtime keeps the start of the scratch for itself.
fn start(program: &Program) -> usize {
    bookkeeping_bytes(program.formulas.records.len(), program.inputs.len())
}

fn state_bytes(program: &Program, target: TargetSpec) -> usize {
    // A state of whole cache lines keeps the scratch behind it aligned.
    program.state_bytes().next_multiple_of(target.alignment)
}

/// The bytes of the arena that hold no buffer.
pub fn reserved_bytes(program: &Program, target: TargetSpec) -> usize {
    state_bytes(program, target) + start(program).next_multiple_of(target.alignment)
}

fn alignment(bytes: usize, of_target: usize) -> usize {
    if bytes >= of_target { of_target } else { size_of::<i64>() }
}

pub fn plan(program: &Program, target: TargetSpec) -> Plan {
    let lifetimes = lifetimes(program);
    let is_used = |&buffer: &usize| lifetimes[buffer].first <= lifetimes[buffer].last;
    let mut order = Vec::from_iter((0..lifetimes.len()).filter(is_used));
    order.sort_by_key(|&buffer| (Reverse(program.buffers[buffer]), buffer));
    let by_size = place(program, &lifetimes, &order, target);

    let fullest = fullest_time(program, &lifetimes, &order);
    order.sort_by_key(|&buffer| {
        let Lifetime { first, last } = lifetimes[buffer];
        first.saturating_sub(fullest).max(fullest.saturating_sub(last))
    });
    let outwards = place(program, &lifetimes, &order, target);

    if outwards.bytes < by_size.bytes { outwards } else { by_size }
}

/// When the most bytes of `buffers` are in use.
fn fullest_time(program: &Program, lifetimes: &[Lifetime], buffers: &[usize]) -> usize {
    let mut changes = vec![0_i64; program.instructions.len() + 3];
    for &buffer in buffers {
        changes[lifetimes[buffer].first] += program.buffers[buffer] as i64;
        changes[lifetimes[buffer].last + 1] -= program.buffers[buffer] as i64;
    }
    let in_use = changes.iter().scan(0, |bytes, change| {
        *bytes += change;
        Some(*bytes)
    });
    in_use.enumerate().max_by_key(|&(_, bytes)| bytes).map_or(0, |(time, _)| time)
}

/// Places the buffers of `order`, one after the other.
fn place(program: &Program, lifetimes: &[Lifetime], order: &[usize], target: TargetSpec) -> Plan {
    let mut occupancy = Occupancy::new(program.instructions.len() + 2);
    let mut plan = Plan::new(program, target);
    for &buffer in order {
        let (Lifetime { first, last }, bytes) = (lifetimes[buffer], program.buffers[buffer]);
        let alignment = alignment(bytes, target.alignment);
        // With its padding a buffer touches the next, and the two are one obstacle.
        let slabs = [Slab { times: first..last + 1, bytes: 0..bytes.next_multiple_of(alignment) }];
        let offset = occupancy.lowest(&slabs, start(program), alignment);
        occupancy.take(&slabs, offset);
        plan.offsets[buffer] = offset;
        plan.bytes = plan.bytes.max(offset + bytes);
    }
    plan
}

/// That of a buffer which is never used ends before it starts.
pub fn lifetimes(program: &Program) -> Vec<Lifetime> {
    let end = program.instructions.len() + 1;
    let mut lifetimes = vec![Lifetime { first: end, last: 0 }; program.buffers.len()];
    let mut touch = |place: &Place, time: usize| {
        if let Some(lifetime) = place.buffer().map(|buffer| &mut lifetimes[buffer]) {
            *lifetime = Lifetime { first: lifetime.first.min(time), last: time };
        }
    };
    program.inputs.iter().for_each(|port| touch(&port.place, 0));
    for (index, instruction) in program.instructions.iter().enumerate() {
        instruction.operands().for_each(|place| touch(place, index + 1));
    }
    program.outputs.iter().for_each(|port| touch(&port.place, end));

    // What a loop finds at its start must still be there for the next iteration.
    for span in &program.loops {
        let [test, repeat] = [span.instructions.start(), span.instructions.end()].map(|it| it + 1);
        for stack in span.stacks.iter().filter_map(Place::buffer) {
            lifetimes[stack].first = test;
        }
        let operands =
            program.instructions[span.instructions.clone()].iter().flat_map(|it| it.operands());
        for buffer in operands.filter_map(Place::buffer) {
            if let Lifetime { first, last } = &mut lifetimes[buffer]
                && *first <= test
            {
                *last = repeat.max(*last);
            }
        }
    }
    lifetimes
}
