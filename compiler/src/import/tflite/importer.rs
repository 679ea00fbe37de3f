//! Walks a subgraph's operators in their order, and keeps track of its variables.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::node::{Node, Scope};
use super::operators::{self, Import};
use super::options::{OperatorOptions, OptionsOf};
use super::schema::{File, Subgraph};
use super::{carried, names};
use crate::error::{Error, Result, Within, ensure, error, list};
use crate::fold;
use crate::graph::{BlockWeights, Dim, Graph, Id, Op, State, volume};
use crate::import::{declared, shortened, symbolic};

/// For each operator and tensor of a subgraph, whether the wanted tensors or a variable need it.
pub struct Needed {
    operators: Vec<bool>,
    pub tensors: Vec<bool>,
    wanted: Vec<usize>,
}

impl Needed {
    pub fn new(subgraph: &Subgraph, wanted: &[usize]) -> Self {
        let mut tensors = vec![false; subgraph.tensors.len()];
        wanted.iter().for_each(|&at| tensors[at] = true);
        let mut operators = vec![false; subgraph.operators.len()];
        for (operator, is_needed) in subgraph.operators.iter().zip(&mut operators).rev() {
            *is_needed =
                operator.outputs.is_empty() || operator.outputs.iter().any(|&at| tensors[at]);
            operator.inputs.iter().flatten().for_each(|&at| tensors[at] |= *is_needed);
        }
        Self { operators, tensors, wanted: wanted.into() }
    }

    /// Names every operator and type that is missing in a subgraph, or in a loop or a branch of it,
    /// with the first place that uses it.
    pub fn refuse_unsupported(self, file: &File, index: usize) -> Result<Self> {
        let (mut missing, mut inner) = (BTreeMap::new(), BTreeSet::new());
        let mut pending = self.note_missing(&file.subgraphs[index], &mut missing);
        while let Some(index) = pending.pop() {
            if let Some(subgraph) = file.subgraphs.get(index).filter(|_| inner.insert(index)) {
                pending.extend(
                    Self::new(subgraph, &subgraph.outputs).note_missing(subgraph, &mut missing),
                );
            }
        }
        ensure!(
            missing.is_empty(),
            Unsupported,
            "these operators and types are not supported: {}; export without them, or use --output \
             to keep only what comes before them",
            list(missing.iter().map(|(what, place)| format!("{what} ({place})")))
        );
        Ok(self)
    }

    /// Gives the subgraphs of its loops and branches.
    fn note_missing(
        &self,
        subgraph: &Subgraph,
        missing: &mut BTreeMap<String, String>,
    ) -> Vec<usize> {
        let mut called = Vec::new();
        let ends = subgraph.inputs.iter().chain(&self.wanted).filter(|&&at| self.tensors[at]);
        for tensor in ends.map(|&at| &subgraph.tensors[at]) {
            if carried::carrier(tensor.kind).is_some() {
                let place = format!("as the input or output '{}'", shortened(&tensor.name));
                missing.entry(names::element(tensor.kind)).or_insert(place);
            }
        }
        for (index, operator) in
            subgraph.operators.iter().enumerate().filter(|&(at, _)| self.operators[at])
        {
            for &at in operator.inputs.iter().flatten().chain(&operator.outputs) {
                let tensor = &subgraph.tensors[at];
                if carried::is_mistaken(tensor, operator) {
                    let place = format!("in operator {index}, {}", operator.name);
                    missing.entry(names::element(tensor.kind)).or_insert(place);
                }
            }
            match operators::find(operator) {
                Some(Import::While | Import::If) => {
                    let options = OperatorOptions(operator.options.map(|(_, table)| table));
                    called.extend([0, 1].map(|field| {
                        options.get::<i32>(field).map_or(usize::MAX, |it| it as usize)
                    }));
                }
                Some(_) => {}
                None => {
                    let kind = if operator.is_custom { "custom operator" } else { "operator" };
                    missing.entry(operator.name.clone()).or_insert(format!("{kind} {index}"));
                }
            }
        }
        for (tensor, _) in subgraph.tensors.iter().zip(&self.tensors).filter(|&(_, &needed)| needed)
        {
            if let Some(refusal) = tensor.refusal() {
                missing.entry(refusal).or_insert(format!("tensor '{}'", shortened(&tensor.name)));
            }
        }
        called
    }
}

#[derive(Default)]
struct Variable {
    /// What the subgraph of `CALL_ONCE` leaves in it, or else the quantized 0.
    initial: Option<Id>,
    /// Its value at the start of a run, if that is read.
    current: Option<Id>,
    latest: Option<Id>,
}

impl Variable {
    /// `None` if no run reads what the one before has left.
    fn into_state(self, graph: &mut Graph) -> Result<Option<State>> {
        let Some(current) = self.current else { return Ok(None) };
        let mut alike = |value: Id| {
            graph.common_element(current, &[value])?;
            graph.reshape(value, graph[current].shape.clone())
        };
        let next = alike(self.latest.unwrap_or(current))?;
        let initial = match self.initial.map(alike).transpose()? {
            Some(id) => {
                fold::value(graph, id)?
                    .ok_or_else(|| error!("its first value is not constant"))?
                    .bytes
            }
            None => Bytes::new(),
        };
        Ok(Some(State { current, next, initial }))
    }
}

pub struct Importer<'a> {
    pub file: &'a File<'a>,
    /// The number of loops and branches around the operator that is being imported.
    pub depth: usize,
    pub graph: Graph,
    variables: BTreeMap<String, Variable>,
    /// The first shape that is not as declared.
    pub disagreement: Option<Error>,
}

impl<'a> Importer<'a> {
    pub fn new(file: &'a File<'a>) -> Self {
        Self {
            file,
            depth: 0,
            graph: Graph::default(),
            variables: BTreeMap::new(),
            disagreement: None,
        }
    }

    /// Imports what is needed of a subgraph, and returns the value of each tensor.
    pub fn subgraph(
        &mut self,
        index: usize,
        inputs: impl Iterator<Item = (usize, Id)>,
        needed: &Needed,
    ) -> Result<Vec<Option<Id>>> {
        let subgraph = &self.file.subgraphs[index];
        let mut scope = Scope::new(subgraph);
        for (at, tensor) in
            subgraph.tensors.iter().enumerate().filter(|&(at, _)| needed.tensors[at])
        {
            self.graph.label = tensor.name.as_str().into();
            scope.values[at] = match &tensor.blocks {
                Some(blocks) => Some(self.graph.blocks(BlockWeights::clone(blocks))),
                None => tensor.constant(&self.graph.allowance)?.map(|it| self.graph.constant(it)),
            }
            .transpose()?;
        }
        inputs.for_each(|(at, id)| scope.values[at] = Some(id));

        for (at, operator) in
            subgraph.operators.iter().enumerate().filter(|&(at, _)| needed.operators[at])
        {
            let label =
                operator.outputs.first().map_or(&operator.name, |&at| &subgraph.tensors[at].name);
            let place = format_args!("operator {at} ({}) for '{label}'", operator.name);
            self.graph.label = label.as_str().into();
            let since = self.graph.next_id();
            let outputs = self.operator(index, &scope.node(operator)).within(place)?;
            for (&output, id) in operator.outputs.iter().zip(outputs) {
                let tensor = &subgraph.tensors[output];
                let (declared, element) = (tensor.element(), self.graph[id].element);
                if let Some(declared) = declared.filter(|&declared| declared != element) {
                    return Err(error!("it gives {element}, not {declared}").within(place));
                }
                // Old converters declare a FULLY_CONNECTED's rows in the shape of its input.
                let is_regrouped = operator.name == "FULLY_CONNECTED"
                    && volume(&self.graph[id].shape).fixed()
                        == tensor
                            .shape
                            .iter()
                            .try_fold(1_usize, |all, &size| all.checked_mul(size));
                if let (None, Some(sizes)) = (&self.disagreement, tensor.declared_shape())
                    && !is_regrouped
                {
                    let found = declared::disagreement(&tensor.name, &self.graph[id].shape, &sizes);
                    self.disagreement = found.map(|error| error.within(place));
                }
                let id = symbolic::simplify(&mut self.graph, id).within(place)?;
                self.graph.name_value(id, tensor.name.as_str().into(), since);
                scope.values[output] = Some(id);
            }
            operator.outputs.iter().for_each(|&output| scope.makers[output] = Some(operator));
        }
        Ok(scope.values)
    }

    fn operator(&mut self, subgraph: usize, node: &Node) -> Result<Vec<Id>> {
        let main = self.file.main;
        match operators::find(node.operator).ok_or_else(|| error!("it is not supported"))? {
            Import::Plain(import) => import(&mut self.graph, node),
            Import::While => self.repeat(node),
            Import::If => self.branch(node),
            _ if self.depth > 0 => {
                Err(error!(Unsupported, "variables within a loop or a branch are not supported"))
            }
            Import::Handle => Ok(Vec::new()),
            Import::Read => self.read(node).map(|value| vec![value]),
            Import::Assign => {
                let variable = self.variables.entry(variable_name(node)?).or_default();
                let value =
                    if subgraph == main { &mut variable.latest } else { &mut variable.initial };
                *value = Some(node.input(1)?);
                Ok(Vec::new())
            }
            Import::CallOnce => {
                let index = usize::try_from(node.options(OptionsOf::CallOnce)?.get::<i32>(0)?)
                    .unwrap_or(main);
                let called =
                    self.file.subgraphs.get(index).filter(|_| subgraph == main && index != main);
                let called = called.ok_or_else(|| error!("it cannot call subgraph {index}"))?;
                let needed = Needed::new(called, &[]).refuse_unsupported(self.file, index)?;
                self.subgraph(index, [].into_iter(), &needed).map(|_| Vec::new())
            }
        }
    }

    fn read(&mut self, node: &Node) -> Result<Id> {
        let name = variable_name(node)?;
        self.graph.label = name.as_str().into();
        let (variable, tensor) = (self.variables.entry(name).or_default(), node.result()?);
        if let Some(value) = variable.latest.or(variable.current) {
            return Ok(value);
        }
        let element = tensor.element().ok_or_else(|| error!("it gives no tensor"))?;
        let shape = Vec::from_iter(tensor.shape.iter().map(|&size| Dim::from(size)));
        if variable.initial.is_none() && tensor.is_quantized() {
            let zero = tensor.zero(&mut self.graph)?;
            variable.initial = Some(self.graph.expand(zero, &shape)?);
        }
        Ok(*variable.current.insert(self.graph.add(Op::Input, &[], element, shape)?))
    }

    /// The graph, with a state for each variable that carries over from run to run.
    pub fn finish(self) -> Result<Graph> {
        let mut graph = self.graph;
        for (name, variable) in self.variables {
            let state =
                variable.into_state(&mut graph).within(format_args!("variable '{name}'"))?;
            graph.states.extend(state);
        }
        Ok(graph)
    }
}

/// That of the variable whose handle is the first input.
fn variable_name(node: &Node) -> Result<String> {
    let handle = node.maker(0, "VAR_HANDLE").ok_or_else(|| error!("it is given no variable"))?;
    let options = handle.options(OptionsOf::VarHandle)?;
    let (container, name): (&str, &str) = (options.get(0)?, options.get(1)?);
    Ok(if container.is_empty() { name.into() } else { format!("{container}/{name}") })
}
