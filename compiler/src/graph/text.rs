//! A graph as text, for `qmote inspect --passes` and for the tests of passes.
//!
//! ```text
//! %2: f32[1, 4] = MatMul(%0, %1) bias clamp=[0.0, inf]  # hidden
//! ```
//!
//! It shows the nodes that are in use, numbered in order, with the name that each has in the model.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter, Write};

use qmote_kernels::Clamp;

use super::quantized::QOp;
use super::{
    BlockWeights, Bounds, Epilogue, Form, Function, Graph, Kind, Matrix, Node, Op, UNBOUNDED,
    Window,
};
use crate::error::{list, printable};

/// A constant of more elements shows only its type.
const MOST_SHOWN: usize = 4;

impl Display for Graph {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let live = self.ancestry(self.results().chain(self.inputs.iter().copied()));
        let numbers: HashMap<_, _> = live.iter().copied().zip(0..).collect();
        for id in &live {
            let node = &self[*id];
            write!(out, "%{}: {}{:?}", numbers[id], node.element, node.shape)?;
            match node.quantization.as_deref() {
                Some([only]) => write!(out, " q({}, {})", only.scale, only.zero)?,
                Some(_) => out.write_str(" q(per channel)")?,
                None => {}
            }
            let (name, details) = describe(node);
            write!(out, " = {name}")?;
            if !node.inputs.is_empty() {
                write!(
                    out,
                    "({})",
                    list(node.inputs.iter().map(|it| format!("%{}", numbers[it])))
                )?;
            }
            for detail in details.iter().flatten() {
                write!(out, " {}", printable(detail))?;
            }
            if !node.name.is_empty() {
                write!(out, "  # {}", printable(&node.name))?;
            }
            out.write_char('\n')?;
        }
        for (name, id) in &self.outputs {
            writeln!(out, "output {} = %{}", printable(name), numbers[id])?;
        }
        let mut states = self.states.iter().enumerate();
        states.try_for_each(|(at, state)| writeln!(out, "state {at} = %{}", numbers[&state.next]))
    }
}

type Details = Vec<Option<String>>;

/// The name of a node's operation, and those of its attributes that are not the default.
fn describe(node: &Node) -> (String, Details) {
    let window = node.op.window().map(window);
    let plain = |name: &str| (name.into(), Vec::new());
    let with = |name: &str, detail: String| (name.into(), vec![Some(detail)]);
    let layer = |name: &str, after: &Epilogue| {
        (name.into(), [vec![window.clone()], epilogue(after)].concat())
    };
    match &node.op {
        Op::Input => plain("Input"),
        Op::Constant(_) => ("Constant".into(), vec![values(node)]),
        Op::Sizes(sizes) => with("Sizes", format!("{sizes:?}")),
        Op::Iota => plain("Iota"),
        Op::Second => plain("Second"),
        Op::Annotate => plain("Annotate"),
        Op::Reshape => plain("Reshape"),
        Op::View(view) => {
            with("View", format!("offset={} strides={:?}", view.offset, view.strides))
        }
        Op::Concat { axis, .. } => with("Concat", format!("axis={axis}")),
        Op::Gather { axis } => with("Gather", format!("axis={axis}")),
        Op::SpaceToBatch(it) => {
            with("SpaceToBatch", format!("{:?} padding={:?}", it.sizes, it.margins))
        }
        Op::BatchToSpace(it) => {
            with("BatchToSpace", format!("{:?} crops={:?}", it.sizes, it.margins))
        }
        Op::Resizing(it) => {
            let scales = Vec::from_iter(it.axes.iter().map(|axis| axis.scale.unwrap_or(f32::NAN)));
            with("Resizing", format!("{:?} {:?} scales={scales:?}", it.filter, it.grid))
        }
        Op::IntegerMatMul => plain("IntegerMatMul"),
        Op::StaticCompare(operation) => with("StaticCompare", format!("{operation:?}")),
        Op::StaticLstm(it) => ("StaticLstm".into(), vec![flag(it.time_major, "time_major")]),
        Op::Blocks(it) => ("Blocks".into(), blocks(it)),
        Op::BlockGather(it) => ("BlockGather".into(), blocks(it)),
        Op::BlockGemm { weights, epilogue: after } => {
            ("BlockGemm".into(), [blocks(weights), epilogue(after)].concat())
        }
        Op::GatherColumns(_) => plain("GatherColumns"),
        Op::Cached(it) => with("Cached", format!("heads={} scale={:?}", it.heads, it.scale)),
        Op::Cast => plain("Cast"),
        Op::Bitcast => plain("Bitcast"),
        Op::FlipSign => plain("FlipSign"),
        Op::Unary(it) => (format!("{:?}", it.id), vec![constants(it)]),
        Op::Binary(operation) => plain(&format!("{operation:?}")),
        Op::FloorDiv => plain("FloorDiv"),
        Op::Remainder => plain("Remainder"),
        Op::PRelu => plain("PRelu"),
        Op::Resize(_) => plain("Resize"),
        Op::PowI64 => plain("PowI64"),
        Op::Select => plain("Select"),
        Op::Reduce { operation, axes, .. } => {
            with("Reduce", format!("{operation:?} axes={axes:?}"))
        }
        Op::ArgMax { axis, largest, last } => {
            let name = if *largest { "ArgMax" } else { "ArgMin" };
            (name.into(), vec![Some(format!("axis={axis}")), flag(*last, "last")])
        }
        Op::Softmax => plain("Softmax"),
        Op::LayerNorm(it) => {
            let parts = [flag(it.scale.is_some(), "scale"), flag(it.bias.is_some(), "bias")];
            (
                if it.centres { "LayerNorm" } else { "RmsNorm" }.into(),
                [&[Some(format!("epsilon={:?}", it.epsilon))], &parts[..]].concat(),
            )
        }
        Op::Linear(it) => {
            let form = match it.form {
                Form::Rows | Form::Windows(_, 1) => None,
                Form::Windows(_, groups) => Some(format!("groups={groups}")),
                Form::Depthwise(_) => flag(true, "depthwise"),
                Form::Transposed(ref axes, _) => Some(format!(
                    "transposed stride={:?}",
                    axes.each_ref().map(|it| it.kernel.stride)
                )),
            };
            ("Linear".into(), vec![window, form, bounds(it.bounds)])
        }
        Op::Static(it) => {
            let rounding = Some(format!("rounding={:?}", it.rounding));
            ("Static".into(), vec![Some(kind(&it.kind)), window, bounds(it.bounds), rounding])
        }
        Op::ComputeQuantParams => plain("ComputeQuantParams"),
        Op::Quantize { axes } => with("Quantize", format!("axes={axes:?}")),
        Op::Dequantize { axes } => with("Dequantize", format!("axes={axes:?}")),
        Op::DynamicGemm { epilogue, .. } => layer("DynamicGemm", epilogue),
        Op::MatMul { epilogue, .. } => layer("MatMul", epilogue),
        Op::Depthwise { epilogue, .. } => layer("Depthwise", epilogue),
        Op::Pool { pooling, .. } => ("Pool".into(), vec![Some(format!("{pooling:?}")), window]),
        Op::Attention(it) => {
            let flags =
                [flag(it.mask_replaces, "mask_replaces"), flag(it.zeroes_nan, "zeroes_nan")];
            ("Attention".into(), [&[Some(format!("scale={:?}", it.scale))], &flags[..]].concat())
        }
        Op::Recurrent(it) => {
            let is_int8 = matches!(it.matrices[..], [Matrix::Int8(..), ..]);
            let flags = [(it.reverse, "reverse"), (is_int8, "int8"), (it.per_row, "per_row")];
            (format!("{:?}", it.cell), flags.map(|(is_set, name)| flag(is_set, name)).into())
        }
        Op::Quantized(op) => (quantized(op), vec![window]),
        Op::Int16(op) => (op.name().into(), vec![window]),
        Op::TopK { largest } => ("TopK".into(), vec![flag(!largest, "smallest")]),
        Op::Scatter(merge) => ("Scatter".into(), vec![merge.map(|it| format!("{it:?}"))]),
        Op::Compact => plain("Compact"),
        Op::Suppress { requeues } => ("Suppress".into(), vec![flag(*requeues, "requeues")]),
        Op::Random { seed } => with("Random", format!("seed={seed}")),
        Op::Fft(it) => {
            let flags = [flag(it.is_real, "real"), flag(it.is_inverse, "inverse")];
            ("Fft".into(), [&[Some(format!("length={}", it.length))], &flags[..]].concat())
        }
        Op::FrontEnd(stage) => plain(&format!("{stage:?}")),
        Op::Measure(dim) => with("Measure", dim.to_string()),
        Op::Iteration => plain("Iteration"),
        Op::Carried(index) => with("Carried", index.to_string()),
        Op::Captured => plain("Captured"),
        Op::Loop(it) => {
            let trips = format!("{}={}", if it.is_bound { "bound" } else { "trips" }, it.trips);
            let carried = Some(format!("carried={}", it.carried));
            ("Loop".into(), vec![Some(trips), carried, flag(it.has_condition, "condition")])
        }
        Op::Final(index) => with("Final", index.to_string()),
    }
}

fn kind(kind: &Kind) -> String {
    match kind {
        Kind::Binary(operation) => format!("{operation:?}"),
        Kind::Activation(activation) => format!("{activation:?}"),
        Kind::Function(function) => format!("{:?}", function.id),
        Kind::Values(_) => "Values".into(),
        Kind::Pool(pooling, _) => format!("Pool {pooling:?}"),
        Kind::Reduce(reduction, axes) => format!("Reduce {reduction:?} axes={axes:?}"),
        Kind::Add | Kind::Softmax(_) | Kind::LogSoftmax | Kind::L2Norm | Kind::MatMul => {
            format!("{kind:?}")
        }
    }
}

fn quantized(op: &QOp) -> String {
    let name = match op {
        QOp::Binary(operation, _) => return format!("Q{operation:?}"),
        QOp::Gemm { .. } => "QGemm",
        QOp::Depthwise { .. } => "QDepthwise",
        QOp::MatMul(..) => "QMatMul",
        QOp::Requantize(_) => "Requantize",
        QOp::Pool { .. } => "QPool",
        QOp::Add(_) => "QAdd",
        QOp::Softmax(_) => "QSoftmax",
        QOp::LogSoftmax(..) => "QLogSoftmax",
        QOp::L2Norm(_) => "QL2Norm",
        QOp::Table(_) => "Table",
        QOp::ChannelTable { .. } => "ChannelTable",
        QOp::QuantizeTiesAway(_) => "QuantizeTiesAway",
        QOp::Lstm(_) => "QLstm",
        QOp::Cell(_) => "QLstmCell",
    };
    name.into()
}

fn flag(is_set: bool, name: &str) -> Option<String> {
    is_set.then(|| name.into())
}

fn values(node: &Node) -> Option<String> {
    let tensor = node.tensor().filter(|it| it.bytes.len() <= MOST_SHOWN * it.element.bytes())?;
    let floats = tensor.values::<f32>().map(|values| format!("{values:?}"));
    floats.or_else(|| tensor.integers().map(|values| format!("{values:?}")))
}

fn constants(function: &Function) -> Option<String> {
    (function.parameters != [0.0; 2]).then(|| format!("{:?}", function.parameters))
}

fn bounds(bounds: Bounds) -> Option<String> {
    (bounds != UNBOUNDED).then(|| format!("clamp={bounds:?}"))
}

fn epilogue(epilogue: &Epilogue) -> Details {
    let Epilogue { bias, clamp: Clamp { low, high }, has_residual, function } = epilogue;
    let function = function.map(|function| format!("then={:?}", function.id));
    vec![
        flag(bias.is_some(), "bias"),
        bounds([*low, *high]),
        flag(*has_residual, "residual"),
        function,
    ]
}

fn window(Window([down, across]): &Window) -> String {
    let mut text = format!("window={}x{}", down.taps, across.taps);
    let paces =
        [("stride", [down.stride, across.stride]), ("dilation", [down.dilation, across.dilation])];
    for (name, [down, across]) in paces.into_iter().filter(|(_, pace)| *pace != [1, 1]) {
        text += &format!(" {name}={down}x{across}");
    }
    if down.padding.iter().chain(&across.padding).any(|amount| !amount.is(0)) {
        text += &format!(" padding={:?}", [&down.padding, &across.padding]);
    }
    text
}

fn blocks(weights: &BlockWeights) -> Details {
    vec![Some(format!("block={}", weights.block)), flag(weights.is_wide(), "8-bit")]
}
