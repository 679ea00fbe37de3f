//! The int8 depthwise convolution for windows of up to nine taps, which most are.
//!
//! A tap that falls on the padding reads a pixel of zero points, so all pixels take the same
//! straight code, and the bias takes the zero point in. Each eight channels have their weights and
//! multipliers made ready once, for the whole batch.

use core::mem::MaybeUninit;

use super::quantized::{Eights, scales};
use crate::quantized::QDepthwise;
use crate::{MatrixMut, Window};

pub const TAPS: usize = 9;
/// Channels are taken this many at a time.
const BAND: usize = 128;

/// The constants of eight channels.
struct Ready<E: Eights> {
    /// Where they start in their band.
    first: usize,
    bias: E::Ints,
    factors: [E::Small; TAPS],
    scales: E::Scales,
}

impl<E: Eights> Ready<E> {
    #[inline(always)]
    fn new(isa: E, convolution: &QDepthwise, [band, first]: [usize; 2]) -> Option<Self> {
        let (window, by, at) = (convolution.window(), convolution.requantization(), band + first);
        let mut bias = isa.ints(*by.bias().get(at..)?.first_chunk()?);
        let mut factors = [isa.factors([0; 8]); TAPS];
        for (tap, factors) in
            factors.iter_mut().enumerate().take(window.down.taps * window.across.taps)
        {
            let weights = convolution.operands()[1].get(tap * window.channels + at..)?;
            *factors = isa.factors(*weights.first_chunk()?);
            bias = isa.mul_add(bias, isa.centred([0; 8], convolution.zero().into()), *factors);
        }
        let scales = scales(
            isa,
            by.fractions().get(at..)?.first_chunk()?,
            by.shifts().get(at..)?.first_chunk()?,
        );
        Some(Self { first, bias, factors, scales })
    }
}

/// For eight channels or more, and at most [`TAPS`] taps. With those it never gives `None`.
#[inline(always)]
pub fn convolve<E: Eights>(isa: E, convolution: &QDepthwise, output: &mut [i8]) -> Option<()> {
    let (window, output_stage) =
        (convolution.window(), convolution.requantization().output_stage());
    let (&Window { down, across, channels, .. }, [input, _]) = (window, convolution.operands());
    let (padding, step) = ([convolution.zero(); BAND], window.offset(0, 0, across.stride));
    let mut prepared = [const { MaybeUninit::<Ready<E>>::uninit() }; BAND / 8];
    // A short last band overlaps the one before it, and so does its last eight.
    for band in (0..channels).step_by(BAND).map(|band| band.min(channels - 8)) {
        let width = BAND.min(channels - band);
        let prepared = &mut prepared[..width.div_ceil(8)];
        for (index, place) in prepared.iter_mut().enumerate() {
            place.write(Ready::new(isa, convolution, [band, (8 * index).min(width - 8)])?);
        }
        for ([item, y], line) in convolution.lines(output) {
            let (rows, mut line) =
                (down.reach(y), MatrixMut::new(line, across.output, channels, channels)?);
            for (pixels, columns) in across.runs() {
                let (mut taps, mut steps) = ([padding.as_ptr(); TAPS], [0; TAPS]);
                for (y, row) in rows.taps.clone().enumerate() {
                    for (x, column) in columns.taps.clone().enumerate() {
                        let (y, x) = (
                            rows.position + y * down.dilation,
                            columns.position + x * across.dilation,
                        );
                        let tap = row * across.taps + column;
                        *taps.get_mut(tap)? =
                            input.as_ptr().wrapping_add(window.offset(item, y, x) + band);
                        steps[tap] = step;
                    }
                }
                for pixel in pixels {
                    let inputs = line.as_mut_ptr().wrapping_add(pixel * channels + band);
                    for ready in &*prepared {
                        // SAFETY: all of `prepared` was just written. Each tap is a pixel of the
                        // image or the padding, and those and the output have the band's channels.
                        unsafe {
                            let Ready { first, bias, factors, scales } = ready.assume_init_ref();
                            let mut acc = *bias;
                            for (tap, &factors) in taps.into_iter().zip(factors) {
                                acc = isa.mul_add(
                                    acc,
                                    isa.centred(*tap.add(*first).cast(), 0),
                                    factors,
                                );
                            }
                            *inputs.add(*first).cast() =
                                isa.outputs(isa.scale(acc, scales), output_stage);
                        }
                    }
                    taps.iter_mut()
                        .zip(steps)
                        .for_each(|(tap, step)| *tap = tap.wrapping_add(step));
                }
            }
        }
    }
    Some(())
}
