//! Each pass on the text of a small graph: what it makes of its pattern, and near misses that it
//! must leave alone. The texts are in `snapshots/`.

mod canonicalize;
mod channels;
mod decoders;
mod fuse;
mod loops;
mod quantize;

use qmote_format::DType;

use super::{Rule, constants};
use crate::error::Result;
use crate::graph::{Dim, Graph, Id, KernelAxis, Op, Tensor, Window};

/// The graph whose output `build` makes.
fn graph(build: impl FnOnce(&mut Graph) -> Result<Id>) -> Graph {
    let mut graph = Graph::default();
    let y = build(&mut graph).unwrap();
    graph.outputs.push(("y".into(), y));
    // Only a rewrite counts the uses of nodes.
    graph.rewrite(|_, _| Ok(None)).unwrap()
}

/// The same, as fusions meet it.
fn folded(build: impl FnOnce(&mut Graph) -> Result<Id>) -> Graph {
    constants::fold(graph(build)).unwrap()
}

/// The text of `graph` and that after `pass`, which must differ.
fn change(graph: Graph, pass: impl FnOnce(Graph) -> Result<Graph>) -> String {
    let before = graph.to_string();
    let after = constants::fold(pass(graph).unwrap()).unwrap().to_string();
    assert_ne!(before, after);
    format!("{before}=>\n{after}")
}

/// The text of `graph` and that after `rule`.
#[track_caller]
fn fits(graph: Graph, rule: Rule) -> String {
    let (before, after) = (graph.to_string(), graph.rewrite(rule).unwrap().to_string());
    assert_ne!(before, after);
    format!("{before}=>\n{after}")
}

#[track_caller]
fn misses(graph: Graph, rule: Rule) {
    assert_eq!(graph.rewrite(rule).unwrap().to_string(), graph.to_string());
}

impl Graph {
    fn input(&mut self, element: DType, shape: &[usize]) -> Result<Id> {
        let id = self.add(Op::Input, &[], element, shape.iter().map(|&it| it.into()).collect())?;
        self.inputs.push(id);
        Ok(id)
    }

    fn floats(&mut self, shape: &[usize]) -> Result<Id> {
        self.input(DType::F32, shape)
    }

    fn filled<T: qmote::Element>(&mut self, shape: &[usize], value: T) -> Result<Id> {
        self.constant(Tensor::new(shape, &vec![value; shape.iter().product()]))
    }

    /// `x` times a constant matrix.
    fn layer(&mut self, x: Id, columns: usize) -> Result<Id> {
        let depth = self[x].shape.last().map_or(1, Dim::largest);
        let weights = self.filled(&[depth, columns], 0.5_f32)?;
        self.matmul(x, weights)
    }

    /// Makes `x` an output too, which keeps a pass from fusing it away.
    fn shown(&mut self, x: Id) -> Id {
        self.outputs.push(("x".into(), x));
        x
    }

    /// Windows of 3 by 3 that lie within `x`.
    fn windows(&mut self, x: Id, stride: usize) -> Result<Window> {
        let (shape, kernel) = (self.image(x)?, KernelAxis { taps: 3, stride, dilation: 1 });
        let [down, across] =
            [1, 2].map(|at| self.padded_axis(&shape[at], kernel, Default::default(), false));
        Ok(Window([down?, across?]))
    }
}
