//! Chooses the range of a tensor from a histogram of its values.
//!
//! A narrower range rounds more finely, and clips more. Both errors are measured after the function
//! that reads the tensor, if there is one: what a sigmoid flattens can be clipped for nothing.

use qmote_kernels::Quantization;

use super::records::Records;
use crate::graph::Bounds;

const BINS: usize = 4096;
/// A run adds at most about this many values. Its extremes are always among them.
const MOST_VALUES: usize = 8192;
/// The ends that are tried on each side.
const TRIALS: u16 = 64;
/// A range must have less than this share of the error of the extremes, to take their place. Those
/// are often special: pixels fill 255 steps exactly.
const MARGIN: f64 = 0.8;

/// What a clipped value's error counts for, beside one of rounding. The rare large values that get
/// clipped often matter most, so each of these is tried on the model as a whole.
pub const PENALTIES: [f64; 3] = [1024.0, 32.0, 1.0];

/// Counts the values that are not 0, in equal bins around it. When one is beyond those, they double.
pub struct Histogram {
    counts: Vec<u64>,
    /// Where the last bin ends.
    reach: f32,
    extremes: Bounds,
    records: [Records; 2],
    runs: usize,
}

impl Default for Histogram {
    fn default() -> Self {
        Self {
            counts: vec![0; BINS],
            reach: 0.0,
            extremes: [0.0; 2],
            records: Default::default(),
            runs: 0,
        }
    }
}

/// The least and the largest of `values` and 0, which are infinite if one is NaN.
pub fn extremes(values: &[f32]) -> Bounds {
    // As integers, the positive floats are in order, and the negative ones if they are unsigned.
    let bits = values.iter().map(|it| it.to_bits());
    let (low, high) =
        bits.fold((1 << 31, 0), |(low, high), it| (it.max(low), (it as i32).max(high)));
    [f32::from_bits(low).max(f32::NEG_INFINITY), f32::from_bits(high as u32).min(f32::INFINITY)]
}

impl Histogram {
    pub fn add(&mut self, values: &[f32]) {
        let [low, high] = extremes(values);
        self.extremes = [self.extremes[0].min(low), self.extremes[1].max(high)];
        self.records.iter_mut().zip([-low, high]).for_each(|(records, end)| records.add(end));
        let top = high.max(-low);
        if !self.is_usable() || top < 1e-30 {
            return;
        } else if self.reach == 0.0 {
            self.reach = top;
        }
        while self.reach < top {
            let halved = self.counts.as_chunks().0.iter().map(|[a, b]| a + b);
            let mut counts = vec![0; BINS];
            counts[BINS / 4..].iter_mut().zip(halved).for_each(|(to, count)| *to = count);
            (self.counts, self.reach) = (counts, 2.0 * self.reach);
        }
        // The stride has no factor in common with the shape, so that it meets every channel.
        let is_coprime = |stride: &usize| {
            (2..=*stride).all(|it| !stride.is_multiple_of(it) || !values.len().is_multiple_of(it))
        };
        let stride = (values.len().div_ceil(MOST_VALUES)..).find(is_coprime).unwrap_or(1);
        let factor = (BINS / 2) as f32 / self.reach;
        let some =
            values.iter().skip(self.runs % stride).step_by(stride).map(|&it| (it, stride as u64));
        for (value, count) in some.chain([(low, 1), (high, 1)]) {
            let bin = (value * factor + (BINS / 2) as f32) as usize;
            self.counts[bin.min(BINS - 1)] += if value == 0.0 { 0 } else { count };
        }
        self.runs += 1;
    }

    /// Whether any scale can hold its values.
    pub fn is_usable(&self) -> bool {
        self.extremes.iter().all(|end| end.abs() < 1e30)
    }

    /// The middle of each bin.
    pub fn middles(&self) -> Vec<f32> {
        (0..BINS).map(|bin| (bin as f32 + 0.5 - (BINS / 2) as f32) * self.width()).collect()
    }

    fn width(&self) -> f32 {
        self.reach / (BINS / 2) as f32
    }

    fn headroom(&self, side: usize) -> f32 {
        let width = self.extremes[1] - self.extremes[0];
        self.records[side].headroom(self.runs, self.counts.iter().sum(), width)
    }

    /// `results` are what the tensor's reader makes of the [`middles`](Self::middles).
    pub fn ranges(&self, results: &[f32]) -> Ranges {
        let (extremes, width) = (self.extremes, f64::from(self.width()));
        let result = |bin: usize| f64::from(results[bin]);
        // The squared slope of the reader, times the count, summed over the bins so far.
        let mut weights = vec![0.0];
        for (bin, &count) in self.counts.iter().enumerate() {
            let near = [bin.saturating_sub(1), (bin + 1).min(BINS - 1)]
                .map(|it| (result(it) - result(bin)).abs());
            let slope = near[0].max(near[1]) / width;
            weights.push(
                weights[bin] + if slope.is_finite() { count as f64 * slope * slope } else { 0.0 },
            );
        }
        let bin_of =
            |end: f32| ((f64::from(end) / width + (BINS / 2) as f64) as usize).min(BINS - 1);
        // For each end of each side: its value, its bin, and the error of what lies beyond it.
        let [lows, highs] = [0, 1].map(|side| {
            Vec::from_iter((1..=TRIALS).rev().map(|trial| {
                let share = f32::from(trial) / f32::from(TRIALS);
                let end = extremes[side] * share * share;
                let (bin, beyond) =
                    (bin_of(end), if side == 0 { 0..bin_of(end) } else { bin_of(end) + 1..BINS });
                let filled = beyond.filter(|&it| self.counts[it] > 0);
                (
                    end,
                    bin,
                    filled
                        .map(|it| self.counts[it] as f64 * square(result(it) - result(bin)))
                        .sum::<f64>(),
                )
            }))
        });
        let least = PENALTIES.map(|penalty| {
            let pairs = lows.iter().flat_map(|low| highs.iter().map(move |high| (low, high)));
            let mut errors = pairs.map(|(low, high)| {
                let rounding = square(f64::from(high.0 - low.0) / 255.0) / 12.0
                    * (weights[high.1 + 1] - weights[low.1]);
                (rounding + penalty * (low.2 + high.2), [low.0, high.0])
            });
            let widest = errors.next().map_or(0.0, |it| it.0);
            let best = errors
                .fold((MARGIN * widest, extremes), |best, it| if it.0 < best.0 { it } else { best })
                .1;
            [0, 1].map(|side| {
                if best[side] == extremes[side] {
                    best[side] + [-1.0, 1.0][side] * self.headroom(side)
                } else {
                    best[side]
                }
            })
        });
        Ranges { extremes, least }
    }
}

fn square(value: f64) -> f64 {
    value * value
}

/// The ranges of a tensor. Each holds 0.
#[derive(Clone, Copy, PartialEq)]
pub struct Ranges {
    pub extremes: Bounds,
    /// For each of the [`PENALTIES`], that with the least error.
    pub least: [Bounds; PENALTIES.len()],
}

/// What spreads a range over 8 bits. A tensor that was always 0 gets one of about 1.
pub fn in_8_bits([low, high]: Bounds) -> Quantization {
    let scale = Some((high - low) / 255.0).filter(|&it| it > 1e-30).unwrap_or(1.0 / 256.0);
    Quantization { scale, zero: (-128.0 - low / scale).round() as i8 }
}

/// 16 bits have their zero point in the middle.
pub fn in_16_bits([low, high]: Bounds) -> Quantization {
    let scale = Some(high.max(-low) / 32767.0).filter(|&it| it > 1e-30).unwrap_or(1.0 / 32768.0);
    Quantization { scale, zero: 0 }
}

/// Rows of logits, each held within what makes a difference to its softmax.
pub fn before_softmax(logits: &[f32], length: usize) -> Vec<f32> {
    // Together, the shares that are further below the largest stay under a tenth of a step of 1/256.
    let margin = 8.0 + libm::logf(length as f32);
    let held = logits.chunks(length).flat_map(|row| {
        let [first, second] = row.iter().fold([f32::NEG_INFINITY; 2], |[first, second], &it| {
            [first.max(it), second.max(first.min(it))]
        });
        let top = if second.is_finite() { first.min(second + margin) } else { first };
        // What is not finite must still be seen.
        row.iter().map(move |&it| if it.is_finite() { it.min(top).max(top - margin) } else { it })
    });
    held.collect()
}
