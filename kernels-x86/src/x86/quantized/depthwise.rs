//! The depthwise convolution, for a band of lines and a vector of channels at a time.
//!
//! Each pixel is widened once as it is staged, with zeros for the padding, so a tap is one load and
//! one multiply-add. Registers: the accumulators of eight pixels, and the weights of a tap.

use core::mem::MaybeUninit;
use core::ops::Range;

use bytemuck::Zeroable;
use qmote_kernels::MatrixMut;
use qmote_kernels::driver::bands::{Bands, Capacity, MAX_SEGMENTS, MAX_WINDOWS};
use qmote_kernels::driver::indirect::Buffer;
use qmote_kernels::quantized::QDepthwise;

use super::super::simd::Enter;
use super::columns::{Columns, Shortcut, store_four};

/// See [`Kernels::qdepthwise`](qmote_kernels::Kernels::qdepthwise). Returns `false` and
/// leaves `output` alone for fewer channels than lanes, or for lines or windows that are too large.
pub fn staged<I: Shortcut + Enter>(isa: I, layer: &QDepthwise, output: &mut [i8]) -> bool {
    let (window, channels) = (layer.window(), layer.window().channels);
    let Some(last) = channels.checked_sub(I::LANES) else { return false };
    let capacity = Capacity {
        elements: size_of::<Buffer>() / size_of::<I::Small>(),
        pixel: 1,
        windows: MAX_WINDOWS,
    };
    let pixels = window.down.output.saturating_mul(window.across.output);
    let output = MatrixMut::new(output, window.batch.saturating_mul(pixels), channels, channels);
    let (Some(bands), Some(mut output)) =
        (&Bands::new(window, window.across.taps, capacity), output)
    else {
        return false;
    };

    let mut buffer = MaybeUninit::<Buffer>::uninit();
    let stage = buffer.as_mut_ptr().cast::<I::Small>();
    for item in 0..window.batch {
        for band in bands.iter() {
            let mut output = output.take_rows(band.starts.len());
            // SAFETY: the band fits the stage and holds its windows, `output` has a row for each,
            // and the layer has these channels. The last vector overlaps the one before it.
            isa.enter(
                #[inline(always)]
                || unsafe {
                    for first in (0..channels).step_by(I::LANES).map(|first| first.min(last)) {
                        let strip = Strip { isa, layer, first, stage };
                        strip.stage(item, band.lines.clone(), bands.line);
                        strip.convolve(band.starts, bands.segments(), &mut output);
                    }
                },
            );
        }
    }
    true
}

/// A vector of the layer's channels, from `first` on.
struct Strip<'a, I: Shortcut> {
    isa: I,
    layer: &'a QDepthwise<'a>,
    first: usize,
    stage: *mut I::Small,
}

impl<I: Shortcut> Strip<'_, I> {
    /// Stages the first `width` pixels of these lines of a padded image.
    ///
    /// # Safety
    ///
    /// The image exists, and the stage can hold them.
    #[inline(always)]
    unsafe fn stage(&self, item: usize, lines: Range<usize>, width: usize) {
        let (isa, window, zero) = (self.isa, *self.layer.window(), self.layer.zero().into());
        let input = self.layer.operands()[0].as_ptr().wrapping_add(self.first);
        let before = window.across.padding[0].min(width);
        let inside = window.across.input.min(width - before);
        let (padding, mut target) = (isa.centred(I::Bytes::zeroed(), 0), self.stage);
        for y in lines {
            let row = y.checked_sub(window.down.padding[0]).filter(|&row| row < window.down.input);
            let pixels = if row.is_some() { inside } else { 0 };
            let line = input.wrapping_add(window.offset(item, row.unwrap_or(0), 0));
            // SAFETY: the stage holds `width` pixels of each line, and those that are read lie in
            // the image.
            unsafe {
                // As plain stores, those of the padding would become calls of `memset`.
                (0..before).for_each(|x| target.add(x).write_volatile(padding));
                for x in 0..pixels {
                    let inputs = *line.add(x * window.channels).cast();
                    target.add(before + x).write(isa.centred(inputs, zero));
                }
                (before + pixels..width).for_each(|x| target.add(x).write_volatile(padding));
                target = target.add(width);
            }
        }
    }

    /// Computes the windows at `starts`, whose taps lie at `taps` from there.
    ///
    /// # Safety
    ///
    /// Those are staged, the layer has as many taps, and `output` has a row for each window.
    #[inline(always)]
    unsafe fn convolve(&self, mut starts: &[u16], taps: &[u16], output: &mut MatrixMut<i8>) {
        let (isa, channels, first) = (self.isa, self.layer.window().channels, self.first);
        let mut ready = [const { MaybeUninit::uninit() }; MAX_SEGMENTS];
        let weights = self.layer.operands()[1].as_ptr();
        // SAFETY: the layer has weights for these taps and channels, `ready` holds the most taps
        // that a band can have, and `output` has a row for each window.
        unsafe {
            for (index, (place, &tap)) in ready.iter_mut().zip(taps).enumerate() {
                let factors = isa.factors(*weights.add(index * channels + first).cast());
                place.write((factors, usize::from(tap) * size_of::<I::Small>()));
            }
            let taps = core::slice::from_raw_parts(ready.as_ptr().cast(), taps.len());
            let columns = Columns::new(isa, self.layer.requantization(), first..first + I::LANES);
            let mut target = output.as_mut_ptr().add(first);
            self.tiles::<8>(&mut starts, taps, &columns, &mut target);
            self.tiles::<4>(&mut starts, taps, &columns, &mut target);
            self.tiles::<1>(&mut starts, taps, &columns, &mut target);
        }
    }

    /// Computes whole tiles of `starts`, and advances that and `target`. A tap is its weights and
    /// its distance in bytes.
    ///
    /// # Safety
    ///
    /// Each tap of each window is staged, and `target` has a pixel for each window.
    #[inline(always)]
    unsafe fn tiles<const PIXELS: usize>(
        &self,
        starts: &mut &[u16],
        taps: &[(I::Small, usize)],
        columns: &Columns<I>,
        target: &mut *mut i8,
    ) {
        let (isa, stage, channels) = (self.isa, self.stage, self.layer.window().channels);
        while let Some((tile, rest)) = starts.split_first_chunk::<PIXELS>() {
            let windows = tile.map(|start| stage.wrapping_add(start.into()));
            let mut acc = [columns.bias; PIXELS];
            // SAFETY: each tap of these windows is staged, and `target` has a pixel for each.
            unsafe {
                for &(factors, distance) in taps {
                    for (acc, window) in acc.iter_mut().zip(windows) {
                        *acc = isa.mul_add(*acc, *window.byte_add(distance), factors);
                    }
                }
                if PIXELS.is_multiple_of(4) && columns.has_shortcut() {
                    for &acc in acc.as_chunks().0 {
                        store_four(
                            [columns; 4],
                            acc,
                            [0, 1, 2, 3].map(|at| target.add(at * channels)),
                        );
                        *target = target.wrapping_add(4 * channels);
                    }
                } else {
                    for acc in acc {
                        columns.store(acc, *target);
                        *target = target.wrapping_add(channels);
                    }
                }
            }
            *starts = rest;
        }
    }
}
