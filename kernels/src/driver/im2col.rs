//! A convolution by im2col: a tile of windows at a time is copied into rows.

use super::{Block, Epilogue, Microkernel, Rows, Target, blocks};
use crate::Window;
use crate::quantized::QConv;

/// Equally long runs of bytes, to be copied. There is at least one, of at least one byte.
#[derive(Clone, Copy)]
pub struct Lines {
    /// The first, of which all are readable.
    pub source: *const i8,
    /// Where it goes. All are writable.
    pub target: *mut i8,
    /// The distance between two lines at the source, and at the target.
    pub strides: [usize; 2],
    /// The bytes in a line.
    pub length: usize,
    /// The number of lines.
    pub count: usize,
}

/// A microkernel that takes any depth, and whose instruction set can copy windows.
pub trait Im2col: Microkernel<Input = i8, Scratch = ()> {
    /// Copies a part of a window.
    ///
    /// # Safety
    ///
    /// The pointers are as [`Lines`] describes.
    unsafe fn copy(lines: Lines);
}

/// The words that [`convolve`] takes for its rows, of so many: a tile of windows, or else one.
#[inline(always)]
pub fn workspace_words<K: Im2col>(convolution: &QConv, available: usize) -> usize {
    let window = convolution.layer().gemm().lhs().columns().div_ceil(4);
    if K::HEIGHTS[0] * window <= available { K::HEIGHTS[0] * window } else { window }
}

/// See [`Kernels::qconv`](crate::Kernels::qconv). `None` if `output` is empty or too short.
///
/// # Safety
///
/// `kernel` and `epilogue` are of the convolution's layer, and `workspace` has
/// [`workspace_words`].
#[inline(always)]
pub unsafe fn convolve<K: Im2col, E: Epilogue<K, Output = i8>>(
    kernel: K,
    epilogue: E,
    convolution: &QConv,
    workspace: &mut [u32],
    output: &mut [i8],
) -> Option<()> {
    let (window, gemm) = (convolution.window(), convolution.layer().gemm());
    let &Window { batch, down, across, channels } = window;
    let columns = gemm.weights().columns;
    let length = window.output_shape(columns).into_iter().try_fold(1, usize::checked_mul)?;
    let output = output.get_mut(..length).filter(|output| !output.is_empty())?;
    // Rows are whole words. The weights of the bytes that fill them up are 0.
    let depth = 4 * gemm.lhs().columns().div_ceil(4);
    let tile = const { K::HEIGHTS[0] };
    let most = if 4 * workspace.len() < tile * depth { 1 } else { tile };
    let windows = workspace.as_mut_ptr().cast::<i8>();

    let (input, padding) = (convolution.input().as_ptr(), convolution.padding());
    let strides = [window.offset(0, down.dilation, 0), across.taps * channels];
    let (next_window, next_tap) =
        (window.offset(0, 0, across.stride), window.offset(0, 0, across.dilation));
    let (mut row, mut free, mut start) = (windows, most, output.as_mut_ptr());
    let mut flush = |count: usize| {
        let rows = Rows { start: windows.cast_const(), count, depth, stride: depth };
        let (block, target) =
            (Block::whole(count, depth), Target { start, stride: columns, columns });
        // SAFETY: the rows are at most a tile, and the output has a pixel for each window.
        unsafe {
            blocks::compute(kernel, epilogue, rows, block, target, core::ptr::dangling_mut())
        };
        start = start.wrapping_add(count * columns);
    };
    for item in 0..batch {
        for y in 0..down.output {
            let lines = down.reach(y);
            for (pixels, reach) in across.runs() {
                let (height, width) = (lines.taps.len(), reach.taps.len());
                let is_cut = height < down.taps || width < across.taps;
                // Without dilation, the taps of a line are one run.
                let (runs, length) = match across.dilation {
                    _ if height == 0 || width == 0 => (0, 0),
                    1 => (1, width * channels),
                    _ => (width, channels),
                };
                let inset = lines.taps.start * strides[1] + reach.taps.start * channels;
                let mut corner =
                    input.wrapping_add(window.offset(item, lines.position, reach.position));
                for _ in pixels {
                    let (source, target) = (corner, row.wrapping_add(inset));
                    // SAFETY: the row is as long as a window, and the taps that a window reaches
                    // fall on the image, which has a channel.
                    unsafe {
                        if is_cut {
                            row.write_bytes(padding as u8, depth);
                        }
                        if runs == 1 {
                            K::copy(Lines { source, target, strides, length, count: height });
                        } else {
                            let first = Lines { source, target, strides, length, count: height };
                            copy_runs::<K>(first, runs, next_tap);
                        }
                    }
                    (corner, row) = (corner.wrapping_add(next_window), row.wrapping_add(depth));
                    free -= 1;
                    if free == 0 {
                        flush(most);
                        (row, free) = (windows, most);
                    }
                }
            }
        }
    }
    if free < most {
        flush(most - free);
    }
    Some(())
}

/// Copies the columns of a dilated window, which lie `step` apart at the source.
///
/// # Safety
///
/// That many runs, from `lines` on, suit [`Im2col::copy`].
#[cold]
#[inline(never)]
unsafe fn copy_runs<K: Im2col>(mut lines: Lines, runs: usize, step: usize) {
    for _ in 0..runs {
        // SAFETY: this is one of the runs.
        unsafe { K::copy(lines) };
        lines.source = lines.source.wrapping_add(step);
        lines.target = lines.target.wrapping_add(lines.length);
    }
}
