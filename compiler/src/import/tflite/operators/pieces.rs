//! Operators that take tensors apart and put them together. Quantized values stay as they are.

use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, ensure, error};
use crate::graph::quantized::Activation;
use crate::graph::{Border, Dim, Graph, Id, Kind, UNBOUNDED, axis};

pub const OPERATORS: &[Operator] = &[
    operator("CONCATENATION", concatenation),
    operator("PACK", |graph, node| {
        let inputs = node.inputs()?;
        let axis =
            axis(node.options(OptionsOf::Pack)?.get::<i32>(1)?.into(), graph.rank(inputs[0]) + 1)?;
        let ranks_agree = inputs.iter().all(|&x| graph.rank(x) == graph.rank(inputs[0]));
        ensure!(ranks_agree, "its inputs differ in their number of dimensions");
        let layers = inputs.into_iter().map(|x| graph.unsqueeze(x, axis));
        let layers = layers.collect::<Result<Vec<_>>>()?;
        one(graph.concat(&layers, axis))
    }),
    operator("UNPACK", |graph, node| {
        let x = node.input(0)?;
        let axis = axis(node.options(OptionsOf::Unpack)?.get::<i32>(1)?.into(), graph.rank(x))?;
        let layers = graph.split(x, axis, &vec![1.into(); node.operator.outputs.len()])?;
        layers.into_iter().map(|layer| graph.squeeze(layer, &[axis])).collect()
    }),
    operator("SPLIT", |graph, node| {
        let (x, count) = (node.input(1)?, node.operator.outputs.len().max(1));
        let axis = node.axis(graph, 0, graph.rank(x))?;
        graph.split(x, axis, &vec![graph[x].shape[axis].quotient(&count.into()); count])
    }),
    operator("SPLIT_V", split_unevenly),
    operator("SLICE", slice),
    operator("STRIDED_SLICE", strided_slice).limits("Constant strides"),
    operator("PAD", pad),
    operator("PADV2", pad),
    operator("MIRROR_PAD", mirror),
    operator("TILE", |graph, node| {
        let (x, repeats) = (node.input(0)?, node.dims(graph, 1)?);
        one(graph.tile_all(x, &repeats))
    }),
    operator("GATHER", gather)
        .limits("A negative index counts from the end. With `batch_dims`, those axes are fixed"),
    operator("GATHER_ND", |graph, node| {
        one(graph.gather_tuples(node.input(0)?, node.input(1)?, 0))
    }),
    operator("EMBEDDING_LOOKUP", |graph, node| {
        let is_hybrid = node.tensor(1)?.is_quantized() && !node.result()?.is_quantized();
        let table = if is_hybrid { super::unary::floats(graph, node, 1)? } else { node.input(1)? };
        one(graph.gather(table, node.input(0)?, axis(0, graph.rank(table))?))
    }),
];

fn concatenation(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut inputs, options) = (node.inputs()?, node.options(OptionsOf::Concatenation)?);
    // Old models of `uint8` have a scale for each input.
    for (at, input) in inputs.iter_mut().enumerate() {
        let (from, to) = (node.tensor(at)?, node.result()?);
        let differs = from.scales != to.scales || from.zero_points != to.zero_points;
        if differs && from.is_quantized() && to.is_quantized() {
            let (x, kind) =
                (node.quantized(graph, at)?, Kind::Activation(Activation::RescaleInFloat));
            let rescaled = graph.static_each(kind, [x], node.goal(UNBOUNDED)?)?;
            *input = node.give(graph, rescaled)?[0];
        }
    }
    let axis = axis(options.get::<i32>(0)?.into(), graph.rank(inputs[0]))?;
    let (joined, bounds) = (graph.concat(&inputs, axis)?, options.activation(1)?);
    ensure!(bounds == UNBOUNDED || !node.is_quantized()?, "in int8 it has no fused activation");
    one(graph.bounded(joined, bounds))
}

fn split_unevenly(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, mut lengths) = (node.input(0)?, node.dims(graph, 1)?);
    let axis = node.axis(graph, 2, graph.rank(x))?;
    ensure!(lengths.len() == node.operator.outputs.len(), "it needs a length for each output");
    if let Some(open) = lengths.iter().position(|length| length.is(-1)) {
        lengths[open] = lengths.iter().fold(&graph[x].shape[axis] - 1, |rest, part| rest - part);
    }
    graph.split(x, axis, &lengths)
}

fn slice(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut x, starts, lengths) = (node.input(0)?, node.dims(graph, 1)?, node.dims(graph, 2)?);
    let are_enough = [starts.len(), lengths.len()] == [graph.rank(x); 2];
    ensure!(are_enough, "it needs a start and a size for each axis");
    for (axis, (start, length)) in starts.into_iter().zip(lengths).enumerate() {
        let rest = &graph[x].shape[axis] - &start;
        let length = if length.is(-1) { rest.clone() } else { length };
        x = graph.split(x, axis, &[start, length.clone(), rest - length])?[1];
    }
    Ok(vec![x])
}

fn strided_slice(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut x, options) = (node.input(0)?, node.options(OptionsOf::StridedSlice)?);
    let (starts, ends, steps) =
        (node.dims(graph, 1)?, node.dims(graph, 2)?, node.integers(graph, 3)?);
    let count = steps.len();
    ensure!(
        starts.len() == count && ends.len() == count,
        "its starts, ends and strides differ in number"
    );
    let masks = (0..5).map(|field| options.get::<i32>(field)).collect::<Result<Vec<_>>>()?;
    let flags =
        |entry: usize| [0, 1, 2, 3, 4].map(|mask| entry < 32 && masks[mask] >> entry & 1 == 1);

    let ends_are_offsets = options.get(5)?;
    ensure!((0..count).filter(|&at| flags(at)[2]).count() <= 1, "it has more than one ellipsis");

    let mut axis = 0;
    for (entry, ((start, end), step)) in starts.into_iter().zip(ends).zip(steps).enumerate() {
        let [from_first, to_last, is_ellipsis, is_new, shrinks] = flags(entry);
        if is_ellipsis {
            let later = (entry + 1..count).filter(|&later| !flags(later)[3]).count();
            axis = graph.rank(x).saturating_sub(later).max(axis);
            continue;
        } else if is_new {
            (x, axis) = (graph.unsqueeze(x, axis)?, axis + 1);
            continue;
        }
        ensure!(axis < graph.rank(x), "it slices more axes than its input has");
        ensure!(step != 0, "its stride is 0");
        if shrinks {
            let index = if from_first { Some(step.min(0).signum()) } else { start.known() };
            let picked = graph.pick(x, axis, index.ok_or_else(|| node.depends_on_data(1))?)?;
            x = graph.squeeze(picked, &[axis])?;
            continue;
        }
        let (length, far) = (graph[x].shape[axis].clone(), Dim::from(i32::MAX));
        let (first, past_last) = if step > 0 { (0.into(), far) } else { (far.clone(), -&far) };
        let start = if from_first { first } else { start };
        // Going backward, a start before the first element stays there, and gives an empty slice.
        let ends = if step > 0 { [0.into(), length.clone()] } else { [(-1).into(), &length - 1] };
        let resolved = graph.resolve_index(&start, &length, ends.each_ref());
        let end = match (to_last, ends_are_offsets) {
            (true, _) => past_last,
            (false, true) => &resolved + end,
            (false, false) => end,
        };
        x = match step > 0 {
            true => graph.range_of(x, axis, [&start, &end], step)?,
            false => graph.range_from(x, axis, resolved, &end, step)?,
        };
        axis += 1;
    }
    Ok(vec![x])
}

/// An input with an amount before and after each of `count` axes.
pub fn amounts(
    graph: &mut Graph,
    node: &Node,
    input: usize,
    count: usize,
) -> Result<Vec<[Dim; 2]>> {
    let amounts = node.dims(graph, input)?;
    ensure!(amounts.len() == 2 * count, "it needs two amounts for each of {count} axes");
    for amount in &amounts {
        graph.require_at_most(&0.into(), amount, || format!("an amount of {amount} >= 0"))?;
    }
    Ok(amounts.as_chunks().0.to_vec())
}

fn pad(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    let value = node.optional(2)?.map_or_else(|| node.result()?.zero(graph), Ok)?;
    let border = Border::Constant(graph.reshape(value, Vec::new())?);
    let mut axes = amounts(graph, node, 1, graph.rank(x))?.into_iter().enumerate();
    one(axes.try_fold(x, |x, (axis, amounts)| graph.pad(x, axis, amounts, border)))
}

fn mirror(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, repeats_edge) =
        (node.input(0)?, node.options(OptionsOf::MirrorPad)?.get::<i8>(0)? != 0);
    let mut axes = amounts(graph, node, 1, graph.rank(x))?.into_iter().enumerate();
    one(axes.try_fold(x, |x, (axis, amounts)| {
        if !repeats_edge {
            return graph.pad(x, axis, amounts, Border::Reflect);
        }
        let ([before, after], length) = (amounts, graph[x].shape[axis].clone());
        for amount in [&before, &after] {
            graph.require_at_most(amount, &length, || format!("{length} >= {amount}, to pad"))?;
        }
        let before = graph.stride(x, axis, [&before - 1, before], -1)?;
        let after = graph.stride(x, axis, [length - 1, after], -1)?;
        graph.concat(&[before, x, after], axis)
    }))
}

fn gather(graph: &mut Graph, node: &Node) -> Outputs {
    /// Of `batch` leading axes that the table and the indices share.
    fn each(graph: &mut Graph, [table, indices]: [Id; 2], axis: usize, batch: usize) -> Result<Id> {
        if batch == 0 {
            return graph.gather(table, indices, axis);
        }
        let length =
            graph.unify(&graph[table].shape[0].clone(), &graph[indices].shape[0].clone())?;
        let items = length.fixed().filter(|&items| items <= 1024);
        let items = items.ok_or_else(|| error!("its batch must be fixed, and at most 1024"))?;
        let item = |graph: &mut Graph, index: usize| {
            let [table, indices] = [table, indices]
                .map(|x| graph.slice(x, 0, index, 1).and_then(|x| graph.squeeze(x, &[0])));
            let picked = each(graph, [table?, indices?], axis - 1, batch - 1)?;
            graph.unsqueeze(picked, 0)
        };
        let items = (0..items).map(|index| item(graph, index)).collect::<Result<Vec<_>>>()?;
        graph.concat(&items, 0)
    }
    let (table, indices, options) =
        (node.input(0)?, node.input(1)?, node.options(OptionsOf::Gather)?);
    let along = axis(options.get::<i32>(0)?.into(), graph.rank(table))?;
    let (batch, rank) = (i64::from(options.get::<i32>(1)?), graph.rank(indices) as i64);
    let batch = if batch < 0 { batch + rank } else { batch };
    ensure!((0..=rank.min(along as i64)).contains(&batch), "batch_dims={batch} is not possible");
    one(each(graph, [table, indices], along, batch as usize))
}
