//! The [context](format.md#contexts) of a decoder: keys and values that stay in the state.

use qmote_kernels::COLUMN_BLOCK;

use super::{Heads, Masking};
use crate::description::product;
use crate::{Cost, Long, Size, Unit};

records! {
    /// One layer's cache, and the part of it that a run uses.
    Cache {
        /// Of keys and values.
        heads: u32,
        /// The length of a key.
        depth: u32,
        /// The length of a value.
        width: u32,
        /// The most tokens, a multiple of 16.
        capacity: u32,
        /// The tokens of earlier runs.
        past: Size,
        /// Those of this one.
        tokens: Size,
    }
}

impl Cache {
    /// The floats of one head's values, and those of its keys, which follow in panels.
    pub fn head_floats(&self) -> [usize; 2] {
        [self.width, self.depth].map(|each| product([self.capacity as usize, each as usize]))
    }

    /// Its size in the state.
    pub fn bytes(&self) -> usize {
        let [values, keys] = self.head_floats();
        product([self.heads as usize, values.saturating_add(keys), size_of::<f32>()])
    }

    /// The floats of workspace that one query takes: its scores, itself, and its result.
    pub fn query_floats(&self) -> usize {
        let padded =
            |length: u32| (length as usize).div_ceil(COLUMN_BLOCK).saturating_mul(COLUMN_BLOCK);
        padded(self.capacity).saturating_add(padded(self.depth)).saturating_add(padded(self.width))
    }
}

instructions! {
    /// `Measure` of the tokens in the context. If `tokens` more would pass the formula's bound, it is
    /// a run error that leaves the state valid.
    Reserve = 144 => {
        parameters { formula: u32, tokens: Size }
        inputs { past: Long }
        output: u8,
    }

    /// Writes keys and values behind those of the past. Its output is absent.
    Append = 145 => {
        parameters {
            cache: Cache,
            /// Of the cache, within the state.
            offset: u32,
            views: [Heads; 2],
        }
        inputs { keys: f32, values: f32 }
        output: u8,
        writes_state: true,
    }

    /// `softmax(scale × queries · keysᵀ + mask) · values`, as `[tokens, heads × group, width]`. A query
    /// sees the keys up to that of its own token.
    CachedAttention = 146 => {
        parameters {
            cache: Cache,
            /// The heads of queries that share one of the cache.
            group: u32,
            scale: f32,
            masking: Masking,
            /// Of the queries and of the mask.
            views: [Heads; 2],
        }
        inputs { queries: f32, mask: Option<f32>, held: f32 }
        output: f32,
        /// Room for one query at least: its scores, itself and its result, each padded.
        second: |op, bounds, blocking| {
            let queries = product([bounds.of(op.cache.tokens), op.group as usize]);
            product([queries.min(2 * blocking.queries), op.cache.query_floats(), size_of::<f32>()])
        },
        cost: |op, bounds| {
            let Cache { heads, depth, width, capacity, tokens, .. } = op.cache;
            let sizes = [heads, op.group, capacity, depth.saturating_add(width)].map(|it| it as usize);
            Cost::new(Unit::FloatMacs, sizes.into_iter().chain([bounds.of(tokens)]))
        },
    }
}
