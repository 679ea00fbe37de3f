//! `Linear` nodes, in the arithmetic that their types ask for.

use std::ops::Range;

use qmote_format::DType::{F32, I16, I32, I64};
use qmote_format::instructions::Q16Stage;
use qmote_kernels::Quantization;

use super::{Site, TOLERANCE, int16, transposed};
use crate::error::{Result, decline_unless, error};
use crate::graph::quantized::{
    Layer, Layer16, OutputQuantization, QTensor, Scales, clamp_16, factor,
};
use crate::graph::{
    Binary, Bounds, Epilogue, Form, Goal, Graph, Id, Linear, Op, Rounding, Tensor, Weights, Window,
};
use crate::{fold, limits};

/// Sums of this many products of 8-bit differences are exact in `f32`.
const EXACT_TAPS: usize = (1 << 24) / (255 * 255);

pub const DEPTHWISE: &str = "a depthwise convolution has few weights, and gains no speed from int8";

pub fn build(graph: &mut Graph, site: &Site, linear: &Linear) -> Result<Id> {
    if let Form::Transposed(axes, groups) = &linear.form {
        return transposed::build(graph, site, (axes, *groups), linear.bounds);
    }
    let (node, channels) = (site.node, site.types[1].unwrap_or_default());
    let layer = Stated { site, form: &linear.form, channels };
    if node.element == I32 {
        return layer.accumulators(graph);
    }
    let by = node.quantization.is_some().then(|| node.per_tensor()).transpose()?;
    if let (Some(by), Some(x)) = (by, site.quantized(0)) {
        let found = match node.element == I16 {
            true => layer.in_16_bits(graph, x, by.scale, linear.bounds),
            false => layer.requantized(graph, x, OutputQuantization::new(by, linear.bounds)),
        };
        if let Some(found) = graph.or_in_float([node.name.clone()], found)? {
            return Ok(found);
        }
    }
    let real = layer.real(graph)?;
    match by {
        Some(by) => {
            let goal = Goal { by, bounds: linear.bounds, rounding: Rounding::Nearest };
            site.quantize(graph, real, goal)
        }
        None => graph.bounded(real, linear.bounds),
    }
}

/// A layer as the model states it.
struct Stated<'a> {
    site: &'a Site<'a>,
    form: &'a Form,
    /// The quantization of each column of the weights; empty if they are floats.
    channels: &'a [Quantization],
}

/// A group of a convolution, or else the whole layer.
struct Group {
    x: Id,
    matrix: Id,
    columns: Range<usize>,
}

impl Stated<'_> {
    fn window(&self) -> Option<Window> {
        self.form.window().cloned()
    }

    fn inputs(&self) -> [Id; 2] {
        [0, 1].map(|at| self.site.node.inputs[at])
    }

    /// The number of groups of channels that are multiplied as a GEMM each.
    fn groups(&self) -> usize {
        if let Form::Windows(_, groups) = *self.form { groups } else { 1 }
    }

    /// Joins what `build` makes of each group.
    fn by_groups(
        &self,
        graph: &mut Graph,
        [x, matrix]: [Id; 2],
        groups: usize,
        build: impl Fn(&mut Graph, Group) -> Result<Id>,
    ) -> Result<Id> {
        let width = graph[matrix].shape[1].largest() / groups;
        if groups == 1 {
            return build(graph, Group { x, matrix, columns: 0..width });
        }
        limits::check_nodes(groups)?;
        let reads = graph[x].shape[3].quotient(&groups.into());
        let slice = |graph: &mut Graph, at: usize| graph.slice(x, 3, &reads * at, &reads);
        // Slices that are made just before they are read share their place, but keep the input alive
        // beside the results. That takes more memory unless the results are the smaller.
        if self.site.node.bytes() >= graph[x].bytes() {
            (0..groups).try_for_each(|at| slice(graph, at).map(drop))?;
        }
        let parts = (0..groups).map(|at| {
            let x = slice(graph, at)?;
            let matrix = graph.slice(matrix, 1, at * width, width)?;
            build(graph, Group { x, matrix, columns: at * width..(at + 1) * width })
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        graph.concat(&parts, 3)
    }

    fn weights(&self, graph: &mut Graph, group: &Group) -> Result<Weights> {
        let tensor = fold::peek(graph, group.matrix)?;
        let tensor = tensor.ok_or_else(|| error!("its quantized weights must be constant"))?;
        let zeros = self.channels[group.columns.clone()].iter().map(|it| it.zero).collect();
        Weights::new(tensor.shape[0], tensor.values().unwrap_or_default(), zeros)
    }

    /// Of floats, without the bias.
    fn in_floats(&self, graph: &mut Graph, [x, matrix]: [Id; 2]) -> Result<Id> {
        graph.expect(x, &[F32])?;
        match self.form {
            Form::Rows | Form::Transposed(..) => graph.matmul(x, matrix),
            Form::Depthwise(window) if !graph[x].shape[3].is(1) => {
                let columns = graph[matrix].shape[1].clone();
                let times = columns.largest() / graph[x].shape[3].largest().max(1);
                let copies = graph.repeat(x, 3, times)?;
                graph.unify(&graph[copies].shape[3].clone(), &columns)?;
                graph.depthwise(copies, matrix, window.clone())
            }
            Form::Windows(window, _) | Form::Depthwise(window) => {
                self.by_groups(graph, [x, matrix], self.groups(), |graph, group| {
                    graph.convolve(group.x, group.matrix, window.clone())
                })
            }
        }
    }

    /// Of int8 weights, to floats without the bias. An input of floats is quantized in each run.
    fn scaled(&self, graph: &mut Graph) -> Result<Id> {
        decline_unless!(!matches!(self.form, Form::Depthwise(_)), "{DEPTHWISE}");
        decline_unless!(self.site.node.element != I16, "its input has 16 bits");
        self.by_groups(graph, self.inputs(), self.groups(), |graph, group| {
            let weights = self.weights(graph, &group)?;
            let scales = self.channels[group.columns].iter().map(|it| it.scale).collect();
            let Some(x) = self.site.quantized(0) else {
                return graph.dynamic_gemm(group.x, weights, scales, self.window());
            };
            let shape = graph.gemm_shape(group.x, &weights, self.form.window())?;
            let inputs = [group.x, graph.scalar(x.zero)?, graph.scalar(x.scale)?];
            let (weights, window) = (weights.into(), self.window().map(Into::into));
            let op =
                Op::DynamicGemm { weights, scales: Some(scales), epilogue: Epilogue::NONE, window };
            graph.add(op, &inputs, F32, shape)
        })
    }

    /// The result as floats, before the clamp.
    fn real(&self, graph: &mut Graph) -> Result<Id> {
        let ([x, matrix], input) = (self.inputs(), self.site.quantized(0));
        let mut real = if self.site.types[1].is_none() {
            self.in_floats(graph, [x, matrix])?
        } else if let found = self.scaled(graph)
            && let Some(found) = graph.or_in_float([self.site.node.name.clone()], found)?
        {
            found
        } else {
            let x = input.map_or(Ok(x), |x| graph.decode(x))?;
            let matrix = graph.decode_channels(matrix, self.channels, 1)?;
            self.in_floats(graph, [x, matrix])?
        };
        if let Some(mut bias) = self.site.bias() {
            if let (Some(input), I32 | I64) = (input, graph[bias].element) {
                let scales = Vec::from_iter(self.channels.iter().map(|it| it.scale * input.scale));
                let (count, scales) =
                    (graph.cast(bias, F32)?, graph.constant(Tensor::vector(&scales))?);
                bias = graph.binary(Binary::Mul, count, scales)?;
            }
            real = graph.binary(Binary::Add, real, bias)?;
        }
        Ok(real)
    }

    /// From quantized values to quantized values.
    fn requantized(&self, graph: &mut Graph, x: QTensor, output: OutputQuantization) -> Result<Id> {
        let bias = self.site.bias().map(|bias| fold::peek(graph, bias)).transpose()?.flatten();
        let integers = bias.as_ref().and_then(Tensor::values::<i32>);
        let reals = bias.as_ref().and_then(Tensor::values::<f32>);
        self.by_groups(graph, self.inputs(), self.groups(), |graph, group| {
            let weights = self.weights(graph, &group)?;
            let columns = group.columns.clone().enumerate().map(|(index, at)| {
                let factor = factor([x.scale, self.channels[at].scale, output.scale]);
                let Some(reals) = &reals else {
                    return Ok((integers.as_ref().map_or(0, |bias| bias[at]), factor));
                };
                quantized_bias(
                    &weights,
                    index,
                    factor,
                    f64::from(reals[at]) / f64::from(output.scale),
                )
            });
            let (bias, factors) = columns.collect::<Result<_>>()?;
            let scales = Some(Scales {
                weights: self.channels[group.columns].iter().map(|it| it.scale).collect(),
                ratio: f64::from(x.scale) / f64::from(output.scale),
            });
            let (x, layer) =
                (QTensor { id: group.x, ..x }, Layer { weights, bias, factors, scales });
            match self.form {
                Form::Depthwise(window) => graph.qdepthwise(x, layer, window.clone(), output),
                _ => graph.qgemm(x, layer, self.window(), output),
            }
        })
    }

    /// From 16-bit values to those of this scale. The type of the bias decides the rounding.
    fn in_16_bits(&self, graph: &mut Graph, x: QTensor, scale: f32, bounds: Bounds) -> Result<Id> {
        let bias = self.site.bias().map(|bias| fold::peek(graph, bias)).transpose()?.flatten();
        let rounds_twice = bias.as_ref().is_some_and(|it| it.element == I32).into();
        let (bias, stage) = (
            bias.and_then(|it| it.integers()),
            Q16Stage { clamp: clamp_16(scale, bounds), rounds_twice },
        );
        self.by_groups(graph, self.inputs(), self.groups(), |graph, group| {
            let (weights, columns) = (self.weights(graph, &group)?, group.columns);
            let factors =
                self.channels[columns.clone()].iter().map(|it| factor([x.scale, it.scale, scale]));
            let multipliers = factors.map(int16::multiplier_of_sums).collect::<Result<_>>()?;
            let bias = columns.map(|at| bias.as_ref().map_or(0, |bias| bias[at])).collect();
            int16::layer(graph, group.x, self.form, Layer16 { weights, bias, multipliers, stage })
        })
    }

    /// From values with a zero point that is known only in a run, to `i32`.
    fn accumulators(&self, graph: &mut Graph) -> Result<Id> {
        let ([x, matrix], zero) = (self.inputs(), self.site.node.inputs[2]);
        let groups = match self.form {
            Form::Depthwise(window) if window.taps() <= EXACT_TAPS => {
                let reason = "a depthwise ConvInteger adds its 8-bit values as floats, exactly";
                graph.float_reasons.insert(self.site.node.name.clone(), reason.into());
                let zeros = Vec::from_iter(self.channels.iter().map(|it| it.zero));
                let zeros = graph.constant(Tensor::vector(&zeros))?;
                let inputs = [graph.centred(x, zero, F32)?, graph.centred(matrix, zeros, F32)?];
                return self
                    .in_floats(graph, inputs)
                    .and_then(|accumulators| graph.cast(accumulators, I32));
            }
            Form::Depthwise(_) => graph[x].shape[3].largest().max(1),
            _ => self.groups(),
        };
        self.by_groups(graph, [x, matrix], groups, |graph, group| {
            let weights = self.weights(graph, &group)?;
            graph.integer_gemm([group.x, zero], weights.into(), self.window())
        })
    }
}

/// A column's bias as an accumulator, and the factor of its accumulators. `factor` is what its
/// scales give, and `bias` counts quantization steps of the output.
fn quantized_bias(weights: &Weights, index: usize, factor: f64, bias: f64) -> Result<(i32, f64)> {
    // A channel whose weights are all 0 has an arbitrary scale, so one that suits its bias will do.
    let (factor, bias) = match weights.column(index).all(|weight| weight == 0) {
        true => (0.5_f64.powi(16), bias.clamp(-256.0, 256.0)),
        false => (factor, bias),
    };
    let accumulator = (bias / factor).round() as i32;
    decline_unless!(
        (f64::from(accumulator) * factor - bias).abs() <= TOLERANCE,
        "no 32-bit accumulator stands for the bias of channel {index}"
    );
    Ok((accumulator, factor))
}
