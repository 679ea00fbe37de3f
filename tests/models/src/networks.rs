//! Random convolutional networks, and budgets of memory for them.

use fastrand::Rng;
use qmote_compiler::{ErrorKind, Options, Quantize, Target};
use qmote_onnx_builder::Onnx;

use crate::{Packed, noise, pack, try_pack};

/// A network with the float input `x` and the float output `y`.
pub struct Network {
    model: Onnx,
    /// Those that it is packed with.
    pub options: Options,
    /// That of its input.
    pub shape: [usize; 4],
    random: Rng,
    is_static: bool,
}

#[derive(Clone)]
struct Image {
    name: String,
    channels: usize,
    /// The height and the width.
    size: [usize; 2],
}

impl Network {
    /// It is static int8, float, or dynamic int8.
    pub fn draw(seed: u64, target: Target) -> Self {
        let mut random = Rng::with_seed(seed);
        let size = match random.u8(..8) {
            0 => [1, random.usize(30..120)],
            _ => [random.usize(8..36), random.usize(3..14)],
        };
        let shape = [if random.u8(..8) == 0 { 3 } else { 1 }, random.usize(1..4), size[0], size[1]];
        let (form, mut options) = (random.u8(..8), Options::default().target(target));
        if form == 0 {
            options = options.quantize(Quantize::Int8);
        }
        let mut this = Self { model: Onnx::new(), options, shape, random, is_static: form > 2 };
        this.model.input::<f32>("x", &shape.map(|it| it.to_string()).join(",")).output::<f32>("y");
        let mut image = this.finish(Image { name: "x".into(), channels: shape[1], size });
        let channels = this.random.usize(6..20);
        image = this.layer(&image, Some(channels));
        for _ in 0..this.random.usize(1..5) {
            image = this.block(image);
        }
        if this.random.bool() {
            image = this.simple("GlobalAveragePool", &[&image]);
        } else if this.random.bool() {
            image = this.layer(&image, Some(1));
        }
        this.model.node(&format!("y = Identity({})", image.name));
        this
    }

    /// Values for its input.
    pub fn input(&self) -> Vec<f32> {
        noise(1, self.shape.iter().product())
    }

    /// It with every layer running whole.
    pub fn whole(&self) -> Packed {
        pack(&self.model, &self.options.clone().whole_layers())
    }

    /// It within a budget, or else the least budget that the error gives.
    pub fn within(&self, budget: usize) -> Result<Packed, usize> {
        try_pack(self.model.bytes(), &self.options.clone().ram(budget)).map_err(|error| {
            assert_eq!(*error.kind(), ErrorKind::TooLarge, "{error}");
            let message = error.to_string();
            let (_, rest) = message.split_once("the least possible is ").expect(&message);
            rest.split(' ').next().and_then(|it| it.parse().ok()).expect(&message)
        })
    }

    /// It by default, within its least budget, and within one that is drawn.
    pub fn schedules(&mut self) -> [Packed; 3] {
        let least = self.within(0).err().expect("its input takes some bytes");
        let drawn = self.random.usize(least..=self.whole().model().arena_bytes());
        let [tightest, looser] = [least, drawn].map(|budget| {
            let packed = self.within(budget).expect("the budget is not below the least");
            assert!(packed.model().arena_bytes() <= budget);
            packed
        });
        [pack(&self.model, &self.options), tightest, looser]
    }

    fn name(&self) -> String {
        format!("t{}_{}", self.model.graph.node.len(), self.model.graph.initializer.len())
    }

    fn quantized(&mut self, name: String, scale: f32, zero: i8) -> String {
        if !self.is_static {
            return name;
        }
        let terms = format!("{name}_scale, {name}_zero");
        self.model.scalar(&format!("{name}_scale"), scale).scalar(&format!("{name}_zero"), zero);
        self.model.node(&format!("{name}_q = QuantizeLinear({name}, {terms})"));
        self.model.node(&format!("{name}_dq = DequantizeLinear({name}_q, {terms})"));
        name + "_dq"
    }

    fn finish(&mut self, image: Image) -> Image {
        Image { name: self.quantized(image.name, 0.0125, -9), ..image }
    }

    fn constant(&mut self, shape: &[usize], largest: f32) -> String {
        let (name, values) = (self.name(), noise(self.random.u64(..), shape.iter().product()));
        self.model.constant(&name, shape, &Vec::from_iter(values.iter().map(|it| it * largest)));
        self.quantized(name, largest / 127.0, 0)
    }

    /// Adds a node, whose result has the shape of `like` so far.
    fn node(&mut self, operator: &str, inputs: &str, like: &Image) -> Image {
        let name = self.name();
        self.model.node(&format!("{name} = {operator}({inputs})"));
        Image { name, ..like.clone() }
    }

    fn simple(&mut self, operator: &str, inputs: &[&Image]) -> Image {
        let names = Vec::from_iter(inputs.iter().map(|it| it.name.as_str())).join(", ");
        let image = self.node(operator, &names, inputs[0]);
        self.finish(image)
    }

    /// A convolution, a depthwise one or a pool. With `channels`, it keeps the size and gives those.
    fn layer(&mut self, x: &Image, channels: Option<usize>) -> Image {
        let kind =
            self.random.u8(..if channels.is_some_and(|it| it != x.channels) { 3 } else { 7 });
        // For each axis: the taps, the stride, the dilation, and the padding at both ends.
        let axes = x.size.map(|size| {
            let taps = if size == 1 || kind == 0 { 1 } else { self.random.usize(1..5) };
            let dilation = if kind < 5 && self.random.u8(..4) == 0 { 2 } else { 1 };
            let span = (taps - 1) * dilation;
            let [before, after] = [(); 2].map(|()| self.random.usize(..=span));
            match channels {
                None if size > span + 4 => [taps, self.random.usize(1..4), dilation, before, after],
                _ => [taps, 1, dilation, before, span - before],
            }
        });
        let pair = |field: usize| axes.map(|axis| axis[field] as i64);
        let mut y = if kind < 5 {
            let (groups, drawn) = (if kind < 3 { 1 } else { x.channels }, self.random.usize(2..14));
            let channels = if kind < 3 { channels.unwrap_or(drawn) } else { groups };
            let shape = [channels, x.channels / groups, axes[0][0], axes[1][0]];
            let weights =
                self.constant(&shape, 1.6 / (shape[1..].iter().product::<usize>() as f32).sqrt());
            let y = self.node("Conv", &format!("{}, {weights}", x.name), x);
            self.model.int("group", groups as i64).ints("dilations", &pair(2));
            Image { channels, ..y }
        } else if kind == 5 {
            self.node("MaxPool", &x.name, x)
        } else {
            let y = self.node("AveragePool", &x.name, x);
            self.model.int("count_include_pad", self.random.i64(0..2));
            y
        };
        self.model
            .ints("kernel_shape", &pair(0))
            .ints("strides", &pair(1))
            .ints("pads", &[pair(3), pair(4)].concat());
        for (size, [taps, stride, dilation, before, after]) in y.size.iter_mut().zip(axes) {
            *size = (*size + before + after - (taps - 1) * dilation - 1) / stride + 1;
        }
        self.finish(y)
    }

    fn block(&mut self, x: Image) -> Image {
        match self.random.u8(..10) {
            0 | 1 => {
                let channels = self.random.usize(2..20);
                let wide = self.layer(&x, Some(channels));
                let narrow = self.layer(&wide, Some(x.channels));
                self.simple("Add", &[&x, &narrow])
            }
            2 => {
                let [a, b] = [x.channels, 3].map(|channels| self.layer(&x, Some(channels)));
                let axis = if self.random.bool() { 1 } else { 2 };
                let b = self.layer(&b, Some(x.channels));
                let mut y = self.node("Concat", &format!("{}, {}", a.name, b.name), &x);
                self.model.int("axis", axis);
                *if axis == 1 { &mut y.channels } else { &mut y.size[0] } *= 2;
                self.finish(y)
            }
            3 => {
                let (name, pads) = (self.name(), [(); 4].map(|()| self.random.usize(..3)));
                self.model.vector(
                    &name,
                    &[0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]].map(|it| it as i64),
                );
                let y = self.node("Pad", &format!("{}, {name}", x.name), &x);
                self.finish(Image {
                    size: [0, 1].map(|at| x.size[at] + pads[at] + pads[at + 2]),
                    ..y
                })
            }
            4 => {
                let gate = self.layer(&x, Some(x.channels));
                let gate = if self.random.bool() {
                    self.simple("GlobalAveragePool", &[&gate])
                } else {
                    gate
                };
                let gate = self.simple("Sigmoid", &[&gate]);
                self.simple("Mul", &[&x, &gate])
            }
            5 => {
                let shape = if self.random.bool() { [x.channels, 1, 1] } else { [1, x.size[0], 1] };
                let terms = Image { name: self.constant(&shape, 0.5), ..x.clone() };
                self.simple("Sub", &[&x, &terms])
            }
            6 if x.size[0] * x.size[1] < 120 => {
                let name = self.name();
                self.model.vector(&name, &[1_f32, 1.0, 2.0, 2.0]);
                let y = self.node("Resize", &format!("{}, , {name}", x.name), &x);
                self.finish(Image { size: x.size.map(|it| 2 * it), ..y })
            }
            _ => self.layer(&x, None),
        }
    }
}
