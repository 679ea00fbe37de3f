//! The depthwise convolution: a few vectors of channels for several pixels, which share each weight.
//! Windows of 3 or 5 columns at a stride of 1 or 2 also share each value.
//!
//! Registers: the chains of up to eight pixels, the weights of a line, and a pixel's values.

use core::slice;

use super::{Vector, each_start};
use crate::lanes::Lanes;
use crate::{Clamp, Depthwise, MatrixMut, Taps};

/// See [`Kernels::depthwise`](crate::Kernels::depthwise). A tile is `NV` vectors wide.
#[inline(always)]
pub fn depthwise<V: Vector, const NV: usize>(
    isa: V,
    convolution: &Depthwise,
    mut output: MatrixMut<f32>,
) {
    let (windows, [input, weights, bias]) = (*convolution.windows(), convolution.operands());
    let (pixels, channels) =
        (windows.pixels.min(output.rows()), windows.channels.min(output.columns()));
    let run = Run {
        isa,
        taps: windows.taps,
        pixel_stride: windows.pixel_stride,
        operands: [input, weights, bias].map(<[f32]>::as_ptr),
        clamp: Some(convolution.clamp()).filter(|&clamp| clamp != Clamp::NONE),
        output_stride: output.stride(),
        output: output.as_mut_ptr(),
    };
    let (Taps { count: taps, input_stride: step, .. }, width) = (windows.taps[1], NV * V::LANES);
    let mut first = 0;
    // SAFETY: each tile has pixels and channels that exist on both sides. Where the taps and the
    // stride are given as constants, they are those of the windows.
    unsafe {
        if channels < width {
            for channel in (0..channels).step_by(V::LANES) {
                let lanes = (channels - channel).min(V::LANES);
                (0..pixels / 4).for_each(
                    #[inline(always)]
                    |tile| run.tile::<4, 1, 0, 0>(4 * tile, channel, lanes),
                );
                (pixels & !3..pixels).for_each(
                    #[inline(always)]
                    |pixel| run.tile::<1, 1, 0, 0>(pixel, channel, lanes),
                );
            }
            return;
        } else if pixels >= 4 {
            first = match (taps, [step, 2 * step].map(|it| it == windows.pixel_stride)) {
                (3, [true, _]) => run.tiles::<NV, 3, 1>(pixels, channels),
                (3, [_, true]) => run.tiles::<NV, 3, 2>(pixels, channels),
                (5, [true, _]) => run.tiles::<NV, 5, 1>(pixels, channels),
                (5, [_, true]) => run.tiles::<NV, 5, 2>(pixels, channels),
                _ => run.tiles::<NV, 0, 0>(pixels, channels),
            };
        }
        for pixel in first..pixels {
            let wide = channels - channels % (4 * V::LANES);
            each_start(
                wide,
                4 * V::LANES,
                #[inline(always)]
                |at| run.tile::<1, 4, 0, 0>(pixel, at, V::LANES),
            );
            for at in (wide..channels).step_by(width) {
                run.tile::<1, NV, 0, 0>(pixel, at.min(channels - width), V::LANES);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Run<V> {
    isa: V,
    taps: [Taps; 2],
    pixel_stride: usize,
    /// The input, the weights and the bias.
    operands: [*const f32; 3],
    clamp: Option<Clamp>,
    output: *mut f32,
    output_stride: usize,
}

impl<V: Vector> Run<V> {
    /// Computes all but at most one of the pixels, and returns how many.
    ///
    /// # Safety
    ///
    /// There are at least four pixels and `NV` vectors of channels, and they suit [`tile`](Self::tile).
    #[inline(always)]
    unsafe fn tiles<const NV: usize, const TAPS: usize, const STRIDE: usize>(
        self,
        pixels: usize,
        channels: usize,
    ) -> usize {
        let (mut first, width) = (0, NV * V::LANES);
        // SAFETY: each tile ends within the pixels and the channels, overlapping the one before it
        // if need be.
        unsafe {
            while pixels - first >= 8 {
                each_start(
                    channels,
                    width,
                    #[inline(always)]
                    |at| self.tile::<8, NV, TAPS, STRIDE>(first, at, V::LANES),
                );
                first += 8;
            }
            while pixels - first >= 2 {
                first = first.min(pixels - 4);
                each_start(
                    channels,
                    width,
                    #[inline(always)]
                    |at| self.tile::<4, NV, TAPS, STRIDE>(first, at, V::LANES),
                );
                first += 4;
            }
        }
        first
    }

    /// # Safety
    ///
    /// The run has `PIXELS` pixels from `first` on, and `NV` vectors of `lanes` from `channel` on.
    /// Only one vector can have fewer lanes than all. `TAPS` is 0, or else the taps across, and windows are then `STRIDE` taps apart.
    #[inline(always)]
    unsafe fn tile<const PIXELS: usize, const NV: usize, const TAPS: usize, const STRIDE: usize>(
        self,
        first: usize,
        channel: usize,
        lanes: usize,
    ) {
        let Self { isa, taps: [down, across], pixel_stride, .. } = self;
        let [input, weights, bias] = self.operands.map(|start| start.wrapping_add(channel));
        let load = super::inlined(
            #[inline(always)]
            // SAFETY: it is called only for pixels, taps and channels that exist, and
            // `Depthwise::new` saw that those lie within their slices.
            |start: *const f32| unsafe {
                match NV {
                    1 => [isa.load(slice::from_raw_parts(start, lanes), 0.0); NV],
                    _ => isa.load_many(start),
                }
            },
        );
        let add = super::inlined(
            #[inline(always)]
            |chains: &mut [V::Floats; NV], values: [V::Floats; NV], factors: [V::Floats; NV]| {
                for ((chain, value), factor) in chains.iter_mut().zip(values).zip(factors) {
                    *chain = isa.mul_add(value, factor, *chain);
                }
            },
        );
        let mut chains = [[isa.splat(0.0); NV]; PIXELS];
        for y in 0..down.count {
            let mut values =
                hidden(input.wrapping_add(first * pixel_stride + y * down.input_stride));
            let mut factors = hidden(weights.wrapping_add(y * down.weight_stride));
            if TAPS == 0 {
                for _ in 0..across.count {
                    let (tap, mut pixel) = (load(factors), hidden(values));
                    for chains in &mut chains {
                        add(chains, load(pixel), tap);
                        pixel = pixel.wrapping_add(pixel_stride);
                    }
                    values = values.wrapping_add(across.input_stride);
                    factors = factors.wrapping_add(across.weight_stride);
                }
                continue;
            }
            let mut taps = [[isa.splat(0.0); NV]; TAPS];
            for tap in &mut taps {
                (*tap, factors) = (load(factors), factors.wrapping_add(across.weight_stride));
            }
            // Each column is loaded once, for all the windows that have it.
            let mut column = super::inlined(
                #[inline(always)]
                |x: usize| {
                    if x < (PIXELS - 1) * STRIDE + TAPS {
                        let column = load(values);
                        values = values.wrapping_add(across.input_stride);
                        for (pixel, chains) in chains.iter_mut().enumerate() {
                            if let Some(&tap) = taps.get(x.wrapping_sub(pixel * STRIDE)) {
                                add(chains, column, tap);
                            }
                        }
                    }
                },
            );
            macro_rules! each_column {
                ($($x:literal)*) => { $(column($x);)* };
            }
            each_column!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
        }
        let bias = load(bias);
        for chains in &mut chains {
            for (chain, bias) in chains.iter_mut().zip(bias) {
                *chain = isa.add(*chain, bias);
            }
        }
        if let Some(Clamp { low, high }) = self.clamp {
            for chain in chains.as_flattened_mut() {
                *chain = Lanes::new(isa, *chain).at_least(low).at_most(high).raw;
            }
        }
        for (pixel, chains) in chains.iter().enumerate() {
            for (index, &chain) in chains.iter().enumerate() {
                let at = (first + pixel) * self.output_stride + channel + index * V::LANES;
                // SAFETY: the output has this pixel, with these channels.
                isa.store(chain, unsafe { slice::from_raw_parts_mut(self.output.add(at), lanes) });
            }
        }
    }
}

/// The same pointer, which the compiler cannot trace. It then walks from there, and does not keep a
/// register for each address in the loop.
#[inline(always)]
fn hidden(pointer: *const f32) -> *const f32 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    let pointer = {
        let mut address = pointer.addr();
        // SAFETY: it is no instruction.
        unsafe {
            core::arch::asm!("/* {} */", inout(reg) address, options(pure, nomem, nostack, preserves_flags))
        };
        pointer.with_addr(address)
    };
    pointer
}
