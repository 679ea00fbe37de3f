//! Reads the sizes of a product, or of a pooling, back from its step.

use bytemuck::Pod;
use qmote::format::parameters::{
    Activation, Attention, Axis, Depthwise, DynamicGemm, MatMul, Recurrent, Window,
};
use qmote::format::quantized::{QDepthwise, QGemm, QLstm};
use qmote::format::{File, Formula, Size, Step, Term};
use qmote::operators::Operator;

/// A step that multiplies matrices.
pub struct Product {
    /// They multiply to the number of multiply-adds.
    pub sizes: Vec<u64>,
    pub is_float: bool,
    pub activation: Option<Activation>,
}

impl Product {
    /// `None` for any other step, and for a damaged one.
    pub fn read(file: File, step: &Step) -> Option<Self> {
        use Operator::*;
        let operator = *Operator::ALL.iter().find(|&&operator| operator as u16 == step.operator)?;
        let mut reader = Reader::new(file, step);
        if matches!(operator, Conv | DynamicConv | QConv) {
            reader.take::<Window>()?;
        }
        let (sizes, activation) = match operator {
            DynamicGemm | DynamicConv => reader.dense()?,
            MatMul | MatMulI32 | Conv => reader.matmul()?,
            Depthwise => reader.float_depthwise()?,
            QGemm | QConv => (reader.qgemm()?, None),
            QDepthwise => (reader.qdepthwise()?, None),
            Attention | MaskedAttention => (reader.attention()?, None),
            Lstm | LstmInt8 => (reader.recurrent(4)?, None),
            Gru | GruInt8 => (reader.recurrent(3)?, None),
            QLstm => (reader.qlstm()?, None),
            _ => return None,
        };
        let is_float = matches!(
            operator,
            MatMul | Conv | Depthwise | Attention | MaskedAttention | Lstm | Gru
        );
        Some(Self { sizes, is_float, activation })
    }

    pub fn macs(&self) -> u64 {
        self.sizes.iter().copied().fold(1, u64::saturating_mul)
    }
}

/// The most values that a pooling step reads; `None` for any other step.
pub fn pooled_taps(file: File, step: &Step) -> Option<u64> {
    let pools = [Operator::Pool, Operator::LongPool, Operator::QPool];
    pools.into_iter().find(|&pool| pool as u16 == step.operator)?;
    let mut reader = Reader::new(file, step);
    let mut window: Window = reader.take()?;
    for slide in &mut window.axes {
        // Those that fall on the padding are skipped.
        slide.taps = slide.taps.min(reader.largest(slide.input) as u32);
    }
    Some(reader.depthwise(window).into_iter().fold(1, u64::saturating_mul))
}

type Sizes = Vec<u64>;

/// Takes the parameters of a step, one record after the other.
struct Reader<'a> {
    formulas: &'a [Formula],
    records: &'a [u8],
}

impl<'a> Reader<'a> {
    fn new(file: File<'a>, step: &Step) -> Self {
        Self { formulas: file.table(file.header.formulas), records: file.table(step.parameters) }
    }

    fn take<P: Pod>(&mut self) -> Option<P> {
        self.records.split_off(..size_of::<P>()).map(bytemuck::pod_read_unaligned)
    }

    fn largest(&self, size: Size) -> u64 {
        let bound = match size.term() {
            Term::Literal(size) => size,
            Term::Formula(index) => self.formulas.get(index).map_or(0, |formula| formula.bound),
        };
        bound.max(0) as u64
    }

    fn dense(&mut self) -> Option<(Sizes, Option<Activation>)> {
        let DynamicGemm { rows, depth, columns, activation, .. } = self.take()?;
        Some((vec![self.largest(rows), depth.into(), columns.into()], Some(activation)))
    }

    fn qgemm(&mut self) -> Option<Sizes> {
        let QGemm { rows, depth, columns, .. } = self.take()?;
        Some(vec![self.largest(rows), depth.into(), columns.into()])
    }

    fn matmul(&mut self) -> Option<(Sizes, Option<Activation>)> {
        let MatMul { rows, depth, columns, activation, .. } = self.take()?;
        let batch = bytemuck::try_cast_slice::<u8, Axis>(self.records).ok()?;
        let sizes = batch.iter().map(|axis| axis.length).chain([rows, depth, columns]);
        Some((sizes.map(|size| self.largest(size)).collect(), Some(activation)))
    }

    fn depthwise(&self, window: Window) -> Sizes {
        let [down, across] = window.axes;
        let pixels = [window.batch, down.output, across.output].map(|size| self.largest(size));
        let taps = u64::from(down.taps) * u64::from(across.taps);
        vec![pixels.into_iter().fold(1, u64::saturating_mul), taps, self.largest(window.channels)]
    }

    fn float_depthwise(&mut self) -> Option<(Sizes, Option<Activation>)> {
        let Depthwise { window, activation } = self.take()?;
        Some((self.depthwise(window), Some(activation)))
    }

    fn qdepthwise(&mut self) -> Option<Sizes> {
        let QDepthwise { window, .. } = self.take()?;
        Some(self.depthwise(window))
    }

    fn attention(&mut self) -> Option<Sizes> {
        let Attention { batch, heads, queries, keys, depth, width, .. } = self.take()?;
        let mut sizes = Vec::from([batch, heads, queries, keys].map(|size| self.largest(size)));
        sizes.push(self.largest(depth) + self.largest(width));
        Some(sizes)
    }

    fn recurrent(&mut self, gates: u64) -> Option<Sizes> {
        let Recurrent { steps, batch, hidden, .. } = self.take()?;
        let hidden = u64::from(hidden);
        Some(vec![self.largest(steps), self.largest(batch), hidden, gates * hidden])
    }

    fn qlstm(&mut self) -> Option<Sizes> {
        let QLstm { steps, batch, depth, hidden, .. } = self.take()?;
        let [depth, hidden] = [depth, hidden].map(u64::from);
        Some(vec![self.largest(steps), self.largest(batch), depth + hidden, 4 * hidden])
    }
}
