//! The int8 depthwise convolution for windows of up to nine taps, which most are.
//!
//! A tap that falls on the padding reads a pixel of zero points, so all pixels take the same
//! straight code, and the bias takes the zero point in. Each vector of channels has its weights and
//! multipliers made ready once, for the whole batch.

use core::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};

use super::fixed::{Integers, scales};
use crate::fixed::FixedDepthwise;
use crate::{MatrixMut, Window};

const TAPS: usize = 9;
/// Channels are taken this many at a time.
const BAND: usize = 128;

/// The vector of `values` from `at` on.
#[inline(always)]
fn lanes<Vector: Pod, T: Pod>(values: &[T], at: usize) -> Option<&Vector> {
    let bytes: &[u8] = bytemuck::try_cast_slice(values.get(at..)?).ok()?;
    bytemuck::try_from_bytes(bytes.get(..size_of::<Vector>())?).ok()
}

/// The constants of a vector of channels.
struct Ready<I: Integers> {
    /// Where they start in their band.
    first: usize,
    bias: I::Ints,
    factors: [I::Small; TAPS],
    scales: I::Scales,
}

impl<I: Integers> Ready<I> {
    #[inline(always)]
    fn new(isa: I, convolution: &FixedDepthwise, [band, first]: [usize; 2]) -> Option<Self> {
        let (window, by, at) = (convolution.window(), convolution.requantization(), band + first);
        let (mut bias, zeros) = (isa.ints(*lanes(by.bias(), at)?), I::Bytes::zeroed());
        let mut factors = [isa.factors(zeros); TAPS];
        for (tap, factors) in
            factors.iter_mut().enumerate().take(window.down.taps * window.across.taps)
        {
            *factors = isa.factors(*lanes(convolution.operands()[1], tap * window.channels + at)?);
            bias = isa.mul_add(bias, isa.centred(zeros, convolution.zero().into()), *factors);
        }
        let scales = scales(isa, lanes(by.fractions(), at)?, lanes(by.shifts(), at)?);
        Some(Self { first, bias, factors, scales })
    }
}

/// [`Kernels::fixed_depthwise`](crate::Kernels::fixed_depthwise), or `None` for more than nine
/// taps or fewer channels than lanes.
#[inline(always)]
pub fn fixed_nine_taps<I: Integers>(
    isa: I,
    convolution: &FixedDepthwise,
    output: &mut [i8],
) -> Option<()> {
    let (window, coding) = (convolution.window(), convolution.requantization().coding());
    let (&Window { down, across, channels, .. }, [input, _]) = (window, convolution.operands());
    if channels < I::LANES || down.taps * across.taps > TAPS {
        return None;
    }
    let (padding, step) = ([convolution.zero(); BAND], window.offset(0, 0, across.stride));
    let mut room = [const { MaybeUninit::<Ready<I>>::uninit() }; BAND / 8];
    // A short last band overlaps the one before it, and so does its last vector.
    for band in (0..channels).step_by(BAND).map(|band| band.min(channels - I::LANES)) {
        let width = BAND.min(channels - band);
        let room = &mut room[..width.div_ceil(I::LANES)];
        for (index, place) in room.iter_mut().enumerate() {
            place.write(Ready::new(
                isa,
                convolution,
                [band, (I::LANES * index).min(width - I::LANES)],
            )?);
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
                    let codes = line.as_mut_ptr().wrapping_add(pixel * channels + band);
                    for ready in &*room {
                        // SAFETY: all of `room` was just written. Each tap is a pixel of the image
                        // or the padding, and those and the output have the band's channels.
                        unsafe {
                            let Ready { first, bias, factors, scales } = ready.assume_init_ref();
                            let mut sums = *bias;
                            for (tap, &factors) in taps.into_iter().zip(factors) {
                                sums = isa.mul_add(
                                    sums,
                                    isa.centred(*tap.add(*first).cast(), 0),
                                    factors,
                                );
                            }
                            *codes.add(*first).cast() = isa.finish(sums, scales, coding);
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
