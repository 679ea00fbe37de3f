//! Orders independent branches so that the fewest bytes are in use at the peak.
//!
//! It is a beam search over the sets of instructions that can have run. That is exact for a few
//! branches, and a chain of layers has only one such set of each size.

use std::collections::HashMap;
use std::rc::Rc;

use qmote_format::Opcode;

use crate::lower::{Instruction, Place, Program};

/// The product of the beam's width and the number of instructions.
const EFFORT: usize = 1 << 15;
/// From each set, it tries the first so many instructions that can run.
const CHOICES: usize = 8;

/// What the search knows of an instruction.
#[derive(Default)]
struct Task {
    /// The instructions that must run before it.
    needs: Vec<usize>,
    /// Each buffer that it touches, once.
    buffers: Vec<usize>,
    /// The buffer that it can write its output over.
    overwrites: Option<usize>,
}

struct Search<'a> {
    program: &'a Program,
    tasks: Vec<Task>,
    /// For each buffer, the instructions that touch it.
    users: Vec<Vec<usize>>,
    /// For each buffer, whether it is in use before the run, and after it.
    is_port: Vec<[bool; 2]>,
}

/// Some instructions that have run.
#[derive(Clone, Default)]
struct Prefix {
    has_run: Vec<u64>,
    in_use: usize,
    peak: usize,
    /// The last, and what came before it.
    last: Option<(usize, Rc<Prefix>)>,
}

impl Prefix {
    fn has(&self, task: usize) -> bool {
        self.has_run[task / 64] >> (task % 64) & 1 == 1
    }
}

/// The program in an order with a lower peak, if one is found.
pub fn for_lower_peak(program: &Program) -> Option<Program> {
    let count = program.instructions.len();
    let steers =
        |it: &Instruction| matches!(it.opcode, Opcode::Test | Opcode::Measure | Opcode::Reserve);
    if !(2..=EFFORT / 16).contains(&count) || program.instructions.iter().any(steers) {
        return None;
    }
    let search = Search::new(program);
    let in_use = program.inputs.iter().map(|port| port.place.bytes()).sum();
    let empty =
        Rc::new(Prefix { has_run: vec![0; count.div_ceil(64)], in_use, ..Prefix::default() });
    let mut present = Prefix::clone(&empty);
    (0..count).for_each(|task| search.run(&mut present, task));

    let mut beam = vec![empty];
    for _ in 0..count {
        beam = search.widen(&beam, present.peak);
        beam.truncate((EFFORT / count).min(128));
    }
    let steps = std::iter::successors(beam.first()?.last.as_ref(), |(_, it)| it.last.as_ref());
    let mut order = Vec::from_iter(steps.map(|&(task, _)| task));
    order.reverse();

    let mut ordered = program.clone();
    ordered.instructions = order.iter().map(|&task| program.instructions[task].clone()).collect();
    let positions = crate::graph::inverse(&order);
    ordered.probes.iter_mut().for_each(|probe| probe.instruction = positions[probe.instruction]);
    ordered.probes.sort_by_key(|probe| probe.instruction);
    Some(ordered)
}

impl<'a> Search<'a> {
    fn new(program: &'a Program) -> Self {
        let mut users = vec![Vec::new(); program.buffers.len()];
        let (mut writers, mut tasks) = (users.clone(), Vec::new());
        for (index, instruction) in program.instructions.iter().enumerate() {
            let mut buffers = Vec::from_iter(instruction.operands().filter_map(Place::buffer));
            buffers.sort_unstable();
            buffers.dedup();
            // The state changes last, so that a failed run leaves it alone.
            let needs = match instruction.opcode {
                Opcode::Store => Vec::from_iter(0..index),
                _ => buffers.iter().flat_map(|&buffer| writers[buffer].last().copied()).collect(),
            };
            buffers.iter().for_each(|&buffer| users[buffer].push(index));
            for buffer in instruction.outputs.iter().filter_map(Place::buffer) {
                writers[buffer].push(index);
            }
            let first = instruction.inputs.first().and_then(Place::buffer);
            let overwrites = first.filter(|_| instruction.opcode.description().in_place);
            tasks.push(Task { needs, buffers, overwrites });
        }
        let mut is_port = vec![[false; 2]; users.len()];
        for (side, ports) in [&program.inputs, &program.outputs].into_iter().enumerate() {
            ports.iter().filter_map(|it| it.place.buffer()).for_each(|it| is_port[it][side] = true);
        }
        Self { program, tasks, users, is_port }
    }

    fn run(&self, prefix: &mut Prefix, task: usize) {
        let (Task { buffers, overwrites, .. }, sizes) = (&self.tasks[task], &self.program.buffers);
        let is_new = |&&it: &&usize| !self.is_port[it][0] && self.users[it][0] == task;
        prefix.in_use += buffers.iter().filter(is_new).map(|&it| sizes[it]).sum::<usize>();
        prefix.has_run[task / 64] |= 1 << (task % 64);
        let ends =
            |&it: &usize| !self.is_port[it][1] && self.users[it].iter().all(|&it| prefix.has(it));
        let shared = overwrites.filter(ends).map_or(0, |it| sizes[it]);
        let freed: usize = buffers.iter().copied().filter(ends).map(|it| sizes[it]).sum();
        (prefix.peak, prefix.in_use) =
            (prefix.peak.max(prefix.in_use - shared), prefix.in_use - freed);
    }

    /// The sets with one more instruction whose peak is below `bound`, the best first.
    fn widen(&self, beam: &[Rc<Prefix>], bound: usize) -> Vec<Rc<Prefix>> {
        let (mut wider, mut positions) = (Vec::<Prefix>::new(), HashMap::new());
        for prefix in beam {
            let can_run = |&task: &usize| {
                !prefix.has(task) && self.tasks[task].needs.iter().all(|&it| prefix.has(it))
            };
            for task in (0..self.tasks.len()).filter(can_run).take(CHOICES) {
                let mut next =
                    Prefix { last: Some((task, prefix.clone())), ..Prefix::clone(prefix) };
                self.run(&mut next, task);
                let position = *positions.entry(next.has_run.clone()).or_insert(wider.len());
                match wider.get_mut(position) {
                    Some(known) if known.peak > next.peak => *known = next,
                    Some(_) => {}
                    None => wider.push(next),
                }
            }
        }
        wider.retain(|it| it.peak < bound);
        wider.sort_by_key(|it| (it.peak, it.in_use));
        wider.into_iter().map(Rc::new).collect()
    }
}
