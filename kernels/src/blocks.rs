//! The operands of a GEMM with 4-bit weights, which have a scale for each block of their depth.
//!
//! Weights lie in panels of [`COLUMN_BLOCK`] columns. A panel is a sequence of groups, and a group
//! has four bytes for each column in turn:
//!
//! ```text
//! group g of a panel:  | c0: 4 bytes | c1: 4 bytes | ... | c15: 4 bytes |
//! byte i of a column:  weight 8g + i in the low half, and 8g + 4 + i in the high half
//! ```
//!
//! So masking or shifting a group gives the order of [`Layout::Nr16Kr4`](crate::Layout::Nr16Kr4).
//! Scales and zero points lie as `[panel, block, column]`.

use crate::{COLUMN_BLOCK, Clamp, Matrix};

/// The weights of one column in a group.
pub const GROUP_DEPTH: usize = 8;
/// The size of a group.
pub const GROUP_BYTES: usize = COLUMN_BLOCK * GROUP_DEPTH / 2;
/// The lengths that a block can have. The products of the longest still add up in 16 bits, four
/// lanes to a column.
pub const BLOCKS: [usize; 3] = [16, 32, 64];
/// The zero point of weights that state none.
pub const MIDDLE: u8 = 8;

/// The words of one block of a quantized row: its values as `i8`, its scale, and the negated sum of
/// its values.
#[inline(always)]
pub const fn block_words(block: usize) -> usize {
    block / 4 + 2
}

/// A matrix of weights from 0 to 15. Each stands for `(weight - zero point) * scale`.
#[derive(Clone, Copy, Debug)]
pub struct BlockWeights<'a> {
    /// The number of columns, without padding.
    pub columns: usize,
    /// The number of blocks in a column.
    pub blocks: usize,
    /// The length of each.
    pub block: usize,
    /// The panels.
    pub nibbles: &'a [u8],
    /// Each is an `f32`, or its upper half.
    pub scales: &'a [u8],
    /// Whether they are halves.
    pub has_short_scales: bool,
    /// From 0 to 15, or `None` if all are [`MIDDLE`].
    pub zeros: Option<&'a [u8]>,
}

/// One block of one panel.
pub struct PanelBlock<'a> {
    /// Its weights.
    pub groups: &'a [[u8; GROUP_BYTES]],
    /// One for each column.
    pub scales: [f32; COLUMN_BLOCK],
    /// Likewise.
    pub zeros: [u8; COLUMN_BLOCK],
}

impl<'a> BlockWeights<'a> {
    /// The size of one scale.
    #[inline(always)]
    pub fn scale_bytes(&self) -> usize {
        if self.has_short_scales { 2 } else { 4 }
    }

    /// Whether blocks are 32 long and there are no zero points, as in most models.
    #[inline(always)]
    pub fn is_usual(&self) -> bool {
        self.block == 32 && self.zeros.is_none()
    }

    /// The index of the first scale and zero point of `column`.
    #[inline(always)]
    pub fn first_term(&self, column: usize) -> usize {
        column / COLUMN_BLOCK * self.blocks * COLUMN_BLOCK + column % COLUMN_BLOCK
    }

    /// Whether the block has one of the [`BLOCKS`], there is one, and the slices hold whole panels.
    #[inline]
    pub fn is_sound(&self) -> bool {
        let padded = self.columns.checked_next_multiple_of(COLUMN_BLOCK);
        let Some(terms) = padded.and_then(|it| it.checked_mul(self.blocks)) else { return false };
        let holds =
            |bytes: &[u8], each| terms.checked_mul(each).is_some_and(|it| it <= bytes.len());
        matches!(self.block, 16 | 32 | 64)
            && self.blocks > 0
            && holds(self.nibbles, self.block / 2)
            && holds(self.scales, self.scale_bytes())
            && self.zeros.is_none_or(|zeros| holds(zeros, 1))
    }

    /// Block `index` of a panel, if there is one.
    #[inline]
    pub fn panel_block(&self, panel: usize, index: usize) -> Option<PanelBlock<'a>> {
        let (at, groups) = (panel * self.blocks + index, self.block / GROUP_DEPTH);
        let scales = match self.has_short_scales {
            true => chunk::<_, COLUMN_BLOCK>(self.scales.as_chunks().0, at)?
                .map(|[low, high]| f32::from_le_bytes([0, 0, low, high])),
            false => chunk(self.scales.as_chunks().0, at)?.map(f32::from_le_bytes),
        };
        let zeros = self.zeros.map_or(Some([MIDDLE; COLUMN_BLOCK]), |zeros| chunk(zeros, at))?;
        let groups = self.nibbles.as_chunks().0.get(at * groups..)?.get(..groups)?;
        Some(PanelBlock { groups, scales, zeros })
    }
}

#[inline(always)]
fn chunk<T: Copy, const N: usize>(values: &[T], index: usize) -> Option<[T; N]> {
    values.as_chunks().0.get(index).copied()
}

/// `clamp(sum + bias)` for each row and column. `sum` starts at +0, and each block in turn adds
/// `f32(Σ value × (weight - zero point)) × (the weights' scale × the row's)`, with nothing fused.
///
/// Kernels index it without checks, so it exists only once every slice was seen to be long enough.
#[derive(Clone, Copy, Debug)]
pub struct BlockGemm<'a> {
    rows: Matrix<'a, u32>,
    weights: BlockWeights<'a>,
    bias: Option<&'a [f32]>,
    clamp: Clamp,
}

impl<'a> BlockGemm<'a> {
    /// The product of `rows`, from [`Kernels::quantize_blocks`](crate::Kernels::quantize_blocks),
    /// and `weights`; or `None` if they do not fit. The bias is as that of a float GEMM.
    #[inline]
    pub fn new(
        rows: Matrix<'a, u32>,
        weights: BlockWeights<'a>,
        bias: Option<&'a [f32]>,
        clamp: Clamp,
    ) -> Option<Self> {
        let fits = weights.is_sound()
            && weights.blocks.checked_mul(block_words(weights.block)) == Some(rows.columns())
            && bias.is_none_or(|bias| bias.len() >= weights.columns);
        fits.then_some(Self { rows, weights, bias, clamp })
    }

    /// The left-hand side.
    #[inline(always)]
    pub fn rows(&self) -> Matrix<'a, u32> {
        self.rows
    }

    /// The right-hand side.
    #[inline(always)]
    pub fn weights(&self) -> &BlockWeights<'a> {
        &self.weights
    }

    /// A value for each column, not padded.
    #[inline(always)]
    pub fn bias(&self) -> Option<&'a [f32]> {
        self.bias
    }

    /// The fused activation.
    #[inline(always)]
    pub fn clamp(&self) -> Clamp {
        self.clamp
    }

    /// The same GEMM for those of `rows` that exist.
    #[inline]
    pub fn slice(&self, rows: core::ops::Range<usize>) -> Self {
        Self { rows: self.rows.slice(rows), ..*self }
    }

    /// The same GEMM without its first `count` columns, a multiple of [`COLUMN_BLOCK`].
    #[inline]
    pub fn skip_columns(&self, count: usize) -> Option<Self> {
        let (all, columns) = (self.weights, self.weights.columns.checked_sub(count)?);
        let terms = count * all.blocks;
        let weights = BlockWeights {
            columns,
            nibbles: all.nibbles.get(terms * (all.block / 2)..)?,
            scales: all.scales.get(terms * all.scale_bytes()..)?,
            zeros: all.zeros.and_then(|zeros| zeros.get(terms..)),
            ..all
        };
        Self::new(self.rows, weights, self.bias.and_then(|bias| bias.get(count..)), self.clamp)
    }
}
