//! Scaled dot-product attention.

use qmote_format::instructions::{
    Append, Attention, AttentionInputs, AttentionParams, Cache, CachedAttention, Heads,
    MaskedAttention, Masking,
};
use qmote_kernels::COLUMN_BLOCK;

use super::{Call, Lowering, Place};
use crate::error::Result;
use crate::graph::{self, Cached, Node, View};

impl Lowering<'_> {
    fn heads(&mut self, views: &[View]) -> Result<[Heads; 4]> {
        let mut records = [bytemuck::Zeroable::zeroed(); 4];
        for (record, view) in records.iter_mut().zip(views) {
            let [batch, head, row] = [0, 1, 2].map(|axis| self.size(&view.strides[axis]));
            *record = Heads { offset: self.size(&view.offset)?, strides: [batch?, head?, row?] };
        }
        Ok(records)
    }

    /// Emits the instruction that writes the cache, and gives the one that reads it.
    pub(super) fn cached_attention(&mut self, node: &Node, op: &Cached) -> Result<Call> {
        let context = self.graph.context.as_ref().expect("only a context has caches");
        let cache = Cache {
            heads: op.heads as u32,
            depth: op.depth as u32,
            width: node.shape[3].largest() as u32,
            capacity: context.past.largest().next_multiple_of(COLUMN_BLOCK) as u32,
            past: self.size(&context.past)?,
            tokens: self.size(&context.tokens)?,
        };
        let offset = self.program.align_state(self.target.alignment) as u32;
        let held = self.program.state(cache.bytes(), &[])?;
        let ([queries, keys, values, mask], views) = (self.inputs_of(node), self.heads(&op.views)?);
        let append = Append { cache, offset, views: [views[1], views[2]], keys, values };
        self.emit(node, Call::Append(append), Some(Place::ABSENT))?;
        Ok(Call::CachedAttention(CachedAttention {
            cache,
            group: (node.shape[2].largest() / op.heads) as u32,
            scale: op.scale,
            masking: Masking {
                replaces: op.mask_replaces.into(),
                zeroes_nan: op.zeroes_nan.into(),
            },
            views: [views[0], views[3]],
            queries,
            mask: Some(mask),
            held,
        }))
    }

    pub(super) fn attention(&mut self, node: &Node, op: &graph::Attention) -> Result<Call> {
        let [batch, queries, heads, width] = [0, 1, 2, 3].map(|axis| &node.shape[axis]);
        let views = self.heads(&op.views)?;
        let attention = AttentionParams {
            batch: self.size(batch)?,
            heads: self.size(heads)?,
            queries: self.size(queries)?,
            keys: self.size(&op.keys)?,
            depth: self.size(&op.depth)?,
            width: self.size(width)?,
            scale: op.scale,
            views,
        };
        let [queries, keys, values, mask] = self.inputs_of(node);
        let inputs = AttentionInputs { queries, keys, values, mask: Some(mask) };
        if !op.mask_replaces && !op.zeroes_nan {
            return Ok(Call::Attention(Attention { attention, inputs }));
        }
        let masking =
            Masking { replaces: op.mask_replaces.into(), zeroes_nan: op.zeroes_nan.into() };
        Ok(Call::MaskedAttention(MaskedAttention { attention, masking, inputs }))
    }
}
