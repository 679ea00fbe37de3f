//! Rounds a layer's weights so that its results change least, as in GPTQ, and corrects its bias.
//!
//! With the inputs' covariance as `L D Lᵀ`, the errors `e` of a column cause a variance of
//! `Σ D[k] (e[k] + Σ L[j, k] e[j])²` over `j > k`. So each weight, from the last to the first, is
//! rounded after it has taken in the errors of those before. The mean of what is left goes into the bias.

use qmote_kernels::lanes::ROUNDER;

use super::moments::Moments;

/// The share of the mean variance that is added to each, so that chance correlations count for little.
const DAMPING: f64 = 0.01;

/// Symmetric weights of `[depth, columns]`, with a scale and a bias for each column.
#[derive(Clone)]
pub struct Rounded {
    pub values: Vec<i8>,
    /// 0 for a column of zeros.
    pub scales: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Rounded {
    /// Each weight at its nearest step. `bias` may be empty.
    pub fn nearest(weights: &[f32], columns: usize, bias: &[f32]) -> Self {
        let mut scales = vec![0_f32; columns];
        for row in weights.chunks(columns) {
            scales
                .iter_mut()
                .zip(row)
                .for_each(|(scale, weight)| *scale = scale.max(weight.abs() / 127.0));
        }
        let values = weights
            .iter()
            .zip(scales.iter().cycle())
            .map(|(&weight, &scale)| step(weight, scale))
            .collect();
        Self {
            values,
            scales,
            bias: if bias.is_empty() { vec![0.0; columns] } else { bias.into() },
        }
    }

    /// Rounds `weights` again, for inputs with these moments.
    pub fn adapt(&mut self, weights: &[f32], moments: &Moments, is_depthwise: bool) {
        let columns = self.scales.len();
        let depth = weights.len() / columns;
        let blocks = if is_depthwise { columns } else { depth.div_ceil(moments.block) };
        for block in 0..blocks {
            let first = block * moments.block;
            let (rows, own) = match is_depthwise {
                true => (0..depth, block..block + 1),
                false => (first..depth.min(first + moments.block), 0..columns),
            };
            let Some(lower) = factorized(moments, first, rows.len()) else { continue };
            // The weights, as they take in the errors.
            let mut targets = Vec::from_iter(
                rows.clone().flat_map(|row| weights[row * columns..][own.clone()].to_vec()),
            );
            let mut errors = vec![0.0; own.len()];
            for (at, row) in rows.enumerate().rev() {
                let (before, rest) = targets.split_at_mut(at * own.len());
                for ((column, &target), error) in own.clone().zip(&*rest).zip(&mut errors) {
                    let (index, scale) = (row * columns + column, self.scales[column]);
                    self.values[index] = step(target, scale);
                    *error = weights[index] - f32::from(self.values[index]) * scale;
                    self.bias[column] += *error * moments.mean(first + at) as f32;
                }
                for (targets, &share) in before.chunks_mut(own.len()).zip(&lower[at]) {
                    targets
                        .iter_mut()
                        .zip(&errors)
                        .for_each(|(target, error)| *target += share as f32 * error);
                }
            }
        }
    }

    /// Raises the scales that are below `least`.
    pub fn coarsen(&mut self, least: impl Fn(usize) -> f32) {
        let columns = self.scales.len();
        for (column, scale) in
            self.scales.iter_mut().enumerate().filter(|(column, scale)| **scale < least(*column))
        {
            let values = self.values[column..].iter_mut().step_by(columns);
            values.for_each(|value| *value = step(f32::from(*value) * *scale, least(column)));
            *scale = least(column);
        }
    }
}

fn step(weight: f32, scale: f32) -> i8 {
    ((weight / scale).clamp(-127.0, 127.0) + ROUNDER - ROUNDER) as i8
}

/// The rows of `L` up to its diagonal, for a block. `None` if its inputs were all 0, or not finite.
fn factorized(moments: &Moments, first: usize, size: usize) -> Option<Vec<Vec<f64>>> {
    let all = first..first + size;
    let variance = all.clone().map(|at| moments.covariance(at, at)).sum::<f64>() / size as f64;
    let power = variance
        + all.clone().map(|at| moments.mean(at) * moments.mean(at)).sum::<f64>() / size as f64;
    // Few rows tell less, and sums in `f32` are only so exact.
    let damping = variance * (DAMPING + 0.1 * size as f64 / moments.count() as f64) + 1e-4 * power;
    let mut rows =
        Vec::from_iter(all.map(|a| Vec::from_iter((first..=a).map(|b| moments.covariance(a, b)))));
    for at in 0..size {
        let pivot = Some(rows[at].pop()? + damping).filter(|&it| it.is_normal() && it > 0.0)?;
        let column = Vec::from_iter(rows[at + 1..].iter().map(|row| row[at]));
        for row in &mut rows[at + 1..] {
            row[at] /= pivot;
            let share = row[at];
            row[at + 1..]
                .iter_mut()
                .zip(&column)
                .for_each(|(value, other)| *value -= share * other);
        }
    }
    Some(rows)
}
