//! A function of one quantized tensor, as tables.
//!
//! A 16-bit table has 513 entries, with straight lines between them. If rare large values make the
//! range wide, those lines miss the bend of an activation near 0. A second table then adds what they
//! miss, from the same input magnified.

use qmote_format::DType::I8;
use qmote_kernels::Quantization;

use crate::calibrate::equalize::Tables;
use crate::error::Result;
use crate::graph::quantized::{Activation, QOp, QTensor};
use crate::graph::{Goal, Graph, Id, Kind, Op, UNBOUNDED};

/// The entries of a 16-bit table on each side of 0, and the steps between two.
const HALF: i32 = 256;
const STEPS: i32 = 128;
/// The most that a second table magnifies.
const ZOOM: usize = 64;
/// One table may miss by this many steps of the result.
const TOLERANCE: f32 = 16.0;

pub fn build(
    graph: &mut Graph,
    x: QTensor,
    goal: Goal,
    function: impl Fn(&[f32]) -> Result<Vec<f32>>,
) -> Result<Id> {
    // The samples gave no NaN, so they never had a value that does.
    let results = |steps: &mut dyn Iterator<Item = i32>| {
        let results = function(&Vec::from_iter(steps.map(|steps| steps as f32 * x.scale)))?;
        Ok::<_, crate::Error>(Vec::from_iter(
            results.into_iter().map(|it| if it.is_nan() { 0.0 } else { it }),
        ))
    };
    if graph[x.id].element == I8 {
        let results =
            results(&mut (0..=u8::MAX).map(|byte| i32::from(byte as i8) - i32::from(x.zero)))?;
        return graph.static_each(Kind::Values(results.into()), [x], goal);
    }
    let mut fine = results(&mut (-HALF * STEPS..=HALF * STEPS).step_by(STEPS as usize / ZOOM))?;
    let [low, high] =
        [goal.bounds[0].max(-32768.0 * goal.by.scale), goal.bounds[1].min(32767.0 * goal.by.scale)];
    fine.iter_mut().for_each(|it| *it = it.max(low).min(high));
    let coarse = Vec::from_iter(fine.iter().copied().step_by(ZOOM));
    let misses = Vec::from_iter(fine.iter().enumerate().map(|(at, exact)| {
        let [before, after] = [at / ZOOM, at.div_ceil(ZOOM)].map(|it| coarse[it]);
        exact - before - (after - before) * (at % ZOOM) as f32 / ZOOM as f32
    }));
    let table = graph.static_each(Kind::Values(coarse.into()), [x], goal)?;

    // Where the result saturates, there is a bend that no sample has reached.
    let (middle, is_reached) =
        (fine.len() / 2, |at: usize| fine[at].abs() < 0.5 * 32767.0 * goal.by.scale);
    let wide = (0..fine.len())
        .filter(|&at| is_reached(at) && misses[at].abs() > TOLERANCE * goal.by.scale);
    let Some(reach) = wide.map(|at| at.abs_diff(middle)).max() else { return Ok(table) };
    // Its ends are entries of the first table, where nothing is missed. So larger values may saturate.
    let stride = (reach / HALF as usize + 1).next_power_of_two().min(ZOOM / 2);
    let misses = misses[middle - stride * HALF as usize..]
        .iter()
        .copied()
        .step_by(stride)
        .take(2 * HALF as usize + 1);
    let by = Quantization { scale: x.scale * stride as f32 / ZOOM as f32, zero: 0 };
    let unbounded = Goal { bounds: UNBOUNDED, ..goal };
    let magnified =
        graph.static_each(Kind::Activation(Activation::Rescale), [x], Goal { by, ..unbounded })?;
    let rest = graph.static_each(
        Kind::Values(misses.collect()),
        [QTensor::new(magnified, by)],
        unbounded,
    )?;
    graph.static_each(Kind::Add, [table, rest].map(|id| QTensor::new(id, goal.by)), goal)
}

/// `x` is what the layer of `tables` gives.
pub fn by_channel(graph: &mut Graph, x: Id, tables: &Tables, goal: Goal) -> Result<Id> {
    let [low, high] = goal.bounds;
    let entries = tables.results.iter().map(|it| goal.by.apply(it.max(low).min(high)) as u8);
    let op = QOp::ChannelTable { choices: tables.choices.clone(), tables: entries.collect() };
    graph.add(Op::Quantized(op), &[x], I8, graph[x].shape.clone())
}
