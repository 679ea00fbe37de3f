//! The orders in which int8 weights are stored.

/// Per-column data of a GEMM is padded to a multiple of this, so that kernels load whole
/// vectors of it. It is also the width of a panel of float weights.
pub const COLUMN_BLOCK: usize = 16;

/// How a `depth × columns` matrix of weights is stored.
///
/// Every layout is a sequence of *panels* of a few columns. A panel is a sequence of *groups*
/// along the depth, and a group holds a few consecutive weights of each column in turn.
/// Padding is zero.
///
/// ```text
/// panel 0: | c0 k0..4 | c1 k0..4 | ... | c15 k0..4 |   group 0
///          | c0 k4..8 | c1 k4..8 | ... | c15 k4..8 |   group 1
/// panel 1: | c16 k0..4 | ...
/// ```
///
/// The discriminant is what a packed file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Panels of 16 columns and groups of 4, with the depth padded to a multiple of 8. A group is
    /// one cache line, and each 32-bit lane feeds one four-way dot product.
    Nr16Kr4 = 0,
    /// Panels of 4 columns and groups of 4, for cores that keep their accumulators in a few scalar
    /// registers. They read flash strictly in order, and small layers have almost no padding.
    Nr4Kr4 = 1,
    /// Panels of 4 columns and groups of 16, for Helium, whose dot product takes a whole vector
    /// of one column.
    Nr4Kr16 = 2,
}

impl Layout {
    /// Every layout, in the order of their discriminants.
    pub const ALL: &[Self] = &[Self::Nr16Kr4, Self::Nr4Kr4, Self::Nr4Kr16];

    /// The layout with this discriminant.
    #[inline]
    pub fn from_code(code: u32) -> Option<Self> {
        Self::ALL.get(code as usize).copied()
    }

    /// The number of columns in a panel; a divisor of [`COLUMN_BLOCK`].
    #[inline]
    pub const fn panel_columns(self) -> usize {
        match self {
            Self::Nr16Kr4 => 16,
            Self::Nr4Kr4 | Self::Nr4Kr16 => 4,
        }
    }

    /// The number of consecutive weights of one column in a group.
    #[inline]
    pub const fn group_depth(self) -> usize {
        match self {
            Self::Nr16Kr4 | Self::Nr4Kr4 => 4,
            Self::Nr4Kr16 => 16,
        }
    }

    /// `depth` with its padding.
    #[inline]
    pub const fn padded_depth(self, depth: usize) -> usize {
        // A `match` would leave a table of words in each function that this is inlined into.
        const MULTIPLES: &[u8; 3] = &[8, 4, 16];
        let multiple = MULTIPLES[self as usize] as usize;
        round_down(depth + (multiple - 1), multiple)
    }

    /// The size of a packed matrix, or `None` if it is beyond the address space.
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    #[cfg_attr(not(target_arch = "x86_64"), inline)]
    pub fn bytes(self, depth: usize, columns: usize) -> Option<usize> {
        isize::try_from(depth).ok()?;
        let width = self.panel_columns();
        round_down(columns.checked_add(width - 1)?, width).checked_mul(self.padded_depth(depth))
    }

    /// Where weight `k` of `column` lies in a matrix of this `depth`.
    #[inline]
    pub const fn position(self, depth: usize, k: usize, column: usize) -> usize {
        let (width, group) = (self.panel_columns(), self.group_depth());
        let (first_column, first_k) = (round_down(column, width), round_down(k, group));
        let group_start = first_column * self.padded_depth(depth) + first_k * width;
        group_start + (column - first_column) * group + (k - first_k)
    }
}

/// Rounds down to a power of two without dividing, which Cortex-M0 does in software.
#[inline(always)]
const fn round_down(value: usize, multiple: usize) -> usize {
    value & !(multiple - 1)
}
