//! Random sizes and values that favour the edges.

use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

use bytemuck::Pod;
use fastrand::Rng;

use crate::Guarded;

/// The source of one case. The seed reproduces it.
pub struct Draw {
    /// The seed, for messages.
    pub seed: u64,
    /// No GEMM has more multiply-adds than this.
    pub budget: usize,
    rng: Rng,
}

impl Draw {
    /// Starts the case of `seed`.
    pub fn new(seed: u64, budget: usize) -> Self {
        Self { seed, budget, rng: Rng::with_seed(seed) }
    }

    /// A size up to `most`. Every order of magnitude is as likely, and 0 occurs.
    pub fn size(&mut self, most: usize) -> usize {
        let bits = self.u32(1..=most.max(1).ilog2() + 1);
        let size = self.usize(..=most.min(1 << bits));
        if self.one_in(4) { size / 16 * 16 } else { size }
    }

    /// Rows, depth and columns of a GEMM within the budget.
    pub fn gemm_shape(&mut self) -> [usize; 3] {
        loop {
            let deepest = if self.one_in(8) { 40_000 } else { 1100 };
            let shape = [self.size(150), self.size(deepest), self.size(300)];
            let [rows, depth, columns] = shape.map(|size| size.max(1) as u64);
            let affordable = rows.max(4) * depth.max(8) * columns.max(16) <= self.budget as u64;
            if affordable && (!shape.contains(&0) || self.one_in(16)) {
                return shape;
            }
        }
    }

    /// True once in `times`.
    pub fn one_in(&mut self, times: u32) -> bool {
        self.u32(..times) == 0
    }

    /// One of `options`.
    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.usize(..options.len())]
    }

    /// A bell-shaped value with a standard deviation of about 1.
    pub fn bell(&mut self) -> f32 {
        (self.f32() + self.f32() + self.f32() - 1.5) * 2.0
    }

    /// Any float: special values, arbitrary bits, and ordinary magnitudes.
    pub fn any_float(&mut self) -> f32 {
        const SPECIAL: [f32; 10] = [
            0.0,
            0.5,
            1.0,
            2.5,
            1e-40,
            f32::MIN_POSITIVE,
            8388607.5,
            f32::MAX,
            f32::INFINITY,
            f32::NAN,
        ];
        match self.u8(..8) {
            0 => self.pick(&SPECIAL) * self.pick(&[1.0, -1.0]),
            1 | 2 => f32::from_bits(self.u32(..)),
            _ => self.bell() * self.pick(&[0.1, 1.0, 5.0, 50.0]),
        }
    }

    /// `length` values of `value`.
    pub fn many<T>(&mut self, length: usize, mut value: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..length).map(|_| value(self)).collect()
    }

    /// A copy of `values` with a guard page right before or right after it.
    pub fn guard<T: Pod>(&mut self, values: &[T]) -> Guarded<T> {
        Guarded::new(values, self.one_in(4))
    }
}

impl Deref for Draw {
    type Target = Rng;

    fn deref(&self) -> &Rng {
        &self.rng
    }
}

impl DerefMut for Draw {
    fn deref_mut(&mut self) -> &mut Rng {
        &mut self.rng
    }
}
