//! The microkernel of the int8 depthwise convolution. Windows of 3 or 5 columns at a stride of 1 or
//! 2 have straight code, in which neighbours share each cell.
//!
//! Registers: the accumulators of four pixels, the weights of a tap, and the cells in use.

use bytemuck::Zeroable;

use super::{Integers, Terms, lanes};
use crate::driver::depthwise::{Line, Microkernel, Run, Strip, TILE};
use crate::quantized::Requantization;

type Bytes<C> = <<C as Cells>::Isa as Integers>::Bytes;
type Ints<C> = <<C as Cells>::Isa as Integers>::Ints;

/// One way to hold the values of some lines, and to multiply them by their weights. See
/// [`Microkernel`] for the items of the same names.
pub trait Cells: Copy {
    /// Its arithmetic.
    type Isa: Integers;
    #[expect(missing_docs, reason = "as in `Microkernel`")]
    type Cell: Copy;
    #[expect(missing_docs, reason = "as in `Microkernel`")]
    const LINES: usize;

    /// The proof of its arithmetic.
    fn isa(self) -> Self::Isa;
    #[expect(missing_docs, reason = "as in `Microkernel`")]
    fn centre(zero: i8) -> i8;
    #[expect(missing_docs, reason = "as in `Microkernel`")]
    fn enter(self, body: impl FnOnce());
    /// Of the first [`LINES`](Self::LINES) of `lines`, less `centres`.
    fn cell(self, lines: [Bytes<Self>; 4], centres: Bytes<Self>) -> Self::Cell;
    /// Adds the products of all lines to the accumulator of each channel.
    fn mul_add(self, acc: Ints<Self>, values: Self::Cell, factors: Self::Cell) -> Ints<Self>;
}

/// The microkernel for cells of this kind.
#[derive(Clone, Copy)]
pub struct Vectorized<C>(pub C);

impl<C: Cells> Microkernel for Vectorized<C> {
    const LANES: usize = <C::Isa>::LANES;
    const LINES: usize = C::LINES;
    type Cell = C::Cell;
    type Terms = (Ints<C>, Terms<C::Isa>);

    #[inline(always)]
    fn centre(zero: i8) -> i8 {
        C::centre(zero)
    }

    #[inline(always)]
    fn enter(self, body: impl FnOnce()) {
        self.0.enter(body)
    }

    #[inline(always)]
    unsafe fn stage(self, lines: &[Line; 4], centres: &Strip, count: usize, to: *mut C::Cell) {
        // SAFETY: no vector is longer than a strip, those lines have `count` of them, and `to` has
        // the cells.
        unsafe {
            let (centres, mut lines, mut values) =
                (lanes(centres, 0), *lines, [Zeroable::zeroed(); 4]);
            for x in 0..count {
                for (values, line) in values.iter_mut().zip(&mut lines[..C::LINES]) {
                    *values = line.start.cast::<Bytes<C>>().read_unaligned();
                    line.start = line.start.wrapping_add(line.step);
                }
                to.add(x).write(self.0.cell(values, centres));
            }
        }
    }

    #[inline(always)]
    unsafe fn terms(
        self,
        by: &Requantization,
        first: usize,
        padding: C::Cell,
        factors: &[C::Cell],
    ) -> Self::Terms {
        // SAFETY: a strip is one vector.
        let (isa, (bias, terms)) =
            (self.0.isa(), unsafe { Terms::of_columns(self.0.isa(), by, first) });
        // Only a cell of bytes cannot hold values less their zero point.
        let mut excess = isa.same(0);
        for &factors in if C::LINES == 4 { factors } else { &[] } {
            excess = self.0.mul_add(excess, padding, factors);
        }
        (isa.minus(bias, excess), terms)
    }

    #[inline(always)]
    unsafe fn convolve(self, mut run: Run<C::Cell>, &(bias, ref terms): &Self::Terms) {
        let (isa, is_whole) = (self.0.isa(), run.width == Self::LANES);
        loop {
            // SAFETY: the windows of whole tiles are staged, and the constants are those of the run.
            let acc = unsafe {
                match (run.taps, run.stride) {
                    (3, 1) => self.tile::<3, 1>(&run, bias),
                    (3, 2) => self.tile::<3, 2>(&run, bias),
                    (5, 1) => self.tile::<5, 1>(&run, bias),
                    (5, 2) => self.tile::<5, 2>(&run, bias),
                    _ => self.tile::<0, 0>(&run, bias),
                }
            };
            let outputs = isa.finish(acc, [terms; TILE]);
            let target = |pixel: usize| run.output.wrapping_add(pixel * run.output_step);
            // SAFETY: the output has the strip's channels for each window of the run.
            unsafe {
                if is_whole && run.count >= TILE {
                    for (pixel, outputs) in outputs.into_iter().enumerate() {
                        target(pixel).cast::<Bytes<C>>().write_unaligned(outputs);
                    }
                } else {
                    for (pixel, outputs) in outputs.into_iter().enumerate() {
                        match is_whole {
                            _ if pixel >= run.count => break,
                            true => target(pixel).cast::<Bytes<C>>().write_unaligned(outputs),
                            false => isa.store_part(outputs, run.width, target(pixel)),
                        }
                    }
                }
            }
            if run.count <= TILE {
                return;
            }
            (run.cells, run.output) = (run.cells.wrapping_add(TILE * run.stride), target(TILE));
            run.count -= TILE;
        }
    }
}

impl<C: Cells> Vectorized<C> {
    /// The accumulators of the run's first tile.
    ///
    /// # Safety
    ///
    /// Its windows are staged. The constants are both 0, or else the run's taps and stride.
    #[inline(always)]
    unsafe fn tile<const TAPS: usize, const STRIDE: usize>(
        self,
        run: &Run<C::Cell>,
        bias: Ints<C>,
    ) -> [Ints<C>; TILE] {
        let (taps, stride) = if TAPS == 0 { (run.taps, run.stride) } else { (TAPS, STRIDE) };
        let (mut acc, mut cells, mut factors, mut groups) =
            ([bias; TILE], run.cells, run.factors, run.groups);
        loop {
            let mut tap = super::inlined(
                #[inline(always)]
                |x: usize| {
                    for (pixel, acc) in acc.iter_mut().enumerate() {
                        // SAFETY: each group has a cell for each tap of these windows, and its weights.
                        *acc = unsafe {
                            self.0.mul_add(*acc, *cells.add(pixel * stride + x), *factors.add(x))
                        };
                    }
                },
            );
            if TAPS == 0 {
                for x in 0..taps {
                    tap(x);
                }
            } else {
                tap(0);
                tap(1);
                tap(2);
                if TAPS == 5 {
                    tap(3);
                    tap(4);
                }
            }
            groups -= 1;
            if groups == 0 {
                return acc;
            }
            (cells, factors) = (cells.wrapping_add(run.group_step), factors.wrapping_add(taps));
        }
    }
}
