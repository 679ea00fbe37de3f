//! One time step of an int8 LSTM that an exporter has unrolled.
//!
//! Each time step has scales of its own, so its multipliers and tables would take far more of the
//! file than the weights that all share. Here they are stored short, and spelled out in a run.

use qmote_kernels::COLUMN_BLOCK;
use qmote_kernels::quantized::{OutputStage, QPair};

use super::SymmetricWeights;
use crate::description::product;
use crate::{Cost, Size, Unit};

records! {
    /// A `QGemm` with no bias. A column's multiplier is the scale of its weights times a ratio.
    CellGemm {
        depth: u32,
        /// The lowest and the highest weight.
        bounds: [i8; 2],
        /// That of the input.
        zero: i16,
        /// The high and the low word of the ratio's fraction, from a half to 1.
        ratio: [u32; 2],
        /// The power of two that it is multiplied by.
        exponent: i32,
        output_stage: OutputStage,
    }

    /// A `Table` that never falls: if `x` gives `y`, bit `x + y + 256` is set.
    RisingTable {
        bits: [u32; 16],
    }
}

groups! {
    /// What a `CellGemm` multiplies.
    CellOperands {
        lhs: i8,
        rhs: SymmetricWeights,
        /// One for each column.
        scales: f32,
    }
}

impl CellGemm {
    /// The fraction and the shift of the column with this scale.
    #[inline(always)]
    pub fn multiplier(&self, scale: f32) -> (i32, i8) {
        let (bits, [high, low]) = (scale.to_bits(), self.ratio.map(u64::from));
        let fraction = u64::from(bits << 8 | 1 << 31);
        let product = fraction * high + ((fraction * low) >> 32);
        let top = (product >> 63) as u32;
        let halves = (if top == 1 { product >> 32 } else { product >> 31 }) as u32;
        let shift = self.exponent.wrapping_add((bits >> 23) as i32 - 127 + top as i32);
        ((halves.wrapping_add(1) >> 1) as i32, shift.clamp(-31, 30) as i8)
    }
}

impl RisingTable {
    /// `None` if the table falls.
    pub fn new(table: &[u8; 256]) -> Option<Self> {
        let mut bits = [0; 16];
        for x in 0..256 {
            let at = x + usize::from(table[x ^ 0x80] ^ 0x80);
            bits[at / 32] |= 1 << (at % 32);
        }
        let mut spelled = [0; 256];
        Self { bits }.spell_out(&mut spelled);
        (spelled == *table).then_some(Self { bits })
    }

    /// Writes its entries.
    #[inline]
    pub fn spell_out(&self, table: &mut [u8; 256]) {
        // As bytes, both `x` and the place of its bit are what they would be with 256 added.
        let mut x = 0x80_u8;
        for (word, mut bits) in self.bits.into_iter().enumerate() {
            while bits != 0 {
                let at = (32 * word as u32 + bits.trailing_zeros()) as u8;
                table[usize::from(x)] = at.wrapping_sub(x);
                (x, bits) = (x.wrapping_add(1), bits & (bits - 1));
            }
        }
    }
}

instructions! {
    /// The gates are the sum of two GEMMs and a bias: input, forget, candidate and output. Then
    /// `cell = forget * cell + input * candidate`, and `hidden = tanh(cell) * output`. The output is
    /// `[2, rows, hidden]`: the hidden state, then the cell.
    QLstmCell = 84 => {
        parameters {
            rows: Size,
            hidden: u32,
            layout: u32,
            /// As for `QGemm`.
            kernel_words: u32,
            gemms: [CellGemm; 2],
            /// The `QAdd` of the GEMMs, that of the bias, and that of the cell.
            sums: [QPair; 3],
            /// The `QBinary` of each product, in that order.
            products: [QPair; 3],
            /// The sigmoid of three gates, the tanh of the candidate, and that of the cell.
            tables: [RisingTable; 3],
        }
        inputs { operands: [CellOperands; 2], cell: i8, bias: Option<i8> }
        output: i8,
        /// Workspace: the results of both GEMMs, 9 bytes for each column, padded, and the kernel's words.
        second: |op, bounds, _| {
            let columns = product([4, op.hidden as usize]);
            let words = product([op.kernel_words as usize, size_of::<u32>()]);
            let multipliers = product([9, columns.div_ceil(COLUMN_BLOCK), COLUMN_BLOCK]);
            words.saturating_add(multipliers).saturating_add(product([2, bounds.of(op.rows), columns]))
        },
        cost: |op, bounds| {
            let depth = op.gemms[0].depth.saturating_add(op.gemms[1].depth) as usize;
            Cost::new(Unit::IntegerMacs, [bounds.of(op.rows), depth, product([4, op.hidden as usize])])
        },
    }
}
