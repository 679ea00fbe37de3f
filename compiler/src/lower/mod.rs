//! Turns each node of a graph into steps of the runtime, or into none.

mod call;
mod elementwise;
mod formulas;
mod layout;
mod ports;
mod product;
mod program;
mod quantized;
mod reduce;
mod sequence;
mod window;

use std::collections::HashMap;
use std::ops::Range;

pub use program::{Place, Port, Probe, Program, Step};
use qmote::ElementType;
use qmote::format::Size;
use qmote::format::parameters::{Axis, AxisSplit, Rows};
use qmote::operators::{Operator, function_code};

use self::call::Call;
use crate::Target;
use crate::error::{Result, Within, ensure};
use crate::graph::{Dim, Graph, Id, Node, Op, volume};

struct Lowering<'a> {
    graph: &'a Graph,
    target: Target,
    program: Program,
    places: HashMap<Id, Place>,
    /// The second results of the nodes that have one.
    seconds: HashMap<Id, Place>,
    /// The last node that reads each node; none for results, which are read after the run.
    last_readers: HashMap<Id, Id>,
}

pub fn lower(graph: &Graph, target: Target) -> Result<Program> {
    let reads =
        graph.nodes().flat_map(|(id, node)| node.inputs.iter().map(move |&input| (input, id)));
    let mut last_readers: HashMap<Id, Id> = reads.collect();
    for result in graph.results() {
        last_readers.remove(&result);
    }
    let (program, places, seconds) = Default::default();
    let mut lowering = Lowering { graph, target, program, places, seconds, last_readers };

    lowering.inputs()?;
    for (id, node) in graph.nodes().filter(|(_, node)| node.op != Op::Input) {
        let source = format_args!("node '{}'", node.name);
        let place = lowering.node(id, node).within(source)?;
        lowering.probe(node).within(source)?;
        lowering.places.insert(id, place);
    }
    lowering.results()?;
    Ok(lowering.program)
}

impl Lowering<'_> {
    fn node(&mut self, id: Id, node: &Node) -> Result<Place> {
        let call = match &node.op {
            Op::Input => return Ok(self.places[&id].clone()),
            Op::Constant(bytes) => return Ok(Place::Constant(bytes.clone())),
            Op::Second => return Ok(self.seconds[&node.inputs[0]].clone()),
            Op::Reshape => return Ok(self.place(node, 0)),
            Op::View(view) => return self.view(node, view),
            Op::Binary(operation) => self.binary(id, node, *operation)?,
            Op::FloorDiv => {
                self.on_pairs(node, Call::new(Operator::FloorDiv, (), vec![]), false)?
            }
            Op::PowI64 => self.on_pairs(node, Call::new(Operator::PowI64, (), vec![]), false)?,
            Op::Concat { axis, parts } => return self.concat(node, *axis, parts),
            Op::Sizes(sizes) => self.sizes(sizes)?,
            Op::Iota => self.iota(node)?,
            Op::Gather { axis } => self.gather(node, *axis)?,
            Op::Select => self.select(node)?,
            Op::Reduce { operation, axes, of } => {
                self.reduce(node, *operation, axes.clone(), *of)?
            }
            Op::ArgMax { axis, largest, last } => self.locate(node, *axis, [*largest, *last])?,
            Op::LayerNorm(normalize) => self.normalize(node, normalize)?,
            Op::Cast => self.cast(node)?,
            Op::FlipSign => self.flip_sign(node)?,
            Op::Unary(function) => self.unary(node, *function)?,
            Op::Softmax => self.softmax(node)?,
            Op::ComputeQuantParams => self.calibrate(node)?,
            Op::Quantize { axes } => self.quantize(node, axes.clone())?,
            Op::Dequantize { axes } => self.dequantize(node, axes.clone())?,
            Op::DynamicGemm { weights, scales, epilogue, window } => {
                let product = self.dense(node, weights, scales.as_deref(), epilogue)?;
                self.convolution(node, window.as_deref(), product)?
            }
            Op::MatMul { epilogue, window } => {
                let product = self.matmul(node, epilogue)?;
                self.convolution(node, window.as_deref(), product)?
            }
            Op::Depthwise { epilogue, window } => self.depthwise(node, window, epilogue)?,
            Op::Pool { pooling, window } => self.pool(node, window, *pooling)?,
            Op::Attention(attention) => self.attention(node, attention)?,
            Op::Recurrent(recurrence) => self.recurrent(node, recurrence)?,
            Op::Quantized(fixed) => self.fixed(id, node, fixed)?,
        };
        self.seconds.insert(id, call.second.clone());
        Ok(self.emit(node, call))
    }

    fn buffer(&mut self, bytes: usize) -> Place {
        self.program.buffers.push(bytes);
        Place::Buffer { index: self.program.buffers.len() - 1, offset: 0, bytes }
    }

    fn workspace(&mut self, bytes: usize) -> Result<Place> {
        ensure!(bytes < Size::LIMIT as usize, "its workspace takes 1 GiB or more, the limit");
        Ok(self.buffer(bytes))
    }

    /// Notes the name of a layer's result, which the last step has computed. A board has no room
    /// for names that only tools read.
    fn probe(&mut self, node: &Node) -> Result<()> {
        let is_layer = matches!(
            node.op,
            Op::DynamicGemm { .. }
                | Op::MatMul { .. }
                | Op::Depthwise { .. }
                | Op::Attention(_)
                | Op::Recurrent(_)
                | Op::LayerNorm(_)
                | Op::Gather { .. }
                | Op::Dequantize { .. }
        );
        let is_wanted = is_layer && node.element == ElementType::F32 && !self.target.is_board();
        if let Some(name) = node.value.clone().filter(|_| is_wanted) {
            let (step, length) = (self.program.steps.len() - 1, self.count(&node.shape)?);
            self.program.probes.push(Probe { step, name, length });
        }
        Ok(())
    }

    /// Adds a step that computes `node` into a new buffer.
    fn emit(&mut self, node: &Node, call: Call) -> Place {
        let output = self.buffer(node.bytes());
        self.emit_into(node, call, output.clone());
        output
    }

    fn emit_into(&mut self, node: &Node, call: Call, output: Place) {
        let Call { operator, parameters, inputs, second, function, in_place } = call;
        self.program.features.insert((operator as u16, format!("{operator:?}")));
        self.program.features.extend(function.map(|id| (function_code(id), format!("{id:?}"))));
        let operands = [output, second].into_iter().chain(inputs).collect();
        let name = node.name.clone();
        self.program.steps.push(Step { operator, function, name, parameters, operands, in_place });
    }

    /// Where input `index` of `node` is.
    fn place(&self, node: &Node, index: usize) -> Place {
        self.places[&node.inputs[index]].clone()
    }

    /// Where all inputs of `node` are.
    fn places(&self, node: &Node) -> Vec<Place> {
        node.inputs.iter().map(|input| self.places[input].clone()).collect()
    }

    fn size(&mut self, dim: &Dim) -> Result<Size> {
        self.program.formulas.size(dim)
    }

    fn count(&mut self, shape: &[Dim]) -> Result<Size> {
        self.size(&volume(shape))
    }

    /// `shape` as a matrix whose rows are the axes before `axis`.
    fn rows(&mut self, shape: &[Dim], axis: usize) -> Result<Rows> {
        Ok(Rows { rows: self.count(&shape[..axis])?, columns: self.count(&shape[axis..])? })
    }

    fn around(&mut self, shape: &[Dim], axes: Range<usize>) -> Result<AxisSplit> {
        let (outer, inner) = (self.count(&shape[..axes.start])?, self.count(&shape[axes.end..])?);
        Ok(AxisSplit { outer, length: self.count(&shape[axes])?, inner })
    }

    /// The fewest loops that walk `shape` with these two sets of strides.
    fn axes(&mut self, shape: &[Dim], [first, second]: [&[Dim]; 2]) -> Result<Vec<Axis>> {
        let mut loops: Vec<(Dim, [&Dim; 2])> = Vec::new();
        for (axis, length) in shape.iter().enumerate().filter(|(_, length)| !length.is(1)) {
            let strides = [&first[axis], &second[axis]];
            match loops.last_mut() {
                Some(outer) if (0..2).all(|side| *outer.1[side] == strides[side] * length) => {
                    *outer = (&outer.0 * length, strides);
                }
                _ => loops.push((length.clone(), strides)),
            }
        }
        let axis = |(length, [first, second]): (Dim, [&Dim; 2])| {
            Ok(Axis {
                length: self.size(&length)?,
                strides: [self.size(first)?, self.size(second)?],
            })
        };
        loops.into_iter().map(axis).collect()
    }
}
