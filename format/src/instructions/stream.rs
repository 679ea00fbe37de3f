//! A stream of samples, and the front end that turns it into a model's input.
//!
//! ```text
//! Listen;  one frame's instructions;  frame_end: one window's instructions;  end: the network
//! ```

/// A queue starts with the number of bytes that it holds, a `u32`. They follow at this offset.
pub const QUEUE_START: usize = 8;

instructions! {
    /// The first instruction of a model with a [front end](format.md#streams). A run goes on at
    /// instruction `end`. Its output is absent.
    Listen = 139 => {
        parameters {
            /// In hertz.
            sample_rate: u32,
            /// The samples from one frame to the next.
            hop: u32,
            /// The frames from one window to the next.
            stride: u32,
            /// The zeros that come before a stream's first sample.
            padding: u32,
            frame_end: u32,
            end: u32,
        }
        inputs {
            /// In the state: a queue of one frame's samples.
            samples: u8,
            /// In the state: a queue of one window's rows.
            rows: u8,
            /// What a frame's instructions give.
            row: u8,
            /// What a window's instructions give, which becomes the model's input.
            features: u8,
        }
        output: u8,
    }
}
