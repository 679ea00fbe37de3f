//! The loops of the int8 depthwise convolution.
//!
//! A piece of the image is *staged* on the stack, with its padding, a strip of channels at a time.
//! A staged *cell* holds one column of a *group* of lines, in the form that one multiply-add takes:
//! four lines for a dot product, or one or two of 16-bit values. The weights become cells too, once
//! for each *phase*: the line of its first group at which a window starts.
//!
//! ```text
//! lines      0 1 2 3 | 4 5 6 7      two groups
//! phase 0    a b c 0                one multiply-add for each column of a window
//! phase 2    0 0 a b | c 0 0 0      two
//! ```
//!
//! A dilated convolution is several plain ones, each over every `dilation`-th line and column.

use core::ops::Range;

use super::on_stack;
use crate::quantized::{QDepthwise, Requantization};
use crate::{COLUMN_BLOCK, WindowAxis};

/// The pixels that a microkernel computes together.
pub const TILE: usize = 4;
const STAGE_BYTES: usize = 24 * 1024;
const FACTOR_BYTES: usize = 16 * 1024;

/// A strip of one pixel.
pub type Strip = [i8; COLUMN_BLOCK];

/// The strips of some pixels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Line {
    /// The first.
    pub start: *const i8,
    /// From one to the next.
    pub step: usize,
}

/// One line of staged windows. Distances between cells count cells.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Run<C> {
    /// The first cell of the first window. Windows are staged for whole tiles, and a cell follows.
    pub cells: *const C,
    /// The weights: a cell for each tap of each group.
    pub factors: *const C,
    /// The groups that a window meets, at least one.
    pub groups: usize,
    /// From one of them to the next.
    pub group_step: usize,
    /// The columns of a window, at least one.
    pub taps: usize,
    /// From one window to the next.
    pub stride: usize,
    /// The number of windows, at least one.
    pub count: usize,
    /// The outputs of the first, and the distance to those of the next.
    pub output: *mut i8,
    /// See `output`.
    pub output_step: usize,
    /// The channels of the strip that exist.
    pub width: usize,
}

/// The inner loops. A value is the proof that this CPU can run them.
pub trait Microkernel: Copy {
    /// The channels in a strip: 8 or 16.
    const LANES: usize;
    /// The lines in a group: 1, 2 or 4. With 4, the weights have no zero points.
    const LINES: usize;
    /// It is aligned to at most 64 bytes, and so is the stage.
    type Cell: Copy;
    /// The bias and the multipliers of a strip.
    type Terms;

    /// What is taken off the values of an image with this zero point as they are staged.
    fn centre(zero: i8) -> i8;

    /// Runs the work on one piece. This is the place for `#[target_feature]`.
    fn enter(self, body: impl FnOnce());

    /// Writes `count` cells, at least one, from the first [`LINES`](Self::LINES) of `lines`, less
    /// `centres`.
    ///
    /// # Safety
    ///
    /// Those lines have so many whole strips, and `to` so many cells.
    unsafe fn stage(self, lines: &[Line; 4], centres: &Strip, count: usize, to: *mut Self::Cell);

    /// Of the strip from channel `first` on, whose bias takes off what a window of `padding` gives.
    ///
    /// # Safety
    ///
    /// `by` has a whole strip there.
    unsafe fn terms(
        self,
        by: &Requantization,
        first: usize,
        padding: Self::Cell,
        factors: &[Self::Cell],
    ) -> Self::Terms;

    /// Computes and stores a run.
    ///
    /// # Safety
    ///
    /// Its pointers are as [`Run`] describes.
    unsafe fn convolve(self, run: Run<Self::Cell>, terms: &Self::Terms);
}

#[repr(C, align(64))]
struct Scratch {
    stage: [u8; STAGE_BYTES],
    factors: [u8; FACTOR_BYTES],
}

/// Some windows of one axis that are undilated among themselves, and the pixels that they span.
#[derive(Clone)]
struct Span {
    /// The first window, and the number of them.
    window: usize,
    count: usize,
    /// Which of the spanned pixels are on the image, and where the first of those is.
    inside: Range<usize>,
    position: usize,
    /// In the image and in the output, from one to the next.
    step: usize,
}

/// Cuts an axis into spans of at most `most` windows.
fn spans(axis: WindowAxis, most: usize) -> impl Iterator<Item = Span> + Clone {
    let step = if axis.taps == 1 { 1 } else { axis.dilation };
    (0..step.min(axis.output)).flat_map(move |residue| {
        (residue..axis.output).step_by(most.saturating_mul(step)).map(move |window| {
            let count = (axis.output - window).div_ceil(step).min(most);
            let (origin, length) = (window * axis.stride, (count - 1) * axis.stride + axis.taps);
            let index = |padded: usize| padded.saturating_sub(origin).div_ceil(step).min(length);
            let inside = index(axis.padding[0])..index(axis.padding[0] + axis.input);
            let position = (origin + inside.start * step).wrapping_sub(axis.padding[0]);
            Span { window, count, inside, position, step }
        })
    })
}

/// The sizes of the pieces of one layer.
#[derive(Clone, Copy)]
struct Plan {
    /// The lines from one group to the next are `1 << pitch`.
    pitch: u32,
    /// The cells of the weights of one phase.
    phase_cells: usize,
    /// The most windows of a piece, down and across.
    windows: [usize; 2],
}

impl Plan {
    fn new(down: WindowAxis, across: WindowAxis, lines: usize, cell_bytes: usize) -> Option<Self> {
        // Groups of four that overlap by two hold each window of three lines whole.
        let pitch =
            if lines == 4 && down.stride == 1 && matches!(down.taps, 2 | 3) { 2 } else { lines };
        let met = (pitch - 1 + down.taps).div_ceil(lines);
        let phase_cells = met.checked_mul(across.taps)?;
        (phase_cells <= FACTOR_BYTES / cell_bytes / pitch).then_some(())?;

        // A piece is as wide as leaves it twice the groups of one line, if it has that many.
        let (cells, fewest) = (STAGE_BYTES / cell_bytes - 1, (met - 1) * (lines / pitch) + 1);
        let fitting = |groups: usize| {
            Some(((cells / groups).checked_sub(across.taps)? / across.stride + 1) / TILE * TILE)
        };
        let wanted = if down.output > 1 { 2 * fewest + 1 } else { fewest };
        let most =
            [wanted, fewest].into_iter().find_map(|groups| fitting(groups).filter(|&it| it > 0))?;
        let count = across
            .output
            .div_ceil(across.output.div_ceil(most).max(1))
            .next_multiple_of(TILE)
            .max(TILE);
        let groups = cells / ((count - 1) * across.stride + across.taps);
        let windows = [((groups - fewest + 1) * pitch - 1) / down.stride + 1, count];
        Some(Self { pitch: pitch.ilog2(), phase_cells, windows })
    }
}

/// See [`Kernels::qdepthwise`](crate::Kernels::qdepthwise). Returns `false` and leaves `output`
/// alone if the microkernel does not take the layer, or `output` is too short.
#[inline(always)]
pub fn convolve<K: Microkernel>(kernel: K, layer: &QDepthwise, output: &mut [i8]) -> bool {
    let window = layer.window();
    let length = window.output_shape(window.channels).into_iter().try_fold(1, usize::checked_mul);
    let fits = length.is_some_and(|length| length <= output.len())
        && (K::LINES < 4 || layer.weight_zeros().is_none());
    let plan = Plan::new(window.down, window.across, K::LINES, size_of::<K::Cell>());
    let Some(plan) = plan.filter(|_| fits) else { return false };
    let output = output.as_mut_ptr();
    on_stack(|scratch: *mut Scratch| {
        let (stage, factors) = (scratch.cast(), scratch.wrapping_byte_add(STAGE_BYTES).cast());
        for item in 0..window.batch {
            for down in spans(window.down, plan.windows[0]) {
                for across in spans(window.across, plan.windows[1]) {
                    let piece = Piece {
                        kernel,
                        layer,
                        plan,
                        item,
                        down: &down,
                        across: &across,
                        stage,
                        factors,
                    };
                    // SAFETY: the plan keeps the piece and the weights within the scratch memory,
                    // and `output` is whole.
                    kernel.enter(
                        #[inline(always)]
                        move || unsafe { piece.compute(output) },
                    );
                }
            }
        }
    });
    true
}

#[derive(Clone, Copy)]
struct Piece<'a, K: Microkernel> {
    kernel: K,
    layer: &'a QDepthwise<'a>,
    plan: Plan,
    item: usize,
    down: &'a Span,
    across: &'a Span,
    stage: *mut K::Cell,
    factors: *mut K::Cell,
}

impl<K: Microkernel> Piece<'_, K> {
    /// # Safety
    ///
    /// The piece is one of the plan's, and `output` is the layer's whole output.
    #[inline(always)]
    unsafe fn compute(self, output: *mut i8) {
        let Self { kernel, layer, plan, down, across, stage, .. } = self;
        let (window, [input, _]) = (*layer.window(), layer.operands());
        let (channels, stride) = (window.channels, window.down.stride);
        let width =
            (across.count.next_multiple_of(TILE) - 1) * window.across.stride + window.across.taps;
        // The groups that a window meets, from its phase.
        let met = |phase: usize| (phase + window.down.taps).div_ceil(K::LINES);
        let (phase, next) = (|top: usize| top & ((1 << plan.pitch) - 1), K::LINES >> plan.pitch);
        let last = (down.count - 1) * stride;
        let groups = (last >> plan.pitch) + (met(phase(last)) - 1) * next + 1;

        let (zeros, centres) =
            ([layer.zero(); COLUMN_BLOCK], [K::centre(layer.zero()); COLUMN_BLOCK]);
        let outside = Line { start: zeros.as_ptr(), step: 0 };
        // SAFETY: the plan has seen that these groups fit the stage at this width. The lines that
        // are staged lie in the image, and each run has its windows in the stage and the output.
        unsafe {
            kernel.stage(&[outside; 4], &centres, 1, stage);
            let (padding, inside) = (stage.read(), across.inside.clone());
            for line in (0..groups).map(|group| stage.add(group * width)) {
                // As plain stores, these would become calls of `memset`.
                (0..inside.start).for_each(|x| line.add(x).write_volatile(padding));
                (inside.end..width).for_each(|x| line.add(x).write_volatile(padding));
            }
            let corner = window.offset(self.item, down.position, across.position);
            let (line_step, step) = (window.offset(0, down.step, 0), across.step * channels);
            let line_of = |y: usize| (self.item * window.down.output + y) * window.across.output;
            let output = output.add((line_of(down.window) + across.window) * channels);

            // The last strip overlaps the one before it.
            for first in
                (0..channels).step_by(K::LANES).map(|it| it.min(channels.saturating_sub(K::LANES)))
            {
                let start = input.as_ptr().wrapping_add(corner).wrapping_add(first);
                for group in 0..if inside.is_empty() { 0 } else { groups } {
                    let lines = core::array::from_fn(|line| {
                        match ((group << plan.pitch) + line).wrapping_sub(down.inside.start) {
                            y if y < down.inside.len() => {
                                Line { start: start.wrapping_add(y * line_step), step }
                            }
                            _ => outside,
                        }
                    });
                    self.stage(
                        lines,
                        input,
                        &centres,
                        inside.len(),
                        stage.add(group * width + inside.start),
                    );
                }
                self.stage_weights(first);
                let factors =
                    core::slice::from_raw_parts(self.factors, met(0) * window.across.taps);
                let terms = kernel.terms(layer.requantization(), first, padding, factors);
                for y in 0..down.count {
                    let top = y * stride;
                    let run = Run {
                        cells: stage.add((top >> plan.pitch) * width).cast_const(),
                        factors: self.factors.add(phase(top) * plan.phase_cells),
                        groups: met(phase(top)),
                        group_step: next * width,
                        taps: window.across.taps,
                        stride: window.across.stride,
                        count: across.count,
                        output: output.add(y * down.step * window.across.output * channels + first),
                        output_step: step,
                        width: channels.min(K::LANES),
                    };
                    kernel.convolve(run, &terms);
                }
            }
        }
    }

    /// Stages the weights of a strip, for each phase that the piece has.
    ///
    /// # Safety
    ///
    /// The strip is one of the layer's.
    #[inline(always)]
    unsafe fn stage_weights(self, first: usize) {
        let (window, [_, weights]) = (self.layer.window(), self.layer.operands());
        let (taps, channels, phases) = (window.across.taps, window.channels, 1 << self.plan.pitch);
        let mut zeros = [0; COLUMN_BLOCK];
        if let Some(all) =
            self.layer.weight_zeros().and_then(|all| all.get(first..first + K::LANES))
        {
            zeros[..K::LANES].copy_from_slice(all);
        }
        for y in 0..self.down.count.min(phases) {
            let phase = (y * window.down.stride) & (phases - 1);
            if y > 0 && phase == 0 {
                break;
            }
            for group in 0..(phase + window.down.taps).div_ceil(K::LINES) {
                let lines = core::array::from_fn(|line| {
                    match (group * K::LINES + line).wrapping_sub(phase) {
                        y if y < window.down.taps => Line {
                            start: weights.as_ptr().wrapping_add(y * taps * channels + first),
                            step: channels,
                        },
                        _ => Line { start: zeros.as_ptr(), step: 0 },
                    }
                });
                // SAFETY: the lines lie in the weights, and the plan has cells for every phase.
                unsafe {
                    let to = self.factors.add(phase * self.plan.phase_cells + group * taps);
                    self.stage(lines, weights, &zeros, taps, to);
                }
            }
        }
    }

    /// [`Microkernel::stage`] for lines that lie in `values` or have no step.
    ///
    /// # Safety
    ///
    /// Each line has `count` pixels, and `to` so many cells.
    #[inline(always)]
    unsafe fn stage(
        self,
        lines: [Line; 4],
        values: &[i8],
        centres: &Strip,
        count: usize,
        to: *mut K::Cell,
    ) {
        let channels = self.layer.window().channels;
        // SAFETY: the promises are the same, and with enough channels each strip is whole.
        unsafe {
            match channels >= K::LANES {
                true => self.kernel.stage(&lines, centres, count, to),
                false => stage_narrow(
                    self.kernel,
                    &{ lines },
                    (values, channels),
                    &{ *centres },
                    count,
                    to,
                ),
            }
        }
    }
}

/// With fewer channels than lanes a strip reaches into the next pixel, so the last ones go through a
/// copy.
///
/// # Safety
///
/// Each line has `count` pixels of `channels`, and `to` so many cells.
#[inline(never)]
unsafe fn stage_narrow<K: Microkernel>(
    kernel: K,
    lines: &[Line; 4],
    (values, channels): (&[i8], usize),
    centres: &Strip,
    count: usize,
    to: *mut K::Cell,
) {
    let whole = whole_strips(&lines[..K::LINES], values, K::LANES).min(count);
    let stage = |lines: &[Line; 4], first: usize, count: usize| {
        kernel.enter(
            #[inline(always)]
            // SAFETY: these strips are whole, and the cells are among those of `to`.
            || unsafe { kernel.stage(lines, centres, count, to.add(first)) },
        )
    };
    if whole > 0 {
        stage(lines, 0, whole);
    }
    let mut copies = [[0; COLUMN_BLOCK]; 4];
    for x in whole..count {
        // SAFETY: each line has this pixel.
        stage(&unsafe { copy_pixel(&lines[..K::LINES], x, channels, &mut copies) }, x, 1);
    }
}

/// The pixels of all `lines` from which `lanes` values lie within `values`.
fn whole_strips(lines: &[Line], values: &[i8], lanes: usize) -> usize {
    let Some(last) = lines.iter().rfind(|line| line.step > 0) else { return usize::MAX };
    let left = values.as_ptr_range().end.addr() - last.start.addr();
    left.checked_sub(lanes).map_or(0, |more| more / last.step + 1)
}

/// # Safety
///
/// Each line has pixel `x`, whose `channels` are fewer than a strip.
unsafe fn copy_pixel(
    lines: &[Line],
    x: usize,
    channels: usize,
    copies: &mut [Strip; 4],
) -> [Line; 4] {
    for (copy, line) in copies.iter_mut().zip(lines) {
        // SAFETY: both have that many channels.
        unsafe {
            copy.as_mut_ptr().copy_from_nonoverlapping(line.start.add(x * line.step), channels)
        };
    }
    copies.each_ref().map(|copy| Line { start: copy.as_ptr(), step: 0 })
}
