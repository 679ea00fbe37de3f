//! Convolutions: three windows at a time become rows at the start of the workspace.

use qmote_kernels::Window;
use qmote_kernels::quantized::QConv;

use super::gemm::{Rows, multiply};
use super::{QPieces, ROWS};

/// Equally long runs of bytes, to be copied.
#[derive(Clone, Copy)]
pub struct Lines {
    pub source: *const i8,
    pub target: *mut i8,
    /// The distance between two lines at the source, and at the target.
    pub steps: [usize; 2],
    pub length: usize,
    pub count: usize,
}

/// See [`Kernels::qconv`](qmote_kernels::Kernels::qconv).
pub fn convolution<P: QPieces>(
    convolution: &QConv,
    workspace: &mut [u32],
    output: &mut [i8],
) -> Option<()> {
    let (window, layer) = (convolution.window(), convolution.layer());
    let &Window { batch, down, across, channels } = window;
    let columns = layer.gemm().weights().columns;
    let length = window.output_shape(columns).into_iter().try_fold(1, usize::checked_mul)?;
    let output = output.get_mut(..length).filter(|output| !output.is_empty())?.as_mut_ptr_range();
    // Rows are whole words. The weights of the bytes that fill them up are 0.
    let words = layer.gemm().codes().columns().div_ceil(4);
    let (windows, workspace) = workspace.split_at_mut_checked(ROWS * words)?;
    let (windows, depth) = (windows.as_mut_ptr().cast::<i8>(), 4 * words);

    let (input, padding) = (convolution.input().as_ptr(), convolution.padding());
    let steps = [window.offset(0, down.dilation, 0), across.taps * channels];
    let (next_window, next_tap) =
        (window.offset(0, 0, across.stride), window.offset(0, 0, across.dilation));
    let (mut count, mut codes) = (0, output.start);
    let mut flush = |count: usize| {
        let rows = Rows { codes: windows, count, depth, stride: depth };
        // SAFETY: the rows lie in the workspace, and the output has a pixel for each window.
        unsafe { multiply::<P>(layer, rows, workspace, codes, [columns; 2]) };
        codes = codes.wrapping_add(count * columns);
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
                let inset = lines.taps.start * steps[1] + reach.taps.start * channels;
                let mut corner =
                    input.wrapping_add(window.offset(item, lines.position, reach.position));
                for _ in pixels {
                    let row = windows.wrapping_add(count * depth);
                    let (mut source, mut target) = (corner, row.wrapping_add(inset));
                    // SAFETY: the row has room for a window, and the taps that a window reaches
                    // fall on the image, which has a channel.
                    unsafe {
                        if is_cut {
                            row.write_bytes(padding as u8, depth);
                        }
                        for _ in 0..runs {
                            P::copy(Lines { source, target, steps, length, count: height });
                            (source, target) = (source.wrapping_add(next_tap), target.add(length));
                        }
                    }
                    (corner, count) = (corner.wrapping_add(next_window), count + 1);
                    if count == ROWS {
                        flush(core::mem::take(&mut count));
                    }
                }
            }
        }
    }
    if count > 0 {
        flush(count);
    }
    Some(())
}
