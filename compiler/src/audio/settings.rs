//! A front end with every setting filled in and checked.

use std::ops::Range;

use super::AudioPreset::{self, *};
use super::{FrontEnd, LogScale, MelScale};
use crate::error::{Result, ensure};

/// The most samples of a frame, and the most bands.
const LONGEST: usize = 1 << 16;
const MOST_BANDS: usize = 1024;

/// The fields are those of [`FrontEnd`].
pub struct Settings {
    pub preset: AudioPreset,
    pub sample_rate: u32,
    pub window: usize,
    pub hop: usize,
    pub fft_length: usize,
    pub bands: usize,
    pub frequencies: Range<f32>,
    /// The features of a frame: its bands, or its coefficients.
    pub features: usize,
    pub mel_scale: MelScale,
    pub log_scale: LogScale,
    pub top_db: Option<f32>,
    pub center: bool,
}

impl Settings {
    pub fn new(FrontEnd { preset, given }: &FrontEnd) -> Result<Self> {
        let (preset, sample_rate) = (*preset, given.sample_rate.unwrap_or(16_000));
        for (flag, is_given, owner) in [
            ("coefficients", given.coefficients.is_some(), Mfcc),
            ("mel-scale", given.mel_scale.is_some(), LogMel),
            ("log-scale", given.log_scale.is_some(), LogMel),
            ("top-db", given.top_db.is_some(), LogMel),
            ("center", given.center.is_some(), LogMel),
        ] {
            ensure!(
                !is_given || preset == owner,
                InvalidOptions,
                "--{flag} is a setting of {owner}, not of {preset}"
            );
        }
        let (milliseconds, bands, frequencies) = match preset {
            MicroWakeWord => ([30, 10], 40, 125.0..7500.0),
            MicroSpeech => ([30, 20], 40, 125.0..7500.0),
            Mfcc => ([30, 20], 40, 20.0..4000.0),
            LogMel => ([25, 10], 80, 0.0..sample_rate as f32 / 2.0),
        };
        let [window, hop] = milliseconds.map(|it| (it * u64::from(sample_rate) / 1000) as usize);
        let window =
            given.window.or(given.fft_length.filter(|_| preset == LogMel)).unwrap_or(window);
        let usual_length =
            if preset == LogMel { window } else { window.min(LONGEST).next_power_of_two() };
        let bands = given.bands.unwrap_or(bands);
        let settings = Self {
            preset,
            sample_rate,
            window,
            hop: given.hop.unwrap_or(hop),
            fft_length: given.fft_length.unwrap_or(usual_length),
            bands,
            frequencies: given.frequencies.clone().unwrap_or(frequencies),
            features: if preset == Mfcc { given.coefficients.unwrap_or(10) } else { bands },
            mel_scale: given.mel_scale.unwrap_or(MelScale::Htk),
            log_scale: given.log_scale.unwrap_or(LogScale::Decibels),
            top_db: given.top_db,
            center: given.center.unwrap_or(preset == LogMel),
        };
        settings.check().map(|()| settings)
    }

    /// The samples of a frame. torchaudio and librosa center a short window in a whole transform.
    pub fn frame(&self) -> usize {
        if self.preset == LogMel { self.fft_length } else { self.window }
    }

    pub fn is_in_integers(&self) -> bool {
        matches!(self.preset, MicroWakeWord | MicroSpeech)
    }

    fn check(&self) -> Result<()> {
        for (flag, value, least, most) in [
            ("sample-rate", self.sample_rate as usize, 1, 1_000_000),
            ("window", self.window, 2, LONGEST),
            ("fft-length", self.fft_length, self.window, LONGEST),
            ("hop", self.hop, 1, self.frame()),
            ("bands", self.bands, 1, MOST_BANDS),
            ("coefficients", self.features, 1, self.bands),
        ] {
            let fits = (least..=most).contains(&value);
            ensure!(
                fits,
                InvalidOptions,
                "--{flag} must be from {least} to {most} here, not {value}"
            );
        }
        let (Range { start, end }, highest) =
            (self.frequencies.clone(), self.sample_rate as f32 / 2.0);
        ensure!(
            0.0 <= start && start < end && end <= highest,
            InvalidOptions,
            "--frequencies must rise from 0 or more to at most {highest}, half the sample rate, not {start}..{end}"
        );
        let length = self.fft_length;
        ensure!(
            !self.is_in_integers() || length.is_power_of_two() && length >= 64,
            InvalidOptions,
            "{} needs an --fft-length of 64, 128, 256 and so on, not {length}",
            self.preset
        );
        ensure!(
            self.top_db.is_none_or(|it| it >= 0.0 && self.log_scale == LogScale::Decibels),
            InvalidOptions,
            "--top-db must not be negative, and needs --log-scale db"
        );
        Ok(())
    }
}
