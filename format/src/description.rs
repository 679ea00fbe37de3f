//! What the compiler, `qmote inspect` and the manual know of an instruction. A run needs none of
//! it.

use crate::instructions::Activation;
use crate::{Cut, Formula, Size, Slot, Term};

/// A parameter or an input, as its definition spells it.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Its name.
    pub name: &'static str,
    /// Its type.
    pub kind: &'static str,
    /// Its comment, which may be empty.
    pub doc: &'static str,
}

/// A named group of parameters or of inputs.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// Its name.
    pub name: &'static str,
    /// Its comment.
    pub doc: &'static str,
    /// In the order of the file.
    pub fields: &'static [Field],
}

/// One instruction. The functions take the bytes of its parameters, and give `None` if those are
/// not whole, or if the definition has no such clause.
#[derive(Clone, Copy)]
pub struct Description {
    /// Its name, its comment and its parameters.
    pub record: Record,
    /// The list that ends its parameters.
    pub list: Option<Field>,
    /// Its inputs.
    pub inputs: &'static [Field],
    /// The type of its output.
    pub output: &'static str,
    /// Whether its first input may be its output.
    pub in_place: bool,
    /// What its second output holds; empty if it has none.
    pub second: &'static str,
    /// The size of its second output.
    pub second_bytes: fn(&[u8], Bounds, &Blocking) -> Option<usize>,
    /// What it does beyond reading and writing its operands once.
    pub cost: fn(&[u8], Bounds) -> Option<Cost>,
    /// What is fused into it.
    pub epilogue: fn(&[u8]) -> Option<Epilogue>,
    /// If it can run in bands: says what each row touches, and narrows the parameters to a band.
    /// That gives `None` where these parameters allow no bands.
    pub bands: Option<Bands>,
}

/// The `bands` clause of a definition.
pub type Bands = fn(&mut [u8], &mut Cut) -> Option<()>;

/// The formulas of a file, which bound its sizes.
#[derive(Clone, Copy)]
pub struct Bounds<'a>(pub &'a [Formula]);

impl Bounds<'_> {
    /// The largest value of a size.
    pub fn of(self, size: Size) -> usize {
        let bound = match size.term() {
            Term::Literal(size) => size,
            Term::Formula(index) => self.0.get(index).map_or(0, |formula| formula.bound),
        };
        bound.max(0) as usize
    }
}

/// A product that saturates.
pub(crate) fn product<const N: usize>(factors: [usize; N]) -> usize {
    factors.into_iter().fold(1, usize::saturating_mul)
}

/// How much of its work an instruction holds at a time. More is faster, up to the size of a cache,
/// and takes more workspace.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    /// The fewest and the most rows of an im2col buffer. Its rows are a multiple of the fewest.
    pub im2col_rows: [usize; 2],
    /// Between those two, the size that such a buffer keeps within.
    pub im2col_bytes: usize,
    /// The queries whose scores attention holds.
    pub queries: usize,
}

/// What a [`Cost`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Multiply-adds of integers.
    IntegerMacs,
    /// Multiply-adds of floats.
    FloatMacs,
    /// Values that are read, as in pooling.
    Reads,
}

/// The work of an instruction, with its sizes at their bounds.
#[derive(Clone, Debug)]
pub struct Cost {
    /// What it counts.
    pub unit: Unit,
    /// Sizes whose product is the count, such as those of a GEMM.
    pub factors: heapless::Vec<usize, 20>,
}

impl Cost {
    pub(crate) fn new(unit: Unit, factors: impl IntoIterator<Item = usize>) -> Self {
        Self { unit, factors: factors.into_iter().take(20).collect() }
    }

    /// The product of its factors.
    pub fn count(&self) -> u64 {
        self.factors.iter().fold(1, |count, &factor| count.saturating_mul(factor as u64))
    }
}

/// What follows the bias of a GEMM or a convolution whose result is floats.
#[derive(Clone, Copy)]
pub struct Epilogue {
    /// The clamp, and the parameters of the instruction's function.
    pub activation: Activation,
    /// Where it takes a residual, if it can.
    pub residual: Option<Slot<Option<f32>>>,
}
