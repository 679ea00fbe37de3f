//! Random graphs, fused, planned and packed, against a plain evaluation. `QMOTE_CASES` sets how many.
//!
//! They are full of what the passes look for and of near misses: odd axes and broadcasts, values
//! that are used twice, and inner values that are also outputs.

mod plain;

use qmote_compiler::{Options, Target};
use qmote_model_tests::{try_pack, up_to};
use qmote_onnx_builder::Onnx;

use self::plain::{Plain, with};

/// The index of a value, which the model calls `v0`, `v1` and so on.
type Id = usize;

struct Builder {
    random: fastrand::Rng,
    model: Onnx,
    values: Vec<Plain>,
    /// Whether a length that follows from the input's is 1, and so may have been broadcast.
    needs_fixed_input: bool,
}

impl Builder {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn noise(&mut self, shape: &[usize]) -> Plain {
        Plain::from_fn(shape, |_| f64::from(self.random.i8(..)) / 128.0)
    }

    fn constant(&mut self, value: Plain) -> Id {
        self.model.constant(&format!("v{}", self.values.len()), &value.shape, &floats(&value));
        self.values.push(value);
        self.values.len() - 1
    }

    /// Adds a node, with lists of integers after its other inputs.
    fn node(&mut self, operator: &str, inputs: &[Id], lists: &[&[i64]], value: Plain) -> Id {
        let id = self.values.len();
        let mut names = Vec::from_iter(inputs.iter().map(|input| format!("v{input}")));
        for (index, list) in lists.iter().enumerate() {
            names.push(format!("v{id}_{index}"));
            self.model.vector(&names[names.len() - 1], list);
        }
        self.model.node(&format!("v{id} = {operator}({})", names.join(",")));
        self.values.push(value);
        id
    }

    fn unary(&mut self, operator: &str, x: Id) -> Id {
        let value = self.values[x].map(|x| match operator {
            "Relu" => x.max(0.0),
            "Neg" => -x,
            "Tanh" => x.tanh(),
            "Sqrt" => x.sqrt(),
            _ => 1.0 / (1.0 + (-x).exp()),
        });
        self.node(operator, &[x], &[], value)
    }

    fn binary(&mut self, operator: &str, a: Id, b: Id) -> Option<Id> {
        let function = match operator {
            "Add" => |a, b| a + b,
            "Sub" => |a, b| a - b,
            "Mul" => |a, b| a * b,
            "Div" => |a, b| a / b,
            _ => f64::max,
        };
        let value = self.values[a].zip(&self.values[b], function)?;
        Some(self.node(operator, &[a, b], &[], value))
    }

    /// One operation with `other` on either side.
    fn mix(&mut self, x: Id, other: Id) -> Option<Id> {
        let operator = self.pick(&["Add", "Add", "Add", "Mul", "Mul", "Sub", "Max"]);
        let [a, b] = self.pick(&[[x, other], [other, x]]);
        self.binary(operator, a, b)
    }

    /// [`mix`](Self::mix) with a constant that has some of the axes of `x`.
    fn adjust(&mut self, x: Id) -> Option<Id> {
        let shape = self.values[x].shape.clone();
        let skipped = self.random.usize(..=shape.len());
        let shape = Vec::from_iter(shape[skipped..].iter().map(|&length| self.pick(&[1, length])));
        let constant = self.noise(&shape);
        let constant = self.constant(constant);
        self.mix(x, constant)
    }

    fn gemm(&mut self, a: Id, b: Id) -> Option<Id> {
        let value = self.values[a].gemm(&self.values[b])?;
        Some(self.node("MatMul", &[a, b], &[], value))
    }

    fn dense(&mut self, x: Id) -> Option<Id> {
        let depth = *self.values[x].shape.last()?;
        let columns = self.pick(&[1, 4, 17, depth, depth]);
        let weights = self.noise(&[depth, columns]).map(|weight| weight / 2.0);
        let weights = self.constant(weights);
        self.gemm(x, weights)
    }

    fn transpose(&mut self, x: Id, order: &[usize]) -> Id {
        let id = self.node("Transpose", &[x], &[], self.values[x].transpose(order));
        self.model.ints("perm", &signed(order));
        id
    }

    fn mean(&mut self, x: Id, axis: usize) -> Id {
        let value = self.values[x].sum(axis).map(|sum| sum / self.values[x].shape[axis] as f64);
        self.node("ReduceMean", &[x], &[&[axis as i64]], value)
    }

    fn softmax(&mut self, x: Id, axis: usize) -> Option<Id> {
        let powers = self.values[x].map(f64::exp);
        let id = self.node("Softmax", &[x], &[], powers.zip(&powers.sum(axis), |a, b| a / b)?);
        self.model.int("axis", axis as i64);
        Some(id)
    }

    fn normalize(&mut self, x: Id, axes: [usize; 2]) -> Option<Id> {
        let mean = self.mean(x, axes[0]);
        let centred = self.binary("Sub", x, mean)?;
        let squares = self.binary("Mul", centred, centred)?;
        let variance = self.mean(squares, axes[1]);
        let epsilon = self.constant(Plain::from_fn(&[], |_| 0.125));
        let padded = self.binary("Add", variance, epsilon)?;
        let deviation = self.unary("Sqrt", padded);
        self.binary("Div", centred, deviation)
    }

    fn attend(&mut self, x: Id, axis: usize) -> Option<Id> {
        let rank = self.values[x].shape.len();
        let [queries, keys, values] =
            [(); 3].map(|()| if self.random.bool() { self.dense(x) } else { Some(x) });
        let order = Vec::from_iter((0..rank.checked_sub(2)?).chain([rank - 1, rank - 2]));
        let keys = self.transpose(keys?, &order);
        let mut scores = self.gemm(queries?, keys)?;
        for _ in 0..self.random.usize(..3) {
            scores = self.adjust(scores)?;
        }
        let shares = self.softmax(scores, axis)?;
        self.gemm(shares, values?)
    }

    /// Adds something that uses `x`, or nothing if the draw does not fit it.
    fn grow(&mut self, x: Id) -> Option<Id> {
        let (value, other) = (self.values[x].clone(), self.random.usize(..self.values.len()));
        let (shape, last) = (&value.shape, value.shape.len().checked_sub(1)?);
        let axis = self.random.usize(..=last);
        let mut mostly_last = || self.pick(&[last, last, last, axis]);
        let axes = [mostly_last(), mostly_last()];
        match self.random.usize(..20) {
            0..3 => self.dense(x),
            3..6 => self.adjust(x),
            6..9 => self.mix(x, other),
            9..11 => {
                let operator = self.pick(&["Relu", "Relu", "Neg", "Tanh", "Sigmoid"]);
                Some(self.unary(operator, x))
            }
            11 => {
                let mut order = Vec::from_iter(0..=last);
                self.random.shuffle(&mut order);
                Some(self.transpose(x, &order))
            }
            12 => {
                let mut rest = shape[axis + 1..].to_vec();
                rest.insert(self.random.usize(..=rest.len()), self.pick(&[1, shape[axis]]));
                let first = value.values.len() / rest.iter().product::<usize>();
                self.needs_fixed_input |= first == 1;
                let sizes = [&[-1], &signed(&rest)[..]].concat();
                let value = Plain { shape: [&[first], &rest[..]].concat(), ..value };
                (sizes.len() <= 5).then(|| self.node("Reshape", &[x], &[&sizes], value))
            }
            13 => {
                let (start, step) = (self.random.usize(..shape[axis]), self.random.usize(1..3));
                let shape = with(shape, axis, (shape[axis] - start).div_ceil(step));
                let part = Plain::from_fn(&shape, |it| {
                    value.at(&with(&it, axis, start + it[axis] * step))
                });
                self.needs_fixed_input |= shape[axis] == 1;
                let lists = [start, 1000, axis, step].map(|number| [number as i64]);
                Some(self.node("Slice", &[x], &lists.each_ref().map(|list| &list[..]), part))
            }
            14 => {
                let other = if self.values[other].shape == *shape { other } else { x };
                let sides = [&value, &self.values[other]];
                let both = Plain::from_fn(&with(shape, axis, 2 * shape[axis]), |index| {
                    sides[index[axis] / shape[axis]].at(&index)
                });
                let id = self.node("Concat", &[x, other], &[], both);
                self.model.int("axis", axis as i64);
                Some(id)
            }
            15 => Some(self.mean(x, axis)),
            16 => self.softmax(x, axes[0]),
            17 => self.normalize(x, axes),
            18 => self.attend(x, axes[0]),
            _ if last == 2 => {
                let sizes = [self.pick(&[1, 5, shape[1]]), shape[1], self.random.usize(1..4)];
                let weights = self.noise(&sizes);
                let (value, weights) = (value.convolve(&weights), self.constant(weights));
                let id = self.node("Conv", &[x, weights], &[], value);
                self.model.ints("pads", &[sizes[2] as i64 - 1, 0]);
                Some(id)
            }
            _ => self.gemm(x, other),
        }
    }
}

fn floats(value: &Plain) -> Vec<f32> {
    value.values.iter().map(|&value| value as f32).collect()
}

fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

/// Returns the operators that the graph became.
fn check(seed: u64) -> Vec<String> {
    let (random, model) = (fastrand::Rng::with_seed(seed), Onnx::new());
    let mut builder = Builder { random, model, values: Vec::new(), needs_fixed_input: false };
    let rank = builder.random.usize(2..5);
    let shape = Vec::from_iter((0..rank).map(|_| builder.pick(&[2, 3, 4, 4])));
    let x = builder.noise(&shape);
    builder.values.push(x.clone());

    let mut latest = 0;
    for _ in 0..builder.random.usize(1..16) {
        let earlier = builder.random.usize(..builder.values.len());
        let from = builder.pick(&[latest, latest, latest, latest, earlier]);
        // Rounding errors stay small as long as the values do.
        let is_tame =
            |it: &Plain| it.values.len() < 1000 && it.values.iter().all(|it| it.abs() < 8.0);
        if is_tame(&builder.values[from]) {
            latest = builder.grow(from).unwrap_or(latest);
        }
    }
    let others = (0..latest).filter(|_| builder.random.usize(..16) == 0);
    let outputs = Vec::from_iter(others.chain([latest]));
    for id in &outputs {
        builder.model.output::<f32>(&format!("v{id}"));
    }

    let mut sizes = Vec::from_iter(shape.iter().map(usize::to_string));
    let mut options = Options::default();
    if builder.random.bool() && !builder.needs_fixed_input {
        (sizes[0], options) = ("n".into(), up_to(6));
    }
    builder.model.input::<f32>("v0", &sizes.join(","));
    let options = options.target(builder.pick(&[Target::Any, Target::CortexM4]));
    let packed = try_pack(builder.model.bytes(), &options);
    let packed = packed.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    packed.with_instance(|instance| {
        instance.input_shaped(0, &shape).unwrap().copy_from_slice(&floats(&x));
        instance.run().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        for (index, expected) in outputs.iter().map(|&id| &builder.values[id]).enumerate() {
            assert_eq!(*instance.output_shape(index).unwrap(), expected.shape, "seed {seed}");
            for (got, expected) in
                instance.output::<f32>(index).unwrap().iter().zip(floats(expected))
            {
                let is_close = (got - expected).abs() <= 1e-3 * expected.abs().max(1.0);
                assert!(is_close, "seed {seed}: output {index} has {got}, not {expected}");
            }
        }
    });
    packed.operators()
}

#[test]
fn random_graphs_give_what_a_plain_evaluation_gives() {
    let cases = std::env::var("QMOTE_CASES").map_or(1500, |cases| cases.parse().unwrap());
    let operators = std::collections::BTreeSet::from_iter((0..cases.max(1500)).flat_map(check));
    for fused in ["Attention", "LayerNorm", "MatMul+Clip", "MatMul+Add", "MatMul+Tanh", "Conv+Clip"]
    {
        assert!(operators.contains(fused), "no graph became {fused}");
    }
}
