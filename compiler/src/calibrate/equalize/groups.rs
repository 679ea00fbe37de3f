//! Finds the tensors whose channels must be scaled alike.

use std::collections::{BTreeMap, BTreeSet};

use qmote_kernels::functions::FunctionId;

use crate::calibrate::roles::{Role, Roles};
use crate::graph::{Binary, Dim, Id, Kind, Node, Op};

/// Element `i` of each of its tensors is of channel `i % channels`.
#[derive(Default)]
pub struct Group {
    pub tensors: BTreeSet<Id>,
    pub channels: usize,
    /// The layers that make them.
    pub layers: Vec<Id>,
    /// The functions that make them.
    pub curves: Vec<Curve>,
    /// The product that alone makes them.
    pub gated: Option<Gated>,
    /// The layers that read them.
    pub readers: BTreeSet<Id>,
    /// The one of them that the product of another group reads.
    pub before_gate: Option<Id>,
}

/// A function that passes no factor on, and that alone reads a layer.
#[derive(Clone, Copy)]
pub struct Curve {
    pub layer: Id,
    pub function: Id,
}

/// A tensor times a gate. The gate's tables can make up for what their gains differ by.
#[derive(Clone, Copy)]
pub struct Gated {
    pub x: Id,
    pub gate: Curve,
}

/// A group comes after those that it is a product of.
pub fn find(roles: &Roles) -> Vec<Group> {
    let (mut products, mut gated) = (BTreeMap::new(), Vec::new());
    for &id in roles.tensors.iter().rev() {
        let Some(product) = Group::of(roles, id).and_then(|it| it.product(roles, id)) else {
            continue;
        };
        products.insert(id, product);
        // Its gains may be below 1, and so would lift a channel's ceiling.
        let has_clamp = |group: &Group| {
            group.tensors.iter().any(|&it| matches!(roles.of(it), Some(Role::Clip(_))))
        };
        let is_alone = |group: &Group| group.layers.is_empty() && group.curves.is_empty();
        match Group::around(roles, id, &products).filter(|it| is_alone(it) && !has_clamp(it)) {
            Some(group) => gated.push(group),
            None => _ = products.remove(&id),
        }
    }
    let mut groups = Vec::<Group>::new();
    for &id in &roles.tensors {
        let is_maker =
            matches!(roles.of(id), Some(Role::Layer(_))) || Curve::ending_in(roles, id).is_some();
        if is_maker && !groups.iter().any(|group| group.tensors.contains(&id)) {
            groups.extend(Group::around(roles, id, &products).filter(|it| it.gated.is_none()));
        }
    }
    groups.extend(gated.into_iter().rev());
    groups
}

impl Curve {
    fn ending_in(roles: &Roles, function: Id) -> Option<Self> {
        let &Role::Function(source) = roles.of(function)? else { return None };
        let layer = before_reshapes(roles, source)?;
        matches!(roles.of(layer)?, Role::Layer(_)).then_some(())?;
        (roles.only_function(source) == Some(function)).then_some(())?;
        // That would become one with the gains.
        let is_affine = |&it: &Id| matches!(roles.of(it), Some(Role::Affine(..)));
        (!roles.readers(function).iter().any(is_affine)).then_some(())?;
        let (group, mut step) = (Group::of(roles, layer)?, function);
        while let Some(inputs) = group.passed_on(roles, step) {
            step = Some(inputs[0]).filter(|&it| it != source)?;
        }
        Some(Self { layer, function })
    }
}

/// What `id` is in another shape, if nothing else reads that.
fn before_reshapes(roles: &Roles, mut id: Id) -> Option<Id> {
    while roles.graph[id].op == Op::Reshape {
        id = roles.graph[id].inputs[0];
        roles.only_reader(id)?;
    }
    Some(id)
}

impl Group {
    /// Its own, and that of its gate.
    pub fn all_curves(&self) -> impl Iterator<Item = Curve> {
        self.curves.iter().copied().chain(self.gated.map(|it| it.gate))
    }

    /// An empty one, with the columns of `id` for its channels.
    fn of(roles: &Roles, id: Id) -> Option<Self> {
        let channels = roles.graph[id].shape.last()?.fixed().filter(|&it| it > 1)?;
        Some(Self { channels, ..Self::default() })
    }

    /// That of a tensor, if only layers, curves and these products make and read it.
    fn around(roles: &Roles, start: Id, products: &BTreeMap<Id, Gated>) -> Option<Self> {
        let (graph, mut pending) = (roles.graph, vec![start]);
        let mut group =
            Self::of(roles, Curve::ending_in(roles, start).map_or(start, |it| it.layer))?;
        while let Some(id) = pending.pop() {
            if !group.tensors.insert(id) {
                continue;
            }
            (!roles.is_result(id)).then_some(())?;
            if let Some(&product) = products.get(&id) {
                group.gated.replace(product).is_none().then_some(())?;
            } else if let Some(curve) = Curve::ending_in(roles, id) {
                group.has_columns(&graph[curve.layer]).then(|| group.curves.push(curve))?;
            } else if let Role::Layer(_) = roles.of(id)? {
                group.has_columns(&graph[id]).then(|| group.layers.push(id))?;
            } else {
                pending.extend(group.passed_on(roles, id)?);
            }
            for &reader in roles.readers(id) {
                if let Some(Role::Layer(_)) = roles.of(reader) {
                    let depth = graph[id].shape.last()?.fixed()?;
                    depth.is_multiple_of(group.channels).then(|| group.readers.insert(reader))?;
                    continue;
                }
                group.passed_on(roles, reader)?.contains(&id).then_some(())?;
                match products.contains_key(&reader) {
                    true => group.before_gate = Some(id),
                    false => pending.push(reader),
                }
            }
        }
        Some(group)
    }

    /// The sides of `id`, if it is a tensor times a curve with as many channels.
    fn product(&self, roles: &Roles, id: Id) -> Option<Gated> {
        let (graph, node) = (roles.graph, &roles.graph[id]);
        matches!((roles.of(id)?, &node.op), (Role::Pair(_), Op::Binary(Binary::Mul)))
            .then_some(())?;
        let x = self.passed_on(roles, id)?[0];
        let side = node.inputs.iter().copied().find(|&it| it != x)?;
        let gate = Curve::ending_in(roles, before_reshapes(roles, side)?)?;
        let fits = [side, gate.layer].iter().all(|&it| self.has_columns(&graph[it]));
        (fits && roles.only_reader(side).is_some()).then_some(Gated { x, gate })
    }

    fn has_columns(&self, node: &Node) -> bool {
        node.shape.last().is_some_and(|columns| columns.is(self.channels as i64))
    }

    /// The inputs whose factors the node `id` passes on, if it does nothing else with them.
    fn passed_on(&self, roles: &Roles, id: Id) -> Option<Vec<Id>> {
        let (graph, node) = (roles.graph, &roles.graph[id]);
        let first = *node.inputs.first()?;
        let keeps_columns = self.has_columns(node) && self.has_columns(&graph[first]);
        let passes = match (roles.of(id)?, &node.op) {
            (_, Op::Reshape) => true,
            // A channel that is scaled up meets the ceiling of a ReLU6 sooner, but only above its range.
            // With two unlike bounds, it would meet the nearer one within its range.
            (&Role::Clip([low, high]), _) => low == 0.0 || high == 0.0 || low == -high,
            (_, Op::Unary(it)) => it.id == FunctionId::LeakyRelu,
            (role, Op::Binary(Binary::Mul | Binary::Div) | Op::PRelu)
                if graph[node.inputs[1]].is_constant =>
            {
                keeps_columns || matches!(role, Role::Function(_))
            }
            (Role::Pair(Kind::Add), _) => {
                return (keeps_columns && self.has_columns(&graph[node.inputs[1]]))
                    .then(|| node.inputs.clone());
            }
            // Of a tensor and its gate, only the tensor.
            (Role::Pair(_), Op::Binary(Binary::Mul)) => {
                let is_function =
                    |&it: &Id| matches!(roles.of(graph.unshaped(it)), Some(Role::Function(_)));
                // Of two functions, it is the one that is broadcast.
                let are_both = node.inputs.iter().all(is_function);
                let is_gate =
                    |it: &Id| is_function(it) && (!are_both || graph[*it].bytes() < node.bytes());
                let others = Vec::from_iter(node.inputs.iter().copied().filter(|it| !is_gate(it)));
                return (others.len() == 1
                    && self.has_columns(node)
                    && self.has_columns(&graph[others[0]]))
                .then_some(others);
            }
            (_, Op::Pool { .. } | Op::Reduce { .. } | Op::Resize(_)) => keeps_columns,
            (_, Op::View(view)) => {
                let (last, others) = view.strides.split_last()?;
                let is_whole =
                    |it: &Dim| it.fixed().is_some_and(|it| it.is_multiple_of(self.channels));
                self.has_columns(node)
                    && last.is(1)
                    && others.iter().chain([&view.offset]).all(is_whole)
            }
            _ => false,
        };
        passes.then(|| vec![first])
    }
}
