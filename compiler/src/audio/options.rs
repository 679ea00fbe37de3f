//! What users can choose of a front end.

use std::ops::Range;

use crate::options::choices;

choices! {
    /// The features that a model was trained on.
    AudioPreset {
        /// Those of ESPHome's microWakeWord models, with the bits of `pymicro-features`.
        MicroWakeWord = "micro-wake-word",
        /// Those of TFLite Micro's `micro_speech` example, with its bits.
        MicroSpeech = "micro-speech",
        /// Cepstral coefficients, as MLPerf Tiny's keyword model was trained.
        Mfcc = "mfcc",
        /// The logarithm of a mel spectrogram, as torchaudio and librosa compute it.
        LogMel = "log-mel",
    }

    /// The bands of [`AudioPreset::LogMel`].
    MelScale {
        /// HTK's scale, with triangles of height 1. It is the default, as in torchaudio.
        Htk = "htk",
        /// Slaney's scale, with triangles of area 1, as in librosa.
        Slaney = "slaney",
    }

    /// The logarithm of [`AudioPreset::LogMel`].
    LogScale {
        /// `10 log10(max(x, 1e-10))`, the default.
        Decibels = "db",
        /// `ln(x + 1e-6)`.
        Natural = "natural",
    }
}

/// A preset, and the settings in which a model's features differ from its usual ones. Each method
/// is the option of `qmote pack` that has its name.
///
/// ```
/// use qmote_compiler::{AudioPreset, FrontEnd, Options};
///
/// let usual = Options::default().audio(AudioPreset::MicroWakeWord);
/// let other = Options::default().audio(FrontEnd::new(AudioPreset::LogMel).bands(40).hop(320));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct FrontEnd {
    pub(super) preset: AudioPreset,
    pub(super) given: Given,
}

impl FrontEnd {
    /// The preset with its usual settings.
    pub fn new(preset: AudioPreset) -> Self {
        Self { preset, given: Given::default() }
    }
}

impl From<AudioPreset> for FrontEnd {
    fn from(preset: AudioPreset) -> Self {
        Self::new(preset)
    }
}

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident($value:ident: $type:ty);)*) => {
        #[derive(Clone, Debug, Default, PartialEq)]
        pub(super) struct Given {
            $(pub $name: Option<$type>,)*
        }

        impl FrontEnd {
            $(
                $(#[$doc])*
                pub fn $name(mut self, $value: $type) -> Self {
                    self.given.$name = Some($value);
                    self
                }
            )*
        }
    };
}

settings! {
    /// The samples in a second. The usual window and hop keep their duration.
    sample_rate(hertz: u32);
    /// The length of the Hann window.
    window(samples: usize);
    /// The distance from one frame to the next.
    hop(samples: usize);
    /// The length of the Fourier transform, which is at least that of the window.
    fft_length(samples: usize);
    /// The number of mel bands.
    bands(count: usize);
    /// Where the lowest band starts, and where the highest ends.
    frequencies(hertz: Range<f32>);
    /// The new frames for each run of the network. The default is 1, and for a model with state
    /// all that its input holds.
    stride(frames: usize);
    /// For `mfcc`, how many coefficients a frame keeps.
    coefficients(count: usize);
    /// For `log-mel`, how its bands are laid out.
    mel_scale(scale: MelScale);
    /// For `log-mel`, which logarithm it takes.
    log_scale(scale: LogScale);
    /// For `log-mel` in decibels, how far a value may lie below the largest of the model's input.
    top_db(decibels: f32);
    /// For `log-mel`, whether a stream starts with half a frame of zeros. By default it does.
    center(is_centered: bool);
}
