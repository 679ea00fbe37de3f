//! The dynamically quantized product, bit for bit, against the formula of the manual.

use qmote::Error;
use qmote_compiler::{Activations, Options, Target};
use qmote_model_tests::{assert_mentions, noise, pack, refusal, up_to};
use qmote_onnx_builder::Onnx;

/// A layer with `depth × columns` weights.
#[derive(Clone)]
struct Layer {
    weights: Vec<i32>,
    zeros: Vec<i32>,
    scales: Vec<f32>,
    bias: Vec<f32>,
    unsigned: bool,
}

impl Layer {
    fn uniform(depth: usize, columns: usize, weight: i32) -> Self {
        let (zeros, scales, bias) = (vec![0; columns], vec![1.0; columns], vec![0.0; columns]);
        Self { weights: vec![weight; depth * columns], zeros, scales, bias, unsigned: false }
    }

    fn random(depth: usize, columns: usize, unsigned: bool) -> Self {
        let mut random = fastrand::Rng::with_seed((depth * columns) as u64);
        let range = if unsigned { 0..256 } else { -128..128 };
        let mut codes = |count| (0..count).map(|_| random.i32(range.clone())).collect();
        let scales = noise(1, columns).iter().map(|value| value.abs() + 0.01).collect();
        let (weights, zeros) = (codes(depth * columns), codes(columns));
        Self { weights, zeros, scales, bias: noise(2, columns), unsigned }
    }

    fn depth(&self) -> usize {
        self.weights.len() / self.bias.len()
    }

    /// The constants, an input whose shape starts with `leading`, and no node yet.
    fn constants(&self, leading: &str) -> Onnx {
        let mut model = Onnx::new();
        model.input::<f32>("x", &format!("{leading}{}", self.depth())).output::<f32>("y");
        model.vector("scales", &self.scales).vector("bias", &self.bias);
        let matrix = [self.depth(), self.bias.len()];
        for (name, shape, codes) in
            [("w", &matrix[..], &self.weights), ("zeros", &matrix[1..], &self.zeros)]
        {
            let bytes: Vec<u8> = codes.iter().map(|&code| code as u8).collect();
            match self.unsigned {
                true => model.constant(name, shape, &bytes),
                false => model.constant::<i8>(name, shape, bytemuck::cast_slice(&bytes)),
            };
        }
        model
    }

    fn onnx(&self, leading: &str) -> Onnx {
        let mut model = self.constants(leading);
        model.node("y = com.microsoft.DynamicQuantizeMatMul(x, w, scales, zeros, bias)");
        model
    }

    fn expected(&self, x: &[f32]) -> Vec<f32> {
        let low = x.iter().copied().fold(0.0, f32::min);
        let high = x.iter().copied().fold(0.0, f32::max);
        let (scale, zero) = match (high - low) / 255.0 {
            scale if scale.is_normal() => {
                (scale, (-low / scale).clamp(0.0, 255.0).round_ties_even())
            }
            _ => (1.0, 0.0),
        };
        let code =
            |a: f32| (((a / scale).round_ties_even() + zero).clamp(0.0, 255.0) - zero) as i32;
        let columns = self.bias.len();
        let output = |row: &[f32], n: usize| {
            let column = self.weights[n..].iter().step_by(columns);
            let terms =
                row.iter().zip(column).map(|(&a, weight)| code(a) * (weight - self.zeros[n]));
            terms.sum::<i32>() as f32 * (scale * self.scales[n]) + self.bias[n]
        };
        x.chunks(self.depth()).flat_map(|row| (0..columns).map(move |n| output(row, n))).collect()
    }

    /// The result in every layout, which must be the expected one.
    #[track_caller]
    fn check(&self, x: &[f32]) -> Vec<f32> {
        let (shape, expected) = ([x.len() / self.depth(), self.depth()], self.expected(x));
        for target in [Target::Any, Target::CortexM4, Target::CortexM55] {
            let packed = pack(&self.onnx("n,"), &up_to(shape[0] + 1).target(target));
            assert_eq!(packed.run(&shape, x), expected, "{shape:?} for {target}");
        }
        expected
    }
}

#[test]
fn ragged_sizes_and_zero_points_of_either_sign_are_exact() {
    for (depth, columns) in [(1, 1), (7, 17), (64, 33), (131, 70)] {
        for (rows, unsigned) in [0, 1, 2, 3, 5, 7, 9, 17].into_iter().zip([true, false].repeat(4)) {
            Layer::random(depth, columns, unsigned).check(&noise(3, rows * depth));
        }
    }
}

#[test]
fn leading_dimensions_are_rows() {
    let layer = Layer::random(9, 5, false);
    for (leading, shape) in [("", &[9][..]), ("2,3,", &[2, 3, 9])] {
        let x = noise(4, shape.iter().product());
        let packed = pack(&layer.onnx(leading), &Options::default());
        assert_eq!(packed.run(shape, &x), layer.expected(&x));
        assert_eq!(packed.model().outputs().next().unwrap().dimensions().len(), shape.len());
    }
}

#[test]
fn per_row_activations_do_not_depend_on_the_batch() {
    let layer = Layer::random(40, 20, true);
    let x: Vec<_> = noise(5, 200).iter().zip(1..).map(|(value, at)| value * at as f32).collect();
    let packed = pack(&layer.onnx("n,"), &up_to(5).activations(Activations::PerRow));
    let alone: Vec<_> = x.chunks(40).flat_map(|row| layer.expected(row)).collect();
    assert_eq!(packed.run(&[5, 40], &x), alone);
    assert_ne!(alone, layer.expected(&x));
}

#[test]
fn pairs_of_extreme_products_do_not_saturate() {
    for rows in [1, 4, 13] {
        let x = vec![255.0; rows * 64];
        assert_eq!(Layer::uniform(64, 20, 127).check(&x)[0], 64.0 * 255.0 * 127.0);
        assert_eq!(Layer::uniform(64, 20, -128).check(&x)[0], 64.0 * 255.0 * -128.0);
        let x = vec![-255.0; rows * 64];
        assert_eq!(Layer::uniform(64, 20, -128).check(&x)[0], 64.0 * 255.0 * 128.0);
    }
}

#[test]
fn the_longest_sums_fit_and_longer_ones_are_refused() {
    let y = Layer::uniform(32768, 2, -128).check(&[255.0; 32768]);
    assert_eq!(y[0], 32768.0 * 255.0 * -128.0);
    let too_long = Layer::uniform(70000, 1, -128).onnx("1,");
    assert_mentions(refusal(&too_long, &Options::default()), &["32 bits"]);
}

/// A layer whose output is the dequantized input.
fn identity(size: usize) -> Layer {
    let weights = (0..size * size).map(|at| (at / size == at % size).into()).collect();
    Layer { weights, ..Layer::uniform(size, size, 0) }
}

#[test]
fn halves_round_to_even_in_every_lane() {
    let mut x: Vec<_> = (0..67).map(|at| at as f32 + 0.5).collect();
    x[66] = 255.0;
    let y = identity(67).check(&x);
    assert!((0..66).all(|at| y[at] == (at + at % 2) as f32));
}

#[test]
fn quantizing_divides_and_does_not_multiply_by_a_reciprocal() {
    let mut x = [45.5; 35];
    x[0] = 255.0 * 7.0;
    assert_eq!(identity(35).check(&x)[1..], [6.0 * 7.0; 34]);
}

#[test]
fn the_epilogue_rounds_its_product_before_it_adds() {
    // 4097 × (1 + 2⁻¹²) is 4098 + 2⁻¹², which rounds to 4098.
    let (scales, bias) = (vec![1.0 + 0.5_f32.powi(12)], vec![-4098.0]);
    let layer = Layer { weights: vec![16, 1], scales, bias, ..Layer::uniform(2, 1, 0) };
    assert_eq!(layer.check(&[255.0, 17.0]), [0.0]);
}

#[test]
fn an_input_of_zeros_or_of_a_tiny_range_gives_the_bias() {
    let layer = Layer::random(20, 7, false);
    assert_eq!(layer.check(&[0.0; 20]), layer.bias);
    assert_eq!(layer.check(&[1e-37; 20]), layer.bias);
}

#[test]
fn a_value_without_a_quantized_form_is_an_error_wherever_it_is() {
    let packed = pack(&Layer::random(37, 3, false).onnx("1,"), &Options::default());
    for (at, bad) in (0..37).zip([f32::NAN, f32::INFINITY, f32::NEG_INFINITY].into_iter().cycle()) {
        let mut x = noise(6, 37);
        x[at] = bad;
        let error = packed.try_run::<f32, f32>(&[1, 37], &x).unwrap_err();
        assert!(matches!(error, Error::NotFinite { .. }), "{error}");
    }
    let overflowing: Vec<_> = (0..37).map(|at| [f32::MAX, f32::MIN][at % 2]).collect();
    assert!(packed.try_run::<f32, f32>(&[1, 37], &overflowing).is_err());
}

#[test]
fn the_spelled_out_product_fuses_with_its_operands_in_either_order() {
    let (layer, x) = (Layer::random(24, 18, true), noise(7, 48));
    let expected: Vec<_> = layer.expected(&x).iter().map(|y| y.max(0.0)).collect();
    for order in 0..8 {
        let mut model = layer.constants("2,");
        model.node("q, scale, zero = DynamicQuantizeLinear(x)");
        model.nodes("sums = MatMulInteger(q, w, zero, zeros)\n real = Cast(sums)").int("to", 1);
        let nodes = [
            ("both = Mul", "scale", "scales"),
            ("scaled = Mul", "real", "both"),
            ("biased = Add", "scaled", "bias"),
        ];
        for (bit, (node, a, b)) in nodes.into_iter().enumerate() {
            let (a, b) = if order >> bit & 1 == 0 { (a, b) } else { (b, a) };
            model.node(&format!("{node}({a}, {b})"));
        }
        let packed = pack(model.node("y = Relu(biased)"), &Options::default());
        assert_eq!(packed.operators(), ["ComputeQuantParams", "Quantize", "DynamicGemm+Clip"]);
        assert_eq!(packed.run(&[2, 24], &x), expected);
    }
}

#[test]
fn products_that_share_an_input_quantize_it_once() {
    let (layer, x) = (Layer::random(24, 18, false), noise(8, 24));
    let mut model = layer.constants("1,");
    model.nodes(
        "a = com.microsoft.DynamicQuantizeMatMul(x, w, scales, zeros, bias)
         b = com.microsoft.DynamicQuantizeMatMul(x, w, scales, zeros)
         y = Max(a, b)",
    );
    let packed = pack(&model, &Options::default());
    assert_eq!(packed.operators().iter().filter(|name| *name == "Quantize").count(), 1);
    let unbiased = Layer { bias: vec![0.0; 18], ..layer.clone() }.expected(&x);
    let expected: Vec<_> = layer.expected(&x).iter().zip(unbiased).map(|(a, b)| a.max(b)).collect();
    assert_eq!(packed.run(&[1, 24], &x), expected);
}
