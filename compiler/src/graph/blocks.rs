//! Weights of 4 or 8 bits, with a scale and a zero point for each block of their depth.

use qmote_format::DType::F32;
use qmote_kernels::blocks::{BLOCKS, MIDDLE};

use super::{Graph, Id, Op};
use crate::error::{Result, ensure};

/// A matrix with a row for each column of a GEMM. A weight stands for `(value - zero) * scale`.
#[derive(Clone, Debug, PartialEq)]
pub struct BlockWeights {
    pub columns: usize,
    pub depth: usize,
    /// One of the kernels' lengths. A last block may be shorter.
    pub block: usize,
    /// `[columns, depth]`
    pub values: Vec<u8>,
    /// `[columns, blocks]`
    pub scales: Vec<f32>,
    /// Likewise.
    pub zeros: Vec<u8>,
}

impl BlockWeights {
    /// The shortest block that the kernels have. Every longer one must be a multiple.
    pub const SHORTEST: usize = BLOCKS[0];

    pub fn blocks(&self) -> usize {
        self.depth.div_ceil(self.block)
    }

    /// Whether it needs more than 4 bits.
    pub fn is_wide(&self) -> bool {
        self.values.iter().chain(&self.zeros).fold(0, |all, value| all | value) > 15
    }

    /// The same weights as the kernels take them: in blocks of one of their lengths, and within 4 bits
    /// if they are signed values of 4 bits, 128 higher.
    fn normalized(mut self) -> Self {
        const OFFSET: u8 = 128 - MIDDLE;
        if self.values.iter().chain(&self.zeros).all(|value| value.wrapping_sub(OFFSET) < 16) {
            self.values.iter_mut().chain(&mut self.zeros).for_each(|value| *value -= OFFSET);
        }
        let (old, blocks) = (self.block, self.blocks());
        let whole =
            if old >= self.depth { self.depth.next_multiple_of(Self::SHORTEST) } else { old };
        self.block = BLOCKS.into_iter().rfind(|it| whole.is_multiple_of(*it)).unwrap_or(old);
        let sources = (0..self.columns).flat_map(|column| {
            (0..self.depth).step_by(self.block).map(move |k| column * blocks + k / old)
        });
        let (scales, zeros) = sources.map(|at| (self.scales[at], self.zeros[at])).unzip();
        Self { scales, zeros, ..self }
    }
}

impl Graph {
    /// The real values, as `[columns, depth]`. Blocks may be any multiple of the shortest, or the
    /// whole depth.
    pub fn blocks(&mut self, weights: BlockWeights) -> Result<Id> {
        let BlockWeights { columns, depth, block, .. } = weights;
        ensure!(columns > 0 && depth > 0 && block > 0, "it has no weights");
        ensure!(
            block >= depth || block.is_multiple_of(BlockWeights::SHORTEST),
            Unsupported,
            "blocks of {block} are not supported, only multiples of {}",
            BlockWeights::SHORTEST
        );
        let terms = columns.saturating_mul(weights.blocks());
        for (name, count, needed) in [
            ("weights", weights.values.len(), columns.saturating_mul(depth)),
            ("scales", weights.scales.len(), terms),
            ("zero points", weights.zeros.len(), terms),
        ] {
            ensure!(count == needed, "it needs {needed} {name}, and has {count}");
        }
        self.allowance.spend(weights.values.len() as u64)?;
        self.add(
            Op::Blocks(weights.normalized().into()),
            &[],
            F32,
            vec![columns.into(), depth.into()],
        )
    }

    /// Whether such a node is weights in blocks, in some order. Those are seldom computed as floats.
    pub(super) fn is_in_blocks<'a>(&'a self, mut op: &'a Op, mut inputs: &'a [Id]) -> bool {
        while let (Op::View(_) | Op::Cast, &[input]) = (op, inputs) {
            (op, inputs) = (&self[input].op, &self[input].inputs);
        }
        matches!(op, Op::Blocks(_))
    }
}

/// The first `length` values of each row of `bytes`, which packs them with the lowest bits first.
pub fn unpacked(bytes: &[u8], bits: usize, [rows, length]: [usize; 2]) -> Result<Vec<u8>> {
    let row_bytes =
        bytes.len().checked_div(rows).filter(|it| it * rows == bytes.len()).unwrap_or(0);
    ensure!(
        row_bytes > 0 && length <= row_bytes.saturating_mul(8 / bits),
        "{} bytes do not hold {rows} rows of {length} values of {bits} bits",
        bytes.len()
    );
    let mut values = crate::limits::reserved(rows * length)?;
    for row in bytes.chunks(row_bytes) {
        let end = values.len() + length;
        match bits {
            8 => values.extend(row),
            4 => values.extend(row.iter().flat_map(|byte| [byte & 15, byte >> 4])),
            _ => values.extend(row.iter().flat_map(|byte| [0, 2, 4, 6].map(|it| byte >> it & 3))),
        }
        values.truncate(end);
    }
    Ok(values)
}
