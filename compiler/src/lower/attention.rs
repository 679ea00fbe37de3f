//! Scaled dot-product attention.

use qmote_format::instructions::{
    Attention, AttentionInputs, AttentionParams, Heads, MaskedAttention, Masking,
};

use super::{Call, Lowering};
use crate::error::Result;
use crate::graph::{self, Node};

impl Lowering<'_> {
    pub(super) fn attention(&mut self, node: &Node, op: &graph::Attention) -> Result<Call> {
        let [batch, queries, heads, width] = [0, 1, 2, 3].map(|axis| &node.shape[axis]);
        let mut views = [bytemuck::Zeroable::zeroed(); 4];
        for (record, view) in views.iter_mut().zip(&op.views) {
            let [batch, head, row] = [0, 1, 2].map(|axis| self.size(&view.strides[axis]));
            *record = Heads { offset: self.size(&view.offset)?, strides: [batch?, head?, row?] };
        }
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
