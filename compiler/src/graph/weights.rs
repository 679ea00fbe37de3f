//! The int8 weights of a GEMM.

use crate::error::{Result, decline_unless};

/// A `depth × columns` matrix whose products with 8-bit values stay within 32 bits.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    pub depth: usize,
    pub columns: usize,
    /// Row-major.
    pub values: Vec<i8>,
    /// One for each column, or `None` if all are 0.
    pub zeros: Option<Vec<i8>>,
}

impl Weights {
    /// `zeros` has one value for each column.
    pub fn new(depth: usize, mut values: Vec<i8>, zeros: Vec<i8>) -> Result<Self> {
        let columns = zeros.len();
        // For each column, the total of the weights above its zero point and of those below it.
        let mut totals = vec![[0_u64; 2]; columns];
        let mut centred_fits = true;
        for row in values.chunks(columns.max(1)) {
            for ((&value, &zero), totals) in row.iter().zip(&zeros).zip(&mut totals) {
                totals[usize::from(value < zero)] += u64::from(value.abs_diff(zero));
                centred_fits &= value.checked_sub(zero).is_some();
            }
        }
        // A value less its zero point lies in a window of 255 around 0.
        let worst = 255 * totals.as_flattened().iter().max().unwrap_or(&0);
        decline_unless!(
            worst <= i32::MAX as u64,
            "a sum of {depth} products can reach {worst}, which overflows 32 bits; \
             split the layer or keep it in float"
        );

        // Without zero points, kernels need no sums of the quantized values.
        if centred_fits {
            for row in values.chunks_mut(columns.max(1)) {
                row.iter_mut().zip(&zeros).for_each(|(value, zero)| *value -= zero);
            }
        }
        Ok(Self { depth, columns, values, zeros: (!centred_fits).then_some(zeros) })
    }

    /// The lowest and the highest weight. Padding is zero, and counts.
    pub fn bounds(&self) -> [i8; 2] {
        [i8::min, i8::max].map(|pick| self.values.iter().copied().fold(0, pick))
    }

    /// The weights of one column, each less its zero point.
    pub fn column(&self, index: usize) -> impl Iterator<Item = i32> {
        let zero = self.zeros.as_ref().map_or(0, |zeros| zeros[index].into());
        self.values.iter().skip(index).step_by(self.columns).map(move |&it| i32::from(it) - zero)
    }

    /// The columns of all `parts`, which are equally deep, side by side.
    pub fn join(parts: &[&Self]) -> Self {
        let depth = parts.first().map_or(0, |part| part.depth);
        let zeros = |part: &&Self| part.zeros.clone().unwrap_or_else(|| vec![0; part.columns]);
        let has_zeros = parts.iter().any(|part| part.zeros.is_some());
        let row = |k: usize| {
            parts.iter().flat_map(move |part| &part.values[k * part.columns..][..part.columns])
        };
        Self {
            depth,
            columns: parts.iter().map(|part| part.columns).sum(),
            values: (0..depth).flat_map(row).copied().collect(),
            zeros: has_zeros.then(|| parts.iter().flat_map(zeros).collect()),
        }
    }

    /// Symmetric weights within ±127 and a scale for each column, or `None` if a weight is not
    /// finite.
    pub fn quantize(
        floats: &[f32],
        depth: usize,
        columns: usize,
    ) -> Result<Option<(Self, Vec<f32>)>> {
        if !floats.iter().all(|weight| weight.is_finite()) {
            return Ok(None);
        }
        let mut scales = vec![0_f32; columns];
        for row in floats.chunks(columns.max(1)) {
            scales.iter_mut().zip(row).for_each(|(top, weight)| *top = top.max(weight.abs()));
        }
        for scale in &mut scales {
            *scale = Some(*scale / 127.0).filter(|scale| scale.is_normal()).unwrap_or(1.0);
        }
        let value =
            |(&weight, &scale)| qmote_kernels::Quantization { scale, zero: 0 }.apply(weight);
        let values = floats.iter().zip(scales.iter().cycle()).map(value).collect();
        Ok(Some((Self::new(depth, values, vec![0; columns])?, scales)))
    }
}
