//! Matrix multiplication: in float, with dynamically quantized activations, and in static int8.
//!
//! Convolutions and recurrent layers take these records and groups for the GEMMs within them.

use qmote_kernels::COLUMN_BLOCK;
use qmote_kernels::quantized::OutputStage;

use super::Axis;
use crate::bands::fixed;
use crate::description::product;
use crate::{Bounds, Cost, Epilogue, Size, Unit};

records! {
    /// What follows the bias of a float result: a clamp, then the residual, then the instruction's
    /// function.
    Activation {
        /// The lowest and the highest value.
        clamp: [f32; 2],
        /// Those of the function.
        constants: [f32; 2],
    }

    /// A GEMM of floats.
    FloatGemmParams {
        rows: Size,
        depth: Size,
        columns: Size,
        /// A flag: the right side is stored in panels, and not by rows.
        packed: u32,
        activation: Activation,
    }

    /// A GEMM of dynamically quantized rows and int8 weights.
    DynamicGemmParams {
        rows: Size,
        depth: u32,
        columns: u32,
        /// The number of zero points and scales. Each serves an equal run of rows.
        groups: Size,
        layout: u16,
        /// The lowest and the highest weight.
        bounds: [i8; 2],
        activation: Activation,
    }

    /// A GEMM of statically quantized rows and int8 weights.
    QGemmParams {
        rows: Size,
        depth: u32,
        columns: u32,
        layout: u16,
        /// The lowest and the highest weight.
        bounds: [i8; 2],
        /// What is subtracted from each input value; 0 where the bias accounts for it.
        zero: i16,
        /// What a convolution pads its images with.
        padding: i16,
        output_stage: OutputStage,
        /// The words at the start of the workspace that are the kernel's; at least 16.
        kernel_words: u32,
    }
}

groups! {
    /// The right side of a float GEMM.
    FloatRhs {
        weights: f32,
        /// `[columns]`
        bias: Option<f32>,
    }

    /// Dynamically quantized rows.
    DynamicLhs {
        values: i8,
        /// `[groups]`
        zeros: i8,
        /// `[groups]`. Without them, the result is the `i32` accumulators.
        scales: Option<f32>,
    }

    /// The right side of a dynamic GEMM. All but the weights have a value for each column, padded.
    DynamicRhs {
        weights: i8,
        column_sums: i32,
        /// 0 if absent.
        zeros: Option<i32>,
        /// Absent for a result of `i32`, like the next.
        scales: Option<f32>,
        bias: Option<f32>,
    }

    /// How accumulators become quantized values. Each has a value for each column, padded.
    Requantization {
        bias: i32,
        fractions: i32,
        /// From -31 to 30.
        shifts: i8,
    }

    /// The right side of a static GEMM.
    QRhs {
        requantization: Requantization,
        weights: i8,
        /// They may be absent if `zero` is 0.
        column_sums: Option<i32>,
    }
}

impl FloatGemmParams {
    pub(super) fn cost(&self, unit: Unit, batch: &[Axis], bounds: Bounds) -> Cost {
        let sizes =
            batch.iter().map(|axis| axis.length).chain([self.rows, self.depth, self.columns]);
        Cost::new(unit, sizes.map(|size| bounds.of(size)))
    }
}

impl DynamicGemmParams {
    pub(super) fn cost(&self, bounds: Bounds) -> Cost {
        let sizes = [bounds.of(self.rows), self.depth as usize, self.columns as usize];
        Cost::new(Unit::IntegerMacs, sizes)
    }
}

impl QGemmParams {
    pub(super) fn cost(&self, bounds: Bounds) -> Cost {
        let sizes = [bounds.of(self.rows), self.depth as usize, self.columns as usize];
        Cost::new(Unit::IntegerMacs, sizes)
    }

    pub(super) fn kernel_bytes(&self) -> usize {
        (self.kernel_words as usize).saturating_mul(size_of::<u32>())
    }
}

instructions! {
    /// At each position of the batch, the matrix of `lhs` at `at0` times that of `rhs` at `at1`.
    MatMul = 9 => {
        parameters { gemm: FloatGemmParams }
        list { batch: Axis }
        inputs { lhs: f32, rhs: FloatRhs, residual: Option<f32> }
        output: f32,
        cost: |op, bounds| op.gemm.cost(Unit::FloatMacs, op.batch(), bounds),
        epilogue: |op| Epilogue { activation: op.gemm.activation, residual: Some(op.residual()) },
        bands: |op, band, batch, cut| {
            let (depth, columns) = (fixed(op.gemm.depth)?, fixed(op.gemm.columns)?);
            cut.matrix(&mut band.gemm.rows, op.lhs(), [depth, columns]).filter(|()| batch.is_empty())?;
            cut.may_read(op.residual(), columns)
        },
    }

    /// `MatMul` of integers, which wrap. `packed` is 0, and the activation is not used.
    MatMulI32 = 10 => {
        parameters { gemm: FloatGemmParams }
        list { batch: Axis }
        inputs { lhs: i32, rhs: i32 }
        output: i32,
        cost: |op, bounds| op.gemm.cost(Unit::IntegerMacs, op.batch(), bounds),
    }

    /// Dynamically quantized rows times int8 weights.
    DynamicGemm = 8 => {
        parameters { gemm: DynamicGemmParams }
        inputs { lhs: DynamicLhs, rhs: DynamicRhs, residual: Option<f32> }
        output: f32,
        cost: |op, bounds| op.gemm.cost(bounds),
        epilogue: |op| Epilogue { activation: op.gemm.activation, residual: Some(op.residual()) },
        bands: |op, band, _, cut| {
            let sizes = [op.gemm.depth, op.gemm.columns].map(i64::from);
            cut.matrix(&mut band.gemm.rows, op.lhs().values(), sizes)?;
            cut.may_read(op.residual(), sizes[1]).filter(|()| fixed(op.gemm.groups) == Some(1))
        },
    }

    /// Statically quantized rows times int8 weights, requantized.
    QGemm = 96 => {
        parameters { gemm: QGemmParams }
        inputs { lhs: i8, rhs: QRhs }
        output: i8,
        /// `kernel_words` words of workspace.
        second: |op, _, _| op.gemm.kernel_bytes(),
        cost: |op, bounds| op.gemm.cost(bounds),
        bands: |op, band, _, cut| {
            cut.matrix(&mut band.gemm.rows, op.lhs(), [op.gemm.depth, op.gemm.columns].map(i64::from))
        },
    }

    /// `QGemm` with weights that have zero points, as those of uint8 models do.
    AsymmetricQGemm = 109 => {
        parameters { gemm: QGemmParams }
        inputs {
            lhs: i8,
            rhs: QRhs,
            /// One for each column, padded.
            zeros: i32,
        }
        output: i8,
        /// `kernel_words` words of workspace.
        second: |op, _, _| op.gemm.kernel_bytes(),
        cost: |op, bounds| op.gemm.cost(bounds),
        bands: |op, band, _, cut| {
            cut.matrix(&mut band.gemm.rows, op.lhs(), [op.gemm.depth, op.gemm.columns].map(i64::from))
        },
    }

    /// At each position of the batch, `QGemm` of the matrix of `lhs` at `at0` and that of `rhs` at
    /// `at1`, which is row-major and is packed in each run.
    QMatMul = 113 => {
        parameters {
            gemm: QGemmParams,
            /// The zero point of `rhs`.
            zero: i32,
        }
        list { batch: Axis }
        inputs { lhs: i8, rhs: i8, requantization: Requantization }
        output: i8,
        /// Workspace: two words for each column, padded; `kernel_words` words; and the packed matrix.
        second: |op, _, _| {
            let (depth, columns) = (op.gemm.depth as usize, op.gemm.columns as usize);
            let per_column = depth.next_multiple_of(16) + 2 * size_of::<i32>();
            product([per_column, columns.next_multiple_of(COLUMN_BLOCK)]).saturating_add(op.gemm.kernel_bytes())
        },
        cost: |op, bounds| {
            let batch = op.batch().iter().map(|axis| bounds.of(axis.length));
            Cost::new(Unit::IntegerMacs, batch.chain(op.gemm.cost(bounds).factors))
        },
    }
}
