//! Loops, and sizes that depend on data.
//!
//! Each carried value has a buffer, its slot. An iteration ends by copying the next values there.

use std::collections::{BTreeSet, HashMap};

use qmote_format::Size;
use qmote_format::instructions::{Measure, PutRow, Repeat, Reserve, Test};

use super::program::Span;
use super::{Call, Lowering, Place};
use crate::error::{Result, ensure};
use crate::graph::{Dim, Graph, Id, Loop, Node, Op, View, volume};

/// Which nodes lie in which loop.
pub struct Nesting {
    /// By the `Iteration` of the innermost loop that they lie in.
    members: HashMap<Option<Id>, Vec<Id>>,
    /// The most iterations of all loops together.
    budget: u32,
    /// By the `Iteration` and by the `Loop`: the slots, and then the stacks.
    slots: HashMap<Id, Vec<Place>>,
    /// The nodes that write straight to a slot.
    pub updates: HashMap<Id, Place>,
}

impl Nesting {
    pub fn new(graph: &Graph) -> Result<Self> {
        let (mut members, mut around) =
            (HashMap::<_, Vec<Id>>::new(), HashMap::<Id, BTreeSet<Id>>::new());
        // For each loop, the iterations of those within one of its own.
        let mut inner = HashMap::<Option<Id>, usize>::new();
        for (id, node) in graph.nodes() {
            let mut loops = BTreeSet::from_iter(
                node.inputs.iter().filter_map(|it| around.get(it)).flatten().copied(),
            );
            loops.extend((node.op == Op::Iteration).then_some(id));
            if let Op::Loop(it) = &node.op {
                loops.remove(&node.inputs[0]);
                let each = inner.get(&Some(node.inputs[0])).map_or(1, |it| it.saturating_add(1));
                let total = inner.entry(loops.last().copied()).or_default();
                *total = total.saturating_add(each.saturating_mul(it.trips.largest()));
            }
            members.entry(loops.last().copied()).or_default().push(id);
            around.extend((!loops.is_empty()).then_some((id, loops)));
        }
        let budget = inner.get(&None).copied().unwrap_or(0);
        ensure!(
            budget < Size::LIMIT as usize,
            TooLarge,
            "its loops can take 2^30 iterations, the limit; use smaller bounds"
        );
        Ok(Self { members, budget: budget as u32, slots: HashMap::new(), updates: HashMap::new() })
    }

    pub fn take_members(&mut self, iteration: Option<Id>) -> Vec<Id> {
        self.members.remove(&iteration).unwrap_or_default()
    }

    pub fn slot(&self, of: Id, index: usize) -> Place {
        self.slots[&of][index].clone()
    }
}

impl Lowering<'_> {
    /// Gives the place of the counter.
    pub(super) fn repeat(&mut self, id: Id, node: &Node, op: &Loop) -> Result<Place> {
        let (graph, iteration, [firsts, nexts, rows]) =
            (self.graph, node.inputs[0], op.parts(node));
        let counter = self.copy(node, Place::constant(&[0_i64]), &View::dense(&[]))?;
        let mut slots = Vec::new();
        for (index, (&first, &next)) in firsts.iter().zip(nexts).enumerate() {
            let like = Node { name: node.name.clone(), ..graph[first].clone() };
            slots.push(self.copy(&like, self.places[&first].clone(), &View::dense(&like.shape))?);
            self.nesting.updates.extend(
                update_of(graph, next, (iteration, index)).map(|it| (it, slots[index].clone())),
            );
        }
        let stacks = Vec::from_iter(
            rows.iter().map(|&row| self.program.buffer(graph[row].bytes() * op.trips.largest())),
        );
        self.nesting.slots.extend([iteration, id].map(|key| (key, [&slots[..], &stacks].concat())));
        self.places.insert(iteration, counter.clone());

        let (start, trips) = (self.program.instructions.len(), self.size(&op.trips)?);
        let condition = slots.last().cloned().filter(|_| op.has_condition);
        let test = |end: usize| {
            let (counter, condition) = (counter.clone(), condition.clone());
            Call::Test(Test {
                trips,
                is_bound: op.is_bound.into(),
                end: end as u32,
                counter,
                condition,
            })
        };
        self.emit(node, test(0), Some(Place::ABSENT))?;
        self.body(Some(iteration))?;
        for (row, stack) in rows.iter().zip(&stacks) {
            let bytes = self.size(&(volume(&graph[*row].shape) * graph[*row].element.bytes()))?;
            let call = Call::PutRow(PutRow {
                bytes,
                row: self.places[row].clone(),
                counter: counter.clone(),
            });
            self.emit(node, call, Some(stack.clone()))?;
        }
        self.carry_over(node, nexts, &slots)?;
        let call =
            Call::Repeat(Repeat { start: start as u32, budget: self.nesting.budget, none: () });
        self.emit(node, call, Some(counter.clone()))?;

        let end = self.program.instructions.len();
        self.program.instructions[start].parameters = test(end).encode().1.parameters;
        self.program.loops.push(Span { instructions: start..=end - 1, stacks });
        Ok(counter)
    }

    /// Copies each of `nexts` to its slot. One that lies in a slot itself is saved first.
    fn carry_over(&mut self, node: &Node, nexts: &[Id], slots: &[Place]) -> Result<()> {
        let mut moves = Vec::new();
        for (&next, slot) in nexts.iter().zip(slots) {
            let (mut place, like) = (
                self.places[&next].clone(),
                Node { name: node.name.clone(), ..self.graph[next].clone() },
            );
            if place == *slot {
                continue;
            } else if slots.iter().any(|slot| slot.buffer() == place.buffer()) {
                place = self.copy(&like, place, &View::dense(&like.shape))?;
            }
            moves.push((like, place, slot));
        }
        for (like, place, slot) in moves {
            let call = self.copy_call(&like, place, [&View::dense(&like.shape); 2])?;
            self.emit(node, call, Some(slot.clone()))?;
        }
        Ok(())
    }

    pub(super) fn measure(&mut self, node: &Node, dim: &Dim) -> Result<Place> {
        let x = self.copy(node, self.input(node, 0), &View::dense(&[]))?;
        let formula =
            self.program.formulas.measured(dim, self.graph.data_bounds.label(&dim.to_string()))?;
        let call = match self.graph.context.as_ref().filter(|context| context.past == *dim) {
            Some(context) => Call::Reserve(Reserve {
                formula,
                tokens: self.size(&context.tokens)?,
                past: x.clone(),
            }),
            None => Call::Measure(Measure { formula, x: x.clone() }),
        };
        self.emit(node, call, Some(Place::ABSENT))?;
        self.require().map(|()| x)
    }

    /// Adds the requirements whose sizes are all known by now.
    pub(super) fn require(&mut self) -> Result<()> {
        let (graph, formulas) = (self.graph, &mut self.program.formulas);
        let later = Vec::from_iter(graph.measures.iter().filter_map(|&it| match &graph[it].op {
            Op::Measure(dim) if !formulas.has(dim) => dim.variables().pop(),
            _ => None,
        }));
        let is_ready = |dim: &Dim| !dim.variables().iter().any(|it| later.contains(it));
        let mut ready =
            self.requirements.extract_if(.., |it| is_ready(&it.lesser) && is_ready(&it.greater));
        ready.try_for_each(|requirement| formulas.require(requirement))
    }
}

/// The `Scatter` that makes `next` from this carried value, if nothing else reads that. It then
/// need not copy the rows that it leaves alone.
fn update_of(graph: &Graph, next: Id, (iteration, index): (Id, usize)) -> Option<Id> {
    let scatter = graph.unshaped(next);
    let Op::Scatter(_) = graph[scatter].op else { return None };
    let mut table = graph.exclusive(graph[scatter].inputs[0])?;
    while table.op == Op::Reshape {
        table = graph.exclusive(table.inputs[0])?;
    }
    (table.op == Op::Carried(index) && table.inputs == [iteration]).then_some(scatter)
}
