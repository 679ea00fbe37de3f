//! Tensors that are computed element by element, in `f64`, with nothing of qmote's.

#[derive(Clone)]
pub struct Plain {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

impl Plain {
    pub fn from_fn(shape: &[usize], mut element: impl FnMut(Vec<usize>) -> f64) -> Self {
        let index = |flat: usize| {
            let after = |axis: usize| shape[axis + 1..].iter().product::<usize>();
            (0..shape.len()).map(|axis| flat / after(axis) % shape[axis]).collect()
        };
        let values = (0..shape.iter().product()).map(|flat| element(index(flat))).collect();
        Self { shape: shape.into(), values }
    }

    /// Broadcasts: `index` may have more axes, and any position on an axis of length 1.
    pub fn at(&self, index: &[usize]) -> f64 {
        let axes = self.shape.iter().zip(&index[index.len() - self.shape.len()..]);
        self.values[axes.fold(0, |flat, (length, at)| flat * length + at % length)]
    }

    pub fn map(&self, function: impl Fn(f64) -> f64) -> Self {
        Self::from_fn(&self.shape, |index| function(self.at(&index)))
    }

    /// `None` if the shapes do not broadcast.
    pub fn zip(&self, other: &Self, function: fn(f64, f64) -> f64) -> Option<Self> {
        let shape = broadcast(&self.shape, &other.shape)?;
        Some(Self::from_fn(&shape, |index| function(self.at(&index), other.at(&index))))
    }

    pub fn transpose(&self, order: &[usize]) -> Self {
        let shape = Vec::from_iter(order.iter().map(|&axis| self.shape[axis]));
        Self::from_fn(&shape, |index| {
            self.at(&order
                .iter()
                .zip(&index)
                .fold(index.clone(), |to, (&axis, &at)| with(&to, axis, at)))
        })
    }

    /// The sums along an axis, which stays with a length of 1.
    pub fn sum(&self, axis: usize) -> Self {
        Self::from_fn(&with(&self.shape, axis, 1), |index| {
            (0..self.shape[axis]).map(|at| self.at(&with(&index, axis, at))).sum()
        })
    }

    /// Of sides with two axes or more. `None` if they do not fit.
    pub fn gemm(&self, right: &Self) -> Option<Self> {
        let (left_batch, &[rows, depth]) = self.shape.split_last_chunk()?;
        let (right_batch, &[other, columns]) = right.shape.split_last_chunk()?;
        let batch = broadcast(left_batch, right_batch).filter(|_| depth == other)?;
        let rank = batch.len() + 2;
        Some(Self::from_fn(&[&batch[..], &[rows, columns]].concat(), |index| {
            let term =
                |k| self.at(&with(&index, rank - 1, k)) * right.at(&with(&index, rank - 2, k));
            (0..depth).map(term).sum()
        }))
    }

    /// Of `[batch, channels, length]`, by `[filters, channels, taps]`, padded on the left to keep
    /// the length.
    pub fn convolve(&self, weights: &Self) -> Self {
        let (channels, taps) = (weights.shape[1], weights.shape[2]);
        Self::from_fn(&with(&self.shape, 1, weights.shape[0]), |index| {
            let term = |(channel, tap): (usize, usize)| {
                let at = (index[2] + tap + 1).checked_sub(taps)?;
                Some(self.at(&[index[0], channel, at]) * weights.at(&[index[1], channel, tap]))
            };
            (0..channels * taps).filter_map(|k| term((k / taps, k % taps))).sum()
        })
    }
}

/// `values` with another one at `axis`.
pub fn with(values: &[usize], axis: usize, value: usize) -> Vec<usize> {
    [&values[..axis], &[value], &values[axis + 1..]].concat()
}

fn broadcast(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let length = |shape: &[usize], back| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let axis = |back| match (length(a, back), length(b, back)) {
        (1, other) | (other, 1) => Some(other),
        (a, b) => (a == b).then_some(a),
    };
    (0..a.len().max(b.len())).rev().map(axis).collect()
}
