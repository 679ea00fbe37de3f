//! A gate before its activation, as a sum of columns of layers and of constants.

use qmote_format::DType::{F32, I32, I64};
use qmote_kernels::Quantization;

use crate::error::Result;
use crate::fold;
use crate::graph::{Binary, Dim, Form, Graph, Id, Matrix, Op, UNBOUNDED, Weights, volume};

/// No gate is a longer chain of nodes than this.
const DEEPEST: usize = 6;

/// The body of a loop, and the carried value that is taken for its hidden state.
pub struct Step<'a> {
    pub graph: &'a Graph,
    pub iteration: Id,
    pub hidden: usize,
    /// That of the hidden state: the batch and the units.
    pub shape: &'a [Dim],
}

/// As many columns of a constant as there are units, from `start` on.
#[derive(Clone, Copy)]
pub struct Columns {
    of: Id,
    start: usize,
}

#[derive(Default)]
pub struct Terms {
    /// The input and the weights of each layer.
    pub products: Vec<(Id, Columns)>,
    pub biases: Vec<Columns>,
    pub others: Vec<Id>,
}

/// What the index `id` is a cast or a reshape of.
pub fn uncast(graph: &Graph, mut id: Id) -> Id {
    while matches!(graph[id].op, Op::Cast | Op::Reshape) && matches!(graph[id].element, I32 | I64) {
        id = graph[id].inputs[0];
    }
    id
}

impl Step<'_> {
    /// Which carried value `id` is.
    pub fn carried(&self, id: Id) -> Option<usize> {
        let Op::Carried(index) = self.graph[id].op else { return None };
        (self.graph[id].inputs == [self.iteration] && self.graph[id].shape == self.shape)
            .then_some(index)
    }

    /// The sequence that `id` is this iteration's element of.
    pub fn sequence(&self, id: Id) -> Option<Id> {
        let (graph, node) = (self.graph, &self.graph[id]);
        let (Op::Gather { axis: 0 }, &[sequence, at]) = (&node.op, &node.inputs[..]) else {
            return None;
        };
        let fits =
            graph.rank(sequence) == 3 && graph.rank(id) == 2 && node.shape[0] == self.shape[0];
        let is_outside = !graph.ancestry([sequence]).contains(&self.iteration);
        (fits && is_outside && uncast(graph, at) == self.iteration).then_some(sequence)
    }

    pub fn terms(&self, id: Id) -> Option<Terms> {
        let mut terms = Terms::default();
        (self.graph[id].shape == self.shape).then_some(())?;
        self.collect(Columns { of: id, start: 0 }, &mut terms, DEEPEST).map(|()| terms)
    }

    fn collect(
        &self,
        Columns { of, start }: Columns,
        terms: &mut Terms,
        depth: usize,
    ) -> Option<()> {
        let (graph, node, depth) = (self.graph, &self.graph[of], depth.checked_sub(1)?);
        let width = node.shape.last()?;
        (node.element == F32 && Dim::from(start).never_exceeds(&(width - &self.shape[1])))
            .then_some(())?;
        if node.is_constant {
            return (volume(&node.shape) == *width)
                .then(|| terms.biases.push(Columns { of, start }));
        }
        (node.shape.len() == 2 && node.shape[0] == self.shape[0]).then_some(())?;
        let input = |at: usize| Columns { of: node.inputs[at], start };
        match &node.op {
            Op::Binary(Binary::Add)
                if node.inputs.iter().all(|&it| graph[it].shape.last() == Some(width)) =>
            {
                (0..2).try_for_each(|at| self.collect(input(at), terms, depth))
            }
            Op::View(view) => {
                let (whole, offset) = (graph[node.inputs[0]].shape.last()?, view.offset.fixed()?);
                let steps = [(&node.shape[0], whole.clone()), (width, 1.into())];
                let is_slice = steps
                    .iter()
                    .zip(&view.strides)
                    .all(|((length, step), it)| length.is(1) || it == step);
                is_slice.then(|| {
                    self.collect(Columns { start: start + offset, ..input(0) }, terms, depth)
                })?
            }
            Op::Linear(it)
                if it.form == Form::Rows
                    && it.bounds == UNBOUNDED
                    && graph[node.inputs[1]].is_constant =>
            {
                terms.products.push((node.inputs[0], input(1)));
                (2..node.inputs.len()).try_for_each(|at| {
                    graph[node.inputs[at]].is_constant.then(|| terms.biases.push(input(at)))
                })
            }
            _ => (start == 0 && node.shape == self.shape).then(|| terms.others.push(of)),
        }
    }
}

/// The weights side by side, with their quantization if they have one. `None` if only some do.
pub fn joined(
    graph: &mut Graph,
    parts: &[Columns],
    units: usize,
) -> Result<Option<(Id, Option<Vec<Quantization>>)>> {
    let (mut slices, mut channels) = (Vec::new(), Vec::new());
    for &Columns { of, start } in parts {
        let own = graph[of]
            .quantization
            .iter()
            .flat_map(|all| all.iter().cycle().skip(start).take(units));
        channels.extend(own);
        let untyped = if graph[of].op == Op::Annotate { graph[of].inputs[0] } else { of };
        slices.push(graph.slice(untyped, 1, start, units)?);
    }
    if ![0, parts.len() * units].contains(&channels.len()) {
        return Ok(None);
    }
    Ok(Some((graph.concat(&slices, 1)?, Some(channels).filter(|it| !it.is_empty()))))
}

/// [`joined`] as the constants of a recurrence.
pub fn matrix(graph: &mut Graph, parts: &[Columns], units: usize) -> Result<Option<Matrix>> {
    let Some((weights, channels)) = joined(graph, parts, units)? else { return Ok(None) };
    let Some(tensor) = fold::peek(graph, weights)? else { return Ok(None) };
    let Some(channels) = channels else {
        return Ok(tensor.values().map(|it| Matrix::Float(it.into())));
    };
    let (scales, zeros): (Vec<_>, _) = channels.iter().map(|it| (it.scale, it.zero)).unzip();
    let weights = Weights::new(units, tensor.values().unwrap_or_default(), zeros)?;
    Ok(Some(Matrix::Int8(weights.into(), scales.into())))
}

/// Their sum, as a vector.
pub fn bias(graph: &mut Graph, parts: &[Columns], units: usize) -> Result<Id> {
    let zero = graph.scalar(0_f32).and_then(|it| graph.expand(it, &[units.into()]))?;
    parts.iter().try_fold(zero, |sum, &Columns { of, start }| {
        let vector = graph.reshape_open(of, vec![(-1).into()])?;
        graph.slice(vector, 0, start, units).and_then(|it| graph.binary(Binary::Add, sum, it))
    })
}
