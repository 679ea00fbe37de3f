//! Consecutive layers that take turns, a band at a time.
//!
//! In each *step* the last layer advances, and each earlier one as far as later ones need. No row is
//! computed twice: a tensor within the chain lives in a line buffer, which keeps the rows that are
//! still to be read from one step to the next.

use std::ops::Range;

use super::layer::{Layer, Reach, copy_cost};
use crate::plan::Lifetime;
use crate::target::TargetSpec;

const MOST_STEPS: usize = 256;

/// How much of a buffer a chain holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// All of it, throughout.
    Whole,
    /// What is still to be read of the largest input that nothing needs afterwards.
    Shrinking,
    /// What has been written of the largest result.
    Growing,
    /// A few rows.
    Lines,
}

pub struct Tensor {
    pub buffer: usize,
    pub bytes: i64,
    pub role: Role,
    /// Whether it is in use before the chain.
    is_input: bool,
    /// Each layer that touches it, in order.
    reaches: Vec<(usize, Reach)>,
}

/// The rows that each layer has computed.
pub type Progress = Vec<i64>;

/// A line buffer in one step.
pub struct Lines {
    /// The first and the last layer that touch it.
    pub layers: [usize; 2],
    /// The bytes of the tensor that it holds.
    pub bytes: Range<i64>,
    /// Those that it takes from earlier steps, and those that it leaves to later ones.
    pub kept: [Range<i64>; 2],
}

/// The most bytes in use.
#[derive(Clone, Copy, PartialEq)]
pub struct Limits {
    /// For every step that can keep within it.
    pub wanted: i64,
    /// For the others.
    pub needed: i64,
}

impl From<i64> for Limits {
    fn from(limit: i64) -> Self {
        Self { wanted: limit, needed: limit }
    }
}

/// The steps of a chain.
#[derive(Clone, Default)]
pub struct Steps {
    /// After each.
    pub progress: Vec<Progress>,
    /// The most bytes in use, those of other buffers included.
    pub peak: i64,
    /// What it costs more than the layers would if they ran whole.
    pub overhead: i64,
}

pub struct Chain<'a> {
    pub layers: Vec<&'a Layer>,
    pub tensors: Vec<Tensor>,
    /// Whether it runs from the last row to the first. Rows and bytes then count from the end.
    pub is_backward: bool,
    /// The bytes of the buffers that it does not touch.
    others: i64,
    /// For each layer: a reach of its own, and that of a later layer which must wait for it.
    hazards: Vec<Vec<(Reach, usize, Reach)>>,
}

/// What a chain is told of the program around it.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub buffers: &'a [usize],
    pub lifetimes: &'a [Lifetime],
    /// The index of its first instruction.
    pub start: usize,
    /// The bytes that are in use just before that.
    pub in_use: i64,
}

fn length(bytes: &Range<i64>) -> i64 {
    (bytes.end - bytes.start).max(0)
}

impl Tensor {
    /// The first byte that a layer has yet to touch, or to read if `only_reads`.
    fn next_byte(&self, chain: &Chain, progress: &[i64], only_reads: bool) -> i64 {
        let reaches = self.reaches.iter().filter(|(_, it)| !(only_reads && it.writes));
        let rest = reaches.map(|(layer, it)| (it, progress[*layer]..chain.layers[*layer].rows));
        let starts =
            rest.filter(|(_, rows)| !rows.is_empty()).map(|(it, rows)| it.bytes(&rows).start);
        starts.min().unwrap_or(self.bytes)
    }

    /// The end of what has been touched.
    fn end(&self, progress: &[i64]) -> i64 {
        let started = self.reaches.iter().filter(|(layer, _)| progress[*layer] > 0);
        started.map(|(layer, it)| it.bytes(&(0..progress[*layer])).end).max().unwrap_or(0)
    }

    fn kept(&self, chain: &Chain, progress: &[i64]) -> Range<i64> {
        self.next_byte(chain, progress, true)..self.end(progress)
    }

    /// Its line buffer in a step, unless no layer touches it then.
    pub fn lines(&self, chain: &Chain, [from, to]: [&[i64]; 2]) -> Option<Lines> {
        let active = self.reaches.iter().filter(|(layer, _)| from[*layer] < to[*layer]);
        let layers = [active.clone().next()?.0, active.clone().next_back()?.0];
        let kept = [from, to].map(|progress| self.kept(chain, progress));
        let touched = active.map(|(layer, it)| it.bytes(&(from[*layer]..to[*layer])));
        let held = touched.chain(kept.clone()).filter(|bytes| !bytes.is_empty());
        let bytes = held.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        Some(Lines { layers, bytes, kept })
    }
}

impl<'a> Chain<'a> {
    pub fn new(layers: Vec<&'a Layer>, around: Surroundings, is_backward: bool) -> Self {
        let mut tensors = Vec::<Tensor>::new();
        let mut hazards = vec![Vec::new(); layers.len()];
        for (index, layer) in layers.iter().enumerate() {
            for reach in &layer.reaches {
                let (buffer, bytes) = (reach.buffer, around.buffers[reach.buffer] as i64);
                let reach =
                    if is_backward { reach.mirrored(layer.rows, bytes) } else { reach.clone() };
                let position =
                    tensors.iter().position(|it| it.buffer == buffer).unwrap_or_else(|| {
                        let Lifetime { first, last } = around.lifetimes[buffer];
                        let is_input = first <= around.start;
                        let role = match [is_input, last > around.start + layers.len()] {
                            [true, true] => Role::Whole,
                            [true, false] => Role::Shrinking,
                            [false, true] => Role::Growing,
                            [false, false] => Role::Lines,
                        };
                        tensors.push(Tensor { buffer, bytes, role, is_input, reaches: Vec::new() });
                        tensors.len() - 1
                    });
                let tensor = &mut tensors[position];
                for (earlier, other) in &tensor.reaches {
                    if *earlier < index && (other.writes || reach.writes) {
                        hazards[*earlier].push((other.clone(), index, reach.clone()));
                    }
                }
                if reach.stride == 0 && tensor.role == Role::Lines {
                    tensor.role = Role::Whole;
                }
                tensor.reaches.push((index, reach));
            }
        }
        // Only one tensor can lean on each end of the scratch.
        for role in [Role::Shrinking, Role::Growing] {
            let mut rivals = Vec::from_iter(tensors.iter_mut().filter(|it| it.role == role));
            rivals.sort_by_key(|it| (it.bytes, it.buffer));
            rivals.into_iter().rev().skip(1).for_each(|it| it.role = Role::Whole);
        }
        let inputs: i64 = tensors.iter().filter(|it| it.is_input).map(|it| it.bytes).sum();
        Self { layers, tensors, is_backward, others: around.in_use - inputs, hazards }
    }

    fn last_rows(&self) -> i64 {
        self.layers[self.layers.len() - 1].rows
    }

    /// How far all layers must be for the last one to have computed `rows`. While that number is not
    /// positive, only earlier layers run.
    fn progress(&self, rows: i64) -> Progress {
        let (mut progress, last) = (vec![0; self.layers.len()], self.last_rows());
        for (index, layer) in self.layers.iter().enumerate().rev() {
            let needed = self.hazards[index].iter().map(|(own, later, theirs)| {
                let is_idle = progress[*later] <= 0 && (theirs.stride == 0 || own.stride == 0);
                if is_idle { i64::MIN } else { own.rows_before(theirs.end(progress[*later])) }
            });
            // A layer that none waits for keeps pace with the last.
            let share = -(-rows * layer.rows).div_euclid(last);
            let needed = needed.max().filter(|_| rows < last).unwrap_or(share);
            progress[index] = needed.clamp(-4 * layer.rows, layer.rows);
        }
        progress.into_iter().map(|rows| rows.max(0)).collect()
    }

    /// The most bytes in use during one step, and its overhead.
    fn measure(&self, [from, to]: [&[i64]; 2], target: &TargetSpec) -> [i64; 2] {
        let count = self.layers.len();
        // How the bytes in use change before each layer, and what is copied just before or after it.
        let (mut changes, mut copied) = (vec![0; count + 1], vec![0; count]);
        let (mut in_use, mut overhead) = (self.others, 0);
        for tensor in &self.tensors {
            let active = tensor.reaches.iter().map(|it| it.0).filter(|&it| from[it] < to[it]);
            let (first, last) = (active.clone().min().unwrap_or(0), active.max().unwrap_or(0));
            let [before, during, after] = match tensor.role {
                Role::Whole => [tensor.bytes; 3],
                Role::Shrinking => {
                    [from, from, to].map(|it| tensor.bytes - tensor.next_byte(self, it, false))
                }
                Role::Growing => [from, to, to].map(|it| tensor.end(it)),
                Role::Lines => match tensor.lines(self, [from, to]) {
                    None => [length(&tensor.kept(self, from)); 3],
                    Some(Lines { bytes, kept, .. }) => {
                        let [taken, left] = kept.map(|it| length(&it));
                        (copied[first], copied[last]) =
                            (copied[first].max(taken), copied[last].max(left));
                        overhead += copy_cost(taken) + copy_cost(left);
                        [taken, length(&bytes), left]
                    }
                },
            };
            in_use += before;
            changes[first] += during - before;
            changes[last + 1] += after - during;
        }
        let mut peak = 0;
        for (index, layer) in self.layers.iter().enumerate() {
            in_use += changes[index];
            if from[index] < to[index] {
                peak = peak.max(in_use + layer.workspace.max(copied[index]));
                overhead += layer.overhead(to[index] - from[index], target);
            }
        }
        [peak, overhead]
    }

    /// Steps that each go as far as the limits allow, if there are any whose overhead is at `most` this.
    pub fn steps(
        &self,
        Limits { wanted, needed }: Limits,
        most: i64,
        target: &TargetSpec,
    ) -> Option<Steps> {
        let last = self.last_rows();
        let (mut steps, mut from, mut reached) =
            (Steps::default(), vec![0; self.layers.len()], -4 * last);
        steps.overhead -= self.layers.iter().map(|it| it.overhead(it.rows, target)).sum::<i64>();
        while reached < last {
            let cost = |rows: i64| self.measure([&from, &self.progress(rows)], target);
            let moves = first_of(reached + 1..last, |rows| self.progress(rows) != from);
            if steps.progress.len() == MOST_STEPS
                || steps.overhead > most
                || cost(moves)[0] > needed
            {
                return None;
            }
            let least = cost(last.min(moves + 2 * last / MOST_STEPS as i64))[0];
            let limit = least.clamp(wanted, needed);
            let furthest = first_of(moves..last, |rows| cost(rows + 1)[0] > limit);
            // A slightly shorter step may fill the tiles of its GEMMs.
            let shortest = if furthest == last {
                last
            } else {
                moves.max(furthest + 1 - target.tile_rows as i64)
            };
            let rate = |&rows: &i64| (cost(rows)[1] << 10) / (rows - reached.max(0)).max(1);
            reached = (shortest..=furthest).rev().min_by_key(rate)?;
            let [peak, overhead] = self.measure([&from, &self.progress(reached)], target);
            (steps.peak, steps.overhead) = (steps.peak.max(peak), steps.overhead + overhead);
            from = self.progress(reached);
            steps.progress.push(from.clone());
        }
        (steps.overhead <= most).then_some(steps)
    }
}

/// The first number of `range` from which on `holds` is true, or else its end.
fn first_of(mut range: Range<i64>, holds: impl Fn(i64) -> bool) -> i64 {
    while !range.is_empty() {
        let middle = range.start + (range.end - range.start) / 2;
        range = if holds(middle) { range.start..middle } else { middle + 1..range.end };
    }
    range.start
}
