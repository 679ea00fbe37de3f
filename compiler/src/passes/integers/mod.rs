//! Runs what stands between static quantizers in integers.
//!
//! ```text
//! codes ── Dequantize ── operation ── Quantize   =>   codes ── the operation on codes
//! codes ── Dequantize ── product                 =>   codes ── Dense, whose result is floats
//! ```
//!
//! It works back from each `Quantize`, through clamps and layouts, to an operation whose inputs are
//! all dequantized. What it cannot follow stays in float, which is as right and only slower.
//! It comes before constants are folded, which would turn the weights into floats.

mod operands;
mod product;
mod table;

use qmote::ElementType::I8;
use qmote::operators::FixedOperation;
use qmote_kernels::Quantization;
use qmote_kernels::fixed::Multiplier;
use qmote_kernels::functions::FunctionId;

use self::operands::{coded, laid_out, number, quantization};
use self::product::Bias;
use crate::error::Result;
use crate::graph::fixed::{Activation, Coded, Merge, Wanted, multiplier};
use crate::graph::{Binary, Border, Graph, Id, Node, Op, Part, Pooling, Window};

/// No pattern is a longer chain of nodes than this.
const DEEPEST: usize = 12;
/// The sum of a longer softmax has no room in 32 bits.
const LONGEST_SOFTMAX: usize = 8191;

pub fn run(graph: Graph) -> Result<Graph> {
    let graph = graph.rewrite(|graph, node| Ok(quantized(graph, node)))?;
    graph.rewrite(|graph, node| Ok(product::to_floats(graph, node)))
}

fn quantized(graph: &mut Graph, node: &Node) -> Option<Id> {
    let Op::Quantize { .. } = node.op else { return None };
    let by = quantization(graph, node)?;
    let goal = Goal { by, bounds: [f32::NEG_INFINITY, f32::INFINITY], bias: None, depth: DEEPEST };
    goal.reach(graph, node.inputs[0]).filter(|_| !graph[node.inputs[0]].is_constant)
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
    fn wanted(&self) -> Wanted {
        Wanted::new(self.by, self.bounds)
    }

    /// The codes of `value`, computed in integers. A builder's refusal is only a pattern that fails.
    fn reach(&self, graph: &mut Graph, value: Id) -> Option<Id> {
        let (node, goal) =
            (graph[value].clone(), Self { depth: self.depth.checked_sub(1)?, ..self.clone() });
        let first = node.inputs.first().copied();
        match &node.op {
            Op::MatMul { .. } | Op::Depthwise { .. } => {
                return product::to_codes(graph, &node, self);
            }
            Op::Concat { axis, parts } => return goal.concat(graph, &node, *axis, parts),
            Op::Reshape
                if self.bias.is_none() || graph[first?].shape.last() == node.shape.last() =>
            {
                return goal.reach(graph, first?).and_then(|codes| laid_out(graph, &node, codes));
            }
            _ if self.bias.is_some() => return None,
            _ => {}
        }
        if let Some(codes) = table::look_up(graph, value, self) {
            return Some(codes);
        }
        graph.label = node.name.clone();
        match node.op {
            Op::View(_) => {
                goal.reach(graph, first?).and_then(|codes| laid_out(graph, &node, codes))
            }
            Op::Unary(clip) if clip.id == FunctionId::Clip => {
                let [low, high] = self.bounds;
                let bounds = clip.parameters.map(|end| end.max(low).min(high));
                Self { bounds: [bounds[0].min(bounds[1]), bounds[1]], ..goal }.reach(graph, first?)
            }
            Op::Binary(operation) => goal.binary(graph, &node, operation),
            Op::Reduce { .. } => self.reduce(graph, &node),
            Op::Pool { pooling, ref window } => self.pool(graph, first?, pooling, window),
            Op::Softmax => {
                // Its own steps of 1/256 must be no coarser than those that are wanted.
                let (x, own) = (coded(graph, first?)?, Graph::SOFTMAX);
                if self.by.scale < own.scale || node.shape.last()?.largest() > LONGEST_SOFTMAX {
                    return None;
                }
                let id = graph.fixed_softmax(x, 1.0).ok()?;
                self.rescale(graph, Coded::new(id, own))
            }
            _ => None,
        }
    }

    fn rescale(&self, graph: &mut Graph, x: Coded) -> Option<Id> {
        graph.fixed_unary(Activation::Rescale, x, self.wanted()).ok()
    }

    /// The parts of a convolution in groups share its bias among them.
    fn concat(&self, graph: &mut Graph, node: &Node, axis: usize, parts: &[Part]) -> Option<Id> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (&input, part) in node.inputs.iter().zip(parts) {
            let (mut goal, mut shape) = (self.clone(), node.shape.clone());
            shape[axis] = part.length.clone();
            if let Some(bias) = &mut goal.bias {
                let is_whole = shape == graph[input].shape && part.view.is_contiguous(&shape);
                let end =
                    start + part.length.fixed().filter(|_| is_whole && axis + 1 == shape.len())?;
                (*bias, start) = (bias.get(start..end)?.into(), end);
            }
            let (codes, op) = (goal.reach(graph, input)?, Op::View(part.view.clone()));
            pieces.push(laid_out(graph, &Node { op, shape, ..node.clone() }, codes)?);
        }
        graph.label = node.name.clone();
        graph.concat(&pieces, axis).ok()
    }

    fn binary(&self, graph: &mut Graph, node: &Node, operation: Binary) -> Option<Id> {
        let (a, b) = (node.inputs[0], node.inputs[1]);
        if let (Some(a), Some(b)) = (coded(graph, a), coded(graph, b)) {
            let operation = match operation {
                Binary::Add => None,
                Binary::Sub => Some(FixedOperation::Sub),
                Binary::Mul => Some(FixedOperation::Mul),
                _ => return None,
            };
            graph.label = node.name.clone();
            return graph.fixed_binary(operation, [a, b], self.wanted()).ok();
        }
        match operation {
            Binary::Add => [(a, b), (b, a)].into_iter().find_map(|(product, bias)| {
                let bias = Some(
                    product::bias(graph, bias, node)
                        .filter(|_| graph[product].shape == node.shape)?,
                );
                Self { bias, ..self.clone() }.reach(graph, product)
            }),
            Binary::Mul | Binary::Div if graph[a].shape == node.shape => {
                // Scaling a value up is quantizing it more finely.
                let factor = number(graph, b).filter(|&factor| factor > 0.0)?;
                let divisor = if operation == Binary::Div { factor } else { 1.0 / factor };
                let by = Quantization { scale: self.by.scale * divisor, ..self.by };
                let bounds = self.bounds.map(|end| end * divisor);
                by.scale.is_normal().then(|| Self { by, bounds, ..self.clone() }.reach(graph, a))?
            }
            _ => None,
        }
    }

    fn reduce(&self, graph: &mut Graph, node: &Node) -> Option<Id> {
        let (Op::Reduce { operation, axes, .. }, x) = (&node.op, coded(graph, node.inputs[0])?)
        else {
            return None;
        };
        let axes = Vec::from_iter(axes.clone());
        match operation {
            Binary::Add => {
                let factor = rounding_once(f64::from(x.scale) / f64::from(self.by.scale))?;
                let merge = |count: usize| Ok(Merge::Sum(x.centring_bias(count), factor));
                graph.fixed_reduce(x.id, &axes, merge, self.wanted().coding).ok()
            }
            Binary::Max => {
                let id = graph
                    .fixed_reduce(x.id, &axes, |_| Ok(Merge::Maximum), Graph::ALL_CODES)
                    .ok()?;
                self.rescale(graph, Coded { id, ..x })
            }
            _ => None,
        }
    }

    fn pool(&self, graph: &mut Graph, x: Id, pooling: Pooling, window: &Window) -> Option<Id> {
        let (mut x, mut window) = (coded(graph, x)?, window.clone());
        let is_inside = |axis: usize| {
            let (slide, length) = (&window.0[axis], &graph[x.id].shape[axis + 1]);
            let end = (&slide.output - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1;
            let padded = length + &slide.padding[0] + &slide.padding[1];
            let counts_padding = pooling == Pooling::MeanWithPadding;
            graph.never_exceeds(&end, &padded) && (counts_padding || padded == *length)
        };
        let (ratio, coding) = (f64::from(x.scale) / f64::from(self.by.scale), self.wanted().coding);
        if pooling == Pooling::Maximum {
            let id = graph.fixed_pool(x.id, Merge::Maximum, window, Graph::ALL_CODES).ok()?;
            return self.rescale(graph, Coded { id, ..x });
        } else if !(is_inside(0) && is_inside(1)) {
            let merge = Merge::ScaledMean(-i32::from(x.zero), rounding_once(ratio / 256.0)?);
            return (pooling == Pooling::Mean)
                .then(|| graph.fixed_pool(x.id, merge, window, coding).ok())?;
        }
        // Every window has all its taps, once the padding is there.
        let border = Border::Constant(graph.number(x.zero.into(), I8).ok()?);
        for (axis, slide) in (1..).zip(&mut window.0) {
            x.id = graph.pad(x.id, axis, std::mem::take(&mut slide.padding), border).ok()?;
        }
        let taps = window.taps();
        let merge = Merge::Sum(x.centring_bias(taps), rounding_once(ratio / taps as f64)?);
        graph.fixed_pool(x.id, merge, window, coding).ok()
    }
}

/// A second rounding after a short shift would push up to a quarter of all results away from 0, so
/// such a shift goes into the fraction.
fn rounding_once(factor: f64) -> Option<Multiplier> {
    let usual = multiplier(factor).ok()?;
    let unshifted = Multiplier::new((factor * 2_f64.powi(31)).round() as i32, 0);
    Some(if (1..=10).contains(&usual.right) { unshifted } else { usual })
}
