//! The role of one node.

use qmote_format::instructions::QOperation;
use qmote_kernels::functions::FunctionId;

use super::{Role, Roles, finite};
use crate::graph::{Binary, Form, Id, Kind, Node, Op, Pooling, Reduction, volume};

impl Roles<'_> {
    pub(super) fn find(&self, node: &Node) -> Option<Role> {
        let (graph, first) = (self.graph, *node.inputs.first()?);
        let is_usable =
            |&input: &Id| self.tensors.contains(&input) || finite(graph, input).is_some();
        let data =
            if matches!(node.op, Op::Gather { .. }) { &node.inputs[..1] } else { &node.inputs };
        let computed = Vec::from_iter(data.iter().copied().filter(|it| self.tensors.contains(it)));
        if !data.iter().all(is_usable) || computed.is_empty() {
            return None;
        }
        Some(match &node.op {
            Op::MatMul { epilogue, .. } | Op::Depthwise { epilogue, .. } if computed == [first] => {
                let bias = epilogue.bias.as_deref().unwrap_or_default();
                let is_plain = epilogue.ends_with_bias() && bias.iter().all(|it| it.is_finite());
                let window = node.op.window().cloned();
                (is_plain && graph.rank(node.inputs[1]) == 2).then_some(Role::Layer(
                    match window {
                        None => Form::Rows,
                        Some(window) if matches!(node.op, Op::MatMul { .. }) => {
                            Form::Windows(window, 1)
                        }
                        Some(window) => Form::Depthwise(window),
                    },
                ))?
            }
            Op::MatMul { epilogue, window: None }
                if epilogue.ends_with_bias() && epilogue.bias.is_none() =>
            {
                Role::Pair(Kind::MatMul)
            }
            Op::Reshape | Op::View(_) | Op::Gather { .. } | Op::Resize(_) => Role::Move,
            Op::Pool { pooling: Pooling::Maximum, .. }
            | Op::Reduce { operation: Binary::Max, .. } => Role::Move,
            Op::Pool { pooling, window } => Role::Merge(Kind::Pool(*pooling, (**window).clone())),
            Op::Reduce { operation: Binary::Add, axes, .. } => {
                Role::Merge(Kind::Reduce(Reduction::Sum, axes.clone().collect()))
            }
            Op::Concat { .. } => Role::Concat,
            Op::Softmax => Role::Softmax,
            Op::Unary(clip)
                if clip.id == FunctionId::Clip
                    && self.source(first) == first
                    && self.only_reader(first).is_some() =>
            {
                Role::Clip(clip.parameters)
            }
            Op::Unary(_) => Role::Function(self.source(first)),
            Op::Binary(_) | Op::PRelu => self.of_two(node, &computed)?,
            _ => return None,
        })
    }

    fn of_two(&self, node: &Node, computed: &[Id]) -> Option<Role> {
        let (graph, source) = (self.graph, self.source(computed[0]));
        let is_alike = |&input: &Id| match finite(graph, input) {
            Some(values) => values.iter().all(|&it| it == values[0]),
            None => self.source(input) == source,
        };
        if node.inputs.iter().all(is_alike) && volume(&graph[source].shape) == volume(&node.shape) {
            return Some(Role::Function(source));
        } else if let Some(affine) = self.affine(node, computed) {
            return Some(affine);
        }
        Some(Role::Pair(match node.op {
            Op::Binary(Binary::Add) => Kind::Add,
            Op::Binary(Binary::Sub) => Kind::Binary(QOperation::Sub),
            Op::Binary(Binary::Mul) => Kind::Binary(QOperation::Mul),
            Op::Binary(Binary::Min) => Kind::Binary(QOperation::Min),
            Op::Binary(Binary::Max) => Kind::Binary(QOperation::Max),
            Op::PRelu => Kind::Binary(QOperation::PRelu),
            _ => return None,
        }))
    }

    fn affine(&self, node: &Node, computed: &[Id]) -> Option<Role> {
        let (&[x], Op::Binary(operation)) = (computed, &node.op) else { return None };
        let (graph, is_left) = (self.graph, node.inputs[0] == x);
        let constant = node.inputs[usize::from(is_left)];
        let (values, columns) = (finite(graph, constant)?, node.shape.last()?);
        let is_row =
            columns.is(values.len() as i64) && graph[constant].shape.last() == Some(columns);
        (is_row && graph[x].shape == node.shape).then_some(())?;
        let (source, terms) = match self.of(x) {
            Some(Role::Affine(source, terms)) if self.only_reader(x).is_some() => {
                (*source, terms.clone())
            }
            _ => (x, vec![[1.0, 0.0]; values.len()]),
        };
        let next = |([factor, term], value): ([f32; 2], f32)| {
            let terms = match (operation, is_left) {
                (Binary::Add, _) => [factor, term + value],
                (Binary::Sub, true) => [factor, term - value],
                (Binary::Sub, false) => [-factor, value - term],
                (Binary::Mul, _) => [factor * value, term * value],
                (Binary::Div, true) => [factor / value, term / value],
                _ => return None,
            };
            terms.iter().all(|it| it.is_finite()).then_some(terms)
        };
        Some(Role::Affine(source, terms.into_iter().zip(values).map(next).collect::<Option<_>>()?))
    }
}
