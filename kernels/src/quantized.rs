//! Fixed-point arithmetic, and the operands of statically quantized layers, which go from 8-bit
//! values to 8-bit values without a float.
//!
//! The roundings are those of TensorFlow Lite Micro's reference kernels.

use bytemuck::{Pod, Zeroable};

use crate::{COLUMN_BLOCK, Int8Gemm, Window};

/// `a * b / 2^31`, with halves rounded up: the product of two fractions.
#[inline(always)]
pub const fn fraction_product(a: i32, b: i32) -> i32 {
    ((a as i64 * b as i64 + (1 << 30)) >> 31) as i32
}

/// `x / 2^shift`, with halves rounded away from zero. `shift` is taken modulo 32.
#[inline(always)]
pub const fn rounding_shift(x: i32, shift: u32) -> i32 {
    let half = 1_u32.wrapping_shl(shift) >> 1;
    let magnitude = (x.unsigned_abs() + half).wrapping_shr(shift) as i32;
    if x < 0 { magnitude.wrapping_neg() } else { magnitude }
}

/// `2 / (1 + x)` for a fraction `0 <= x < 1`, with 29 fractional bits, by Newton's method.
pub fn two_over_one_plus(x: i32) -> i32 {
    /// 48/17 and -32/17: the best straight line to start from.
    const START: [i32; 2] = [1_515_870_810, -1_010_580_540];
    let half_divisor = (x >> 1) + (1 << 30);
    (0..3).fold(START[0] + fraction_product(half_divisor, START[1]), |estimate, _| {
        let error = (1 << 29) - fraction_product(half_divisor, estimate);
        estimate + fraction_product(estimate, error) * 4
    })
}

/// `1 / x` for `x >= 1`, as a fraction and the power of two to divide that by.
pub fn reciprocal(x: u32) -> (i32, u32) {
    let power = (x | 1).ilog2();
    let above_one = (x << (31 - power)) as i32 & i32::MAX;
    (two_over_one_plus(above_one).saturating_mul(2), power)
}

/// `1 / sqrt(x)` as a fraction and the power of two to divide that by. It takes 0 for 1.
pub fn inverse_sqrt(x: u64) -> (i32, u32) {
    /// `sqrt(1/2)`.
    const ROOT_HALF: i32 = 1_518_500_250;
    if x <= 1 {
        return (i32::MAX, 0);
    }
    // A power of four brings `x` to 28 or 29 bits. Newton's method has 3 bits before the point.
    let pairs = (x.ilog2() as i32 - 27).div_euclid(2);
    let normal = if pairs < 0 { x << (-2 * pairs) } else { x >> (2 * pairs) } as i32;
    let half = rounding_shift(normal >> 1, 1);
    let root = (0..5).fold(1 << 28, |root, _| {
        let cube = fraction_product(fraction_product(root, root), root).saturating_mul(64);
        (fraction_product(3 << 27, root) - fraction_product(half, cube)).saturating_mul(8)
    });
    let (root, power) = (fraction_product(root, ROOT_HALF), 11 + pairs);
    (root << (-power).max(0), power.max(0) as u32)
}

/// Multiplies by `2^left * fraction / 2^31 / 2^right`, and rounds after each of the two divisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Multiplier {
    /// Not negative.
    pub fraction: i32,
    /// Below 32. The shift wraps.
    pub left: u16,
    /// Below 32.
    pub right: u16,
}

impl Multiplier {
    /// With a shift to the left if `shift` is positive, and else to the right.
    #[inline(always)]
    pub const fn new(fraction: i32, shift: i8) -> Self {
        let (left, right) = if shift > 0 { (shift, 0) } else { (0, shift.wrapping_neg()) };
        Self { fraction, left: left as u16, right: right as u16 }
    }

    /// The product with `x`.
    #[inline(always)]
    pub const fn apply(self, x: i32) -> i32 {
        let product = fraction_product(x.wrapping_shl(self.left as u32), self.fraction);
        rounding_shift(product, self.right as u32)
    }

    /// [`apply`](Self::apply), but where the shift would wrap, the result is far past every 16-bit
    /// value on the side of `x`.
    #[inline(always)]
    pub fn saturating(self, x: i32) -> i32 {
        let limit = i32::MAX.wrapping_shr(self.left.into());
        self.apply(x.min(limit).max(!limit))
    }
}

/// Turns a number of steps into a quantized value: it adds the zero point, then clamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct OutputStage {
    /// The zero point.
    pub zero: i16,
    /// The lowest value.
    pub low: i8,
    /// The highest value, which is not below the lowest.
    pub high: i8,
}

impl OutputStage {
    /// The lowest and the highest value, each less the zero point, and then the zero point.
    #[inline(always)]
    pub fn steps(self) -> [i32; 3] {
        let zero = i32::from(self.zero);
        [i32::from(self.low) - zero, i32::from(self.high) - zero, zero]
    }

    /// The value that lies `steps` above the zero point.
    #[inline(always)]
    pub fn apply(self, steps: i32) -> i8 {
        let [low, high, zero] = self.steps();
        (steps.max(low).min(high) + zero) as i8
    }
}

/// Requantizes each column's accumulator. Per-column slices are padded to a multiple of
/// [`COLUMN_BLOCK`], and all are as long.
#[derive(Clone, Copy, Debug)]
pub struct Requantization<'a> {
    bias: &'a [i32],
    fractions: &'a [i32],
    shifts: &'a [i8],
    output_stage: OutputStage,
}

impl<'a> Requantization<'a> {
    /// `None` if a slice is too short for `columns`. `fractions` and `shifts` are the arguments of
    /// [`Multiplier::new`].
    #[inline]
    pub fn new(
        columns: usize,
        [bias, fractions]: [&'a [i32]; 2],
        shifts: &'a [i8],
        output_stage: OutputStage,
    ) -> Option<Self> {
        let padded = ..columns.checked_next_multiple_of(COLUMN_BLOCK)?;
        let (bias, fractions) = (bias.get(padded)?, fractions.get(padded)?);
        Some(Self { bias, fractions, shifts: shifts.get(padded)?, output_stage })
    }

    /// What is added to each sum first, modulo 2^32.
    #[inline(always)]
    pub fn bias(&self) -> &'a [i32] {
        self.bias
    }

    /// The fraction of each column's [`Multiplier`].
    #[inline(always)]
    pub fn fractions(&self) -> &'a [i32] {
        self.fractions
    }

    /// The shift of each column's [`Multiplier`], from -31 to 30.
    #[inline(always)]
    pub fn shifts(&self) -> &'a [i8] {
        self.shifts
    }

    /// The last step.
    #[inline(always)]
    pub fn output_stage(&self) -> OutputStage {
        self.output_stage
    }

    /// The same without its first `count` columns, a multiple of [`COLUMN_BLOCK`].
    #[inline]
    pub fn skip_columns(&self, count: usize) -> Option<Self> {
        let (bias, fractions) = (self.bias.get(count..)?, self.fractions.get(count..)?);
        Some(Self {
            bias,
            fractions,
            shifts: self.shifts.get(count..)?,
            output_stage: self.output_stage,
        })
    }
}

/// An integer [`Int8Gemm`] whose accumulators are requantized.
#[derive(Clone, Copy, Debug)]
pub struct QGemm<'a> {
    gemm: Int8Gemm<'a>,
    requantization: Requantization<'a>,
}

impl<'a> QGemm<'a> {
    /// `None` unless `gemm` has no scaling, symmetric weights and one zero point for all rows, and
    /// `requantization` covers its columns.
    #[inline]
    pub fn new(gemm: Int8Gemm<'a>, requantization: Requantization<'a>) -> Option<Self> {
        let fits = gemm.scaling().is_none()
            && gemm.weights().zeros.is_none()
            && gemm.zeros().0.len() == 1
            && gemm.weights().columns <= requantization.bias.len();
        fits.then_some(Self { gemm, requantization })
    }

    /// The GEMM.
    #[inline(always)]
    pub fn gemm(&self) -> &Int8Gemm<'a> {
        &self.gemm
    }

    /// The zero point of every row.
    #[inline(always)]
    pub fn zero(&self) -> i8 {
        self.gemm.zeros().0.first().copied().unwrap_or(0)
    }

    /// What follows it.
    #[inline(always)]
    pub fn requantization(&self) -> &Requantization<'a> {
        &self.requantization
    }
}

/// A [`QGemm`] whose rows are the windows of images.
///
/// Kernels index it without checks, so it exists only once every slice was seen to be long enough.
#[derive(Clone, Copy, Debug)]
pub struct QConv<'a> {
    window: &'a Window,
    input: &'a [i8],
    padding: i8,
    layer: &'a QGemm<'a>,
}

impl<'a> QConv<'a> {
    /// `None` if `input` is too short, or `layer` is not as deep as a window. Its rows are ignored.
    #[inline]
    pub fn new(
        window: &'a Window,
        input: &'a [i8],
        padding: i8,
        layer: &'a QGemm<'a>,
    ) -> Option<Self> {
        let fits = window.down.is_sound()
            && window.across.is_sound()
            && window.channels > 0
            && input.len() >= window.input_shape().into_iter().try_fold(1, usize::checked_mul)?
            && layer.gemm.lhs().columns() == window.depth()?;
        fits.then_some(Self { window, input, padding, layer })
    }

    /// The geometry, which is sound and has a channel.
    #[inline(always)]
    pub fn window(&self) -> &'a Window {
        self.window
    }

    /// The images.
    #[inline(always)]
    pub fn input(&self) -> &'a [i8] {
        self.input
    }

    /// The value that surrounds them.
    #[inline(always)]
    pub fn padding(&self) -> i8 {
        self.padding
    }

    /// What is done to each window.
    #[inline(always)]
    pub fn layer(&self) -> &'a QGemm<'a> {
        self.layer
    }
}

/// `sum((input - zero) * weight)` over the taps of each window that fall on the image, for each
/// channel by itself, requantized.
///
/// Kernels index it without checks, so it exists only once every slice was seen to be long enough.
#[derive(Clone, Copy, Debug)]
pub struct QDepthwise<'a> {
    window: Window,
    operands: [&'a [i8]; 2],
    zero: i8,
    requantization: Requantization<'a>,
}

impl<'a> QDepthwise<'a> {
    /// Of images, and weights of `[taps, channels]`; `None` if a slice is too short.
    #[inline]
    pub fn new(
        window: Window,
        [input, weights]: [&'a [i8]; 2],
        zero: i8,
        requantization: Requantization<'a>,
    ) -> Option<Self> {
        let fits = window.down.is_sound()
            && window.across.is_sound()
            && input.len() >= window.input_shape().into_iter().try_fold(1, usize::checked_mul)?
            && weights.len() >= window.depth()?
            && (1..=requantization.bias.len()).contains(&window.channels);
        fits.then_some(Self { window, operands: [input, weights], zero, requantization })
    }

    /// The geometry, which is sound and has a channel.
    #[inline(always)]
    pub fn window(&self) -> &Window {
        &self.window
    }

    /// The images and the weights.
    #[inline(always)]
    pub fn operands(&self) -> [&'a [i8]; 2] {
        self.operands
    }

    /// The zero point of the images.
    #[inline(always)]
    pub fn zero(&self) -> i8 {
        self.zero
    }

    /// What follows the accumulators.
    #[inline(always)]
    pub fn requantization(&self) -> &Requantization<'a> {
        &self.requantization
    }

    /// Each line of `output`, as far as it has whole ones, with its image and its index in that.
    #[inline(always)]
    pub fn lines<'o>(
        &self,
        mut output: &'o mut [i8],
    ) -> impl Iterator<Item = ([usize; 2], &'o mut [i8])> + use<'o> {
        let Window { batch, down, across, channels } = self.window;
        let (length, mut next) = (across.output.saturating_mul(channels), [0, 0]);
        core::iter::from_fn(move || {
            let [item, y] = next;
            (item < batch && y < down.output && length > 0).then_some(())?;
            next = if y + 1 < down.output { [item, y + 1] } else { [item + 1, 0] };
            Some(([item, y], output.split_off_mut(..length)?))
        })
    }
}

/// How two values with scales of their own become one. Each, less its zero point, is brought to a
/// common scale by its multiplier; they are combined; and the result is requantized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct QPair {
    /// Of the left and of the right value. Both are within `i8`.
    pub zeros: [i16; 2],
    /// Of the left and of the right value.
    pub inputs: [Multiplier; 2],
    /// Of the result.
    pub output: Multiplier,
    /// The last step.
    pub output_stage: OutputStage,
}

impl QPair {
    /// Two values, each less its zero point.
    #[inline(always)]
    pub fn centred(&self, left: i8, right: i8) -> [i32; 2] {
        [i32::from(left) - i32::from(self.zeros[0]), i32::from(right) - i32::from(self.zeros[1])]
    }

    /// Two values at the common scale.
    #[inline(always)]
    pub fn scaled(&self, left: i8, right: i8) -> [i32; 2] {
        let [left, right] = self.centred(left, right);
        [self.inputs[0].apply(left), self.inputs[1].apply(right)]
    }

    /// Requantizes a result.
    #[inline(always)]
    pub fn requantize(&self, result: i32) -> i8 {
        self.output_stage.apply(self.output.apply(result))
    }
}
