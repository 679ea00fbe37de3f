//! Finds TensorFlow's form of a dilated convolution.
//!
//! ```text
//! SpaceToBatch ── Linear ── BatchToSpace   =>   Linear, dilated by the block
//! ```
//!
//! A convolution of sequences takes them as images of one line, so a reshape to such an image or
//! back may lie between.

use super::matching::retyped;
use crate::error::Result;
use crate::graph::{Dim, Graph, Id, KernelAxis, Linear, Node, Op, Window};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let Op::BatchToSpace(last) = &node.op else { return Ok(None) };
    let Some(mut conv) = before(graph, node.inputs[0]) else { return Ok(None) };
    let Op::Linear(linear) = conv.op.clone() else { return Ok(None) };
    let (Some(window), Some(start)) = (linear.form.window(), before(graph, conv.inputs[0])) else {
        return Ok(None);
    };
    let Op::SpaceToBatch(first) = &start.op else { return Ok(None) };
    let margins = || first.margins.as_flattened().iter().zip(last.margins.as_flattened());
    let is_plain = window.0.iter().all(|axis| {
        axis.stride == 1 && axis.dilation == 1 && axis.padding.iter().all(|amount| amount.is(0))
    });
    let (x, rank) = (start.inputs[0], node.shape.len());
    let fits = first.sizes == last.sizes && graph.rank(x) == rank && first.sizes.len() + 2 <= rank;
    if !fits || !is_plain || !margins().all(|(pad, crop)| crop.never_exceeds(pad)) {
        return Ok(None);
    }

    let is_sequence = rank == 3;
    let x = if is_sequence { graph.unsqueeze(x, 1)? } else { x };
    let image = graph.image(x)?;
    let padding = Vec::from_iter(margins().map(|(pad, crop)| pad - crop));
    let [down, across] = [0, 1].map(|axis: usize| {
        let block = axis.checked_sub(is_sequence.into()).filter(|&at| at < first.sizes.len());
        let padding = block.map(|at| [0, 1].map(|side| padding[2 * at + side].clone()));
        let dilation = block.map_or(1, |at| first.sizes[at]);
        let kernel = KernelAxis { taps: window.0[axis].taps, stride: 1, dilation };
        graph.padded_axis(&image[axis + 1], kernel, padding.unwrap_or_default(), false)
    });
    let window = Window([down?, across?]);
    conv.shape = window.result(&image, conv.shape[3].clone());
    conv.inputs[0] = retyped(graph, x, conv.inputs[0])?;
    conv.op = Op::Linear(Linear { form: linear.form.over(window), bounds: linear.bounds }.into());
    let mut y = graph.insert(conv)?;
    if graph[y].element != node.element {
        y = graph.with_sign(y, node.element)?;
    }
    graph.reshape(y, node.shape.clone()).map(Some)
}

/// The node that makes the elements of `id`, if they are the same images, or the same sequences.
fn before(graph: &Graph, id: Id) -> Option<Node> {
    let mut maker = &graph[id];
    while matches!(maker.op, Op::Annotate | Op::FlipSign | Op::Reshape) {
        maker = &graph[maker.inputs[0]];
    }
    let as_images = |shape: &[Dim]| match shape {
        [batch, length, channels] => [batch, &1.into(), length, channels].map(Dim::clone).into(),
        images => images.to_vec(),
    };
    (as_images(&maker.shape) == as_images(&graph[id].shape)).then(|| maker.clone())
}
