//! ONNX Runtime's attention for decoders, spelled out.

use qmote_format::DType::I64;

use super::attention::{appended, distances, for_each_head, in_heads, is_behind, joined, scores};
use super::normalization::{floats, over_root_mean_square};
use super::{Node, Operator, Outputs, operator, required, rotary};
use crate::error::{Result, ensure};
use crate::graph::{Binary, Dim, Graph, Id};
use crate::import::symbolic;

pub const OPERATORS: &[Operator] = &[operator("com.microsoft.GroupQueryAttention", attention)
    .limits("No padding, sinks or quantized cache; the past is as long as its tokens")];

fn attention(graph: &mut Graph, node: &Node) -> Outputs {
    for (name, value) in [("causal", 1), ("qk_output", 0), ("kv_cache_bit_width", 0)] {
        node.only(name, value)?;
    }
    // It says only how the caller's cache is laid out.
    ensure!(
        !node.flag("sliding_window_cache", false)? || graph.context.is_some(),
        Unsupported,
        "with sliding_window_cache, the cache must be kept inside; add --context"
    );
    node.choice("k_quant_type", &[("NONE", ())])
        .and(node.choice("v_quant_type", &[("NONE", ())]))?;
    let has_sinks = node.int("smooth_softmax")? == Some(1) || node.optional(11).is_some();
    ensure!(!has_sinks, Unsupported, "smooth_softmax and head_sink are not supported");
    ensure!(
        (12..14).all(|it| node.optional(it).is_none()),
        Unsupported,
        "a quantized cache is not supported"
    );

    let [mut queries, mut keys, values] = projections(graph, node)?;
    let epsilon = node.float("qk_norm_epsilon")?.unwrap_or(1e-6);
    for (x, index, own) in [(&mut queries, 14, "q_norm_epsilon"), (&mut keys, 15, "k_norm_epsilon")]
    {
        let epsilon = node.float(own)?.unwrap_or(epsilon);
        if node.optional(index).is_some() {
            let (unit, scale) =
                (over_root_mean_square(graph, *x, &[3], epsilon)?[0], floats(graph, node, index)?);
            *x = graph.binary(Binary::Mul, unit, scale)?;
        }
    }
    let tokens = graph[queries].shape[2].clone();
    let past =
        node.optional(3).and_then(|past| graph[past].shape.get(2).cloned()).unwrap_or_default();
    refuse_padding(graph, node, &(&past + &tokens))?;
    let (positions, is_interleaved) = (node.optional(9), node.flag("rotary_interleaved", false)?);
    if node.flag("do_rotary", false)? {
        let positions = positions.map_or_else(|| graph.count_from(&past, &tokens), Ok)?;
        let angles = rotary::angles(graph, node, 7, Some(positions))?;
        for x in [&mut queries, &mut keys] {
            *x = rotary::rotated(
                graph,
                *x,
                angles,
                (&graph[angles[0]].shape[2] * 2, is_interleaved),
            )?;
        }
    }

    let (keys, values) = (appended(graph, node, 3, keys)?, appended(graph, node, 4, values)?);
    let scores =
        scores(graph, node, [queries, keys], node.float("scale")?.filter(|&it| it != 0.0))?;
    let distances = distances(graph, scores, &past)?;
    let mut is_seen = is_behind(graph, distances)?;
    if let Some(window) = node.int("local_window_size")?.filter(|&it| it >= 0) {
        let is_near = graph.with_number(Binary::Less, distances, window)?;
        is_seen = graph.logical(Binary::Min, is_seen, is_near)?;
    }
    let bias =
        if node.optional(10).is_some() { floats(graph, node, 10)? } else { graph.scalar(0_f32)? };
    let mask =
        graph.scalar(f32::NEG_INFINITY).and_then(|never| graph.select(is_seen, bias, never))?;
    let weights = graph.binary(Binary::Add, scores, mask).and_then(|it| graph.softmax(it, 3))?;
    let y = for_each_head(graph, values, queries).and_then(|it| graph.matmul(weights, it))?;
    Ok(vec![joined(graph, node, y)?, keys, values])
}

/// The queries, the keys and the values in their heads. They may lie side by side in one input.
fn projections(graph: &mut Graph, node: &Node) -> Result<[Id; 3]> {
    let [own, shared] = ["num_heads", "kv_num_heads"].map(|name| required(node.int(name)?, name));
    let counts = [own?, shared.clone()?, shared?].map(Dim::from);
    let first = floats(graph, node, 0)?;
    ensure!(graph.rank(first) == 3, "its input needs three axes");
    let parts = match node.optional(1) {
        Some(_) => vec![first, floats(graph, node, 1)?, floats(graph, node, 2)?],
        None => {
            let depth = graph[first].shape[2].quotient(&(&counts[0] + &counts[1] * 2));
            graph.split(first, 2, &counts.each_ref().map(|count| count * &depth))?
        }
    };
    let [queries, keys, values] =
        [0, 1, 2].map(|at| in_heads(graph, parts[at], [counts[at].clone(), (-1).into()]));
    Ok([queries?, keys?, values?])
}

/// Requires that every sequence has `total` tokens.
fn refuse_padding(graph: &mut Graph, node: &Node, total: &Dim) -> Result<()> {
    let last = graph.cast(node.input(5)?, I64)?;
    let text = || "a mask without padding, over the past and new tokens".to_string();
    let ends = match symbolic::elements(graph, last)? {
        Some(each) => each,
        None => {
            let axes = Vec::from_iter(0..graph.rank(last));
            let [least, most] = [Binary::Min, Binary::Max].map(|it| {
                graph
                    .reduce(it, last, &axes)
                    .and_then(|end| graph.measure(end, Some(total.largest())))
            });
            vec![least?, most?]
        }
    };
    for end in ends {
        graph.require_at_most(&(&end + 1), total, text)?;
        graph.require_at_most(total, &(&end + 1), text)?;
    }
    Ok(())
}
