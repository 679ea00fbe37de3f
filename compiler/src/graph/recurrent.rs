//! The builder of recurrent layers.

use std::sync::Arc;

use qmote_format::DType::{F32, I32};

use super::{Dim, Graph, Id, Op, Weights};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    /// Its gates are input, output, forget and cell, from one GEMM.
    Lstm,
    /// Its gates are update and reset, from one GEMM, and the candidate, from another.
    Gru {
        /// Whether the reset gate applies after that second GEMM, or before it.
        reset_after: bool,
    },
}

impl Cell {
    pub fn gates(self) -> usize {
        if self == Self::Lstm { 4 } else { 3 }
    }

    /// The hidden state, and an LSTM's cell.
    pub fn states(self) -> usize {
        if self == Self::Lstm { 2 } else { 1 }
    }
}

/// Constant weights that the hidden state is multiplied by.
#[derive(Clone, Debug, PartialEq)]
pub enum Matrix {
    /// Row-major, with a row for each element of the hidden state.
    Float(Arc<[f32]>),
    /// With a scale for each column.
    Int8(Arc<Weights>, Arc<[f32]>),
}

/// One direction of a recurrent layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Recurrence {
    pub cell: Cell,
    pub hidden: usize,
    pub reverse: bool,
    /// With int8 weights, whether each sequence's hidden state has a range of its own.
    pub per_row: bool,
    /// The largest magnitude of an LSTM's cell; 0 for no limit.
    pub cell_clip: f32,
    /// One for each GEMM, all of one kind.
    pub matrices: Vec<Matrix>,
    /// That of the last GEMM.
    pub bias: Option<Arc<[f32]>>,
}

impl Graph {
    /// `gates` is what the input adds to each gate, `[steps, batch, gates × hidden]`, and `state`
    /// is `[states, batch, hidden]`. Returns the hidden state of each time step, and the last
    /// state.
    pub fn recur(
        &mut self,
        recurrence: Recurrence,
        [gates, state]: [Id; 2],
        lengths: Option<Id>,
    ) -> Result<[Id; 2]> {
        let (steps, batch) = (self[gates].shape[0].clone(), self[gates].shape[1].clone());
        let hidden = Dim::from(recurrence.hidden);
        let state_shape = vec![recurrence.cell.states().into(), batch.clone(), hidden.clone()];
        let mut inputs = vec![gates, self.reshape(state, state_shape.clone())?];
        if let Some(lengths) = lengths {
            let lengths = self.reshape(lengths, vec![batch.clone()])?;
            inputs.push(self.cast(lengths, I32)?);
        }
        let all = self.add(Op::Recurrent(recurrence), &inputs, F32, vec![steps, batch, hidden])?;
        Ok([all, self.add(Op::Second, &[all], F32, state_shape)?])
    }
}
