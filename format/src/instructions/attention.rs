//! Scaled dot-product attention.

use qmote_kernels::COLUMN_BLOCK;

use crate::description::product;
use crate::{Blocking, Bounds, Cost, Size, Unit};

records! {
    /// Where the matrices of one input of attention lie. Their rows are contiguous.
    Heads {
        offset: Size,
        /// Between batch items, heads and rows.
        strides: [Size; 3],
    }

    /// The sizes of attention.
    AttentionParams {
        batch: Size,
        heads: Size,
        queries: Size,
        keys: Size,
        /// The length of a query and of a key.
        depth: Size,
        /// The length of a value.
        width: Size,
        scale: f32,
        /// For each input, present or not.
        views: [Heads; 4],
    }

    /// What attention does beyond adding its mask.
    Masking {
        /// A flag: a mask value of at most -1e30 takes the place of its score.
        replaces: u32,
        /// A flag: a row whose softmax is NaN gets weights of 0.
        zeroes_nan: u32,
    }
}

groups! {
    /// For each batch item and head, these matrices.
    AttentionInputs {
        /// `[queries, depth]`
        queries: f32,
        /// `[keys, depth]`
        keys: f32,
        /// `[keys, width]`
        values: f32,
        /// `[queries, keys]`
        mask: Option<f32>,
    }
}

impl Masking {
    pub const HIDDEN: f32 = -1e30;
}

impl AttentionParams {
    /// A workspace with capacity for more queries' scores than this is not used.
    pub const MOST_QUERIES: usize = 12;

    fn workspace_bytes(&self, bounds: Bounds, blocking: &Blocking) -> usize {
        let queries = bounds.of(self.queries).min(blocking.queries);
        let each_key = bounds.of(self.depth) + bounds.of(self.width) + queries;
        product([bounds.of(self.keys).next_multiple_of(COLUMN_BLOCK), each_key, size_of::<f32>()])
    }

    fn cost(&self, bounds: Bounds) -> Cost {
        let scores = [self.batch, self.heads, self.queries, self.keys].map(|size| bounds.of(size));
        let each = bounds.of(self.depth) + bounds.of(self.width);
        Cost::new(Unit::FloatMacs, scores.into_iter().chain([each]))
    }
}

instructions! {
    /// `softmax(queries · (scale × keys)ᵀ + mask) · values`, as `[batch, queries, heads, width]`.
    Attention = 23 => {
        parameters { attention: AttentionParams }
        inputs { inputs: AttentionInputs }
        output: f32,
        /// At least `depth + width + 1` floats for each key, with the keys padded.
        second: |op, bounds, blocking| op.attention.workspace_bytes(bounds, blocking),
        cost: |op, bounds| op.attention.cost(bounds),
    }

    /// `Attention`, for a model that selects its scores, or that guards against NaN.
    MaskedAttention = 25 => {
        parameters { attention: AttentionParams, masking: Masking }
        inputs { inputs: AttentionInputs }
        output: f32,
        /// As for `Attention`.
        second: |op, bounds, blocking| op.attention.workspace_bytes(bounds, blocking),
        cost: |op, bounds| op.attention.cost(bounds),
    }
}
