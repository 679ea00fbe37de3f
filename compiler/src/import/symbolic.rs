//! Computes at pack time what depends only on the sizes of the inputs.
//!
//! Exporters work out shapes with tensor operators. Here each element of such a tensor is a
//! [`Dim`], so `Shape`, `Gather`, `Concat` and their kin leave no instructions behind.

use std::collections::BTreeSet;

use qmote_format::DType::*;

use crate::error::Result;
use crate::graph::{Atom, Binary, Dim, Graph, Id, Node, Op, View, broadcast_strides, volume};
use crate::import::real;
use crate::{fold, limits};

/// A tensor with more elements than this holds data, not a shape.
const MOST_ELEMENTS: usize = 256;
/// No operator is imported as a longer chain of nodes than this.
const DEEPEST: usize = 8;
/// The search for an equal formula looks at this many nodes, and values from each end of a range.
const MOST_TRIALS: usize = 256;

/// The elements of an integer tensor, or `None` if they depend on the values of the inputs.
pub fn elements(graph: &mut Graph, id: Id) -> Result<Option<Vec<Dim>>> {
    evaluate(graph, id, DEEPEST)
}

/// [`elements`], where one that depends on the values of the inputs is measured in each run. `None`
/// if `id` is no such tensor as a shape is.
pub fn measured(graph: &mut Graph, id: Id) -> Result<Option<Vec<Dim>>> {
    if let Some(elements) = elements(graph, id)? {
        return Ok(Some(elements));
    }
    let count = volume(&graph[id].shape)
        .fixed()
        .filter(|&count| count <= MOST_ELEMENTS && !graph[id].is_float());
    let element = |index: usize| {
        let (id, index) = origin(graph, (id, index))?;
        if let Some(mut all) = elements(graph, id)? {
            return Ok(all.swap_remove(index));
        }
        let (largest, flat) =
            (real::largest(graph, id, index)?, graph.reshape_open(id, vec![(-1).into()])?);
        graph.slice(flat, 0, index, 1).and_then(|it| graph.measure(it, largest))
    };
    count.map(|count| (0..count).map(element).collect()).transpose()
}

/// The node that computes this element of a tensor, before it is only moved or widened, and its
/// index there.
pub fn origin(graph: &mut Graph, (mut id, mut index): (Id, usize)) -> Result<(Id, usize)> {
    loop {
        let node = graph[id].clone();
        let is_small =
            |it: &Id| volume(&graph[*it].shape).fixed().is_some_and(|it| it <= MOST_ELEMENTS);
        let Some(shape) = node.fixed_shape().filter(|_| node.inputs.iter().all(is_small)) else {
            break;
        };
        let found = match &node.op {
            Op::Reshape => Some((0, index)),
            Op::Cast if node.element == I64 && graph[node.inputs[0]].element == I32 => {
                Some((0, index))
            }
            Op::View(view) => position(view, &shape, index).map(|at| (0, at)),
            Op::Concat { parts, .. } if shape.len() == 1 => {
                let places = parts.iter().enumerate().flat_map(|(input, part)| {
                    (0..part.length.largest()).map(move |at| (input, at))
                });
                let place = places.into_iter().nth(index);
                place.and_then(|(input, at)| {
                    Some((input, position(&parts[input].view, &[usize::MAX], at)?))
                })
            }
            Op::Gather { .. } if graph.rank(node.inputs[0]) == 1 => {
                let indices = fold::value(graph, node.inputs[1])?.and_then(|it| it.integers());
                let length = graph[node.inputs[0]].shape[0].largest() as i64;
                let at = indices.map(|all| all[index]).filter(|it| (-length..length).contains(it));
                at.map(|at| (0, at.rem_euclid(length) as usize))
            }
            _ => None,
        };
        let Some((input, at)) = found else { break };
        (id, index) = (node.inputs[input], at);
    }
    Ok((id, index))
}

/// Where this element of a view of `shape` lies in its source.
pub fn position(view: &View, shape: &[usize], mut index: usize) -> Option<usize> {
    let mut at = view.offset.known()?;
    for (&length, stride) in shape.iter().zip(&view.strides).rev() {
        (at, index) = (at + index.checked_rem(length)? as i64 * stride.known()?, index / length);
    }
    at.try_into().ok()
}

/// A node with the value of `id`, which takes it straight from the sizes if it can.
pub fn simplify(graph: &mut Graph, id: Id) -> Result<Id> {
    if graph[id].is_constant {
        return Ok(id);
    }
    let Some(elements) = elements(graph, id)? else {
        if !always_holds(graph, id)? {
            return Ok(id);
        }
        let yes = graph.scalar(true)?;
        return graph.expand(yes, &graph[id].shape.clone());
    };
    let elements =
        elements.into_iter().map(|size| recognized(graph, size)).collect::<Result<_>>()?;
    let sizes = graph.sizes(elements, graph[id].shape.clone())?;
    graph.cast(sizes, graph[id].element)
}

/// The dimension of some tensor that equals `size` in every run, or else `size`. An exporter may
/// work out the length of a convolution's result by a formula of its own, and only equal formulas
/// cancel.
fn recognized(graph: &mut Graph, size: Dim) -> Result<Dim> {
    let is_rounded = size
        .terms()
        .any(|(atoms, _)| atoms.iter().any(|atom| !matches!(atom, Atom::Variable { .. })));
    let variables = size.variables();
    let (true, &[&Atom::Variable { bound, .. }]) = (is_rounded, &variables[..]) else {
        return Ok(size);
    };
    let recent = graph.nodes().rev().take(MOST_TRIALS).flat_map(|(_, node)| &node.shape);
    let dims = BTreeSet::from_iter(recent.filter(|dim| dim.variables() == variables));
    if dims.contains(&size) {
        return Ok(size);
    }
    let margins = graph.requirements.iter().take(MOST_TRIALS).map(|it| &it.greater - &it.lesser);
    let margins = Vec::from_iter(margins.filter(|margin| margin.variables() == variables));
    let is_equal = |dim: &&Dim| {
        let is_refused = |value: usize| margins.iter().any(|margin| margin.at(value) < 0);
        let mut values = (0..=bound.min(MOST_TRIALS)).flat_map(|step| [bound - step, step]);
        values.all(|value| dim.at(value) == size.at(value) || is_refused(value))
    };
    let Some(dim) = dims.into_iter().find(is_equal).cloned() else { return Ok(size) };
    if bound > 2 * MOST_TRIALS {
        // Each run checks the values that were not tried.
        graph.unify(&dim, &size)?;
    }
    Ok(dim)
}

/// Whether `id` asks if positions are at least 0. Transformers start their padding masks with that,
/// which would give each query a mask of its own.
fn always_holds(graph: &mut Graph, id: Id) -> Result<bool> {
    let mut test = &graph[id];
    while matches!(test.op, Op::Cast | Op::Reshape | Op::View(_)) {
        test = &graph[test.inputs[0]];
    }
    let (Op::Binary(Binary::LessOrEqual), &[low, high]) = (&test.op, &test.inputs[..]) else {
        return Ok(false);
    };
    Ok(graph[id].element == Bool
        && graph[graph.as_view(high).0].op == Op::Iota
        && elements(graph, low)?.is_some_and(|low| low.iter().all(|low| low.is(0))))
}

fn evaluate(graph: &mut Graph, id: Id, depth: usize) -> Result<Option<Vec<Dim>>> {
    let id = if graph[id].op == Op::Captured { graph[id].inputs[0] } else { id };
    let node = &graph[id];
    let is_small = node.bytes() <= MOST_ELEMENTS * node.element.bytes();
    if node.is_float() || node.fixed_shape().is_none() || !is_small {
        return Ok(None);
    } else if node.is_constant {
        let integers = fold::value(graph, id)?.and_then(|tensor| tensor.integers());
        return Ok(integers.map(|integers| integers.into_iter().map(Dim::from).collect()));
    }
    let Some(depth) = depth.checked_sub(1) else { return Ok(None) };
    if node.op == Op::Cast && node.element != Bool && graph[node.inputs[0]].is_float() {
        let count = node.bytes() / node.element.bytes();
        return (0..count).map(|index| real::truncated(graph, id, index)).collect();
    }
    // Exporters count the tokens by adding up the mask, which may be one number all over.
    if let (Op::Reduce { operation: Binary::Add, .. }, true) =
        (&node.op, node.bytes() == node.element.bytes())
        && let terms = node.inputs[0]
        && let (source, Op::View(_)) = (graph.as_view(terms).0, &graph[terms].op)
        && graph[source].bytes() == graph[source].element.bytes()
    {
        let count = volume(&graph[terms].shape);
        return Ok(evaluate(graph, source, depth)?.map(|one| vec![&one[0] * count]));
    }
    let inputs = node.inputs.clone().into_iter().map(|input| evaluate(graph, input, depth));
    let inputs = inputs.collect::<Result<Option<Vec<_>>>>()?;
    Ok(inputs.and_then(|inputs| compute(graph, &graph[id], inputs)))
}

/// The elements of `node`, from those of its inputs.
fn compute(graph: &Graph, node: &Node, mut inputs: Vec<Vec<Dim>>) -> Option<Vec<Dim>> {
    let (element, shape) = (node.element, node.fixed_shape()?);
    let broadcast = |index: usize| {
        let strides = broadcast_strides(&graph[node.inputs[index]].shape, &node.shape);
        read(&inputs[index], &View { offset: 0.into(), strides }, &shape)
    };
    let elements: Vec<Dim> = match &node.op {
        Op::Sizes(sizes) => sizes.clone(),
        Op::Reshape => inputs.pop()?,
        Op::Cast if element == Bool => {
            let is_true =
                |dim: &Dim| Some(Dim::from(1) - binary(graph, Binary::Equal, dim, &0.into())?);
            inputs[0].iter().map(is_true).collect::<Option<_>>()?
        }
        Op::Cast => inputs.pop()?,
        Op::View(view) => read(&inputs[0], view, &shape)?,
        Op::Concat { axis, parts } if shape[..*axis].iter().all(|&length| length == 1) => {
            let parts = parts.iter().zip(&inputs).map(|(part, values)| {
                let mut shape = shape.clone();
                shape[*axis] = part.length.fixed()?;
                read(values, &part.view, &shape)
            });
            parts.collect::<Option<Vec<_>>>()?.concat()
        }
        Op::Gather { .. } if graph.rank(node.inputs[0]) == 1 => {
            let entry = |index: &Dim| {
                let index =
                    if index.known()? < 0 { index + inputs[0].len() } else { index.clone() };
                inputs[0].get(index.fixed()?).cloned()
            };
            inputs[1].iter().map(entry).collect::<Option<_>>()?
        }
        Op::Binary(operation) => {
            let pairs = broadcast(0)?.into_iter().zip(broadcast(1)?);
            pairs.map(|(a, b)| binary(graph, *operation, &a, &b)).collect::<Option<_>>()?
        }
        Op::Select => {
            let choices = broadcast(0)?.into_iter().zip(broadcast(2)?).zip(broadcast(1)?);
            let choose = |((no, yes), condition): (_, Dim)| {
                Some(if condition.known()? == 0 { no } else { yes })
            };
            choices.map(choose).collect::<Option<_>>()?
        }
        Op::Reduce { operation, .. } if shape.iter().all(|&length| length == 1) => {
            let (first, rest) = inputs[0].split_first()?;
            vec![rest.iter().try_fold(first.clone(), |a, b| binary(graph, *operation, &a, b))?]
        }
        _ => return None,
    };
    // What could wrap in its type is left to the run.
    let [lowest, highest]: [i128; 2] = match element {
        I64 => [i64::MIN.into(), i64::MAX.into()],
        I32 => [i32::MIN.into(), i32::MAX.into()],
        I8 | U8 | I16 | Bool | F32 | F16 => [0, 127],
    };
    let fits = |dim: &Dim| dim.bounds()[0] >= lowest && dim.bounds()[1] <= highest;
    let is_whole = elements.len() == shape.iter().product();
    (is_whole && elements.iter().all(fits)).then_some(elements)
}

/// The elements of a view of `values`.
fn read(values: &[Dim], view: &View, shape: &[usize]) -> Option<Vec<Dim>> {
    let mut positions = vec![view.offset.known()?];
    for (&length, stride) in shape.iter().zip(&view.strides) {
        let stride = stride.known()?;
        let along = |start: i64| (0..length as i64).map(move |index| start + index * stride);
        positions = positions.into_iter().flat_map(along).collect();
    }
    positions.into_iter().map(|at| values.get(usize::try_from(at).ok()?).cloned()).collect()
}

fn binary(graph: &Graph, operation: Binary, a: &Dim, b: &Dim) -> Option<Dim> {
    let at_most = |a: &Dim, b: &Dim| match graph.never_exceeds(a, b) {
        true => Some(1.into()),
        false => graph.never_exceeds(&(b + 1), a).then(Dim::default),
    };
    let zero = Dim::from(0);
    let result = match operation {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        // Toward zero, where `quotient` rounds down.
        Binary::Div if graph.never_exceeds(&zero, b) => {
            let positive = graph.most(a, &zero);
            positive.quotient(b) - (&positive - a).quotient(b)
        }
        Binary::Min => graph.least(a, b),
        Binary::Max => graph.most(a, b),
        Binary::LessOrEqual => at_most(a, b)?,
        Binary::Less => at_most(&(a + 1), b)?,
        Binary::Equal => match [at_most(a, b), at_most(b, a)] {
            [Some(no), _] | [_, Some(no)] if no.is(0) => no,
            [yes, other] => yes.and(other)?,
        },
        Binary::Div | Binary::Pow => return None,
    };
    (result.complexity() <= limits::ATOMS).then_some(result)
}
