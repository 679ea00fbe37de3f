//! Operators that choose elements by their values, or put them at indices.

use qmote_format::DType::I64;

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, bail, ensure};
use crate::graph::{Binary, Dim, Graph, Id, Suppression, volume};
use crate::import::symbolic;

pub const OPERATORS: &[Operator] = &[
    operator("TopK", top_k).limits("The result is always sorted"),
    operator("ScatterND", |graph, node| {
        one(graph
            .scatter_tuples([node.input(0)?, node.input(1)?, node.input(2)?], reduction(node)?))
    }),
    operator("ScatterElements", scatter_elements),
    operator("Scatter", scatter_elements),
    operator("OneHot", one_hot),
    operator("NonZero", |graph, node| one(graph.nonzero(node.input(0)?, 0))),
    operator("Compress", compress),
    operator("NonMaxSuppression", suppress),
];

/// One integer that is a size. A float is truncated.
pub fn size(graph: &mut Graph, id: Id) -> Result<Dim> {
    let integer = graph.cast(id, I64)?;
    match symbolic::measured(graph, integer)?.as_deref() {
        Some([only]) => Ok(only.clone()),
        _ => bail!("it needs one number, not {:?}", graph[id].shape),
    }
}

fn top_k(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    let (axis, largest) = (node.axis(-1, graph.rank(x))?, node.flag("largest", true)?);
    node.int("sorted")?;
    let count = match node.int("k")? {
        Some(count) => count.into(),
        None if symbolic::elements(graph, node.input(1)?)?.is_some() => {
            size(graph, node.input(1)?)?
        }
        None => graph.measure(node.input(1)?, Some(graph[x].shape[axis].largest()))?,
    };
    graph.top_k(x, axis, count, largest).map(Vec::from)
}

fn reduction(node: &Node) -> Result<Option<Binary>> {
    use Binary::{Add, Max, Min, Mul};
    node.choice(
        "reduction",
        &[
            ("none", None),
            ("add", Some(Add)),
            ("mul", Some(Mul)),
            ("min", Some(Min)),
            ("max", Some(Max)),
        ],
    )
}

fn scatter_elements(graph: &mut Graph, node: &Node) -> Outputs {
    let (table, given) = (node.input(0)?, node.input(1)?);
    let (axis, shape) = (node.axis(0, graph.rank(table))?, graph[given].shape.clone());
    ensure!(shape.len() == graph.rank(table), "its inputs differ in their number of dimensions");
    let indices = (0..shape.len())
        .map(|other| if other == axis { Ok(given) } else { graph.positions(&shape, other) });
    let indices = indices.collect::<Result<Vec<_>>>()?;
    let at = graph.flat_index(&graph[table].shape.clone(), &indices, &shape)?;
    one(graph.scatter([table, at, node.input(2)?], shape.len(), reduction(node)?))
}

fn one_hot(graph: &mut Graph, node: &Node) -> Outputs {
    let (indices, depth) = (graph.cast(node.input(0)?, I64)?, size(graph, node.input(1)?)?);
    let (is_negative, length) = (
        graph.with_number(Binary::Less, indices, 0)?,
        graph.sizes(vec![depth.clone()], Vec::new())?,
    );
    let from_end = graph.binary(Binary::Add, indices, length)?;
    let indices = graph.select(is_negative, from_end, indices)?;
    let is_hot = graph.one_hot(indices, depth, node.int("axis")?.unwrap_or(-1))?;
    let values = graph.reshape(node.input(2)?, vec![2.into()])?;
    let [off, on] = [0, 1].map(|at| graph.slice(values, 0, at, 1));
    one(graph.select(is_hot, on?, off?))
}

fn compress(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut x, indices) = (node.input(0)?, graph.flat_nonzero(node.input(1)?)?);
    if node.int("axis")?.is_none() {
        x = graph.reshape(x, vec![volume(&graph[x].shape)])?;
    }
    one(graph.gather(x, indices, node.axis(0, graph.rank(x))?))
}

fn suppress(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut boxes, scores) = (node.input(0)?, node.input(1)?);
    ensure!(graph.rank(boxes) == 3, "its boxes need three axes, not {:?}", graph[boxes].shape);
    if node.flag("center_point_box", false)? {
        let parts = graph.split(boxes, 2, &[2.into(), 2.into()])?;
        let reach = graph.scaled(parts[1], 0.5)?;
        let corners = [
            graph.binary(Binary::Sub, parts[0], reach)?,
            graph.binary(Binary::Add, parts[0], reach)?,
        ];
        boxes = graph.concat(&corners, 2)?;
    }
    let limit = node.optional(2).map_or_else(|| graph.scalar(0_i64), Ok)?;
    let [overlap, score] = [(3, 0.0), (4, f32::NEG_INFINITY)]
        .map(|(at, default)| node.optional(at).map_or_else(|| graph.scalar(default), Ok));
    let count = graph[boxes].shape[1].clone();
    let most = symbolic::elements(graph, limit)?
        .map(|mut only| required(only.pop(), "max_output_boxes_per_class"))
        .transpose()?;
    let most =
        most.map_or(count.clone(), |most| graph.most(&graph.least(&most, &count), &0.into()));
    let [kept, _] = graph.suppress(
        [boxes, scores],
        Suppression { overlap: overlap?, score: score?, sigma: None, limit: (limit, most) },
    )?;

    let (shape, none) = (graph[kept].shape.clone(), graph.scalar(-1_i64)?);
    let places = graph.binary(Binary::Less, none, kept).and_then(|it| graph.flat_nonzero(it))?;
    let (mut columns, flat) =
        (graph.unravel(places, &shape)?, graph.reshape(kept, vec![volume(&shape)])?);
    columns[2] = graph.gather(flat, places, 0)?;
    one(graph.stack(&columns, 1))
}
