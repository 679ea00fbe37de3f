//! What a run starts from and what it leaves: inputs, outputs and state.

use std::sync::Arc;

use qmote_format::instructions::Store;

use super::{Call, Lowering, Place, Port};
use crate::error::Result;
use crate::graph::{Id, View};

impl Lowering<'_> {
    pub(super) fn inputs(&mut self) -> Result<()> {
        let graph = self.graph;
        for &id in &graph.inputs[self.places.len()..] {
            let place = self.program.buffer(graph[id].bytes());
            let port = self.port(graph[id].name.clone(), id, place.clone())?;
            self.program.inputs.push(port);
            self.places.insert(id, place);
        }
        self.require()?;

        for state in &graph.states {
            let place = self.program.state(graph[state.current].bytes(), &state.initial)?;
            self.places.insert(state.current, place);
        }
        Ok(())
    }

    /// Outputs and next states must lie in the scratch. The state changes last, all at once.
    pub(super) fn results(&mut self) -> Result<()> {
        let graph = self.graph;
        // A state that is a result too gets another place below.
        let homes = Vec::from_iter(graph.states.iter().map(|it| self.places[&it.current].clone()));
        for id in graph.results() {
            if self.places[&id].buffer().is_none() {
                let whole = View::dense(&graph[id].shape);
                let copy = self.copy(&graph[id], self.places[&id].clone(), &whole)?;
                self.places.insert(id, copy);
            }
        }
        for (name, id) in &graph.outputs {
            let port = self.port(name.clone(), *id, self.places[id].clone())?;
            self.program.outputs.push(port);
        }
        for (state, home) in graph.states.iter().zip(homes) {
            if let Place::State { offset, bytes } = home {
                let x = self.places[&state.next].clone();
                let call = Call::Store(Store { offset: offset as u32, bytes: bytes as u32, x });
                self.emit(&graph[state.current], call, Some(Place::ABSENT))?;
            }
        }
        Ok(())
    }

    fn port(&mut self, name: Arc<str>, id: Id, place: Place) -> Result<Port> {
        let node = &self.graph[id];
        let shape = node.shape.iter().map(|dim| self.size(dim)).collect::<Result<_>>()?;
        let annotation = self.graph.annotations.get(&name).cloned().unwrap_or_default();
        Ok(Port { name, annotation, element: node.element, shape, place })
    }
}
