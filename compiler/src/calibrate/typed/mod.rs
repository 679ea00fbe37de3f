//! States a float graph on quantized tensors, as a file from a converter would. The quantize pass
//! then works out the integers.
//!
//! Each node is built in integers if it can be. Its place among the floats is taken by a dequantizer,
//! which stays only if a node in float reads it. A float is quantized when a layer first needs it.

mod joins;
mod layers;
mod operands;
mod ports;
mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use qmote_format::DType::{self, I8, I16, I64};
use qmote_kernels::Quantization;

use super::equalize::Tables;
use super::fit::Fit;
use super::roles::{Role, Roles};
use super::{Choice, Precision};
use crate::error::{OrDecline, Result, decline_unless};
use crate::graph::quantized::{Activation, Merge, QTensor};
use crate::graph::{
    Binary, Bounds, CodeScales, Goal, Graph, Id, Kind, Node, Op, Pooling, Rounding, UNBOUNDED,
};
use crate::passes::laid_out;

/// A tensor in integers.
#[derive(Clone, Copy)]
struct Codes {
    tensor: QTensor,
    element: DType,
    /// What it has been clamped to.
    bounds: Bounds,
}

enum Built {
    Codes(Codes),
    Floats(Id),
}

struct Builder<'a> {
    roles: &'a Roles<'a>,
    old: &'a Graph,
    fit: &'a Fit,
    tables: &'a BTreeMap<Id, Tables>,
    choice: &'a Choice,
    tails: BTreeSet<Id>,
    /// The tensors whose readers gain from more than 8 bits.
    precise: BTreeSet<Id>,
    floats: BTreeMap<Id, Id>,
    codes: BTreeMap<Id, Codes>,
    /// The names of the layers that are quantized.
    layers: Vec<Arc<str>>,
}

pub fn build(
    roles: &Roles,
    fit: &Fit,
    tables: &BTreeMap<Id, Tables>,
    choice: &Choice,
) -> Result<Graph> {
    let old = roles.graph;
    let tails = roles.tails(|layer| choice.of(&old[layer].name) == Precision::Float);
    let (precise, floats, codes, layers) = Default::default();
    let mut builder =
        Builder { roles, old, fit, tables, choice, tails, precise, floats, codes, layers };
    builder.find_precise();
    let mut graph = old.rewrite_by_id(|graph, node, id| {
        let built = builder.node(graph, node, id);
        graph.label = node.name.clone();
        let floats = match graph.or_in_float([node.name.clone()], built)?.flatten() {
            Some(Built::Codes(codes)) => {
                builder.codes.insert(id, codes);
                // A clamp that comes early would look like an error to `qmote compare`.
                if let Some(value) =
                    node.value.clone().filter(|_| roles.site(id).bounds == UNBOUNDED)
                {
                    graph.name_value(codes.tensor.id, value.clone(), Id::FIRST);
                    let QTensor { scale, zero, .. } = codes.tensor;
                    graph.code_names.insert(value, CodeScales { zero, scales: vec![scale] });
                }
                graph.decode(codes.tensor)?
            }
            Some(Built::Floats(floats)) => floats,
            None => graph.insert(node.clone())?,
        };
        builder.floats.insert(id, floats);
        Ok(Some(floats))
    })?;
    builder.connect(&mut graph)?;
    // A name may stand for several nodes, and a reason beside a layer says that the layer fell back.
    for name in &builder.layers {
        graph.float_reasons.remove(name);
    }
    graph.rewrite(|_, _| Ok(None))
}

impl Builder<'_> {
    fn find_precise(&mut self) {
        for &id in self.roles.tensors.iter().rev() {
            let gains = |&reader: &Id| match self.roles.of(reader) {
                Some(Role::Layer(_)) => self.choice.of(&self.old[reader].name) != Precision::Int8,
                Some(_) => self.precise.contains(&reader),
                None => true,
            };
            if self.roles.is_result(id) || self.roles.readers(id).iter().any(gains) {
                self.precise.insert(id);
            }
        }
    }

    /// `None` if the node stays as it is.
    fn node(&mut self, graph: &mut Graph, node: &Node, id: Id) -> Result<Option<Built>> {
        if let Some(by_channel) = self.tables.get(&id)
            && let Some(x) = self.codes.get(&by_channel.layer).filter(|it| it.element == I8)
        {
            let goal = self.goal(id, I8)?;
            let y = tables::by_channel(graph, x.tensor.id, by_channel, goal)?;
            return Ok(Some(Built::Codes(made(y, goal, I8))));
        }
        let (old, role) = (&self.old[id], self.roles.of(id));
        let first = match role {
            Some(Role::Function(source) | Role::Affine(source, _)) => Some(source),
            _ => old.inputs.first(),
        };
        let x = first.and_then(|first| self.codes.get(first)).copied();
        let codes = match (role, x) {
            (Some(Role::Layer(form)), _) => return self.layer(graph, id, form),
            (Some(Role::Concat | Role::Pair(_)), _) if self.stays_in_float(id) => return Ok(None),
            (Some(Role::Concat), _) => self.concat(graph, node, id)?,
            (Some(Role::Pair(kind)), _) => self.pair(graph, id, kind)?,
            (None, _) if old.op == Op::Input => {
                return Ok(self.port(graph, node, id)?.map(Built::Codes));
            }
            (None, _) if self.fit.cells.contains_key(&id) => {
                return self.recurrent(graph, node, id);
            }
            (_, None) => return Ok(None),
            (None, Some(x)) if matches!(old.op, Op::ArgMax { .. }) => {
                let inputs = vec![graph.cast(x.tensor.id, I64)?];
                return Ok(Some(Built::Floats(graph.insert(Node { inputs, ..node.clone() })?)));
            }
            (None, _) => None.or_decline("it has no integer form")?,
            _ if self.roles.is_within(id) => return Ok(None),
            (Some(Role::Move), Some(x)) => {
                Codes { tensor: QTensor { id: moved(graph, node, x)?, ..x.tensor }, ..x }
            }
            (Some(&Role::Clip([low, high])), Some(x))
                if low <= x.bounds[0] && x.bounds[1] <= high =>
            {
                x
            }
            (Some(&Role::Clip([low, high])), Some(x)) => {
                let goal = self.goal(id, x.element)?;
                let goal = Goal { bounds: goal.bounds.map(|end| end.max(low).min(high)), ..goal };
                made(
                    graph.static_each(Kind::Activation(Activation::Rescale), [x.tensor], goal)?,
                    goal,
                    x.element,
                )
            }
            (Some(&Role::Function(source)), Some(x)) => self.function(graph, id, source, x)?,
            (Some(Role::Affine(_, terms)), Some(x)) => self.affine(graph, id, terms, x)?,
            (Some(Role::Merge(kind)), Some(x)) => {
                let mut goal = Goal { bounds: UNBOUNDED, ..self.goal(id, x.element)? };
                // A 16-bit pool cannot change the scale.
                if let (Kind::Pool(pooling, window), I16) = (kind, x.element) {
                    let is_padded =
                        window.0.iter().any(|axis| axis.padding.iter().any(|it| !it.is(0)));
                    decline_unless!(
                        !is_padded || *pooling == Pooling::Mean,
                        "in 16 bits, a mean cannot count its padding"
                    );
                    goal.by = x.tensor.quantization();
                }
                made(graph.static_along(kind.clone(), x.tensor, goal)?, goal, x.element)
            }
            (Some(Role::Softmax), Some(x)) if x.element == I8 && self.tails.contains(&id) => {
                let shares = graph.softmax_to_16(x.tensor, 1.0)?;
                return Ok(Some(Built::Floats(graph.decode_16(
                    shares,
                    1.0 / 65536.0,
                    i16::MIN.into(),
                )?)));
            }
            (Some(Role::Softmax), Some(x)) => {
                let by = if x.element == I8 {
                    Graph::SOFTMAX
                } else {
                    Quantization { scale: 1.0 / 32768.0, zero: 0 }
                };
                let goal = Goal { by, bounds: UNBOUNDED, rounding: Rounding::Nearest };
                made(graph.static_along(Kind::Softmax(1.0), x.tensor, goal)?, goal, x.element)
            }
        };
        Ok(Some(Built::Codes(codes)))
    }

    fn function(&self, graph: &mut Graph, id: Id, source: Id, x: Codes) -> Result<Codes> {
        let node = &self.old[id];
        // A positive factor changes only what the integers stand for.
        if let (Op::Binary(Binary::Mul | Binary::Div), &[left, right]) =
            (&node.op, &node.inputs[..])
            && left == source
            && self.old[right].is_constant
            && let scale = self.roles.evaluate(id, &[x.tensor.scale])?[0]
            && scale.is_normal()
            && scale > 0.0
        {
            let id = graph.reshape(x.tensor.id, node.shape.clone())?;
            return Ok(Codes { tensor: QTensor { id, scale, ..x.tensor }, bounds: UNBOUNDED, ..x });
        }
        let goal = self.goal(id, x.element)?;
        let table = tables::build(graph, x.tensor, goal, |values| self.roles.evaluate(id, values))?;
        Ok(made(graph.reshape(table, node.shape.clone())?, goal, x.element))
    }
}

fn made(id: Id, goal: Goal, element: DType) -> Codes {
    Codes { tensor: QTensor::new(id, goal.by), element, bounds: goal.bounds }
}

/// What `node` does, to the integers `x` in place of its first input.
fn moved(graph: &mut Graph, node: &Node, Codes { tensor: x, element, .. }: Codes) -> Result<Id> {
    match &node.op {
        Op::Reshape | Op::View(_) => laid_out(graph, node, x.id),
        Op::Pool { window, .. } => {
            graph.qpool(x.id, Merge::Maximum, (**window).clone(), Graph::FULL_RANGE)
        }
        Op::Reduce { axes, .. } => graph.qreduce(
            x.id,
            &Vec::from_iter(axes.clone()),
            |_| Ok(Merge::Maximum),
            Graph::FULL_RANGE,
        ),
        op => {
            decline_unless!(
                element == I8 || !matches!(op, Op::Resize(_)),
                "it has no integer form in 16 bits"
            );
            let inputs = [&[x.id], &node.inputs[1..]].concat();
            graph.insert(Node { inputs, element, ..node.clone() })
        }
    }
}
