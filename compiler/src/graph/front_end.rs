//! Builders of the stages of an integer audio front end. The graph has no unsigned types of 32 and
//! 64 bits, so these hold their bits in `i32` and `i64`.

use std::ops::Range;

use qmote_format::DType::{self, I16, I32, I64};

use super::{Dim, Graph, Id, Op, State, Tensor, volume};
use crate::error::{Result, bail, ensure};

/// An instruction of `front_end`, with those of its parameters that are no sizes.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Window {
        shift: u32,
    },
    AutoScale {
        skips_lowest: bool,
    },
    Energy(Range<usize>),
    FilterBank,
    SquareRoot,
    SubtractNoise(Smoothing),
    Pcan {
        shift: u32,
    },
    /// With a range, it gives bytes.
    Log {
        shift: u32,
        scale: u32,
        range: u32,
    },
}

/// The parameters of these names of `SubtractNoise`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Smoothing {
    pub shares: [[u32; 2]; 2],
    pub least: u32,
    pub share_bits: u32,
    pub noise_bits: u32,
    pub clamps: bool,
}

impl Graph {
    /// A stage that keeps the shape of its first input. Each input has its type beside it.
    fn stage(&mut self, stage: Stage, inputs: &[(Id, DType)], gives: DType) -> Result<Id> {
        let typed = inputs.iter().map(|&(x, element)| self.expect(x, &[element]).map(|_| x));
        let inputs = typed.collect::<Result<Vec<_>>>()?;
        self.add(Op::FrontEnd(stage), &inputs, gives, self[inputs[0]].shape.clone())
    }

    /// The length of a vector, which must be fixed.
    pub fn fixed_length(&self, x: Id) -> Result<usize> {
        match self[x].fixed_shape().as_deref() {
            Some(&[length]) => Ok(length),
            _ => bail!("it takes a vector of a fixed length, not {:?}", self[x].shape),
        }
    }

    pub fn integer_window(&mut self, x: Id, window: Id, shift: u32) -> Result<Id> {
        let (length, last) = (self.fixed_length(window)?, self[x].shape.last().cloned());
        self.unify(&last.unwrap_or(1.into()), &length.into())?;
        self.stage(Stage::Window { shift }, &[(x, I16), (window, I16)], I16)
    }

    /// The scaled values, and their shift.
    pub fn auto_scale(&mut self, x: Id, skips_lowest: bool) -> Result<[Id; 2]> {
        let y = self.stage(Stage::AutoScale { skips_lowest }, &[(x, I16)], I16)?;
        Ok([y, self.add(Op::Second, &[y], I32, Vec::new())?])
    }

    pub fn energy(&mut self, x: Id, bins: Range<usize>) -> Result<Id> {
        let (length, _) = (self.fixed_length(x)? / 2, self.expect(x, &[I16])?);
        ensure!(
            bins.start <= bins.end && bins.end <= length,
            "it has no bins {bins:?} of {length}"
        );
        self.add(Op::FrontEnd(Stage::Energy(bins)), &[x], I32, vec![length.into()])
    }

    /// A slope is its first bin, and for each bin its weights in two channels.
    pub fn filter_bank(&mut self, x: Id, slopes: &[(usize, Vec<[i16; 2]>)]) -> Result<Id> {
        let (length, _) = (self.fixed_length(x)?, self.expect(x, &[I32])?);
        ensure!(slopes.len() > 1, "it needs a channel");
        let (mut places, mut weights) = (Vec::new(), Vec::new());
        for (first, all) in slopes {
            // Converters pad a slope with zeros, even past the last bin.
            let start = all.iter().take_while(|&&it| it == [0; 2]).count();
            let end = all.iter().rposition(|&it| it != [0; 2]).map_or(start, |last| last + 1);
            let bins = if start < end { first + start..first + end } else { 0..0 };
            ensure!(bins.end <= length, "it has no bins {bins:?} of {length}");
            ensure!(
                all.as_flattened().iter().all(|&it| it >= 0),
                Unsupported,
                "a weight is negative"
            );
            places.extend([bins.start as i32, bins.len() as i32]);
            weights.extend(all[start..end].as_flattened());
        }
        let places = self.constant(Tensor::vector(&places))?;
        let inputs = [x, places, self.constant(Tensor::vector::<i16>(&weights))?];
        self.add(Op::FrontEnd(Stage::FilterBank), &inputs, I64, vec![(slopes.len() - 1).into()])
    }

    pub fn integer_root(&mut self, x: Id, shift: Id) -> Result<Id> {
        let shift = self.reshape(shift, Vec::new())?;
        self.stage(Stage::SquareRoot, &[(x, I64), (shift, I32)], I32)
    }

    /// What is left of the signal, and the estimate of its noise, which is a state.
    pub fn subtract_noise(&mut self, x: Id, smoothing: Smoothing) -> Result<[Id; 2]> {
        let shape = vec![Dim::from(self.fixed_length(x)?)];
        let current = self.add(Op::Input, &[], I32, shape.clone())?;
        let y = self.stage(Stage::SubtractNoise(smoothing), &[(x, I32), (current, I32)], I32)?;
        let next = self.add(Op::Second, &[y], I32, shape)?;
        self.states.push(State { current, next, initial: Default::default() });
        Ok([y, next])
    }

    pub fn pcan(&mut self, [x, noise, gains]: [Id; 3], shift: u32) -> Result<Id> {
        self.unify(&volume(&self[x].shape), &volume(&self[noise].shape))?;
        ensure!(self.fixed_length(gains)? >= 125, "its table needs 125 gains");
        self.stage(Stage::Pcan { shift }, &[(x, I32), (noise, I32), (gains, I16)], I32)
    }

    /// It gives `i16`, or else the type of `bytes`, whose values span 0 to that range.
    pub fn integer_log(
        &mut self,
        x: Id,
        shift: u32,
        scale: u32,
        bytes: Option<(DType, u32)>,
    ) -> Result<Id> {
        let (gives, range) = bytes.unwrap_or((I16, 0));
        let correction = |index: u8| {
            let fraction = f64::from(index) / 128.0;
            ((libm::log2(1.0 + fraction) - fraction) * 65_536.0).round() as i16
        };
        let corrections =
            self.constant(Tensor::vector(&Vec::from_iter((0..=128).map(correction))))?;
        self.stage(Stage::Log { shift, scale, range }, &[(x, I32), (corrections, I16)], gives)
    }
}
