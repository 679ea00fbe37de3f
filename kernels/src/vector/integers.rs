//! What an instruction set supplies for statically quantized layers.

use bytemuck::Pod;

use crate::quantized::{Multiplier, OutputStage, Requantization};

/// An instruction set's integer arithmetic on 8 or 16 lanes. All of it wraps.
pub trait Integers: Copy {
    /// The number of lanes.
    const LANES: usize = size_of::<Self::Bytes>();
    /// Bytes. They lie in memory at any alignment.
    type Bytes: Pod;
    /// 32-bit integers.
    type Ints: Pod;
    /// Values less a zero point, in the form that [`product`](Self::product) takes.
    type Small: Copy;
    /// A [`Multiplier`] for each lane.
    type Scales: Copy;

    /// `value` in every lane.
    fn same(self, value: i32) -> Self::Ints;
    /// `input - zero`.
    fn centred(self, inputs: Self::Bytes, zero: i8) -> Self::Small;
    /// The same values in 32 bits.
    fn widened(self, centred: Self::Small) -> Self::Ints;
    /// `a * b`.
    fn product(self, a: Self::Small, b: Self::Small) -> Self::Ints;
    /// `a + b`.
    fn plus(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// `a - b`.
    fn minus(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// `a * b`.
    fn times(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// The larger.
    fn larger(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// The smaller.
    fn smaller(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// The first choice in each lane where `x < bound`, and else the second.
    fn if_below(self, x: Self::Bytes, bound: i8, choices: [Self::Bytes; 2]) -> Self::Bytes;
    /// From each lane's fraction, left shift and right shift.
    fn scales(self, parts: [Self::Ints; 3]) -> Self::Scales;
    /// [`Multiplier::apply`].
    fn scale(self, x: Self::Ints, scales: &Self::Scales) -> Self::Ints;
    /// Whether [`finish`](Self::finish) can take a shorter way with these.
    fn has_shortcut(self, scales: &Self::Scales, stage: OutputStage) -> bool;
    /// [`scale`](Self::scale) and then [`OutputStage::apply`], for vectors of one layer.
    fn finish<const N: usize>(
        self,
        acc: [Self::Ints; N],
        terms: [&Terms<Self>; N],
    ) -> [Self::Bytes; N];

    /// Stores the first `width` lanes, which are not all.
    ///
    /// # Safety
    ///
    /// `target` is writable for them.
    #[inline(always)]
    unsafe fn store_part(self, outputs: Self::Bytes, width: usize, target: *mut i8) {
        // SAFETY: the same bytes are written.
        unsafe { store_part(outputs, width, target) }
    }

    /// [`scales`](Self::scales) of one multiplier.
    #[inline(always)]
    fn same_scales(self, Multiplier { fraction, left, right }: Multiplier) -> Self::Scales {
        self.scales([
            self.same(fraction),
            self.same((left % 32).into()),
            self.same((right % 32).into()),
        ])
    }
}

/// What requantizes a vector of accumulators that hold their bias.
#[derive(Clone, Copy)]
pub struct Terms<I: Integers> {
    /// The multipliers.
    pub scales: I::Scales,
    /// The last step.
    pub stage: OutputStage,
    /// See [`Integers::has_shortcut`].
    pub has_shortcut: bool,
}

impl<I: Integers> Terms<I> {
    /// Of these multipliers.
    #[inline(always)]
    pub fn new(isa: I, scales: I::Scales, stage: OutputStage) -> Self {
        Self { scales, stage, has_shortcut: isa.has_shortcut(&scales, stage) }
    }

    /// From the arguments of [`Multiplier::new`].
    #[inline(always)]
    pub fn of_parts(isa: I, fractions: I::Ints, shifts: I::Bytes, stage: OutputStage) -> Self {
        let shifts = isa.widened(isa.centred(shifts, 0));
        let left = isa.larger(shifts, isa.same(0));
        Self::new(isa, isa.scales([fractions, left, isa.minus(left, shifts)]), stage)
    }

    /// The bias and the terms of the vector from column `first` on.
    ///
    /// # Safety
    ///
    /// `by` has a whole vector there, with its padding.
    #[inline(always)]
    pub unsafe fn of_columns(isa: I, by: &Requantization, first: usize) -> (I::Ints, Self) {
        // SAFETY: each of the three slices has a whole vector from `first` on.
        unsafe {
            let (fractions, shifts) = (lanes(by.fractions(), first), lanes(by.shifts(), first));
            (lanes(by.bias(), first), Self::of_parts(isa, fractions, shifts, by.output_stage()))
        }
    }
}

/// The vector that lies in `values` from `first` on.
///
/// # Safety
///
/// It lies there whole.
#[inline(always)]
pub unsafe fn lanes<Vector: Pod, T: Pod>(values: &[T], first: usize) -> Vector {
    // SAFETY: any bits are a vector.
    unsafe { values.as_ptr().add(first).cast::<Vector>().read_unaligned() }
}

/// Stores the first `width` of 8 or 16 bytes, which are not all. A call of `memcpy` would spill
/// every register.
///
/// # Safety
///
/// `target` is writable for them.
#[inline(always)]
pub unsafe fn store_part<B: Pod>(bytes: B, width: usize, mut target: *mut i8) {
    let halves: &[[u8; 8]] = bytemuck::cast_slice(core::slice::from_ref(&bytes));
    let mut rest = u64::from_le_bytes(halves[0]);
    // SAFETY: the pieces add up to `width`.
    unsafe {
        if width & 8 != 0 {
            target.cast::<u64>().write_unaligned(rest);
            (rest, target) = (u64::from_le_bytes(halves[halves.len() - 1]), target.add(8));
        }
        if width & 7 != 0 {
            if width & 4 != 0 {
                target.cast::<u32>().write_unaligned(rest as u32);
                (rest, target) = (rest >> 32, target.add(4));
            }
            if width & 2 != 0 {
                target.cast::<u16>().write_unaligned(rest as u16);
                (rest, target) = (rest >> 16, target.add(2));
            }
            if width & 1 != 0 {
                target.write(rest as i8);
            }
        }
    }
}
