//! The passes for language models.

use insta::assert_snapshot;
use qmote_format::DType::{F32, I64};
use qmote_kernels::functions::FunctionId::{Rsqrt, Tanh};

use super::{change, fits, folded, graph, misses};
use crate::error::Result;
use crate::graph::Binary::{Add, Mul};
use crate::graph::{BlockWeights, Context, Dim, Graph, Id, Op, State, Tensor};
use crate::passes::*;

/// What `build` makes of weights in blocks of `[32, 32]`.
fn with_blocks(build: impl FnOnce(&mut Graph, Id) -> Result<Id>) -> Graph {
    let (values, scales, zeros) = (vec![9; 1024], vec![0.5; 32], vec![8; 32]);
    let weights = BlockWeights { columns: 32, depth: 32, block: 32, values, scales, zeros };
    graph(|graph| graph.blocks(weights).and_then(|it| build(graph, it)))
}

#[test]
fn blocks_stay_where_they_run_along_the_depth() {
    let product = |is_turned: bool| {
        with_blocks(|graph, table| {
            let rows = graph
                .input(I64, &[3])
                .and_then(|it| graph.gather(table, it, usize::from(!is_turned)))?;
            let (rows, matrix) = (
                graph.reshape(rows, vec![3.into(), 32.into()])?,
                graph.swap_axes(table, 0, is_turned.into())?,
            );
            graph.matmul(rows, matrix)
        })
    };
    assert_snapshot!(fits(product(true), blocks::keep));
    misses(product(false), blocks::keep);
}

#[test]
fn a_table_is_shared_only_with_its_own_transpose() {
    let tied = |corner: f32| {
        folded(|graph| {
            let mut values = Vec::from_iter((0..40).map(|it| it as f32));
            let table = graph.constant(Tensor::new([20, 2], &values))?;
            values[39] = corner;
            let matrix = graph
                .constant(Tensor::new([20, 2], &values))
                .and_then(|it| graph.swap_axes(it, 0, 1))?;
            let rows = graph.input(I64, &[3]).and_then(|it| graph.gather(table, it, 0))?;
            graph.matmul(rows, matrix)
        })
    };
    assert_snapshot!(change(tied(39.0), tied::share));
    assert_eq!(tied::share(tied(0.0)).unwrap().to_string(), tied(0.0).to_string());
}

#[test]
fn one_row_is_taken_before_its_gemm() {
    let logits = |axis: usize, is_shown: bool| {
        folded(|graph| {
            let y = graph.floats(&[4, 3]).and_then(|x| graph.layer(x, 4))?;
            let y = if is_shown { graph.shown(y) } else { y };
            let capped = graph.unary(Tanh, y).and_then(|it| graph.with_float(Mul, it, 30.0))?;
            graph.pick(capped, axis, -1)
        })
    };
    assert_snapshot!(fits(logits(0, false), one_row::take_first));
    misses(logits(1, false), one_row::take_first);
    misses(logits(0, true), one_row::take_first);
}

#[test]
fn a_norm_without_a_mean_is_an_rms_norm() {
    let norm = |is_own: bool| {
        folded(|graph| {
            let (x, other) = (graph.floats(&[2, 4])?, graph.floats(&[2, 4])?);
            let mean = graph.binary(Mul, x, x).and_then(|it| graph.mean(it, &[1]))?;
            let factor = graph.with_float(Add, mean, 0.5).and_then(|it| graph.unary(Rsqrt, it))?;
            graph.binary(Mul, if is_own { x } else { other }, factor)
        })
    };
    assert_snapshot!(fits(norm(true), layer_norm::fuse));
    misses(norm(false), layer_norm::fuse);
}

/// Four heads of queries over two of a cache, which `spread` makes four of.
fn attending(spread: fn(&mut Graph, Id) -> Result<Id>) -> Graph {
    let built = graph(|graph| {
        let context = Context { past: Dim::variable("past", 9), tokens: Dim::variable("n", 3) };
        let mut input = |heads: usize, tokens: &Dim| {
            graph.add(Op::Input, &[], F32, vec![1.into(), heads.into(), tokens.clone(), 8.into()])
        };
        let (queries, new, current) =
            (input(4, &context.tokens)?, input(2, &context.tokens)?, input(2, &context.past)?);
        let next = graph.concat(&[current, new], 2)?;
        graph.inputs.extend([queries, new]);
        graph.states.push(State { current, next, initial: Default::default() });
        graph.context = Some(context);
        let all = spread(graph, next)?;
        let scores = graph.swap_axes(all, 2, 3).and_then(|keys| graph.matmul(queries, keys))?;
        graph.softmax(scores, 3).and_then(|weights| graph.matmul(weights, all))
    });
    built.rewrite(attention::fuse).and_then(|it| it.rewrite(|_, _| Ok(None))).unwrap()
}

#[test]
fn a_cache_stays_in_place_if_neighbouring_heads_share_it() {
    assert_snapshot!(change(attending(|graph, x| graph.repeat(x, 1, 2)), cache::keep_in_place));
    let alternating = || attending(|graph, x| graph.tile(x, 1, &2.into()));
    assert_eq!(cache::keep_in_place(alternating()).unwrap().to_string(), alternating().to_string());
}
