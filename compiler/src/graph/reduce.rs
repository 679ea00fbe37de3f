//! Builders that work along whole axes.

use qmote_format::DType::{self, *};

use super::layout::{inverse, permuted};
use super::{Binary, Dim, Graph, Id, Op, volume};
use crate::error::{Result, ensure};

impl Graph {
    /// The runtime reduces only these two types.
    fn reduced_in(&self, x: Id) -> DType {
        if self[x].is_float() { F32 } else { I64 }
    }

    /// Merges the elements along `axes`, which keep a length of 1.
    pub fn reduce(&mut self, operation: Binary, x: Id, axes: &[usize]) -> Result<Id> {
        let (element, order) = (self[x].element, self.memory_order(x));
        let x = self.cast(x, self.reduced_in(x))?;
        let mut x = self.transpose(x, &order)?;
        // Neighbouring axes go in one node, the innermost first.
        let mut end = order.len();
        while end > 0 {
            let is_merged = |at: &usize| axes.contains(&order[*at]) || self[x].shape[*at].is(1);
            let start = (0..end).rev().take_while(is_merged).last().unwrap_or(end);
            let mut shape = self[x].shape.clone();
            if !volume(&shape[start..end]).is(1) {
                shape[start..end].fill(1.into());
                let op = Op::Reduce { operation, axes: start..end, of: element };
                x = self.add(op, &[x], self[x].element, shape)?;
            }
            end = start.saturating_sub(1);
        }
        let x = self.cast(x, element)?;
        self.transpose(x, &inverse(&order))
    }

    pub fn mean(&mut self, x: Id, axes: &[usize]) -> Result<Id> {
        let element = self[x].element;
        let computed = self.reduced_in(x);
        let lengths: Vec<Dim> = axes.iter().map(|&axis| self[x].shape[axis].clone()).collect();
        let (x, count) = (self.cast(x, computed)?, self.sizes(vec![volume(&lengths)], Vec::new())?);
        let (sum, count) = (self.reduce(Binary::Add, x, axes)?, self.cast(count, computed)?);
        let mean = self.binary(Binary::Div, sum, count)?;
        self.cast(mean, element)
    }

    /// The index of the extreme along `axis`, which keeps a length of 1.
    pub fn arg_max(&mut self, x: Id, axis: usize, [largest, last]: [bool; 2]) -> Result<Id> {
        let mut shape = self[x].shape.clone();
        ensure!(!shape[axis].is(0), "its axis is empty");
        shape[axis] = 1.into();
        let order = self.memory_order(x);
        let x = match self[x].element {
            DType::I8 | DType::U8 => self.with_sign(x, DType::I8)?,
            DType::F32 | DType::F16 | DType::I16 | DType::Bool => self.cast(x, F32)?,
            DType::I32 | DType::I64 => self.cast(x, I64)?,
        };
        let (x, back) = (self.transpose(x, &order)?, inverse(&order));
        let op = Op::ArgMax { axis: back[axis], largest, last };
        let found = self.add(op, &[x], I64, permuted(&shape, &order))?;
        self.transpose(found, &back)
    }

    pub fn softmax(&mut self, x: Id, axis: usize) -> Result<Id> {
        let mut order = self.memory_order(x);
        order.retain(|&other| other != axis);
        order.push(axis);
        self.in_f32([x], |graph, [x]| {
            let rows = graph.transpose(x, &order)?;
            let result = graph.add_alike(Op::Softmax, &[rows])?;
            graph.transpose(result, &inverse(&order))
        })
    }
}
