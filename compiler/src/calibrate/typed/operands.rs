//! The quantization of each result, and each operand in the integers that its reader takes.

use qmote_format::DType::{self, I8, I16};
use qmote_kernels::Quantization;

use super::{Builder, Codes};
use crate::calibrate::ranges::{extremes, in_8_bits, in_16_bits};
use crate::calibrate::roles::finite;
use crate::error::{OrDecline, Result};
use crate::graph::quantized::{Activation, QTensor, Rescaling};
use crate::graph::{Bounds, Goal, Graph, Id, Kind, Op, Rounding, Tensor, UNBOUNDED};
use crate::passes::laid_out;

impl Builder<'_> {
    /// What the node `id` must give, in elements of this type.
    pub(super) fn goal(&self, id: Id, element: DType) -> Result<Goal> {
        let site = self.roles.site(id);
        let ranges = self
            .fit
            .ranges
            .get(&site.id)
            .or_decline("the samples give it values that are not finite")?;
        let held = |range: Bounds| {
            range.map(|end| end.max(site.bounds[0].min(0.0)).min(site.bounds[1].max(0.0)))
        };
        let by = match element {
            // Other inputs may go further than the samples, and 16 bits can spare one for that.
            I16 => in_16_bits(held(ranges.extremes.map(|end| 2.0 * end))),
            _ => in_8_bits(held(ranges.least[self.choice.penalty])),
        };
        Ok(Goal { by, bounds: site.bounds, rounding: Rounding::Nearest })
    }

    /// The tensor `id` in elements of this type.
    pub(super) fn input(&mut self, graph: &mut Graph, id: Id, element: DType) -> Result<Codes> {
        let by = match self.codes.get(&id) {
            Some(&codes) if codes.element == element => return Ok(codes),
            Some(codes) if element == I16 => {
                Quantization { scale: codes.tensor.scale / 128.0, zero: 0 }
            }
            _ => match finite(self.old, id).map(|values| extremes(&values)) {
                Some(range) if element == I16 => in_16_bits(range),
                Some(range) => in_8_bits(range),
                None => self.goal(id, element)?.by,
            },
        };
        self.conformed(graph, id, by, element)
    }

    /// The same with this very quantization.
    pub(super) fn conformed(
        &mut self,
        graph: &mut Graph,
        id: Id,
        by: Quantization,
        element: DType,
    ) -> Result<Codes> {
        let (node, goal) =
            (&self.old[id], Goal { by, bounds: UNBOUNDED, rounding: Rounding::Nearest });
        let (id, bounds) = match (self.codes.get(&id).copied(), finite(self.old, id)) {
            (Some(codes), _) if (codes.tensor.quantization(), codes.element) == (by, element) => {
                return Ok(codes);
            }
            (Some(codes), _) if codes.element == element => (
                graph.static_each(Kind::Activation(Activation::Rescale), [codes.tensor], goal)?,
                codes.bounds,
            ),
            (Some(Codes { tensor, bounds, .. }), _) => {
                let (factor, zeros) = (
                    f64::from(tensor.scale) / f64::from(by.scale),
                    [tensor.zero.into(), by.zero.into()],
                );
                (graph.rescale(tensor.id, Rescaling { factor, zeros, to: element })?, bounds)
            }
            (None, Some(values)) => {
                let all = graph.constant(quantized(&values, by, element))?;
                (graph.reshape(all, node.shape.clone())?, extremes(&values))
            }
            // Bytes are cheaper to move than floats.
            (None, None)
                if matches!(node.op, Op::Reshape | Op::View(_))
                    && self.roles.of(id).is_some()
                    && self.old[node.inputs[0]].bytes() <= node.bytes() =>
            {
                let codes = self.conformed(graph, node.inputs[0], by, element)?;
                (laid_out(graph, node, codes.tensor.id)?, codes.bounds)
            }
            (None, None) if element == I16 => {
                (graph.encode_16(self.floats[&id], by.scale, 0)?, UNBOUNDED)
            }
            (None, None) => (graph.encode(self.floats[&id], by)?, UNBOUNDED),
        };
        Ok(Codes { tensor: QTensor::new(id, by), element, bounds })
    }
}

pub(super) fn quantized(values: &[f32], by: Quantization, element: DType) -> Tensor {
    match element {
        I8 => Tensor::vector(&Vec::from_iter(values.iter().map(|&it| by.apply(it)))),
        _ => {
            Tensor::vector(&Vec::from_iter(values.iter().map(|it| (it / by.scale).round() as i16)))
        }
    }
}
