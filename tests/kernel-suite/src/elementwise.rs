//! Checks of the kernels that make one pass over a slice.

use alloc::vec;

use half::f16;
use qmote_kernels::functions::{self, Function};
use qmote_kernels::pairwise::{self, Pairwise, PairwiseId};
use qmote_kernels::{Kernels, Operand, Portable, Quantization};

use crate::{Draw, accuracy, agrees, same};

const LONGEST: usize = 600;

/// Checks [`Kernels::range`].
pub fn range_finds_the_extremes_and_any_nan(kernels: impl Kernels, draw: &mut Draw) {
    let length = draw.size(LONGEST);
    let (spread, centre) = (draw.pick(&[0.0, 1e-30, 1.0, 1e30]), draw.pick(&[-0.0, 5.0, -5.0]));
    let mut values = draw.many(length, |draw| (draw.bell() + centre) * spread);
    if length > 0 && draw.bool() {
        let odd = draw.pick(&[f32::NAN, f32::INFINITY, f32::MAX, 0.0]);
        values[draw.usize(..length)] = if draw.bool() { odd } else { -odd };
    }
    let got = kernels.range(&draw.guard(&values));

    let low = values.iter().copied().fold(f32::INFINITY, f32::min) + 0.0;
    let high = values.iter().copied().fold(f32::NEG_INFINITY, f32::max) + 0.0;
    let want = if values.iter().any(|value| value.is_nan()) { [f32::NAN; 2] } else { [low, high] };
    assert!(same(got.low, want[0]) && same(got.high, want[1]), "{got:?}, not {want:?}");
}

/// Checks [`Kernels::quantize`], mostly on values at and beside ties.
pub fn quantizer_divides_and_rounds_ties_to_even(kernels: impl Kernels, draw: &mut Draw) {
    let ordinary = (draw.f32() + 0.01) * draw.pick(&[1e-30, 1e-3, 1.0, 1e30]);
    let scale = draw.pick(&[ordinary, ordinary, ordinary, -ordinary, 7.0, 0.5, 3e-38, 2e38]);
    let (length, zero, rarity) = (draw.size(LONGEST), draw.i8(..), draw.pick(&[1, 4, 200]));
    let values = draw.many(length, |draw| {
        let steps = draw.i32(-130..130) as f32 - f32::from(zero);
        if !draw.one_in(rarity) {
            return (steps + draw.f32()) * scale;
        }
        let tie = ((steps + 0.5) * scale).clamp(f32::MIN, f32::MAX);
        let near = [tie, tie.next_up(), tie.next_down(), tie.next_up().next_up()];
        let far = [0.0, -0.0, 4e9 * scale, -7e4 * scale, f32::INFINITY, f32::NEG_INFINITY];
        if draw.one_in(8) { draw.pick(&far) } else { draw.pick(&near) }
    });
    let mut quantized = draw.guard(&vec![0; length]);
    kernels.quantize(&draw.guard(&values), Quantization { scale, zero }, &mut quantized);

    for (&value, &quantized) in values.iter().zip(quantized.iter()) {
        let want = (libm::roundevenf(value / scale) + f32::from(zero)).clamp(-128.0, 127.0);
        let right = agrees(quantized.into(), want + 0.0, &[value]);
        assert!(right, "{value:e} / {scale:e} + {zero} gave {quantized}, not {want}");
    }
}

/// Checks [`Kernels::map`] for every function.
pub fn functions_are_accurate_and_give_the_portable_bits(kernels: impl Kernels, draw: &mut Draw) {
    fn check<F: Function>(kernels: impl Kernels, draw: &mut Draw) {
        let (length, tame) = (draw.size(100), draw.bool());
        let inputs =
            draw.many(length, |draw| if tame { draw.bell() * 3.0 } else { draw.any_float() });
        let (mut got, mut want) = (draw.guard(&inputs), inputs.clone());
        F::apply(kernels, accuracy::parameters(F::ID), &mut got);
        F::apply(Portable, accuracy::parameters(F::ID), &mut want);
        for ((&x, &got), &want) in inputs.iter().zip(got.iter()).zip(&want) {
            let error = accuracy::ulp_error(F::ID, x, want);
            assert!(error <= accuracy::ulp_bound(F::ID, x), "{:?}({x:e}): {error} ULP", F::ID);
            let right = agrees(got, want, &[x]) || accuracy::reference(F::ID, x).is_none();
            assert!(right, "{:?}({x:e}) gave {got:e}, not {want:e}", F::ID);
        }
    }
    macro_rules! check_each {
        ($($name:ident)*) => { $(check::<functions::$name>(kernels, draw);)* };
    }
    qmote_kernels::with_functions!(check_each);
}

/// Checks [`Kernels::combine`] for every operation.
pub fn pairwise_operations_are_ieee(kernels: impl Kernels, draw: &mut Draw) {
    fn check<P: Pairwise>(kernels: impl Kernels, draw: &mut Draw) {
        let (length, constant) = (draw.size(100), draw.bool().then(|| draw.any_float()));
        let left = draw.many(length, Draw::any_float);
        let right = draw.many(length, |draw| constant.unwrap_or_else(|| draw.any_float()));
        let (mut got, right) = (draw.guard(&left), draw.guard(&right));
        kernels.combine::<P>(&mut got, constant.map_or(Operand::Each(&right), Operand::Same));
        for ((&a, &b), &got) in left.iter().zip(right.iter()).zip(got.iter()) {
            let want = match P::ID {
                PairwiseId::Add => a + b,
                PairwiseId::Sub => a - b,
                PairwiseId::SubFrom => b - a,
                PairwiseId::Mul => a * b,
                PairwiseId::Div => a / b,
                PairwiseId::DivInto => b / a,
                PairwiseId::Min | PairwiseId::Max if a.is_nan() || b.is_nan() => f32::NAN,
                PairwiseId::Min => a.min(b) + 0.0,
                PairwiseId::Max => a.max(b) + 0.0,
                PairwiseId::PRelu if a < 0.0 => a * b,
                PairwiseId::PRelu => a,
                PairwiseId::Equal => (a == b).into(),
                PairwiseId::Less => (a < b).into(),
                PairwiseId::LessOrEqual => (a <= b).into(),
            };
            assert!(agrees(got, want, &[a, b]), "{:?}({a:e}, {b:e}) gave {got:e}", P::ID);
        }
    }
    macro_rules! check_each {
        ($($name:ident)*) => { $(check::<pairwise::$name>(kernels, draw);)* };
    }
    qmote_kernels::with_pairwise!(check_each);
}

/// Checks [`Kernels::sum`] and [`Kernels::sum_of_squares`].
pub fn sums_have_one_order(kernels: impl Kernels, draw: &mut Draw) {
    /// The sum of every `stride`-th term from `first` on.
    fn tree(terms: &[f32], first: usize, stride: usize) -> f32 {
        if stride == 16 {
            return terms.iter().skip(first).step_by(16).fold(0.0, |sum, term| sum + term);
        }
        tree(terms, first, stride * 2) + tree(terms, first + stride, stride * 2)
    }
    let length = draw.size(LONGEST);
    let values = draw.many(length, |draw| draw.bell() * draw.pick(&[-0.0, 1.0, 1000.0]));
    let squares: vec::Vec<f32> = values.iter().map(|value| value * value).collect();
    let guarded = draw.guard(&values);
    assert_eq!(kernels.sum(&guarded).to_bits(), tree(&values, 0, 1).to_bits());
    assert_eq!(kernels.sum_of_squares(&guarded).to_bits(), tree(&squares, 0, 1).to_bits());
}

/// Checks [`Kernels::widen`] and [`Kernels::narrow`].
pub fn f16_conversions_round_to_nearest_even(kernels: impl Kernels, draw: &mut Draw) {
    /// The value of a finite f16, or what infinity's bits would be worth if they were finite.
    fn magnitude(bits: u16) -> f32 {
        let (exponent, fraction) = (i32::from(bits >> 10), f32::from(bits & 1023));
        let leading = if exponent == 0 { 0.0 } else { 1024.0 };
        libm::scalbnf(leading + fraction, exponent.max(1) - 25)
    }
    const INFINITY: u16 = 0x7c00;
    let length = draw.size(LONGEST);
    let cases = draw.many(length, |draw| {
        let below =
            if draw.one_in(8) { draw.pick(&[0, 1023, INFINITY - 1]) } else { draw.u16(..INFINITY) };
        let tie = (magnitude(below) + magnitude(below + 1)) / 2.0;
        let (value, bits) = draw.pick(&[
            (magnitude(below), below),
            (tie.next_down(), below),
            (tie, below + (below & 1)),
            (tie.next_up(), below + 1),
            (1e10, INFINITY),
            (f32::NAN, INFINITY + 512),
        ]);
        if draw.bool() { (value, bits) } else { (-value, bits | 0x8000) }
    });
    let (values, want): (vec::Vec<f32>, vec::Vec<u16>) = cases.into_iter().unzip();
    let mut halves = draw.guard(&vec![f16::ZERO; length]);
    let mut floats = draw.guard(&vec![0.0; length]);
    kernels.narrow(&draw.guard(&values), &mut halves);
    kernels.widen(&halves, &mut floats);

    for (((value, want), half), &float) in values.iter().zip(want).zip(&*halves).zip(&*floats) {
        if value.is_nan() {
            assert!(half.is_nan() && float.is_nan());
            continue;
        }
        assert_eq!(half.to_bits(), want, "{value:e}");
        let size = if want & 0x7fff == INFINITY { f32::INFINITY } else { magnitude(want & 0x7fff) };
        assert!(same(float, size.copysign(*value)), "{want:#x} widened to {float:e}");
    }
}
