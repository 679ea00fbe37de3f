//! Plans a program with bands, in which a tensor grows or shrinks by a band at a time.
//!
//! Each tensor leans on one end of the scratch, and only the bytes nearest that end are in use for
//! all of its life. So a layer's output can grow into the place that its input gives up:
//!
//! ```text
//! top     IIIIIIIIIIIIIIII    ....oooooooo     I  the first layer's input
//!         IIIIIIII....OOOOOOOOOOOO....oooo     O  its output, and the second one's input
//! bottom  ....OOOOOOOOOOOOOOOOOOOOOOOO....     o  the second one's output
//!         time ->
//! ```

use std::cmp::Reverse;

use super::occupancy::{Occupancy, Slab};
use super::{Lifetime, Plan, alignment, lifetimes, start};
use crate::lower::{Place, Program};
use crate::target::TargetSpec;

/// The end of the scratch that a buffer leans on.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Bottom,
    Top,
}

impl End {
    pub fn other(self) -> Self {
        if self == Self::Top { Self::Bottom } else { Self::Top }
    }
}

struct Shape {
    buffer: usize,
    /// `None` for workspace and line buffers, which fill the gap between the others.
    end: Option<End>,
    lifetime: Lifetime,
    bytes: usize,
    slabs: Vec<Slab>,
}

/// `ends` has the end of each buffer that has one.
pub fn plan(program: &Program, ends: &[Option<End>], target: TargetSpec) -> Plan {
    let mut shapes = shapes(program, ends);
    let least = start(program) + peak(&shapes, program.instructions.len());
    let orders: [fn(&Shape) -> [usize; 2]; 3] = [
        |it| [it.end.map_or(usize::MAX, |_| it.lifetime.first), !it.bytes],
        |it| {
            [it.end.map_or(usize::MAX, |_| !(1 + it.lifetime.last - it.lifetime.first)), !it.bytes]
        },
        |it| [!it.bytes, it.lifetime.first],
    ];
    let plans = orders.map(|key| {
        shapes.sort_by_key(|it| (key(it), Reverse(it.buffer)));
        tightest(least, |top| place(program, &shapes, top, target))
    });
    plans.into_iter().min_by_key(|plan| plan.bytes).expect("there are three")
}

/// The plan with about the lowest top from `least` on.
fn tightest(least: usize, place: impl Fn(usize) -> Option<Plan>) -> Plan {
    let (mut too_low, mut slack) = (least, least / 256 + 8);
    let mut best = loop {
        match place(least + slack) {
            Some(plan) => break plan,
            None => (too_low, slack) = (least + slack, 3 * slack),
        }
    };
    while best.bytes > too_low + least / 512 + 8 {
        let top = too_low.midpoint(best.bytes);
        match place(top) {
            Some(plan) => best = plan,
            None => too_low = top,
        }
    }
    best
}

/// Places each buffer as near its end as it goes, if all then lie below `top`.
fn place(program: &Program, shapes: &[Shape], top: usize, target: TargetSpec) -> Option<Plan> {
    let mut occupancy = Occupancy::new(program.instructions.len() + 2);
    let (mut plan, start) = (Plan::new(program, target), start(program));
    for Shape { buffer, end, bytes, slabs, .. } in shapes {
        let (alignment, last) = (alignment(*bytes, target.alignment), top.checked_sub(*bytes)?);
        let offset = match end {
            Some(End::Top) => occupancy.highest(slabs, last, alignment)?,
            _ => occupancy.lowest(slabs, start, alignment),
        };
        (start..=last).contains(&offset).then(|| occupancy.take(slabs, offset))?;
        (plan.offsets[*buffer], plan.bytes) = (offset, plan.bytes.max(offset + bytes));
    }
    Some(plan)
}

fn shapes(program: &Program, ends: &[Option<End>]) -> Vec<Shape> {
    let end_of = |buffer: usize| ends.get(buffer).copied().flatten();
    // For each buffer: when it is touched, and how far from its end.
    let mut touches = vec![Vec::new(); program.buffers.len()];
    let mut touch = |place: &Place, time: usize| {
        if let Place::Buffer { index, offset, bytes } = *place {
            let depth = match end_of(index) {
                Some(End::Top) => program.buffers[index] - offset,
                _ => offset + bytes,
            };
            touches[index].push((time, depth));
        }
    };
    program.inputs.iter().for_each(|port| touch(&port.place, 0));
    for (time, instruction) in (1..).zip(&program.instructions) {
        instruction.operands().for_each(|place| touch(place, time));
    }
    program.outputs.iter().for_each(|port| touch(&port.place, program.instructions.len() + 1));

    let all = lifetimes(program).into_iter().zip(touches).enumerate();
    let used = all.filter(|(_, (_, touches))| !touches.is_empty());
    let shapes = used.map(|(buffer, (lifetime, touches))| {
        let (end, bytes) = (end_of(buffer), program.buffers[buffer]);
        let is_in_loop = |&(time, _): &(usize, usize)| {
            program.loops.iter().any(|it| it.instructions.contains(&time.wrapping_sub(1)))
        };
        let slabs = match end.filter(|_| !touches.iter().any(is_in_loop)) {
            Some(end) => staircase(touches, end, bytes),
            None => vec![Slab { times: lifetime.first..lifetime.last + 1, bytes: 0..bytes }],
        };
        Shape { buffer, end, lifetime, bytes, slabs }
    });
    shapes.collect()
}

/// A byte is in use from the first to the last time that it or a deeper one is touched.
fn staircase(mut touches: Vec<(usize, usize)>, end: End, bytes: usize) -> Vec<Slab> {
    touches.sort_by_key(|&(_, depth)| Reverse(depth));
    let (mut slabs, [mut first, mut last]) = (Vec::new(), [usize::MAX, 0]);
    for (index, &(time, deep)) in touches.iter().enumerate() {
        let shallow = touches.get(index + 1).map_or(0, |&(_, depth)| depth);
        (first, last) = (first.min(time), last.max(time));
        let bytes = if end == End::Top { bytes - deep..bytes - shallow } else { shallow..deep };
        slabs.extend((shallow < deep).then_some(Slab { times: first..last + 1, bytes }));
    }
    slabs
}

/// The most bytes that are in use at once.
fn peak(shapes: &[Shape], instructions: usize) -> usize {
    let mut changes = vec![0; instructions + 3];
    for Slab { times, bytes } in shapes.iter().flat_map(|shape| &shape.slabs) {
        changes[times.start] += bytes.len() as i64;
        changes[times.end] -= bytes.len() as i64;
    }
    let in_use = changes.iter().scan(0, |bytes, change| {
        *bytes += change;
        Some(*bytes as usize)
    });
    in_use.max().unwrap_or(0)
}
