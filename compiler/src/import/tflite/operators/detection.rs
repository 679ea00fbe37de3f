//! What turns a detector's boxes and scores into detections.

use qmote_format::DType::{F32, I32, I64};
use qmote_kernels::functions::FunctionId;

use super::{NOT_IN_INT8, Node, Operator, Outputs, operator};
use crate::error::{Result, ensure};
use crate::graph::{Binary, Border, Dim, Graph, Id, Suppression, Tensor, volume};
use crate::import::tflite::flexible::Map;

pub const OPERATORS: &[Operator] = &[
    operator("NON_MAX_SUPPRESSION_V4", |graph, node| suppress(graph, node, false))
        .limits(NOT_IN_INT8),
    operator("NON_MAX_SUPPRESSION_V5", |graph, node| suppress(graph, node, true))
        .limits(NOT_IN_INT8),
    operator("TFLite_Detection_PostProcess", post_process)
        .limits("What follows the last detection is 0"),
];

/// Which of these indices of `Suppress` name a box, and their number.
fn kept(graph: &mut Graph, indices: Id) -> Result<[Id; 2]> {
    let none = graph.scalar(-1_i64)?;
    let is_kept = graph.binary(Binary::Less, none, indices)?;
    let ones = graph.cast(is_kept, I64)?;
    Ok([is_kept, graph.reduce(Binary::Add, ones, &[0])?])
}

fn vector(graph: &mut Graph, x: Id) -> Result<Id> {
    graph.reshape(x, vec![volume(&graph[x].shape)])
}

fn suppress(graph: &mut Graph, node: &Node, is_soft: bool) -> Outputs {
    let inputs = [graph.with_rank(node.plain(0)?, 3)?, graph.with_rank(node.plain(1)?, 3)?];
    let sigma = Some(if is_soft { node.input(5)? } else { graph.scalar(0_f32)? });
    let limit = (node.input(2)?, node.dim(graph, 2)?);
    let by = Suppression { overlap: node.input(3)?, score: node.input(4)?, sigma, limit };
    let [indices, scores] = graph.suppress(inputs, by)?.map(|it| vector(graph, it));
    let (indices, scores) = (indices?, scores?);
    let [_, count] = kept(graph, indices)?;
    let integers = [graph.with_number(Binary::Max, indices, 0)?, graph.reshape(count, Vec::new())?];
    let [indices, count] = integers.map(|it| graph.cast(it, I32));
    Ok(if is_soft { vec![indices?, scores, count?] } else { vec![indices?, count?] })
}

/// An input as a matrix of floats, with a row for each anchor.
fn rows(graph: &mut Graph, node: &Node, input: usize) -> Result<Id> {
    let x = if node.tensor(input)?.is_quantized() {
        super::unary::floats(graph, node, input)?
    } else {
        node.input(input)?
    };
    graph.expect(x, &[F32])?;
    let x = graph.with_rank(x, 3)?;
    ensure!(graph.rank(x) == 3, "its input {input} has too many axes");
    graph.squeeze(x, &[0])
}

/// The corners of each box. An encoding and an anchor start with a centre and a size, down and across.
fn decode(graph: &mut Graph, node: &Node, options: &Map) -> Result<Id> {
    let [encodings, anchors] = [0, 2].map(|input| {
        let matrix = rows(graph, node, input)?;
        graph.require_at_most(&4.into(), &graph[matrix].shape[1].clone(), || {
            "four numbers for a box".into()
        })?;
        graph.slice(matrix, 1, 0, 4)
    });
    let scales = ["y_scale", "x_scale", "h_scale", "w_scale"]
        .map(|key| options.required(key).map(|it| it as f32));
    let scales =
        graph.constant(Tensor::vector(&scales.into_iter().collect::<Result<Vec<_>>>()?))?;
    let (encodings, halves) =
        (graph.binary(Binary::Div, encodings?, scales)?, [2.into(), 2.into()]);
    let (own, anchor) = (graph.split(encodings, 1, &halves)?, graph.split(anchors?, 1, &halves)?);
    let centre = graph
        .binary(Binary::Mul, own[0], anchor[1])
        .and_then(|it| graph.binary(Binary::Add, it, anchor[0]))?;
    let (growth, reach) = (graph.unary(FunctionId::Exp, own[1])?, graph.scaled(anchor[1], 0.5)?);
    let reach = graph.binary(Binary::Mul, growth, reach)?;
    let corners =
        [graph.binary(Binary::Sub, centre, reach)?, graph.binary(Binary::Add, centre, reach)?];
    graph.concat(&corners, 1)
}

fn post_process(graph: &mut Graph, node: &Node) -> Outputs {
    let options = node.custom_options();
    let [most, each, classes] = ["max_detections", "max_classes_per_detection", "num_classes"]
        .map(|key| options.required(key).map(|it| it as u32 as usize));
    let (most, each, classes) = (most?, each?, classes?);
    let (boxes, scores) = (decode(graph, node, &options)?, rows(graph, node, 1)?);
    let background = &graph[scores].shape[1] - classes;
    ensure!(
        (background.is(0) || background.is(1)) && classes.min(each) > 0,
        "it cannot choose {each} of {classes} classes"
    );
    let scores = graph.slice(scores, 1, background, classes)?;
    // A score at the threshold counts.
    let score = graph.scalar((options.required("nms_score_threshold")? as f32).next_down())?;
    let overlap = graph.scalar(options.required("nms_iou_threshold")? as f32)?;
    let suppress = |graph: &mut Graph, by_class: Id, most: usize| {
        let (inputs, limit) = (
            [graph.unsqueeze(boxes, 0)?, graph.unsqueeze(by_class, 0)?],
            graph.scalar(most as i64)?,
        );
        let [indices, scores] = graph.suppress(
            inputs,
            Suppression { overlap, score, sigma: None, limit: (limit, most.into()) },
        )?;
        Ok::<_, crate::Error>([vector(graph, indices)?, vector(graph, scores)?])
    };

    let is_regular = options.number("use_regular_nms").is_some_and(|it| it != 0.0);
    // The anchor of each detection, and a row of its classes and of their scores.
    let (anchors, labels, best) = if is_regular {
        let per_class = options
            .number("detections_per_class")
            .map_or(100, |it| it as u32 as usize)
            .min(most)
            .max(1);
        let by_class = graph.swap_axes(scores, 0, 1)?;
        let [anchors, kept_scores] = suppress(graph, by_class, per_class)?;
        let ([is_kept, _], never) = (kept(graph, anchors)?, graph.scalar(f32::NEG_INFINITY)?);
        let ranked = graph.select(is_kept, kept_scores, never)?;
        let [best, places] = graph.top_k(ranked, 0, most.min(classes * per_class).into(), true)?;
        let labels = graph.with_number(Binary::Div, places, per_class as i64)?;
        (graph.gather(anchors, places, 0)?, graph.unsqueeze(labels, 1)?, graph.unsqueeze(best, 1)?)
    } else {
        let top =
            graph.reduce(Binary::Max, scores, &[1]).and_then(|it| graph.swap_axes(it, 0, 1))?;
        let [anchors, _] = suppress(graph, top, most)?;
        let own = graph.gather(scores, anchors, 0)?;
        let [best, labels] = graph.top_k(own, 1, each.min(classes).into(), true)?;
        (anchors, labels, best)
    };

    let ([is_kept, count], zero) = (kept(graph, anchors)?, graph.scalar(0_f32)?);
    let (columns, is_kept) = (
        graph[best].shape[1].clone(),
        graph.reshape_open(is_kept, vec![(-1).into(), 1.into(), 1.into()])?,
    );
    let corners = graph.gather(boxes, anchors, 0).and_then(|it| graph.unsqueeze(it, 1))?;
    let fields = [
        corners,
        graph.cast(labels, F32).and_then(|it| graph.unsqueeze(it, 2))?,
        graph.unsqueeze(best, 2)?,
    ];
    let outputs = fields.into_iter().zip([vec![Dim::from(4)], Vec::new(), Vec::new()]).map(
        |(field, inner)| {
            let field = graph
                .select(is_kept, field, zero)
                .and_then(|it| graph.expand(it, &[columns.clone(), 1.into()]))?;
            // The regular mode packs its detections, and the fast one gives each a row of `each`.
            let room = if is_regular { 0.into() } else { Dim::from(each) - &columns };
            let field = graph.pad(field, 1, [0.into(), room], Border::Constant(zero))?;
            let field =
                graph.reshape_open(field, [&[1.into(), (-1).into()], &inner[..]].concat())?;
            graph.pad(
                field,
                1,
                [0.into(), Dim::from(most) * each - &graph[field].shape[1]],
                Border::Constant(zero),
            )
        },
    );
    let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
    outputs.push(graph.cast(count, F32)?);
    Ok(outputs)
}
