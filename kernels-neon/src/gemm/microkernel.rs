//! Every int8 microkernel has tiles of 4 × 16 and 1 × 16, and the same packing. So they are rows of
//! a table, and the driver is compiled once for all of them.

use core::mem::MaybeUninit;
use core::slice;

use qmote_kernels::driver::{self, Accumulators, Block, Microkernel, Panels, Rows, Strip, Tile};
use qmote_kernels::{COLUMN_BLOCK, Int8Gemm, Layout, Weights};

use super::{Acc, CHUNK, MICROKERNELS, PanelChunk, RowChunk, TILE_ROWS, TileAcc, TileChunk, tiles};
use crate::{Neon, blocks};

/// The most rows in a block.
pub const BLOCK_ROWS: usize = 64;
/// The capacity for a block's interleaved tiles.
const BLOCK_CHUNKS: usize = 36 * 1024 / size_of::<TileChunk>();
/// The capacity for a repacked panel: 12 KB.
const REPACKED_CHUNKS: usize = 96;

/// Rearranges each chunk of a panel within itself.
type Repack = unsafe fn(panel: &[PanelChunk], repacked: &mut [MaybeUninit<PanelChunk>]);

/// The inner loops of one microkernel.
pub struct Loops {
    /// Whether the CPU has their instructions, and they are right for these weights.
    pub suits: fn(Neon, &Weights) -> bool,
    /// Writes all of `acc`. Both sides have that many chunks, and at least one.
    pub tile: unsafe fn(
        inputs: *const TileChunk,
        panel: *const PanelChunk,
        chunks: usize,
        acc: &mut TileAcc,
    ),
    /// Writes `acc`. The panel has at least as many chunks as `inputs`.
    pub row: unsafe fn(inputs: &[RowChunk], panel: &[PanelChunk], acc: &mut MaybeUninit<Acc>),
    /// What a panel goes through first, if `tile` wants its weights in another order.
    pub repack: Option<Repack>,
}

#[repr(C)]
pub struct Scratch {
    tiles: [TileChunk; BLOCK_CHUNKS],
    /// Only a microkernel that repacks has this part.
    panel: [PanelChunk; REPACKED_CHUNKS],
}

/// Loops that suit this CPU and a GEMM with some depth.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    loops: &'static Loops,
    gemm: &'a Int8Gemm<'a>,
}

#[derive(Clone, Copy)]
pub struct Packed {
    /// Single rows are read where they lie.
    rows: Rows<i8>,
    chunks: usize,
    tiles: *const TileChunk,
    /// Null unless the block has a tile and the microkernel repacks.
    panel: *mut PanelChunk,
}

impl<'a> Kernel<'a> {
    #[inline(always)]
    pub fn select(cpu: Neon, gemm: &'a Int8Gemm<'a>) -> Option<Self> {
        let weights = gemm.weights();
        (weights.layout == Layout::Nr16Kr4 && gemm.lhs().columns() > 0).then_some(())?;
        let loops = MICROKERNELS.iter().find(|loops| (loops.suits)(cpu, weights))?;
        Some(Self { loops, gemm })
    }

    #[inline(always)]
    fn has_tiles(self) -> bool {
        self.gemm.lhs().rows() >= TILE_ROWS
    }
}

impl Microkernel for Kernel<'_> {
    type Input = i8;
    type Scratch = Scratch;
    type Packed = Packed;
    type Seed = ();
    type Vector = Acc;

    const HEIGHTS: &'static [usize] = &[TILE_ROWS, 1];
    const WIDTHS: &'static [usize] = &[1];
    const LANES: usize = COLUMN_BLOCK;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::int8(self.gemm.weights(), Layout::Nr16Kr4, self.gemm.lhs().columns())
    }

    #[inline(always)]
    fn max_depth(self) -> Option<usize> {
        let chunks = if self.loops.repack.is_some() { REPACKED_CHUNKS } else { BLOCK_CHUNKS };
        self.has_tiles().then_some(chunks * CHUNK)
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        match depth.div_ceil(CHUNK) {
            chunks if self.has_tiles() && chunks > BLOCK_CHUNKS * TILE_ROWS / BLOCK_ROWS => {
                BLOCK_CHUNKS / chunks * TILE_ROWS
            }
            _ => BLOCK_ROWS,
        }
    }

    /// Takes only as much of the scratch memory as the GEMM will touch.
    #[inline(always)]
    fn with_scratch(self, mut body: impl FnMut(*mut Scratch)) {
        let body: &mut dyn FnMut(*mut Scratch) = &mut body;
        match self.loops.repack {
            _ if !self.has_tiles() => body(core::ptr::null_mut()),
            None => driver::on_stack(|tiles: *mut [TileChunk; BLOCK_CHUNKS]| body(tiles.cast())),
            Some(_) => driver::on_stack(body),
        }
    }

    /// One copy serves all three sizes of scratch memory.
    #[inline(never)]
    fn enter_block<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, _: Block, scratch: *mut Scratch) -> (Packed, usize) {
        let mut panel = core::ptr::null_mut();
        if rows.count >= TILE_ROWS {
            // SAFETY: a GEMM with a tile has the scratch memory for tiles, which comes first, and
            // `max_rows` keeps a block within that.
            unsafe { tiles::interleave(rows, scratch.cast()) };
            if self.loops.repack.is_some() {
                // SAFETY: this microkernel was given all of the scratch memory.
                panel = unsafe { &raw mut (*scratch).panel }.cast();
            }
        }
        let chunks = rows.depth.div_ceil(CHUNK);
        (Packed { rows, chunks, tiles: scratch.cast(), panel }, rows.count)
    }

    #[inline(always)]
    unsafe fn pack_strip(self, Packed { chunks, panel, .. }: Packed, weights: Strip) {
        if let Some(repack) = self.loops.repack.filter(|_| !panel.is_null()) {
            // SAFETY: the strip is a panel with that many chunks, `max_depth` keeps them within the
            // scratch memory, and `suits` has seen the CPU.
            unsafe {
                let repacked = slice::from_raw_parts_mut(panel.cast(), chunks);
                repack(slice::from_raw_parts(weights.start.cast(), chunks), repacked);
            }
        }
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        Tile { packed, row, weights, .. }: Tile<Packed>,
        _: [(); NV],
        accumulators: &mut Accumulators<Acc, MR, NV>,
    ) {
        let (chunks, panel) = (packed.chunks, weights.start.cast::<PanelChunk>());
        let acc = accumulators.as_mut_ptr();
        if MR == TILE_ROWS {
            let inputs = packed.tiles.wrapping_add(row / TILE_ROWS * chunks);
            let panel = if packed.panel.is_null() { panel } else { packed.panel };
            // SAFETY: `pack` has interleaved this tile, the panel has as many chunks, and there are
            // four rows of one vector to write.
            unsafe { (self.loops.tile)(inputs, panel, chunks, &mut *acc.cast()) };
        } else {
            // SAFETY: the block has this row, the panel has a chunk for each of its whole or
            // partial ones, and there is one vector to write.
            unsafe {
                let panel = slice::from_raw_parts(panel, chunks);
                single_row(self.loops, packed.rows.row(row), panel, &mut *acc.cast());
            }
        }
    }
}

/// # Safety
///
/// The loops suit the CPU, and the panel has a chunk for each whole or partial one of `inputs`.
#[inline(always)]
unsafe fn single_row(
    loops: &Loops,
    inputs: &[i8],
    panel: &[PanelChunk],
    acc: &mut MaybeUninit<Acc>,
) {
    let (whole, rest) = inputs.as_chunks();
    // SAFETY: the panel has a chunk for each whole one of the row.
    unsafe { (loops.row)(whole, panel, acc) };
    if let Some(last) = panel.get(whole.len()) {
        let mut more = MaybeUninit::uninit();
        // SAFETY: there is one chunk on each side, and `row` always writes its accumulators.
        let (acc, more) = unsafe {
            (loops.row)(&[blocks::padded(rest, 0)], slice::from_ref(last), &mut more);
            (acc.assume_init_mut(), more.assume_init_ref())
        };
        acc.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
    }
}
