//! A typed graph of tensors.
//!
//! A node is a value. Nodes only refer to earlier ones, so their order is one in which to run
//! them. Builders check types and work out shapes; they are split by family.

mod blocks;
mod context;
mod control;
mod data_bounds;
mod dim;
mod elementwise;
mod fft;
mod front_end;
mod gemm;
mod images;
mod indexing;
mod layout;
mod linear;
mod op;
mod pieces;
pub mod quantized;
mod recurrent;
mod reduce;
mod requirements;
mod resize;
mod rewrite;
mod select;
mod tensor;
mod text;
mod typed;
mod volumes;
mod weights;
mod window;

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

pub use blocks::{BlockWeights, unpacked};
use bytes::Bytes;
pub use context::{Cached, Context};
pub use control::{Body, Loop};
pub use data_bounds::DataBounds;
pub use dim::{Atom, Dim, dense_strides, volume};
pub use fft::Fft;
pub use front_end::{Smoothing, Stage};
pub use images::Blocks;
pub use layout::{axes, axis, broadcast_strides, inverse, permuted};
pub use linear::{Form, Gives, Linear, Operands, TransposedAxis};
pub use op::{Attention, Binary, Epilogue, Function, LayerNorm, Op, Part, View, is_comparison};
pub use pieces::Border;
use qmote::MAX_RANK;
use qmote_format::{DType, Size};
use qmote_kernels::Quantization;
pub use recurrent::{Cell, Matrix, Recurrence};
pub use requirements::Requirement;
pub use resize::{Filter, Grid, Nearest, Resizing, Sample, Scaling};
pub use select::Suppression;
pub use tensor::{Tensor, to_bytes};
pub use typed::{Bounds, CodeScales, Goal, Kind, Reduction, Rounding, Static, UNBOUNDED};
pub use weights::Weights;
pub use window::{KernelAxis, Pooling, Window, WindowAxis};

use crate::error::{Result, ensure, list, unless_declined};
use crate::limits::{self, Allowance};

/// A search for a node or a requirement that is only nice to find gives up after this many.
const MOST_CANDIDATES: usize = 64;

/// Names a node of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(usize);

#[cfg(feature = "calibrate")]
impl Id {
    pub const FIRST: Self = Self(0);
}

/// The fields of these names of a [`Node`].
pub struct TensorType {
    pub element: DType,
    pub shape: Vec<Dim>,
    pub quantization: Option<Arc<[Quantization]>>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Id>,
    pub element: DType,
    pub shape: Vec<Dim>,
    /// What its `i8` elements stand for: one for all, or one for each index of the last axis.
    pub quantization: Option<Arc<[Quantization]>>,
    /// The node of the source model that it stands for.
    pub name: Arc<str>,
    /// The value of the source model that it holds, in some order.
    pub value: Option<Arc<str>>,
    /// Whether its value could be computed now.
    pub is_constant: bool,
    /// How many nodes and outputs use it, as counted at the start of a rewrite.
    pub uses: usize,
}

impl Node {
    /// Its size at the bounds of its dimensions.
    pub fn bytes(&self) -> usize {
        self.shape
            .iter()
            .fold(self.element.bytes(), |bytes, dim| bytes.saturating_mul(dim.largest()))
    }

    pub fn is_float(&self) -> bool {
        matches!(self.element, DType::F32 | DType::F16)
    }

    /// Its shape, if that is known now.
    pub fn fixed_shape(&self) -> Option<Vec<usize>> {
        self.shape.iter().map(Dim::fixed).collect()
    }

    /// Its value, if it has been computed.
    pub fn tensor(&self) -> Option<Tensor> {
        let Op::Constant(bytes) = &self.op else { return None };
        Some(Tensor { element: self.element, shape: self.fixed_shape()?, bytes: bytes.clone() })
    }
}

/// A value that carries over to the next run.
#[derive(Clone, Debug)]
pub struct State {
    pub current: Id,
    pub next: Id,
    /// Its first value; empty for zeros.
    pub initial: Bytes,
}

/// What an input or an output has beside its name, type and shape.
#[derive(Clone, Debug, Default)]
pub struct Annotation {
    pub alias: Arc<str>,
    /// The scale and the zero point, if it holds quantized values.
    pub quantization: Option<(f32, i32)>,
}

#[derive(Clone, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<(Arc<str>, Id)>,
    /// By the names of inputs and outputs.
    pub annotations: HashMap<Arc<str>, Annotation>,
    pub states: Vec<State>,
    pub context: Option<Context>,
    pub requirements: Vec<Requirement>,
    /// The `Measure` nodes. Shapes depend on them, though no node reads them.
    pub measures: Vec<Id>,
    pub data_bounds: DataBounds,
    /// The number of loops that are being built.
    pub open_loops: usize,
    /// By the names of nodes, why they are not in integers.
    pub float_reasons: HashMap<Arc<str>, String>,
    /// By the names of values that are quantized.
    pub code_names: HashMap<Arc<str>, CodeScales>,
    /// The name that new nodes get.
    pub label: Arc<str>,
    /// What counts against [`limits::NAME_BYTES`] so far.
    name_bytes: usize,
    pub allowance: Allowance,
    /// Nodes by their inputs, so that nothing is computed twice.
    by_inputs: HashMap<Vec<Id>, Vec<Id>>,
}

/// The bytes of a tensor at its bounds, with empty axes counted as 1: its strides are below that.
pub fn span_bytes(element: DType, shape: &[Dim]) -> usize {
    shape.iter().fold(element.bytes(), |bytes, dim| bytes.saturating_mul(dim.largest().max(1)))
}

pub fn check_size(element: DType, shape: &[Dim]) -> Result<()> {
    ensure!(
        span_bytes(element, shape) < Size::LIMIT as usize,
        TooLarge,
        "a tensor of {element}{shape:?} can take 1 GiB or more, the limit; use smaller bounds"
    );
    Ok(())
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0]
    }
}

impl Graph {
    /// Adds a node, or finds the one that computes the same. A layout keeps the one quantization of
    /// its input.
    pub fn add(&mut self, op: Op, inputs: &[Id], element: DType, shape: Vec<Dim>) -> Result<Id> {
        let quantization = match op {
            Op::Reshape | Op::View(_) => self[inputs[0]].quantization.clone(),
            _ => None,
        };
        let quantization = quantization.filter(|all| all.len() == 1);
        self.add_typed(op, inputs, TensorType { element, shape, quantization })
    }

    /// [`add`](Self::add) with the whole type.
    pub fn add_typed(&mut self, op: Op, inputs: &[Id], of: TensorType) -> Result<Id> {
        let TensorType { element, shape, quantization } = of;
        let same = |id: &&Id| {
            let node = &self[**id];
            (node.element, &node.shape, &node.quantization) == (element, &shape, &quantization)
                && node.op == op
        };
        let candidates = self.by_inputs.get(inputs).into_iter().flatten();
        if let Some(&id) = candidates.take(MOST_CANDIDATES).find(same) {
            return Ok(id);
        }
        limits::check_nodes(self.nodes.len() + 1)?;
        let name_bytes = self.label.len().saturating_mul(inputs.len().max(1));
        self.name_bytes = self.name_bytes.saturating_add(name_bytes);
        ensure!(
            self.name_bytes <= limits::NAME_BYTES,
            TooLarge,
            "the names of the model's nodes take more than {} MiB, the limit",
            limits::NAME_BYTES >> 20
        );
        ensure!(
            shape.len() <= MAX_RANK,
            TooLarge,
            "{shape:?} has more than {MAX_RANK} dimensions, the limit"
        );
        ensure!(shape.iter().all(|dim| dim.bounds()[1] >= 0), "{shape:?} has a negative dimension");
        ensure!(
            shape.iter().all(|dim| dim.complexity() <= limits::ATOMS),
            TooLarge,
            "a dimension is a formula of more than {} parts, the limit; fix the inputs' sizes",
            limits::ATOMS
        );
        check_size(if self.is_in_blocks(&op, inputs) { DType::U8 } else { element }, &shape)?;

        let is_constant = op.is_known()
            && shape.iter().all(|dim| dim.fixed().is_some())
            && inputs.iter().all(|&input| self[input].is_constant);
        let (id, name) = (Id(self.nodes.len()), self.label.clone());
        if !inputs.is_empty() || matches!(op, Op::Iota | Op::Sizes(_)) {
            self.by_inputs.entry(inputs.to_vec()).or_default().push(id);
        }
        self.nodes.push(Node {
            op,
            inputs: inputs.to_vec(),
            element,
            shape,
            quantization,
            name,
            value: None,
            is_constant,
            uses: 0,
        });
        Ok(id)
    }

    /// Adds a node with the type and shape of its first input.
    fn add_alike(&mut self, op: Op, inputs: &[Id]) -> Result<Id> {
        let first = &self[inputs[0]];
        self.add(op, inputs, first.element, first.shape.clone())
    }

    pub fn constant(&mut self, tensor: Tensor) -> Result<Id> {
        self.allowance.spend(tensor.bytes.len() as u64)?;
        let shape = tensor.shape.into_iter().map(Dim::from).collect();
        self.add(Op::Constant(tensor.bytes), &[], tensor.element, shape)
    }

    pub fn scalar<T: qmote::Element>(&mut self, value: T) -> Result<Id> {
        self.constant(Tensor::scalar(value))
    }

    /// An `i64` tensor of this shape, which is a constant if the sizes are known.
    pub fn sizes(&mut self, sizes: Vec<Dim>, shape: Vec<Dim>) -> Result<Id> {
        let op = match sizes.iter().map(Dim::known).collect::<Option<Vec<i64>>>() {
            Some(values) => Op::Constant(to_bytes(&values)),
            None => Op::Sizes(sizes),
        };
        self.add(op, &[], DType::I64, shape)
    }

    /// [`sizes`](Self::sizes) as a vector.
    pub fn size_vector(&mut self, sizes: Vec<Dim>) -> Result<Id> {
        let length = sizes.len().into();
        self.sizes(sizes, vec![length])
    }

    /// The id that the next node will get.
    pub fn next_id(&self) -> Id {
        Id(self.nodes.len())
    }

    /// Notes that `id` is this value of the source model, on the node that holds its elements,
    /// unless that is older than `since`.
    pub fn name_value(&mut self, id: Id, value: Arc<str>, since: Id) {
        let holder = self.as_view(id).0;
        if holder >= since && self[holder].bytes() == self[id].bytes() {
            self.nodes[holder.0].value = Some(value);
        }
    }

    /// Replaces how a node is computed by an operation without inputs that gives the same.
    pub fn settle(&mut self, id: Id, op: Op) {
        let node = &mut self.nodes[id.0];
        (node.op, node.inputs) = (op, Vec::new());
    }

    /// What was built in integers, or `None` if that was declined. Then these nodes stay in float,
    /// for that reason unless they have one.
    pub fn or_in_float<T>(
        &mut self,
        names: impl IntoIterator<Item = Arc<str>>,
        built: Result<T>,
    ) -> Result<Option<T>> {
        let reason = built.as_ref().err().map(ToString::to_string);
        let built = unless_declined(built)?;
        for (name, reason) in names.into_iter().zip(reason.iter().cycle()) {
            self.float_reasons.entry(name).or_insert_with(|| reason.clone());
        }
        Ok(built)
    }

    /// Every node, in order.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (Id, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (Id(index), node))
    }

    pub fn rank(&self, id: Id) -> usize {
        self[id].shape.len()
    }

    /// Fails unless the node holds one of these types.
    pub fn expect(&self, id: Id, elements: &[DType]) -> Result<DType> {
        let element = self[id].element;
        ensure!(elements.contains(&element), "it takes {}, not {element}", list(elements));
        Ok(element)
    }

    /// The type that all these nodes must share.
    pub fn common_element(&self, first: Id, others: &[Id]) -> Result<DType> {
        let element = self[first].element;
        for other in others.iter().map(|&other| self[other].element) {
            ensure!(other == element, "its inputs must have one type, not {element} and {other}");
        }
        Ok(element)
    }
}
