//! The multipliers of an LSTM on 8-bit values.

use qmote_format::DType::I8;

use super::Site;
use crate::error::{Result, ensure};
use crate::graph::quantized::{
    Layer, Lstm, OutputQuantization, QOp, StaticLstm, factor, multiplier,
};
use crate::graph::{Graph, Id, Op, UNBOUNDED};

pub fn build(graph: &mut Graph, site: &Site, stated: &StaticLstm) -> Result<Id> {
    let (x, by) = (site.operands()[0], site.node.per_tensor()?);
    let hidden = OutputQuantization::new(by, UNBOUNDED);
    let layer = |side: usize, scale: f32, bias: Vec<i32>| {
        let factors = stated.scales[side].iter().map(|&it| factor([scale, it, Lstm::GATE_SCALE]));
        let weights = stated.weights[side].clone();
        Layer { weights, bias, factors: factors.collect(), scales: None }
    };
    let fresh = layer(0, x.scale, stated.bias.clone()).checked(x.zero, hidden)?;
    let recalled = layer(1, by.scale, vec![0; stated.bias.len()]).checked(by.zero, hidden)?;
    ensure!(
        fresh.weights.zeros.is_none() && recalled.weights.zeros.is_none(),
        "its weights must be symmetric"
    );
    let sides = [&fresh, &recalled].map(|accumulators| &accumulators.requantization.multipliers);
    let gates = [0, 1, 2, 3].map(|gate| sides.map(|multipliers| multipliers[gate]));

    let (scale, unit) = (f64::from(stated.cell_scale), 0.5_f64.powi(15));
    let shift = scale.log2().round() as i32 + 12;
    ensure!(
        (scale.log2() + 12.0 - f64::from(shift)).abs() < 1e-3 && shift.abs() < 14,
        "the scale of its cell must be a power of two near 2^-12, not {scale}"
    );
    let factors = [unit, unit * unit / scale, unit * unit / f64::from(by.scale)];
    let limit = (f64::from(stated.cell_clip) / scale) as i16;

    let lstm = Lstm {
        time_major: stated.time_major,
        zero: x.zero,
        gates,
        weights: [fresh.weights, recalled.weights],
        bias: fresh.requantization.bias,
        products: [multiplier(factors[0])?, multiplier(factors[1])?, multiplier(factors[2])?],
        clip: if stated.cell_clip > 0.0 { [-limit, limit] } else { [i16::MIN, i16::MAX] },
        cell_shifts: [shift, -shift].map(|shift| shift.max(0) as u16),
        output_stage: hidden.output_stage,
    };
    graph.add(Op::Quantized(QOp::Lstm(lstm.into())), &site.node.inputs, I8, site.node.shape.clone())
}
