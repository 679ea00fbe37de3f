//! What is raced.

use crate::synthetic::Shape;

pub struct Case {
    pub name: String,
    pub model: Model,
    pub inputs: Vec<Input>,
    pub threads: usize,
    /// The least that the peer's time over ours should be.
    pub goal: f64,
}

impl Case {
    /// The least that the peer's time to load over ours should be, our checksum included.
    pub fn ready_goal(&self) -> Option<f64> {
        matches!(self.model, Model::Published("minilm_quantized", _)).then_some(5.0)
    }
}

pub enum Model {
    Int8Gemm(Shape),
    Int4Gemm(Shape),
    /// Someone else's model: its name in the folder of `--models`, and its pack options.
    Published(&'static str, &'static [&'static str]),
}

pub struct Input {
    pub name: &'static str,
    pub shape: Vec<usize>,
    pub values: Values,
    /// Whether a pack option has made it a constant, so that only the peer is given it.
    pub is_constant: bool,
}

#[derive(Clone, Copy)]
pub enum Values {
    /// Standard normal floats.
    Normal,
    /// Uniform 8-bit codes.
    Codes,
    /// 64-bit integers from the first up to the second.
    Between(i64, i64),
}

pub fn input(name: &'static str, shape: &[usize], values: Values) -> Input {
    Input { name, shape: shape.into(), values, is_constant: false }
}

const PRODUCTS: &[Shape] = &[
    [1, 640, 128],
    [1, 384, 1536],
    [16, 384, 384],
    [128, 384, 1536],
    [128, 1536, 384],
    [512, 1024, 1024],
    // Sizes that fill no tile, panel or group.
    [1, 637, 131],
    [3, 385, 1531],
    [7, 383, 389],
    [17, 381, 387],
    [127, 385, 1537],
];

/// Those of small language models.
const INT4_PRODUCTS: &[Shape] =
    &[[1, 576, 1536], [1, 2048, 2048], [1, 896, 32000], [64, 1536, 576]];

/// MLPerf Tiny's TFLite models, with the shape of their input.
const TINY: &[(&str, &[usize])] = &[
    ("ad_int8", &[1, 640]),
    ("kws_int8", &[1, 49, 10, 1]),
    ("resnet8_int8", &[1, 32, 32, 3]),
    ("vww_int8", &[1, 96, 96, 3]),
];

/// A published model with one input, on one thread.
fn single(name: &'static str, options: &'static [&'static str], input: Input, goal: f64) -> Case {
    Case {
        name: name.into(),
        model: Model::Published(name, options),
        inputs: vec![input],
        threads: 1,
        goal,
    }
}

pub fn all() -> Vec<Case> {
    let product = |&shape @ [rows, depth, columns]: &Shape| Case {
        name: format!("{rows}x{depth}x{columns}"),
        model: Model::Int8Gemm(shape),
        inputs: vec![input("x", &[rows, depth], Values::Normal)],
        threads: 1,
        goal: if rows < 8 { 1.15 } else { 1.0 },
    };
    let one_thread = [(12, 1.2), (32, 1.2), (128, 1.1), (512, 1.1)];
    let mut cases: Vec<Case> = PRODUCTS.iter().map(product).collect();
    cases.extend(INT4_PRODUCTS.iter().map(|shape| {
        let int8 = product(shape);
        Case {
            name: format!("int4-{}", int8.name),
            model: Model::Int4Gemm(*shape),
            goal: 1.2,
            ..int8
        }
    }));
    cases.extend(one_thread.map(|(tokens, goal)| minilm(tokens, 1, goal)));
    cases.extend(one_thread.map(|(tokens, _)| minilm(tokens, 2, 1.0)));
    cases.push(Case {
        name: "silero".into(),
        model: Model::Published(
            "silero_vad",
            &["--shape=input=1,576", "--shape=state=2,1,128", "--const=sr=16000"],
        ),
        inputs: vec![
            input("input", &[1, 576], Values::Normal),
            input("state", &[2, 1, 128], Values::Normal),
            Input { is_constant: true, ..input("sr", &[], Values::Between(16000, 16000)) },
        ],
        threads: 1,
        goal: 1.0,
    });
    cases.push(Case {
        name: "dtln".into(),
        model: Model::Published("dtln1_dynamic", &[]),
        inputs: vec![
            input("input_2", &[1, 1, 257], Values::Normal),
            input("input_3", &[1, 2, 128, 2], Values::Normal),
        ],
        threads: 1,
        goal: 1.5,
    });
    cases.extend(
        TINY.iter().map(|&(name, shape)| single(name, &[], input("0", shape, Values::Codes), 0.9)),
    );
    cases.push(single(
        "anomaly_qdq",
        &["--dim=batch=1"],
        input("x", &[1, 640], Values::Normal),
        1.0,
    ));
    let image = || input("Input3", &[1, 1, 28, 28], Values::Normal);
    cases.extend(["mnist_qdq", "mnist_qlinear"].map(|name| single(name, &[], image(), 1.0)));
    cases
}

fn minilm(tokens: usize, threads: usize, goal: f64) -> Case {
    let ids = |name, low, high| input(name, &[1, tokens], Values::Between(low, high));
    Case {
        name: format!("minilm-{tokens}-tokens-{threads}-thread"),
        model: Model::Published(
            "minilm_quantized",
            &["--dim=batch_size=1", "--dim=sequence_length=..512"],
        ),
        inputs: vec![
            ids("input_ids", 1000, 30000),
            ids("attention_mask", 1, 1),
            ids("token_type_ids", 0, 0),
        ],
        threads,
        goal,
    }
}
