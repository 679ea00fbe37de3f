//! Runs what stands between static quantizers in integers.
//!
//! ```text
//! codes ── Dequantize ── operation ── Quantize   =>   codes ── the operation on codes
//! codes ── Dequantize ── product                 =>   codes ── DynamicGemm, whose result is floats
//! ```
//!
//! It works back from each `Quantize`, through clamps and layouts, to an operation whose inputs are
//! all dequantized. What it cannot follow stays in float, which is as right and only slower.
//! Only such a *declined* pattern is passed over: any other error reaches the user.
//! It comes before constants are folded, which would turn the weights into floats.

mod operands;
mod product;
mod table;

use std::ops::Range;

use qmote_format::DType::I8;
use qmote_format::instructions::QOperation;
use qmote_kernels::Quantization;
use qmote_kernels::functions::FunctionId;
use qmote_kernels::quantized::Multiplier;

use self::operands::{coded, laid_out, number, quantization};
use self::product::Bias;
use crate::error::{OrDecline, Result, decline_unless, unless_declined};
use crate::graph::quantized::{
    Activation, Merge, OutputQuantization, QTensor, gain, sum_resolution,
};
use crate::graph::{Binary, Border, Graph, Id, Node, Op, Part, Pooling, Window};

/// No pattern is a longer chain of nodes than this.
const DEEPEST: usize = 12;
/// The sum of a longer softmax has no room in 32 bits.
const LONGEST_SOFTMAX: usize = 8191;
/// How far rounding an operand to an integer may move a result, in steps of the output.
const TOLERANCE: f64 = 0.125;

pub fn run(graph: Graph) -> Result<Graph> {
    let graph = graph.rewrite(|graph, node| match node.op {
        Op::Quantize { .. } if !graph[node.inputs[0]].is_constant => {
            unless_declined(quantized(graph, node))
        }
        _ => Ok(None),
    })?;
    graph.rewrite(|graph, node| match node.op {
        Op::MatMul { .. } if !node.is_constant => unless_declined(product::to_floats(graph, node)),
        _ => Ok(None),
    })
}

fn quantized(graph: &mut Graph, node: &Node) -> Result<Id> {
    let by = quantization(graph, node)?;
    let goal = Goal { by, bounds: [f32::NEG_INFINITY, f32::INFINITY], bias: None, depth: DEEPEST };
    goal.reach(graph, node.inputs[0])
}

/// What is left of a search's depth after one more node.
fn deeper(depth: usize) -> Result<usize> {
    depth.checked_sub(1).or_decline("too many operators stand between its quantizers")
}

/// What is to be done to a float value: add the bias, clamp, and quantize.
#[derive(Clone)]
struct Goal {
    by: Quantization,
    bounds: [f32; 2],
    bias: Option<Bias>,
    depth: usize,
}

impl Goal {
    fn wanted(&self) -> OutputQuantization {
        OutputQuantization::new(self.by, self.bounds)
    }

    /// The codes of `value`, computed in integers.
    fn reach(&self, graph: &mut Graph, value: Id) -> Result<Id> {
        let (node, goal) =
            (graph[value].clone(), Self { depth: deeper(self.depth)?, ..self.clone() });
        let first = node.inputs.first().copied().unwrap_or(value);
        match &node.op {
            Op::MatMul { .. } | Op::Depthwise { .. } => {
                return product::to_codes(graph, &node, self);
            }
            Op::Concat { axis, parts } => return goal.concat(graph, &node, *axis, parts),
            Op::Reshape
                if self.bias.is_none() || graph[first].shape.last() == node.shape.last() =>
            {
                return goal.reach(graph, first).and_then(|codes| laid_out(graph, &node, codes));
            }
            _ => decline_unless!(self.bias.is_none(), "it adds a constant that is not quantized"),
        }
        if let Some(codes) = unless_declined(table::look_up(graph, value, self))? {
            return Ok(codes);
        }
        graph.label = node.name.clone();
        match node.op {
            Op::View(_) => goal.reach(graph, first).and_then(|codes| laid_out(graph, &node, codes)),
            Op::Unary(clip) if clip.id == FunctionId::Clip => {
                let [low, high] = self.bounds;
                let bounds = clip.parameters.map(|end| end.max(low).min(high));
                Self { bounds: [bounds[0].min(bounds[1]), bounds[1]], ..goal }.reach(graph, first)
            }
            Op::Binary(operation) => goal.binary(graph, &node, operation),
            Op::Reduce { operation, axes, .. } => self.reduce(graph, first, operation, axes),
            Op::Pool { pooling, ref window } => self.pool(graph, first, pooling, window),
            Op::Softmax => {
                let (x, length) =
                    (coded(graph, first)?, node.shape[node.shape.len() - 1].largest());
                decline_unless!(
                    self.by.scale >= Graph::SOFTMAX.scale && length <= LONGEST_SOFTMAX,
                    "its output's scale is below 1/256, or its rows are longer than {LONGEST_SOFTMAX}"
                );
                graph.qsoftmax(x, 1.0).and_then(|shares| self.rescale(graph, shares))
            }
            _ => None.or_decline("it has no integer form"),
        }
    }

    fn rescale(&self, graph: &mut Graph, x: QTensor) -> Result<Id> {
        graph.qunary(Activation::Rescale, x, self.wanted())
    }

    /// The parts of a convolution in groups share its bias among them.
    fn concat(&self, graph: &mut Graph, node: &Node, axis: usize, parts: &[Part]) -> Result<Id> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (&input, part) in node.inputs.iter().zip(parts) {
            let (mut goal, mut shape) = (self.clone(), node.shape.clone());
            shape[axis] = part.length.clone();
            if let Some(bias) = &mut goal.bias {
                let is_whole = shape == graph[input].shape && part.view.is_contiguous(&shape);
                let length = part.length.fixed().filter(|_| is_whole && axis + 1 == shape.len());
                let own = length.and_then(|length| bias.get(start..start + length));
                *bias = own.or_decline("it adds a constant that is not quantized")?.into();
                start += bias.len();
            }
            let (codes, op) = (goal.reach(graph, input)?, Op::View(part.view.clone()));
            pieces.push(laid_out(graph, &Node { op, shape, ..node.clone() }, codes)?);
        }
        decline_unless!(!pieces.is_empty(), "it is empty");
        graph.label = node.name.clone();
        graph.concat(&pieces, axis)
    }

    fn binary(&self, graph: &mut Graph, node: &Node, operation: Binary) -> Result<Id> {
        let (a, b) = (node.inputs[0], node.inputs[1]);
        let both = coded(graph, a).and_then(|a| Ok([a, coded(graph, b)?]));
        if let Some(inputs) = unless_declined(both)? {
            let operation = match operation {
                Binary::Add => None,
                Binary::Sub => Some(QOperation::Sub),
                Binary::Mul => Some(QOperation::Mul),
                _ => return None.or_decline("it has no integer form"),
            };
            let error = sum_resolution(inputs.map(|it| it.scale)) / f64::from(self.by.scale);
            decline_unless!(
                error <= TOLERANCE || operation == Some(QOperation::Mul),
                "the scale of an input is too far above that of its output"
            );
            graph.label = node.name.clone();
            return graph.qbinary(operation, inputs, self.wanted());
        }
        match operation {
            Binary::Add => {
                let (product, bias) = if graph[a].is_constant { (b, a) } else { (a, b) };
                decline_unless!(graph[product].shape == node.shape, "its inputs are not quantized");
                let bias = Some(product::bias(graph, bias, node)?);
                Self { bias, ..self.clone() }.reach(graph, product)
            }
            Binary::Mul | Binary::Div if graph[a].shape == node.shape => {
                // Scaling a value up is quantizing it more finely.
                let factor = number(graph, b)?;
                let divisor = if operation == Binary::Div { factor } else { 1.0 / factor };
                let by = Quantization { scale: self.by.scale * divisor, ..self.by };
                decline_unless!(factor > 0.0 && by.scale.is_normal(), "it scales by {factor}");
                let bounds = self.bounds.map(|end| end * divisor);
                Self { by, bounds, ..self.clone() }.reach(graph, a)
            }
            _ => None.or_decline("its inputs are not quantized"),
        }
    }

    fn reduce(
        &self,
        graph: &mut Graph,
        x: Id,
        operation: Binary,
        axes: Range<usize>,
    ) -> Result<Id> {
        let (x, axes) = (coded(graph, x)?, Vec::from_iter(axes));
        match operation {
            Binary::Add => {
                let factor = rounding_once(f64::from(x.scale) / f64::from(self.by.scale))?;
                let merge = |count: usize| Ok(Merge::Sum(x.centring_bias(count), factor));
                graph.qreduce(x.id, &axes, merge, self.wanted().output_stage)
            }
            Binary::Max => {
                let id = graph.qreduce(x.id, &axes, |_| Ok(Merge::Maximum), Graph::FULL_RANGE)?;
                self.rescale(graph, QTensor { id, ..x })
            }
            _ => None.or_decline("it has no integer form"),
        }
    }

    fn pool(&self, graph: &mut Graph, x: Id, pooling: Pooling, window: &Window) -> Result<Id> {
        let (mut x, mut window) = (coded(graph, x)?, window.clone());
        let is_inside = |axis: usize| {
            let (slide, length) = (&window.0[axis], &graph[x.id].shape[axis + 1]);
            let end = (&slide.output - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1;
            let padded = length + &slide.padding[0] + &slide.padding[1];
            let counts_padding = pooling == Pooling::MeanWithPadding;
            graph.never_exceeds(&end, &padded) && (counts_padding || padded == *length)
        };
        let (ratio, output_stage) =
            (f64::from(x.scale) / f64::from(self.by.scale), self.wanted().output_stage);
        if pooling == Pooling::Maximum {
            let id = graph.qpool(x.id, Merge::Maximum, window, Graph::FULL_RANGE)?;
            return self.rescale(graph, QTensor { id, ..x });
        } else if !(is_inside(0) && is_inside(1)) {
            decline_unless!(pooling == Pooling::Mean, "its windows reach past their padding");
            // The mean is rounded to 1/256 of a step of the input.
            decline_unless!(ratio / 512.0 <= TOLERANCE, "its output's scale is too fine");
            let merge = Merge::ScaledMean(-i32::from(x.zero), rounding_once(ratio / 256.0)?);
            return graph.qpool(x.id, merge, window, output_stage);
        }
        // Every window has all its taps, once the padding is there.
        let border = Border::Constant(graph.number(x.zero.into(), I8)?);
        for (axis, slide) in (1..).zip(&mut window.0) {
            x.id = graph.pad(x.id, axis, std::mem::take(&mut slide.padding), border)?;
        }
        let taps = window.taps();
        let merge = Merge::Sum(x.centring_bias(taps), rounding_once(ratio / taps as f64)?);
        graph.qpool(x.id, merge, window, output_stage)
    }
}

/// A second rounding after a short shift would push up to a quarter of all results away from 0, so
/// such a shift goes into the fraction.
fn rounding_once(factor: f64) -> Result<Multiplier> {
    let usual = gain(factor)?;
    let unshifted = Multiplier::new((factor * 2_f64.powi(31)).round() as i32, 0);
    Ok(if (1..=10).contains(&usual.right) { unshifted } else { usual })
}
