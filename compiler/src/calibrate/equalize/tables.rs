//! Gives the channels on both sides of a function their own scales, by a table for each class of them.
//!
//! ```text
//! layer ── f   =>   layer / step ── × step ── f ── × gain
//!                                   └── ChannelTable ───┘
//! ```

use std::sync::Arc;

use super::classes;
use super::extremes::Extremes;
use super::gains::LARGEST_GAIN;
use super::groups::Curve;
use crate::calibrate::ranges::{PENALTIES, Ranges};
use crate::calibrate::roles::Roles;
use crate::error::Result;
use crate::graph::{Bounds, Id};

/// The share of its width by which a channel may pass each end of its likely range.
const HEADROOM: f32 = 0.125;
/// The points at which a function is searched for its flat ends.
const POINTS: usize = 4096;

/// What takes the place of a function and of the scaling around it, in 8 bits.
#[derive(Clone)]
pub struct Tables {
    /// The layer that they read. Its scale is 1.
    pub layer: Id,
    /// The zero point of that.
    pub zero: i8,
    /// The table of each channel.
    pub choices: Arc<[u8]>,
    /// For each table, what each byte becomes.
    pub results: Vec<f32>,
}

impl Tables {
    /// Those of their layer. What lies far beyond its 8 bits is where the function is flat.
    pub fn ranges(&self) -> Ranges {
        let range = [i8::MIN, i8::MAX].map(|end| f32::from(end) - f32::from(self.zero));
        Ranges { extremes: [-256.0, 256.0], least: [range; PENALTIES.len()] }
    }
}

/// A curve with its tables.
pub struct Scaled {
    pub function: Id,
    pub tables: Tables,
    /// What a step of each of the layer's channels stands for.
    pub steps: Vec<f32>,
}

/// Lowers the wanted `gains` of the curves' results to those of their classes. If classes are not worth
/// it, there are no tables, and all gains are 1.
pub fn share(
    roles: &Roles,
    curves: &[Curve],
    extremes: &Extremes,
    gains: &mut [f32],
) -> Result<Vec<Scaled>> {
    let inputs = curves.iter().map(|&curve| Ok(spread(&needed(roles, curve, extremes)?)));
    let (zeros, mut steps): (Vec<_>, Vec<_>) = inputs.collect::<Result<_>>()?;
    steps.push(gains.iter().map(|gain| 1.0 / gain).collect());
    let is_usable = steps.iter().flatten().all(|step| (1e-12..1e12).contains(step));
    let Some(classes) = is_usable.then(|| classes::sort(&steps)).flatten() else {
        gains.fill(1.0);
        return Ok(Vec::new());
    };

    let mut choices = vec![0; gains.len()];
    for (choice, members) in (0..).zip(&classes) {
        members.iter().for_each(|&it| choices[it] = choice);
        for steps in &mut steps {
            let largest = members.iter().map(|&it| steps[it]).fold(0.0, f32::max);
            members.iter().for_each(|&it| steps[it] = largest);
        }
    }
    gains.iter_mut().zip(&steps[curves.len()]).for_each(|(gain, step)| *gain = 1.0 / step);

    let scaled = curves.iter().zip(zeros).zip(steps).map(|((curve, zero), steps)| {
        let (Curve { layer, function }, mut results) = (*curve, Vec::new());
        for channel in classes.iter().map(|members| members[0]) {
            let real = |byte: u8| (f32::from(byte as i8) - f32::from(zero)) * steps[channel];
            let all = roles.evaluate(function, &Vec::from_iter((0..=u8::MAX).map(real)))?;
            // The samples gave no NaN, so they never had a value that does.
            results
                .extend(all.iter().map(|it| if it.is_nan() { 0.0 } else { it * gains[channel] }));
        }
        let tables = Tables { layer, zero, choices: choices[..].into(), results };
        Ok(Scaled { function, tables, steps })
    });
    scaled.collect()
}

/// The range that each channel of a curve's layer needs: its own, less the ends where the function is flat.
fn needed(roles: &Roles, curve: Curve, extremes: &Extremes) -> Result<Vec<Bounds>> {
    let [mut ranges, outputs] = [curve.layer, curve.function]
        .map(|id| Vec::from_iter(extremes[&roles.site(id).id].iter().map(|it| it.likely)));
    for [low, high] in &mut ranges {
        let room = HEADROOM * (*high - *low);
        (*low, *high) = (*low - room, *high + room);
    }
    let [start, end] =
        ranges.iter().fold([0_f32; 2], |all, it| [all[0].min(it[0]), all[1].max(it[1])]);
    let spacing = (end - start) / (POINTS - 1) as f32;
    let points = Vec::from_iter((0..POINTS).map(|at| start + at as f32 * spacing));
    let results = roles.evaluate(curve.function, &points)?;

    let least = outputs.iter().map(|[low, high]| high - low).fold(0.0, f32::max) / LARGEST_GAIN;
    for (range, [low, high]) in ranges.iter_mut().zip(outputs) {
        // Half a step of the channel's results.
        let tolerance = (high - low).max(least) / 512.0;
        let [first, last] = range.map(|end| (end - start) / spacing);
        let [first, last] = [first.floor(), last.ceil()].map(|it| (it as usize).min(POINTS - 1));
        let is_like = |at: usize, end: usize| (results[at] - results[end]).abs() <= tolerance;
        let first = (first..POINTS).take_while(|&it| is_like(it, first)).last().unwrap_or(first);
        let last = (0..=last).rev().take_while(|&it| is_like(it, last)).last().unwrap_or(last);
        *range = [range[0].max(points[first]).min(0.0), range[1].min(points[last]).max(0.0)];
    }
    Ok(ranges)
}

/// The zero point that suits these ranges best, and the step with which each then fits into 8 bits.
fn spread(ranges: &[Bounds]) -> (i8, Vec<f32>) {
    let widest = ranges.iter().map(|[low, high]| high - low).fold(0.0, f32::max);
    let steps = |zero: i8| {
        let [below, above] = [i8::MIN, i8::MAX].map(|end| f32::from(end) - f32::from(zero));
        let least = widest / 255.0 / LARGEST_GAIN;
        ranges.iter().map(move |[low, high]| (low / below).max(high / above).max(least))
    };
    let costs = (-120..=120)
        .step_by(8)
        .map(|zero| (steps(zero).map(|step| libm::log(step.into())).sum::<f64>(), zero));
    let zero = costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |it| it.1);
    (zero, steps(zero).collect())
}
