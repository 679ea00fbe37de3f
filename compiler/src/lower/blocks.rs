//! Weights in blocks.

use qmote_format::instructions::{BlockGather, BlockGemm, BlockRhs, BlockShape};
use qmote_kernels::COLUMN_BLOCK;
use qmote_kernels::blocks::{GROUP_BYTES, GROUP_DEPTH, MIDDLE};

use super::gemm::activation;
use super::{Call, Encoder, Lowering, Place};
use crate::error::Result;
use crate::graph::{BlockWeights, Epilogue, Node};

impl Lowering<'_> {
    pub(super) fn block_gemm(
        &mut self,
        node: &Node,
        weights: &BlockWeights,
        epilogue: &Epilogue,
    ) -> Result<Call> {
        let (shape, rhs) = pack(weights);
        Ok(Call::BlockGemm(BlockGemm {
            rows: self.count(&node.shape[..node.shape.len() - 1])?,
            shape,
            activation: activation(epilogue),
            lhs: self.input(node, 0),
            rhs,
            bias: epilogue.bias.as_deref().map(Place::constant),
            residual: self.residual(node, epilogue),
        }))
    }

    /// Without indices, it gives every column.
    pub(super) fn block_gather(&mut self, node: &Node, weights: &BlockWeights) -> Result<Call> {
        let indices = match node.inputs.is_empty() {
            true => Place::constant(&Vec::from_iter(0..weights.columns as i64)),
            false => self.input(node, 0),
        };
        let ((shape, table), count) =
            (pack(weights), self.count(&node.shape[..node.shape.len() - 1])?);
        Ok(Call::BlockGather(BlockGather { count, shape, table, indices }))
    }
}

/// A weight of 8 bits is two of 4: its high half, with sixteen times the scale, and its low half.
fn pack(weights: &BlockWeights) -> (BlockShape, BlockRhs<Encoder>) {
    let &BlockWeights { columns, depth, block, .. } = weights;
    let shifts: &[u32] = if weights.is_wide() { &[4, 0] } else { &[0] };
    let (blocks, groups) = (weights.blocks(), block / GROUP_DEPTH);
    let panel_blocks = columns.div_ceil(COLUMN_BLOCK) * shifts.len() * blocks;
    let mut nibbles = vec![[[0_u8; 4]; COLUMN_BLOCK]; panel_blocks * groups];
    let mut scales = vec![[0_f32; COLUMN_BLOCK]; panel_blocks];
    let mut zeros = vec![[MIDDLE; COLUMN_BLOCK]; panel_blocks];
    const { assert!(size_of::<[[u8; 4]; COLUMN_BLOCK]>() == GROUP_BYTES) };

    for (column, values) in weights.values.chunks(depth).enumerate() {
        let (panel, lane) = (column / COLUMN_BLOCK, column % COLUMN_BLOCK);
        for (plane, shift) in shifts.iter().enumerate() {
            let first = (panel * shifts.len() + plane) * blocks;
            for (group, values) in
                nibbles[first * groups..].iter_mut().zip(values.chunks(GROUP_DEPTH))
            {
                let half = |k: usize| values.get(k).map_or(0, |value| value >> shift & 15);
                group[lane] = std::array::from_fn(|k| half(k) | half(k + 4) << 4);
            }
            for index in 0..blocks {
                scales[first + index][lane] =
                    weights.scales[column * blocks + index] * (1 << shift) as f32;
                zeros[first + index][lane] = weights.zeros[column * blocks + index] >> shift & 15;
            }
        }
    }

    let (scales, zeros) = (scales.as_flattened(), zeros.as_flattened());
    let has_short_scales = scales.iter().all(|scale| scale.to_bits() as u16 == 0);
    let rhs = BlockRhs {
        nibbles: Place::constant(&nibbles),
        scales: match has_short_scales {
            true => Place::constant(&Vec::from_iter(
                scales.iter().map(|it| (it.to_bits() >> 16) as u16),
            )),
            false => Place::constant(scales),
        },
        zeros: zeros.iter().any(|&zero| zero != MIDDLE).then(|| Place::constant(zeros)),
    };
    let [depth, columns, block, planes] = [depth, columns, block, shifts.len()].map(|it| it as u32);
    (BlockShape { depth, columns, block, planes, has_short_scales: has_short_scales.into() }, rhs)
}
