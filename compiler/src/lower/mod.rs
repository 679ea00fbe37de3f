//! Turns each node of a graph into instructions, or into none.
//!
//! A function here only fills in an instruction's definition. Its workspace, and whether it works
//! in place, come from that definition.

mod attention;
mod blocks;
mod call;
mod control;
mod conv;
mod elementwise;
mod fft;
mod formulas;
mod front_end;
mod gemm;
mod geometry;
mod int16;
mod layout;
mod norm;
mod pool;
mod ports;
mod program;
mod quantize;
mod reduce;
mod resize;
mod rnn;
mod select;
mod weights;

use std::collections::HashMap;

pub use layout::copy_bytes;
pub use pool::pool_in_parts;
pub use program::{Instruction, Place, Port, Probe, Program};
use qmote_format::{DType, Size};

pub use self::call::Call;
use self::call::Encoder;
use self::control::Nesting;
use crate::error::{Result, Within, bail, ensure};
use crate::graph::quantized::{Op16, QOp};
use crate::graph::{Graph, Id, Node, Op, Requirement, View};
use crate::target::TargetSpec;

struct Lowering<'a> {
    graph: &'a Graph,
    target: TargetSpec,
    program: Program,
    places: HashMap<Id, Place>,
    /// The second results of the nodes that have one.
    seconds: HashMap<Id, Place>,
    /// The last node that reads each node; none for results, which are read after the run.
    last_readers: HashMap<Id, Id>,
    nesting: Nesting,
    /// Those that wait for a size that depends on data.
    requirements: Vec<&'a Requirement>,
}

pub fn lower(graph: &Graph, target: TargetSpec) -> Result<Program> {
    lower_into(Program::default(), graph, target, &[])
}

/// Adds to a `program` that has state, but no instructions. The first inputs of the graph lie at
/// the `given` places, and so are no inputs of the program.
pub fn lower_into(
    program: Program,
    graph: &Graph,
    target: TargetSpec,
    given: &[Place],
) -> Result<Program> {
    let reads =
        graph.nodes().flat_map(|(id, node)| node.inputs.iter().map(move |&input| (input, id)));
    let mut last_readers: HashMap<Id, Id> = reads.collect();
    for result in graph.results() {
        last_readers.remove(&result);
    }
    let (places, seconds) =
        (graph.inputs.iter().copied().zip(given.iter().cloned()).collect(), HashMap::new());
    let (nesting, requirements) = (Nesting::new(graph)?, Vec::from_iter(&graph.requirements));
    let mut lowering =
        Lowering { graph, target, program, places, seconds, last_readers, nesting, requirements };
    lowering.inputs()?;
    lowering.body(None)?;
    lowering.results()?;
    Ok(lowering.program)
}

impl Lowering<'_> {
    /// The nodes of the loop of this iteration, or those outside all loops.
    fn body(&mut self, iteration: Option<Id>) -> Result<()> {
        for id in self.nesting.take_members(iteration) {
            let node = &self.graph[id];
            let source = format_args!("node '{}'", node.name);
            let place = self.node(id, node).within(source)?;
            if iteration.is_none() {
                self.probe(node).within(source)?;
            }
            self.places.insert(id, place);
        }
        Ok(())
    }

    fn node(&mut self, id: Id, node: &Node) -> Result<Place> {
        let call = match &node.op {
            Op::Input | Op::Iteration => return Ok(self.places[&id].clone()),
            Op::Constant(bytes) => return Ok(Place::Constant(bytes.clone())),
            Op::Second => return Ok(self.seconds[&node.inputs[0]].clone()),
            Op::Reshape | Op::Captured => return Ok(self.input(node, 0)),
            Op::Carried(index) | Op::Final(index) => {
                return Ok(self.nesting.slot(node.inputs[0], *index));
            }
            Op::Loop(it) => return self.repeat(id, node, it),
            Op::Measure(dim) => return self.measure(node, dim),
            Op::View(view) => return self.view(node, view),
            Op::Bitcast => return self.copy(node, self.input(node, 0), &View::dense(&node.shape)),
            Op::Concat { axis, parts } => return self.concat(node, *axis, parts),
            Op::Linear(_)
            | Op::Static(_)
            | Op::StaticCompare(_)
            | Op::StaticLstm(_)
            | Op::IntegerMatMul
            | Op::Resizing(_)
            | Op::Annotate
            | Op::SpaceToBatch(_)
            | Op::BatchToSpace(_) => {
                bail!("it has not been through the quantize pass")
            }
            Op::Sizes(sizes) => self.sizes(sizes)?,
            Op::Iota => self.iota(node)?,
            Op::Gather { axis } => self.gather(node, *axis)?,
            Op::Blocks(weights) | Op::BlockGather(weights) => self.block_gather(node, weights)?,
            Op::BlockGemm { weights, epilogue } => self.block_gemm(node, weights, epilogue)?,
            Op::GatherColumns(weights) => self.gather_columns(node, weights.as_deref())?,
            Op::Cached(cached) => self.cached_attention(node, cached)?,
            Op::Cast => self.cast(node)?,
            Op::Unary(function) => self.unary(node, *function)?,
            Op::Binary(operation) => self.binary(id, node, *operation)?,
            Op::FloorDiv => self.floor_div(node)?,
            Op::Remainder => self.remainder(node)?,
            Op::PRelu => self.prelu(node)?,
            Op::Resize(samples) => self.resize(node, samples)?,
            Op::PowI64 => self.pow_i64(node)?,
            Op::Select => self.select(node)?,
            Op::Reduce { operation, axes, of } => {
                self.reduce(node, *operation, axes.clone(), *of)?
            }
            Op::ArgMax { axis, largest, last } => self.arg_max(node, *axis, [*largest, *last])?,
            Op::Softmax => self.softmax(node)?,
            Op::LayerNorm(norm) => self.layer_norm(node, norm)?,
            Op::FlipSign => self.flip_sign(node)?,
            Op::ComputeQuantParams => self.compute_quant_params(node)?,
            Op::Quantize { axes } => self.quantize(node, axes.clone())?,
            Op::Dequantize { axes } => self.dequantize(node, axes.clone())?,
            Op::DynamicGemm { weights, scales, epilogue, .. } => {
                let gemm = self.dynamic_gemm(node, weights, scales.as_deref(), epilogue)?;
                self.dynamic_conv(node, gemm)?
            }
            Op::MatMul { epilogue, .. } => {
                let gemm = self.matmul(node, epilogue)?;
                self.conv(node, gemm)?
            }
            Op::Depthwise { epilogue, window } => self.depthwise(node, window, epilogue)?,
            Op::Pool { pooling, window } => self.pool(node, window, *pooling)?,
            Op::Attention(attention) => self.attention(node, attention)?,
            Op::Recurrent(recurrence) => self.recurrent(node, recurrence)?,
            Op::Quantized(op) => self.quantized(id, node, op)?,
            Op::Int16(op) => self.int16(node, op)?,
            Op::TopK { largest } => self.top_k(node, *largest)?,
            Op::Scatter(merge) => self.scatter(node, *merge)?,
            Op::Compact => self.compact(node)?,
            Op::Suppress { requeues } => self.suppress(node, *requeues)?,
            Op::Random { seed } => self.random(node, *seed)?,
            Op::Fft(fft) => self.fft(node, *fft)?,
            Op::FrontEnd(stage) => self.front_end(node, stage)?,
        };
        let slot = self.nesting.updates.remove(&id);
        let [output, second] = self.emit(node, call, slot)?;
        self.seconds.insert(id, second);
        Ok(output)
    }

    fn quantized(&mut self, id: Id, node: &Node, op: &QOp) -> Result<Call> {
        match op {
            QOp::Gemm { layer, .. } => self.qconv(node, layer),
            QOp::Depthwise { layer, window } => self.qdepthwise(node, window, layer),
            QOp::MatMul(zeros, by) => self.qmatmul(node, *zeros, by),
            QOp::Requantize(by) => self.requantize(node, by),
            QOp::Pool { merge, output_stage, window } => {
                self.qpool(node, window, *merge, *output_stage)
            }
            QOp::Add(pair) => self.qadd(id, node, *pair),
            QOp::Binary(operation, pair) => self.qbinary(id, node, *operation, *pair),
            QOp::Softmax(exponentials) => self.qsoftmax(node, exponentials),
            QOp::LogSoftmax(exponentials, by) => self.qlog_softmax(node, exponentials, *by),
            QOp::L2Norm(zero) => self.ql2_norm(node, *zero),
            QOp::Table(table) => self.table(node, table),
            QOp::ChannelTable { choices, tables } => self.channel_table(node, choices, tables),
            QOp::QuantizeTiesAway(by) => self.quantize_ties_away(node, *by),
            QOp::Lstm(lstm) => self.qlstm(node, lstm),
            QOp::Cell(cell) => self.qlstm_cell(node, cell),
        }
    }

    /// Notes the name of a layer's result, which the last instruction has computed.
    fn probe(&mut self, node: &Node) -> Result<()> {
        let is_layer = matches!(
            node.op,
            Op::DynamicGemm { .. }
                | Op::MatMul { .. }
                | Op::Depthwise { .. }
                | Op::BlockGemm { .. }
                | Op::Attention(_)
                | Op::Cached(_)
                | Op::BlockGather(_)
                | Op::GatherColumns(_)
                | Op::Recurrent(_)
                | Op::LayerNorm(_)
                | Op::Gather { .. }
                | Op::Dequantize { .. }
        );
        let is_quantized_layer = matches!(
            node.op,
            Op::Quantized(QOp::Gemm { .. } | QOp::Depthwise { .. } | QOp::Add(_))
                | Op::Quantized(QOp::Table(_) | QOp::ChannelTable { .. })
                | Op::Int16(
                    Op16::Conv { .. } | Op16::Depthwise { .. } | Op16::Binary(..) | Op16::Table(_)
                )
        );
        let Some(name) = node.value.clone().filter(|_| self.target.keeps_probes) else {
            return Ok(());
        };
        let codes = self.graph.code_names.get(&name).map(|codes| (node.element, codes.clone()));
        let is_kept = match node.element {
            DType::F32 => is_layer && codes.is_none(),
            DType::I8 | DType::I16 => is_quantized_layer && codes.is_some(),
            _ => false,
        };
        if is_kept {
            let instruction = self.program.instructions.len() - 1;
            let length = self.count(&node.shape)?;
            self.program.probes.push(Probe { instruction, name, length, codes });
        }
        Ok(())
    }

    /// Adds an instruction that computes `node` into `output`, or else into a new buffer. Gives the
    /// places of both its outputs.
    fn emit(&mut self, node: &Node, call: Call, output: Option<Place>) -> Result<[Place; 2]> {
        let (opcode, Encoder { parameters, inputs }) = call.encode();
        let second_bytes = opcode.description().second_bytes;
        let (bounds, blocking) = (self.program.formulas.bounds(), &self.target.blocking);
        let second = second_bytes(bytemuck::cast_slice(&parameters), bounds, blocking);
        ensure!(
            second < Some(Size::LIMIT as usize),
            TooLarge,
            "its workspace takes 1 GiB or more, the limit"
        );
        let second = second.map_or(Place::ABSENT, |bytes| self.program.buffer(bytes));
        let outputs = [output.unwrap_or_else(|| self.program.buffer(node.bytes())), second];

        self.program.push(Instruction {
            opcode,
            function: node.op.function().map(|function| function.id),
            name: node.name.clone(),
            parameters,
            outputs: outputs.clone(),
            inputs,
        });
        Ok(outputs)
    }

    /// Where input `index` of `node` is.
    fn input(&self, node: &Node, index: usize) -> Place {
        self.places[&node.inputs[index]].clone()
    }

    /// Where the inputs of `node` are. Those that it lacks are absent.
    fn inputs_of<const N: usize>(&self, node: &Node) -> [Place; N] {
        std::array::from_fn(|index| match index < node.inputs.len() {
            true => self.input(node, index),
            false => Place::ABSENT,
        })
    }
}
