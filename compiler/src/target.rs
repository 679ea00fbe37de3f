//! What each target prefers. No stage asks which target it has; it asks this.

use qmote_format::Blocking;
use qmote_format::instructions::AttentionParams;
use qmote_kernels::int16::Q16Gemm;
use qmote_kernels::{COLUMN_BLOCK, Layout};

use crate::Target;

/// The choices that change a model's speed and size on one kind of core, and never a value.
#[derive(Clone, Copy)]
pub struct TargetSpec {
    /// Of int8 weights.
    pub layout: Layout,
    /// Tensors and large weights start at multiples of this.
    pub alignment: usize,
    pub blocking: Blocking,
    /// Whether a static GEMM's bias takes in the zero point of its input. That saves the column
    /// sums in flash, and the time to apply them. The kernels of phones and hosts need those
    /// anyway.
    pub folds_zero_points: bool,
    /// The words of workspace that the kernel of a static GEMM wants for `[rows, depth, columns]`.
    pub kernel_words: fn([usize; 3]) -> usize,
    /// The same for 16-bit rows.
    pub kernel_words_16: fn([usize; 3]) -> usize,
    /// The rows of a static GEMM are fastest in multiples of this.
    pub tile_rows: usize,
    /// Float weights are padded so that kernels can read the last row in vectors this wide.
    pub float_lanes: usize,
    /// A layer that loses channels keeps a multiple of this many, which fills its kernels' vectors.
    pub channel_multiple: usize,
    /// The rows that an FFT of floats has room to take at a time.
    pub fft_rows: usize,
    /// Whether the file names the results of layers, for `qmote compare`.
    pub keeps_probes: bool,
    pub bands: Bands,
}

/// Why layers run in bands, where no budget of memory makes them.
#[derive(Clone, Copy)]
pub enum Bands {
    /// To write over their inputs.
    ForMemory,
    /// To keep within a cache of this size.
    ForCache(usize),
}

/// Phones and hosts: cache lines, and blocks that stay in a cache. Both numbers of rows are whole
/// tiles for every kernel.
const HOST: TargetSpec = TargetSpec {
    layout: Layout::Nr16Kr4,
    alignment: 64,
    blocking: Blocking {
        im2col_rows: [48, 192],
        im2col_bytes: 128 * 1024,
        queries: AttentionParams::MOST_QUERIES,
    },
    folds_zero_points: false,
    kernel_words: |[rows, _, columns]| {
        let (row_block, accumulators) = (24, 3 * 1024);
        let height = (accumulators / columns / row_block).max(1) * row_block;
        (height.min(rows) * columns).max(COLUMN_BLOCK)
    },
    kernel_words_16: |[rows, depth, columns]| rows * Q16Gemm::row_words(depth, columns),
    tile_rows: 24,
    float_lanes: COLUMN_BLOCK,
    channel_multiple: 16,
    fft_rows: 8,
    keeps_probes: true,
    bands: Bands::ForCache(2 << 20),
};

/// A board has no memory to spare, and gains nothing from more rows than a kernel's tile.
const HELIUM: TargetSpec = TargetSpec {
    layout: Layout::Nr4Kr16,
    alignment: 8,
    blocking: Blocking { im2col_rows: [4, 4], im2col_bytes: 0, queries: 1 },
    folds_zero_points: true,
    kernel_words: |_| COLUMN_BLOCK,
    kernel_words_16: |_| 0,
    tile_rows: 3,
    float_lanes: 1,
    channel_multiple: 8,
    fft_rows: 1,
    keeps_probes: false,
    bands: Bands::ForMemory,
};

/// A core without vectors widens three rows at a time to 16 bits.
const SCALAR_BOARD: TargetSpec = TargetSpec {
    layout: Layout::Nr4Kr4,
    kernel_words: widened_words::<3>,
    kernel_words_16: |[rows, depth, _]| rows * 2 * depth.div_ceil(4),
    channel_multiple: 4,
    ..HELIUM
};

/// RISC-V has the registers for four. Its windows are filled up to whole words, which takes up to
/// three words more than the im2col buffer has.
const RISCV: TargetSpec = TargetSpec {
    kernel_words: |sizes| widened_words::<4>(sizes) + 3,
    tile_rows: 4,
    ..SCALAR_BOARD
};

fn widened_words<const TILE: usize>([rows, depth, _]: [usize; 3]) -> usize {
    let widened = if rows >= TILE { TILE * 2 * depth.div_ceil(4) } else { 0 };
    widened.max(COLUMN_BLOCK)
}

impl Target {
    pub(crate) fn spec(self) -> TargetSpec {
        match self {
            Self::Any | Self::X86 | Self::Armv7 | Self::Aarch64 => HOST,
            Self::CortexM0 | Self::CortexM4 => SCALAR_BOARD,
            Self::CortexM55 => HELIUM,
            Self::Rv32imc => RISCV,
        }
    }
}
