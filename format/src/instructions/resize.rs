//! Linear interpolation of images. Each line and each column of the result is a *sample*: two
//! lines or columns of the input, and a weight for each.

use crate::description::product;
use crate::{Bounds, Size};

records! {
    /// Images of `[batch, height, width, channels]`, before and after they are resized.
    ResizeParams {
        batch: Size,
        /// The height and the width.
        input: [u32; 2],
        output: [u32; 2],
        channels: Size,
    }
}

impl ResizeParams {
    fn workspace_bytes(&self, bounds: Bounds) -> usize {
        product([2, self.output[1] as usize, bounds.of(self.channels), size_of::<f32>()])
    }
}

instructions! {
    /// `near * weight + far * weight` along each line, and then the same down. Each product is
    /// rounded.
    Resize = 73 => {
        parameters { images: ResizeParams }
        inputs {
            x: f32,
            /// `[height + width, 2]`, of the output.
            pixels: i32,
            /// `[height + width, 2]`
            weights: f32,
        }
        output: f32,
        /// Two lines of the output, as workspace.
        second: |op, bounds, _| op.images.workspace_bytes(bounds),
    }

    /// `Resize` in integers, rounded once with halves away from 0.
    QResize = 108 => {
        parameters { images: ResizeParams }
        inputs {
            x: i8,
            /// `[height + width, 2]`, of the output.
            pixels: i32,
            /// `[height + width, 2]`. Each two are not negative, and add up to 1,024.
            weights: i32,
        }
        output: i8,
        /// Two lines of the output in `i32`, as workspace.
        second: |op, bounds, _| op.images.workspace_bytes(bounds),
    }
}
