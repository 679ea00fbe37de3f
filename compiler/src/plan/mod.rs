//! Gives each buffer a place in the scratch.
//!
//! An instruction that can work in place takes over its input's buffer if nothing reads that later.
//! The rest is greedy: each goes to the lowest offset that is free for its lifetime. Two orders are
//! tried: largest first, and outwards from the fullest moment, which suits a chain of layers.

mod occupancy;

use std::cmp::Reverse;

use qmote_format::bookkeeping_bytes;

use self::occupancy::Occupancy;
use crate::lower::{Place, Program};
use crate::target::TargetSpec;

pub struct Plan {
    /// The offset of each buffer.
    pub offsets: Vec<usize>,
    /// The end of the highest buffer.
    pub bytes: usize,
}

/// When a buffer is first and last in use. Time 0 is before the run; instruction `i` is time `i +
/// 1`.
#[derive(Clone, Copy)]
struct Lifetime {
    first: usize,
    last: usize,
}

pub fn plan(program: &Program, target: TargetSpec) -> Plan {
    // The runtime keeps the start of the scratch for itself.
    let start = bookkeeping_bytes(program.formulas.records.len(), program.inputs.len());
    let alignment = target.alignment;
    let mut lifetimes = lifetimes(program);
    let owners = share_in_place(program, &mut lifetimes);

    let mut order: Vec<usize> =
        (0..owners.len()).filter(|&buffer| owners[buffer] == buffer).collect();
    order.sort_by_key(|&buffer| (Reverse(program.buffers[buffer]), buffer));
    let by_size = place(program, &lifetimes, &order, start, alignment);

    let fullest = fullest_time(program, &lifetimes, &order);
    order.sort_by_key(|&buffer| {
        let Lifetime { first, last } = lifetimes[buffer];
        first.saturating_sub(fullest).max(fullest.saturating_sub(last))
    });
    let outwards = place(program, &lifetimes, &order, start, alignment);

    let Plan { offsets, bytes } = if outwards.bytes < by_size.bytes { outwards } else { by_size };
    Plan { offsets: owners.iter().map(|&owner| offsets[owner]).collect(), bytes }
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
fn place(
    program: &Program,
    lifetimes: &[Lifetime],
    order: &[usize],
    start: usize,
    alignment: usize,
) -> Plan {
    let mut occupancy = Occupancy::new(program.instructions.len() + 2);
    let mut plan = Plan { offsets: vec![start; lifetimes.len()], bytes: start };
    for &buffer in order {
        let (Lifetime { first, last }, bytes) = (lifetimes[buffer], program.buffers[buffer]);
        let alignment = if bytes >= alignment { alignment } else { size_of::<i64>() };
        // With its padding a buffer touches the next, and the two are one obstacle.
        let offset =
            occupancy.take(first..last + 1, start, bytes.next_multiple_of(alignment), alignment);
        plan.offsets[buffer] = offset;
        plan.bytes = plan.bytes.max(offset + bytes);
    }
    plan
}

fn lifetimes(program: &Program) -> Vec<Lifetime> {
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

/// For each buffer, the one whose place it uses. That one's lifetime grows to cover both.
fn share_in_place(program: &Program, lifetimes: &mut [Lifetime]) -> Vec<usize> {
    let mut owners: Vec<usize> = (0..program.buffers.len()).collect();
    for (index, instruction) in program.instructions.iter().enumerate() {
        let in_place = instruction.opcode.description().in_place;
        let (true, [Place::Buffer { index: output, bytes, .. }, _], [first, others @ ..]) =
            (in_place, &instruction.outputs, &instruction.inputs[..])
        else {
            continue;
        };
        let Some(input) = first.buffer() else { continue };
        let owner = owners[input];
        let is_whole = *first == Place::Buffer { index: input, offset: 0, bytes: *bytes };
        let is_shared = others.iter().any(|other| other.buffer() == Some(input));
        if is_whole && !is_shared && lifetimes[owner].last == index + 1 {
            owners[*output] = owner;
            lifetimes[owner].last = lifetimes[*output].last;
        }
    }
    owners
}
