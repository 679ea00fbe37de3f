//! Sizes and numbers of iterations that depend on the values of the inputs, and their bounds.
//!
//! Each has a name by its order, such as `size_0` or `loop_0`. A model may also name a dimension
//! that follows from one. An import meets that name only after it has needed the bound, so the
//! first goes on with a guess, and a second one has what the first has found.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use qmote_format::DType::I64;

use super::{Atom, Dim, Graph, Id, Op};
use crate::error::{Result, ensure, list};

/// No size that is a formula of one that depends on data is looked for beyond this.
const FARTHEST: usize = 1 << 28;

/// Clones share one record, which outlives an import that fails.
#[derive(Clone, Default)]
pub struct DataBounds(Rc<RefCell<Record>>);

#[derive(Default)]
struct Record {
    /// The user's, for all but the dimensions of inputs.
    given: HashMap<String, usize>,
    used: HashSet<String>,
    /// By the name of a size: the model's name for it, and what the user's bound on that comes to.
    declared: HashMap<String, (String, Option<usize>)>,
    counts: HashMap<&'static str, usize>,
    /// The sizes of this import.
    sizes: HashSet<String>,
    /// Those whose bound was a guess, with their nodes.
    open: Vec<(String, Arc<str>)>,
    has_learned: bool,
}

impl DataBounds {
    /// Whether `name` has the form of those that qmote gives.
    pub fn is_own_name(name: &str) -> bool {
        let number = name.strip_prefix("size_").or_else(|| name.strip_prefix("loop_"));
        number.is_some_and(|number| number.parse::<usize>().is_ok())
    }

    /// Starts an import with these bounds from the user.
    pub fn start(&self, given: HashMap<String, usize>) {
        let mut record = self.0.borrow_mut();
        *record = Record {
            given,
            declared: std::mem::take(&mut record.declared),
            used: std::mem::take(&mut record.used),
            ..Record::default()
        };
    }

    /// Notes that the model calls `dim` by this name.
    pub fn declare(&self, name: &str, dim: &Dim) {
        let record = &mut *self.0.borrow_mut();
        let [Atom::Variable { name: size, .. }] = dim.variables()[..] else { return };
        if !record.sizes.contains(&**size) {
            return;
        }
        let bound = record.given.get(name).map(|&bound| {
            record.used.insert(name.into());
            let steps = (0..FARTHEST.ilog2()).rev().map(|power| 1 << power);
            steps.fold(
                0,
                |most, step| if dim.at(most + step) <= bound as i128 { most + step } else { most },
            )
        });
        let is_better = |known: &(String, Option<usize>)| {
            bound.is_some_and(|bound| known.1.is_none_or(|it| bound < it))
        };
        if record.declared.get(&**size).is_none_or(is_better) {
            record.has_learned |= bound.is_some();
            record.declared.insert(size.to_string(), (name.into(), bound));
        }
    }

    /// Whether another import would have a bound that this one lacked.
    pub fn has_learned(&self) -> bool {
        self.0.borrow().has_learned
    }

    /// Fails if a bound was a guess.
    pub fn check_closed(&self) -> Result<()> {
        let record = self.0.borrow();
        let name = |size: &String| record.declared.get(size).map_or(size, |it| &it.0).clone();
        ensure!(
            record.open.is_empty(),
            InvalidOptions,
            "a size or the length of a loop depends on the values of the model's inputs, at '{}'; \
             bound it with {}, or fix those inputs with --const",
            record.open[0].1,
            Vec::from_iter(
                record.open.iter().map(|(size, _)| format!("--dim {}=..MAX", name(size)))
            )
            .join(" ")
        );
        Ok(())
    }

    /// Fails if a bound of the user's has bounded nothing.
    pub fn check_used(&self) -> Result<()> {
        let record = self.0.borrow();
        let mut unused =
            Vec::from_iter(record.given.keys().filter(|name| !record.used.contains(*name)));
        unused.sort();
        ensure!(
            unused.is_empty(),
            InvalidOptions,
            "no input has the dimension {}, and no such size depends on data",
            list(unused.iter().map(|name| format!("'{name}'")))
        );
        Ok(())
    }

    /// The name and the bound of the next of this kind. `natural` is one that it cannot pass.
    fn next(&self, kind: &'static str, natural: Option<usize>, node: &Arc<str>) -> (String, usize) {
        let record = &mut *self.0.borrow_mut();
        let count = record.counts.entry(kind).or_default();
        let name = format!("{kind}_{}", std::mem::replace(count, *count + 1));
        record.used.insert(name.clone());
        record.sizes.insert(name.clone());
        let declared = record.declared.get(&name).and_then(|it| it.1);
        let bound =
            [record.given.get(&name).copied(), declared, natural].into_iter().flatten().min();
        let guess = || {
            record.open.push((name.clone(), node.clone()));
            record.given.values().copied().min().unwrap_or(256)
        };
        let bound = bound.unwrap_or_else(guess);
        (name, bound)
    }

    /// What messages call the variable `name`.
    pub fn label(&self, name: &str) -> String {
        self.0
            .borrow()
            .declared
            .get(name)
            .map_or(name.into(), |(declared, _)| format!("{name} ({declared})"))
    }
}

impl Graph {
    /// The most iterations of a loop that does not say.
    pub fn loop_bound(&self) -> Dim {
        self.data_bounds.next("loop", None, &self.label).1.into()
    }

    /// The value of an integer with one element, as a size. `natural` is one that it cannot pass.
    pub fn measure(&mut self, x: Id, natural: Option<usize>) -> Result<Dim> {
        let x = self.cast(x, I64).and_then(|x| self.reshape(x, Vec::new()))?;
        if let Some(value) = crate::fold::values::<i64>(self, x)? {
            return Ok(value[0].into());
        } else if let Some(Op::Measure(dim)) =
            self.measures.iter().map(|&it| &self[it]).find(|it| it.inputs == [x]).map(|it| &it.op)
        {
            return Ok(dim.clone());
        }
        ensure!(
            self.open_loops == 0,
            Unsupported,
            "within a loop or a branch, no size may depend on data or on the iteration"
        );
        let (name, bound) = self.data_bounds.next("size", natural, &self.label);
        let dim = Dim::variable(&name, bound);
        let measure = self.add(Op::Measure(dim.clone()), &[x], I64, Vec::new())?;
        self.measures.push(measure);
        Ok(dim)
    }
}
