//! Builders of Fourier transforms.

use std::f64::consts::{PI, TAU};

use qmote_format::DType::{F32, I16, I32};

use super::{Binary, Dim, Graph, Id, Op, Tensor, volume};
use crate::error::{Result, bail, ensure};

/// The longest signal. Its twiddles are in the packed file.
const LONGEST: usize = 1 << 24;

/// A transform as the instructions have it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fft {
    /// Of the signal. That of a real one is even.
    pub length: usize,
    pub is_real: bool,
    pub is_inverse: bool,
}

impl Fft {
    /// The number of complex points that it transforms.
    pub fn points(self) -> usize {
        self.length >> u32::from(self.is_real)
    }

    /// The values of a signal, and those of its spectrum.
    fn values(self) -> [usize; 2] {
        [2 * self.points(), 2 * (self.points() + usize::from(self.is_real))]
    }

    /// The cosine and the sine of each.
    fn twiddles(self) -> impl Iterator<Item = f64> {
        let (points, sign) = (self.points(), if self.is_inverse { 1.0 } else { -1.0 });
        let stages = (0..points).map(move |k| TAU * k as f64 / points as f64);
        let halves = (1..=points / 2).map(move |k| PI * (k as f64 / points as f64 + 0.5));
        let angles = stages.chain(halves.filter(move |_| self.is_real)).map(move |it| sign * it);
        angles.flat_map(|angle| [libm::cos(angle), libm::sin(angle)])
    }
}

impl Graph {
    /// Along the last axis, in which a complex value is two elements. Zeros fill up a short one.
    pub fn fft(&mut self, x: Id, fft: Fft) -> Result<Id> {
        let Fft { length, is_real, is_inverse } = fft;
        ensure!(length <= LONGEST, TooLarge, "its length is above {LONGEST}, the limit");
        ensure!(length > 0, "its length must be positive");
        ensure!(!is_real || length % 2 == 0, "its length must be even, not {length}");
        let [takes, gives] = [is_inverse, !is_inverse].map(|side| fft.values()[usize::from(side)]);
        let mut shape = self[x].shape.clone();
        let Some(given) = shape.pop() else { bail!("its input needs an axis") };
        self.require_at_most(&given, &takes.into(), || format!("{given} <= {takes}, for an FFT"))?;
        shape.push(gives.into());

        let element = self.expect(x, &[F32, I16, I32])?;
        self.allowance.spend(16 * length as u64)?;
        let fixed = |one: f64| fft.twiddles().map(move |part| (0.5 + one * part).floor());
        let twiddles = match element {
            I16 => Tensor::vector(&Vec::from_iter(fixed(i16::MAX.into()).map(|it| it as i16))),
            I32 => Tensor::vector(&Vec::from_iter(fixed(i32::MAX.into()).map(|it| it as i32))),
            _ => Tensor::vector(&Vec::from_iter(fft.twiddles().map(|it| it as f32))),
        };
        let twiddles = self.constant(twiddles)?;
        self.add(Op::Fft(fft), &[x, twiddles], element, shape)
    }

    /// The transform of floats along the last axis but one, which is cut or filled up as `length`
    /// needs. The last axis has a real part, and perhaps an imaginary one. An inverse divides by the
    /// length. Here `is_real` says that the spectrum has only one side, and any length will do.
    pub fn dft(&mut self, x: Id, fft: Fft) -> Result<Id> {
        let Fft { length, is_real, is_inverse } = fft;
        let (axis, bins) = (self.rank(x).saturating_sub(2), length / 2 + 1);
        let parts = self[x].shape.get(axis + 1).and_then(|it| it.fixed());
        let Some(parts @ (1 | 2)) = parts else {
            bail!("its input needs a last axis of 1 or 2, after another: not {:?}", self[x].shape);
        };
        ensure!(length > 0, "its length must be positive");
        ensure!(
            !is_real || (parts == 2) == is_inverse,
            "with one side, its signal must be real and its spectrum complex"
        );
        if is_real && length % 2 == 1 {
            let x = if is_inverse { self.both_sides(x, bins)? } else { x };
            let y = self.dft(x, Fft { is_real: false, ..fft })?;
            return if is_inverse {
                self.slice(y, axis + 1, 0, 1)
            } else {
                self.slice(y, axis, 0, bins)
            };
        }

        let wanted = Dim::from(if is_real && is_inverse { bins } else { length });
        let x = self.slice(x, axis, 0, self.least(&self[x].shape[axis], &wanted))?;
        let x = if is_real { x } else { self.fit(x, axis + 1, 2)? };
        let outer = self[x].shape[..axis].to_vec();
        let rows = self.reshape(x, [&outer[..], &[volume(&self[x].shape[axis..])]].concat())?;
        let y = self.fft(rows, fft)?;
        let y = if is_inverse { self.with_float(Binary::Div, y, length as f32)? } else { y };
        let inner = match (is_real, is_inverse) {
            (true, true) => [length, 1],
            (true, false) => [bins, 2],
            (false, _) => [length, 2],
        };
        self.reshape(y, [&outer[..], &inner.map(Dim::from)].concat())
    }

    /// [`dft`](Self::dft) along any axis.
    pub fn dft_along(&mut self, x: Id, axis: usize, fft: Fft) -> Result<Id> {
        ensure!(axis + 1 < self.rank(x), "the last axis holds the parts of a value, not a signal");
        let place = self.rank(x) - 2;
        if fft.length == 1 && !fft.is_real && self[x].shape[place + 1].is(2) {
            return self.fit(x, axis, 1);
        }
        let y = self.swap_axes(x, axis, place).and_then(|it| self.dft(it, fft))?;
        self.swap_axes(y, axis, place)
    }

    /// The whole spectrum of a real signal of odd length, from its first `bins`.
    fn both_sides(&mut self, x: Id, bins: usize) -> Result<Id> {
        let axis = self.rank(x) - 2;
        let (x, signs) = (self.fit(x, axis, bins)?, self.constant(Tensor::vector(&[1_f32, -1.0]))?);
        let mirrored = self.stride(x, axis, [bins - 1; 2].map(Dim::from), -1)?;
        let conjugates = self.binary(Binary::Mul, mirrored, signs)?;
        self.concat(&[x, conjugates], axis)
    }
}
