//! What skl2onnx wraps around a network, and its linear models.

use qmote_format::DType::F32;
use qmote_kernels::functions::FunctionId;

use super::{Node, Operator, Outputs, one, operator, reduction, required};
use crate::error::{Result, Within, bail, ensure};
use crate::graph::{Binary, Graph, Id, Tensor, volume};

pub const OPERATORS: &[Operator] = &[
    operator("ai.onnx.ml.Scaler", scaler),
    operator("ai.onnx.ml.Binarizer", |graph, node| {
        let (x, threshold) = (node.input(0)?, node.float("threshold")?.unwrap_or(0.0));
        let threshold = graph.scalar(threshold)?;
        let is_above = graph.binary(Binary::Less, threshold, x)?;
        one(graph.cast(is_above, F32))
    })
    .limits("f32"),
    operator("ai.onnx.ml.Imputer", impute).limits("f32"),
    operator("ai.onnx.ml.Normalizer", normalize).limits("`L1` and `L2`"),
    operator("ai.onnx.ml.LinearRegressor", |graph, node| {
        node.choice("post_transform", &[("NONE", ())])?;
        one(linear(graph, node, node.int("targets")?.unwrap_or(1)))
    })
    .limits("No `post_transform`"),
    operator("ai.onnx.ml.LinearClassifier", classify)
        .limits("Numeric labels, and coefficients for each; `SOFTMAX`, `LOGISTIC` or neither"),
    operator("ai.onnx.ml.ArrayFeatureExtractor", extract).limits("Numeric labels"),
    operator("ai.onnx.ml.ZipMap", zip_map)
        .limits("Its output is the plain tensor, with the labels in the model's order"),
];

fn scaler(graph: &mut Graph, node: &Node) -> Outputs {
    let mut x = graph.cast(node.input(0)?, F32)?;
    for (name, operation) in [("offset", Binary::Sub), ("scale", Binary::Mul)] {
        if let Some(values) = node.floats(name)? {
            let values = graph.constant(Tensor::vector(values))?;
            x = graph.binary(operation, x, values)?;
        }
    }
    Ok(vec![x])
}

fn impute(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, absent) = (node.input(0)?, node.float("replaced_value_float")?.unwrap_or(0.0));
    let values = required(node.floats("imputed_value_floats")?, "imputed_value_floats")?;
    let is_absent = if absent.is_nan() {
        graph.is_nan(x)?
    } else {
        graph.with_float(Binary::Equal, x, absent)?
    };
    let values = graph.constant(Tensor::vector(values))?;
    one(graph.select(is_absent, values, x))
}

fn normalize(graph: &mut Graph, node: &Node) -> Outputs {
    let x = graph.cast(node.input(0)?, F32)?;
    ensure!(matches!(graph.rank(x), 1 | 2), "it takes rows, not {:?}", graph[x].shape);
    let last = [graph.rank(x) - 1];
    let norm = match node.text("norm")?.as_deref().unwrap_or("MAX") {
        "L1" => reduction::sum_of_magnitudes(graph, x, &last)?,
        "L2" => reduction::length(graph, x, &last)?,
        other => bail!("norm={other} is not supported"),
    };
    // A row of zeros stays as it is.
    let norm = graph.with_float(Binary::Max, norm, f32::MIN_POSITIVE)?;
    one(graph.binary(Binary::Div, x, norm))
}

/// A score for each of `count` rows of coefficients.
fn linear(graph: &mut Graph, node: &Node, count: i64) -> Result<Id> {
    let x = graph.cast(node.input(0)?, F32).and_then(|x| graph.with_rank(x, 2))?;
    ensure!(graph.rank(x) == 2, "it takes rows, not {:?}", graph[x].shape);
    let weights = Tensor::vector(required(node.floats("coefficients")?, "coefficients")?);
    let weights = graph.constant(weights)?;
    let weights = graph.reshape(weights, vec![count.into(), graph[x].shape[1].clone()]);
    let weights = weights.within("its coefficients do not fit")?;
    let weights = graph.swap_axes(weights, 0, 1)?;
    let scores = graph.matmul(x, weights)?;
    let Some(bias) = node.floats("intercepts")? else { return Ok(scores) };
    let bias = graph.constant(Tensor::vector(bias))?;
    graph.binary(Binary::Add, scores, bias)
}

fn classify(graph: &mut Graph, node: &Node) -> Outputs {
    let Some(labels) = node.ints("classlabels_ints")? else {
        bail!("labels that are strings are not supported; fit the model on numbers");
    };
    // It tells how the model was trained.
    node.int("multi_class")?;
    let scores = linear(graph, node, labels.len() as i64)?;
    let best = graph.arg_max(scores, 1, [true, false])?;
    let (labels, best) = (graph.constant(Tensor::vector(labels))?, graph.squeeze(best, &[1])?);
    let transformed = match node.text("post_transform")?.as_deref().unwrap_or("NONE") {
        "NONE" => scores,
        "SOFTMAX" => graph.softmax(scores, 1)?,
        "LOGISTIC" => graph.unary(FunctionId::Sigmoid, scores)?,
        other => bail!("post_transform={other} is not supported"),
    };
    Ok(vec![graph.gather(labels, best, 0)?, transformed])
}

fn extract(graph: &mut Graph, node: &Node) -> Outputs {
    let (table, indices) = (node.input(0)?, node.input(1)?);
    ensure!(graph.rank(table) > 0, "it cannot pick from a scalar");
    let (table, indices) =
        (graph.with_rank(table, 2)?, graph.reshape(indices, vec![volume(&graph[indices].shape)])?);
    one(graph.gather(table, indices, graph.rank(table) - 1))
}

fn zip_map(_: &mut Graph, node: &Node) -> Outputs {
    let _ = (node.ints("classlabels_int64s")?, node.strings("classlabels_strings")?);
    one(node.input(0))
}
