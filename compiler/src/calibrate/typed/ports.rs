//! Inputs, outputs and state that hold integers.

use qmote_format::DType::{I8, I16};

use super::operands::quantized;
use super::{Builder, Codes, made};
use crate::error::Result;
use crate::graph::quantized::QTensor;
use crate::graph::{Goal, Graph, Id, Node, Op, State, UNBOUNDED};

impl Builder<'_> {
    /// An input of the model or a state, if it holds integers.
    pub(super) fn port(&self, graph: &mut Graph, node: &Node, id: Id) -> Result<Option<Codes>> {
        let is_read_in_integers =
            self.roles.readers(id).iter().any(|&it| self.roles.of(it).is_some());
        let element = match self.old.inputs.contains(&id) {
            true => self.choice.io,
            false if !is_read_in_integers || self.tails.contains(&id) => None,
            false if self.choice.raises_any() && self.precise.contains(&id) => Some(I16),
            false => Some(I8),
        };
        let Some(element) = element.filter(|_| self.roles.tensors.contains(&id)) else {
            return Ok(None);
        };
        let goal = Goal { bounds: UNBOUNDED, ..self.goal(id, element)? };
        Ok(Some(made(graph.insert(Node { element, ..node.clone() })?, goal, element)))
    }

    /// Puts the integers of inputs, outputs and state in the place of their floats.
    pub(super) fn connect(&mut self, graph: &mut Graph) -> Result<()> {
        let annotate = |graph: &mut Graph, name, QTensor { scale, zero, .. }| {
            graph.annotations.entry(name).or_default().quantization = Some((scale, zero.into()));
        };
        for (at, id) in self.old.inputs.iter().enumerate() {
            if let Some(codes) = self.codes.get(id).filter(|_| self.choice.io.is_some()) {
                graph.inputs[at] = codes.tensor.id;
                annotate(graph, self.old[*id].name.clone(), codes.tensor);
            }
        }
        for (at, (name, id)) in self.old.outputs.iter().enumerate() {
            if let Some(element) = self.choice.io.filter(|_| self.roles.tensors.contains(id)) {
                graph.label = self.old[*id].name.clone();
                let codes = self.input(graph, *id, element)?;
                graph.outputs[at].1 = codes.tensor.id;
                annotate(graph, name.clone(), codes.tensor);
            }
        }
        for (at, state) in self.old.states.iter().enumerate() {
            let Some(current) = self
                .codes
                .get(&state.current)
                .copied()
                .filter(|it| graph[it.tensor.id].op == Op::Input)
            else {
                continue;
            };
            let by = current.tensor.quantization();
            let next = self.conformed(graph, state.next, by, current.element)?;
            let mut first = vec![0.0; self.old[state.current].bytes() / size_of::<f32>()];
            first
                .iter_mut()
                .zip(state.initial.as_chunks().0)
                .for_each(|(to, &from)| *to = f32::from_le_bytes(from));
            let initial = quantized(&first, by, current.element).bytes;
            graph.states[at] = State { current: current.tensor.id, next: next.tensor.id, initial };
        }
        Ok(())
    }
}
