//! The pack options of a front end.

use std::ops::Range;

use qmote_compiler::{AudioPreset, FrontEnd, LogScale, MelScale};

use crate::options::one_of;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Audio options")]
pub struct AudioOptions {
    /// Puts a front end before a model that takes features, so that it takes samples
    #[arg(long, value_name = "PRESET", value_parser = one_of::<AudioPreset>(AudioPreset::NAMES))]
    audio: Option<AudioPreset>,
    /// The samples in a second [default: 16000]
    #[arg(long, value_name = "HERTZ", requires = "audio")]
    sample_rate: Option<u32>,
    /// The length of the Hann window
    #[arg(long, value_name = "SAMPLES", requires = "audio")]
    window: Option<usize>,
    /// The distance from one frame to the next
    #[arg(long, value_name = "SAMPLES", requires = "audio")]
    hop: Option<usize>,
    /// The length of the Fourier transform
    #[arg(long, value_name = "SAMPLES", requires = "audio")]
    fft_length: Option<usize>,
    /// The number of mel bands
    #[arg(long, value_name = "N", requires = "audio")]
    bands: Option<usize>,
    /// Where the lowest band starts and the highest ends, in hertz (125..7500)
    #[arg(long, value_name = "LOW..HIGH", requires = "audio", value_parser = range)]
    frequencies: Option<Range<f32>>,
    /// The new frames for each run of the network [default: 1, or all its frames if it has state]
    #[arg(long, value_name = "FRAMES", requires = "audio")]
    stride: Option<usize>,
    /// For mfcc: how many coefficients a frame keeps [default: 10]
    #[arg(long, value_name = "N", requires = "audio")]
    coefficients: Option<usize>,
    /// For log-mel: the bands of torchaudio (htk, the default) or of librosa (slaney)
    #[arg(long, value_name = "SCALE", requires = "audio", value_parser = one_of::<MelScale>(MelScale::NAMES))]
    mel_scale: Option<MelScale>,
    /// For log-mel: decibels (the default), or ln(x + 1e-6)
    #[arg(long, value_name = "SCALE", requires = "audio", value_parser = one_of::<LogScale>(LogScale::NAMES))]
    log_scale: Option<LogScale>,
    /// For log-mel: how far a value may lie below the largest of the model's input
    #[arg(long, value_name = "DECIBELS", requires = "audio")]
    top_db: Option<f32>,
    /// For log-mel: whether half a frame of zeros pads the sound [default: true]
    #[arg(long, value_name = "BOOL", requires = "audio")]
    center: Option<bool>,
}

fn range(text: &str) -> Result<Range<f32>, String> {
    let ends = text
        .split_once("..")
        .and_then(|(low, high)| Some(low.trim().parse().ok()?..high.trim().parse().ok()?));
    ends.ok_or_else(|| "it needs two numbers, as in 125..7500".into())
}

impl AudioOptions {
    pub fn build(&self) -> Option<FrontEnd> {
        let mut front_end = FrontEnd::new(self.audio?);
        macro_rules! set {
            ($($name:ident)*) => {
                $(front_end = self.$name.iter().cloned().fold(front_end, FrontEnd::$name);)*
            };
        }
        set!(sample_rate window hop fft_length bands frequencies stride coefficients);
        set!(mel_scale log_scale top_db center);
        Some(front_end)
    }
}
