//! The means and the covariances of what a layer's weights are multiplied by.

use super::runs::Seen;
use crate::graph::{Form, Window};

/// Covariances are kept only within blocks of at most this much of the depth.
const LONGEST_BLOCK: usize = 576;
/// The rows that are taken from all runs together, if each has enough.
const ROWS: usize = 4096;
/// Rows are added this many at a time, so that a row of sums stays in the cache.
const BATCH: usize = 32;

/// Sums over rows of the layer's input. A row is a window for a convolution; for a depthwise one, it
/// has the taps of each channel in turn, as a block.
pub struct Moments {
    form: Form,
    depth: usize,
    pub block: usize,
    /// Whether there is a bias to take the mean of an error. If not, means count as 0.
    pub has_bias: bool,
    rows_of_run: usize,
    pending: Vec<f32>,
    count: usize,
    sums: Vec<f64>,
    /// For each element of a row, its products with those of its block, up to itself.
    products: Vec<f32>,
    random: fastrand::Rng,
}

impl Moments {
    /// For weights of this shape, and about so many runs.
    pub fn new(form: &Form, [rows, columns]: [usize; 2], runs: usize) -> Self {
        let (depth, block) = match form {
            Form::Depthwise(_) => (rows * columns, rows),
            _ => (rows, rows.div_ceil(rows.div_ceil(LONGEST_BLOCK))),
        };
        Self {
            form: form.clone(),
            depth,
            block,
            has_bias: true,
            rows_of_run: ROWS.div_ceil(runs),
            pending: Vec::new(),
            count: 0,
            sums: vec![0.0; depth],
            products: vec![0.0; depth * block],
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn add(&mut self, Seen { values, shape }: &Seen) {
        let images = self.form.window().map(|window| Images::new(window, shape));
        let rows = match &images {
            None => values.len() / self.depth,
            Some(Some(images)) => shape[0] * images.windows[0] * images.windows[1],
            Some(None) => 0,
        };
        for taken in 0..rows.min(self.rows_of_run) {
            let row = if rows <= self.rows_of_run {
                taken
            } else {
                self.random.u64(..rows as u64) as usize
            };
            let start = self.pending.len();
            self.pending.resize(start + self.depth, 0.0);
            let to = &mut self.pending[start..];
            match &images {
                Some(Some(images)) => {
                    images.copy(values, row, matches!(self.form, Form::Depthwise(_)), to)
                }
                _ => to.copy_from_slice(&values[row * self.depth..][..self.depth]),
            }
            if self.pending.len() == BATCH * self.depth {
                self.flush();
            }
        }
    }

    pub fn flush(&mut self) {
        for (at, (sum, products)) in
            self.sums.iter_mut().zip(self.products.chunks_mut(self.block)).enumerate()
        {
            for row in self.pending.chunks(self.depth).filter(|row| row[at] != 0.0) {
                let (value, before) = (row[at], &row[at - at % self.block..=at]);
                *sum += f64::from(value);
                products
                    .iter_mut()
                    .zip(before)
                    .for_each(|(product, other)| *product += value * other);
            }
        }
        self.count += self.pending.len() / self.depth;
        self.pending.clear();
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn mean(&self, at: usize) -> f64 {
        if self.has_bias { self.sums[at] / self.count.max(1) as f64 } else { 0.0 }
    }

    /// Of two elements of one block, of which `b` is not the later.
    pub fn covariance(&self, a: usize, b: usize) -> f64 {
        f64::from(self.products[a * self.block + b % self.block]) / self.count.max(1) as f64
            - self.mean(a) * self.mean(b)
    }
}

/// The windows of images of `[batch, height, width, channels]`.
struct Images {
    sizes: [usize; 3],
    /// For each axis: the taps, the stride, the dilation and the padding before.
    axes: [[usize; 4]; 2],
    windows: [usize; 2],
}

impl Images {
    /// `None` if the padding is known only in a run.
    fn new(Window(axes): &Window, shape: &[usize]) -> Option<Self> {
        let [down, across] = [0, 1].map(|at| {
            let (axis, length) = (&axes[at], shape[at + 1]);
            let [before, after] = [axis.padding[0].fixed()?, axis.padding[1].fixed()?];
            let slack =
                (before + length + after).checked_sub((axis.taps - 1) * axis.dilation + 1)?;
            Some(([axis.taps, axis.stride, axis.dilation, before], slack / axis.stride + 1))
        });
        let (down, across) = (down?, across?);
        Some(Self {
            sizes: [shape[1], shape[2], shape[3]],
            axes: [down.0, across.0],
            windows: [down.1, across.1],
        })
    }

    /// Copies a window to a row of zeros.
    fn copy(&self, values: &[f32], index: usize, is_by_channel: bool, row: &mut [f32]) {
        let ([height, width, channels], [lines, columns]) = (self.sizes, self.windows);
        let (image, places) =
            (index / (lines * columns), [index / columns % lines, index % columns]);
        let taps = self.axes[0][0] * self.axes[1][0];
        for tap in 0..taps {
            let own = [tap / self.axes[1][0], tap % self.axes[1][0]];
            let [y, x] = [0, 1].map(|axis| {
                let [_, stride, dilation, before] = self.axes[axis];
                (places[axis] * stride + own[axis] * dilation).wrapping_sub(before)
            });
            if y < height && x < width {
                let pixel = &values[((image * height + y) * width + x) * channels..][..channels];
                let (start, step) = if is_by_channel { (tap, taps) } else { (tap * channels, 1) };
                row[start..]
                    .iter_mut()
                    .step_by(step)
                    .zip(pixel)
                    .for_each(|(to, &value)| *to = value);
            }
        }
    }
}
