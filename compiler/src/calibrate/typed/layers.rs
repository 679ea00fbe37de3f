//! The nodes that have weights.

use qmote_format::DType::{I8, I16};
use qmote_kernels::Quantization;

use super::{Builder, Built, Codes, made};
use crate::calibrate::Precision;
use crate::calibrate::rounding::Rounded;
use crate::error::Result;
use crate::graph::quantized::QTensor;
use crate::graph::{
    Form, Gives, Goal, Graph, Id, Node, Op, Operands, Recurrence, Tensor, UNBOUNDED, Window,
    WindowAxis, volume,
};

impl Builder<'_> {
    pub(super) fn layer(
        &mut self,
        graph: &mut Graph,
        id: Id,
        form: &Form,
    ) -> Result<Option<Built>> {
        let (node, choice) = (&self.old[id], self.choice);
        let element = match choice.of(&node.name) {
            Precision::Int8 => I8,
            Precision::Int16 => I16,
            Precision::Float => return Ok(None),
        };
        // The accumulators of a dense layer become floats directly, with no rounding between.
        let is_dense = match form {
            Form::Windows(window, _) => window.0.iter().all(|axis| axis.output.is(1)),
            other => *other == Form::Rows,
        };
        let gives_floats = element == I8 && is_dense && self.tails.contains(&id);
        let goal = (!gives_floats).then(|| self.goal(id, element)).transpose()?;
        let x = self.input(graph, node.inputs[0], element)?.tensor;
        let y = linear(graph, form.clone(), x, self.fit.layers[&id].clone(), goal)?;
        self.layers.push(node.name.clone());
        Ok(Some(goal.map_or(Built::Floats(y), |goal| Built::Codes(made(y, goal, element)))))
    }

    /// It is a depthwise convolution with one tap, which rounds only once.
    pub(super) fn affine(
        &self,
        graph: &mut Graph,
        id: Id,
        terms: &[[f32; 2]],
        x: Codes,
    ) -> Result<Codes> {
        let (factors, bias): (Vec<_>, Vec<_>) =
            terms.iter().map(|&[factor, term]| (factor, term)).unzip();
        let (shape, goal) = (&self.old[id].shape, self.goal(id, x.element)?);
        let pixels = match shape.len() {
            4 => shape.clone(),
            rank => vec![1.into(), 1.into(), volume(&shape[..rank - 1]), terms.len().into()],
        };
        let form =
            Form::Depthwise(Window([1, 2].map(|axis| WindowAxis::none(pixels[axis].clone()))));
        let images = QTensor { id: graph.reshape(x.tensor.id, pixels)?, ..x.tensor };
        let y = linear(
            graph,
            form,
            images,
            Rounded::nearest(&factors, terms.len(), &bias),
            Some(goal),
        )?;
        Ok(made(graph.reshape(y, shape.clone())?, goal, x.element))
    }

    /// Its cell stays in float, and its hidden state is quantized at each step.
    pub(super) fn recurrent(
        &mut self,
        graph: &mut Graph,
        node: &Node,
        id: Id,
    ) -> Result<Option<Built>> {
        let (Op::Recurrent(recurrence), false) =
            (&node.op, self.choice.of(&node.name) == Precision::Float)
        else {
            return Ok(None);
        };
        let matrices = self.fit.cells[&id].clone();
        let op = Op::Recurrent(Recurrence { matrices, per_row: true, ..recurrence.clone() });
        self.layers.push(node.name.clone());
        Ok(Some(Built::Floats(graph.insert(Node { op, ..node.clone() })?)))
    }
}

/// Without a goal, it gives floats.
fn linear(
    graph: &mut Graph,
    form: Form,
    x: QTensor,
    mut layer: Rounded,
    goal: Option<Goal>,
) -> Result<Id> {
    let (columns, is_wide) = (layer.scales.len(), graph[x.id].element == I16);
    // A channel with next to no weights needs a scale at which its bias fits, and its multiplier is not 0.
    let (most, least) = if is_wide { (2e13, 1e-9) } else { (5e8, 1e-7) };
    let (reals, output) = (layer.bias.clone(), goal.map_or(0.0, |goal| goal.by.scale));
    layer.coarsen(|column| ((reals[column].abs() / most).max(output * least) / x.scale).max(1e-30));
    let counts = reals
        .iter()
        .zip(&layer.scales)
        .map(|(&bias, &scale)| (f64::from(bias) / (f64::from(x.scale) * f64::from(scale))).round());
    let bias = match goal {
        None => Tensor::vector(&reals),
        Some(_) if is_wide => Tensor::vector(&Vec::from_iter(counts.map(|it| it as i64))),
        Some(_) => Tensor::vector(&Vec::from_iter(counts.map(|it| it as i32))),
    };
    let operands = Operands {
        x: graph.typed(x)?,
        weights: graph
            .constant(Tensor::new([layer.values.len() / columns, columns], &layer.values))?,
        channels: Some(layer.scales.iter().map(|&scale| Quantization { scale, zero: 0 }).collect()),
        bias: Some(graph.constant(bias)?),
        bounds: goal.map_or(UNBOUNDED, |goal| goal.bounds),
        gives: goal.map_or(Gives::Floats, |goal| Gives::Quantized(goal.by)),
    };
    graph.linear(form, operands)
}
