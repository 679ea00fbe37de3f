//! Loops and branches.
//!
//! A loop's body lies in the same graph as all else, so every pass serves it. It is whatever depends
//! on the loop's `Iteration` node; anything that does not is computed once, before the loop.

use qmote_format::DType::{Bool, I64};

use super::{Dim, Graph, Id, Node, Op, Requirement};
use crate::error::{Result, Within, ensure};
use crate::limits;

/// The inputs of its node are the `Iteration`, the first of each carried value, the next of each,
/// and the rows of its stacks.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub trips: Dim,
    /// Whether it is an error to go on after `trips` iterations.
    pub is_bound: bool,
    pub carried: usize,
    /// Whether the last carried value says if there is a next iteration.
    pub has_condition: bool,
}

impl Loop {
    /// The first values, the next values and the rows among the inputs of `node`.
    pub fn parts<'a>(&self, node: &'a Node) -> [&'a [Id]; 3] {
        let (first, rest) = node.inputs[1..].split_at(self.carried);
        [first, &rest[..self.carried], &rest[self.carried..]]
    }
}

/// A loop that is being built.
pub struct Body {
    pub iteration: Id,
    /// The first and the next of each value that it carries.
    pub carried: Vec<[Id; 2]>,
    /// The same for its condition.
    pub condition: Option<[Id; 2]>,
    /// What it keeps of each iteration.
    pub rows: Vec<Id>,
    /// The number of requirements that the graph had before it.
    requirements: usize,
}

/// What a loop leaves.
pub struct Finals {
    /// The number of iterations, an `i64`.
    pub count: Id,
    pub carried: Vec<Id>,
    /// They have a row for each of the most iterations, and only the first `count` hold anything.
    pub stacks: Vec<Id>,
}

impl Graph {
    pub fn open_loop(&mut self) -> Result<Body> {
        self.open_loops += 1;
        limits::check_nesting(self.open_loops)?;
        let iteration = self.add(Op::Iteration, &[], I64, Vec::new())?;
        let requirements = self.requirements.len();
        Ok(Body { iteration, carried: Vec::new(), condition: None, rows: Vec::new(), requirements })
    }

    /// For an operator that must run exactly once.
    pub fn refuse_in_loop(&self) -> Result<()> {
        ensure!(self.open_loops == 0, Unsupported, "it is not supported within a loop or a branch");
        Ok(())
    }

    /// A value that is `first` in the first iteration. It stays so until `body` is given its next.
    pub fn carry(&mut self, body: &mut Body, first: Id) -> Result<Id> {
        let (op, shape) = (Op::Carried(body.carried.len()), self[first].shape.clone());
        let current = self.add(op, &[body.iteration], self[first].element, shape)?;
        body.carried.push([first, current]);
        Ok(current)
    }

    /// `x`, such that nothing is computed from it unless the body runs.
    pub fn capture(&mut self, body: &Body, x: Id) -> Result<Id> {
        match self[x].is_constant || matches!(self[x].op, Op::Sizes(_)) {
            true => Ok(x),
            false => self.add_alike(Op::Captured, &[x, body.iteration]),
        }
    }

    /// Runs `body` as often as `trips` says, or until its condition fails.
    pub fn close_loop(&mut self, mut body: Body, trips: Dim, is_bound: bool) -> Result<Finals> {
        self.open_loops -= 1;
        let values = body.carried.len();
        if let Some(pair) = body.condition {
            let [first, next] =
                pair.map(|it| self.expect(it, &[Bool]).and_then(|_| self.reshape(it, Vec::new())));
            body.carried.push([first?, next?]);
        }
        for &[first, next] in &body.carried {
            self.common_element(first, &[next])?;
            let [a, b] = [first, next].map(|it| self[it].shape.clone());
            let place = format_args!("a value cannot change from {a:?} to {b:?}");
            ensure!(a.len() == b.len(), Unsupported, "{place}");
            a.iter().zip(&b).try_for_each(|(a, b)| self.unify(a, b).map(drop)).within(place)?;
        }
        let mut inputs = vec![body.iteration];
        (0..2).for_each(|side| inputs.extend(body.carried.iter().map(|pair| pair[side])));
        inputs.extend(&body.rows);
        let (carried, has_condition) = (body.carried.len(), body.condition.is_some());
        let op = Op::Loop(Loop { trips: trips.clone(), is_bound, carried, has_condition });
        let whole = self.add(op, &inputs, I64, Vec::new())?;

        let mut last = |index: usize, like: Id, outer: &[Dim]| {
            self.add(
                Op::Final(index),
                &[whole],
                self[like].element,
                [outer, &self[like].shape].concat(),
            )
        };
        let finals =
            (0..values).map(|at| last(at, body.carried[at][0], &[])).collect::<Result<_>>()?;
        let stacks = body
            .rows
            .iter()
            .zip(carried..)
            .map(|(&row, at)| last(at, row, std::slice::from_ref(&trips)));
        let stacks = stacks.collect::<Result<_>>()?;
        let count = if has_condition { whole } else { self.sizes(vec![trips], Vec::new())? };
        Ok(Finals { count, carried: finals, stacks })
    }

    /// Lets the requirements from `first` on hold only where the branch that is open is taken. Within
    /// another loop or branch, nothing can be measured.
    fn require_only_if(&mut self, condition: Id, first: usize) -> Result<()> {
        if self.open_loops > 1 || self.requirements.len() == first {
            return Ok(());
        }
        self.open_loops = 0;
        let is_taken = self.measure(condition, Some(1))?;
        self.open_loops = 1;
        for Requirement { lesser, greater, .. } in &mut self.requirements[first..] {
            (*lesser, *greater) = (&*lesser * &is_taken, &*greater * &is_taken);
        }
        Ok(())
    }

    /// Closes a branch, which runs once if `condition` holds. It gives its results, or else those of
    /// the branch before it.
    pub fn close_branch(
        &mut self,
        mut body: Body,
        condition: Id,
        results: &[Id],
        before: Option<&[Id]>,
    ) -> Result<Vec<Id>> {
        ensure!(
            before.is_none_or(|it| it.len() == results.len()),
            "its branches differ in their outputs"
        );
        self.require_only_if(condition, body.requirements)?;
        for (at, &result) in results.iter().enumerate() {
            let zeros = self.number(0, self[result].element)?;
            let zeros = self.expand(zeros, &self[result].shape.clone())?;
            body.carried.push([before.map_or(zeros, |it| it[at]), result]);
        }
        body.condition = Some([condition; 2]);
        let finals = self.close_loop(body, 1.into(), false);
        Ok(finals.within("its branches must give equal shapes, unless --const or --shape settles its condition")?.carried)
    }
}
