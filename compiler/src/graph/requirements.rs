//! What must hold of the sizes in a run, and what follows from that.

use super::{Dim, Graph, MOST_CANDIDATES};
use crate::error::{Result, ensure};

/// Something that must hold of the inputs' sizes, and can be checked only when they are known.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub lesser: Dim,
    pub greater: Dim,
    pub text: String,
}

impl Graph {
    /// Whether `a <= b` in every run that meets the requirements, as far as can be seen.
    pub fn never_exceeds(&self, a: &Dim, b: &Dim) -> bool {
        let follows =
            |known: &Requirement| (a + &known.greater).never_exceeds(&(b + &known.lesser));
        a.never_exceeds(b) || self.requirements.iter().take(MOST_CANDIDATES).any(follows)
    }

    pub fn least(&self, a: &Dim, b: &Dim) -> Dim {
        let sure = [(a, b), (b, a)].into_iter().find(|(a, b)| self.never_exceeds(a, b));
        sure.map_or_else(|| a.minimum(b), |(least, _)| least.clone())
    }

    pub fn most(&self, a: &Dim, b: &Dim) -> Dim {
        -&self.least(&-a, &-b)
    }

    /// Fails now if `lesser <= greater` never holds, and in each run where it does not.
    pub fn require_at_most(
        &mut self,
        lesser: &Dim,
        greater: &Dim,
        text: impl Fn() -> String,
    ) -> Result<()> {
        ensure!((greater - lesser).bounds()[1] >= 0, "it needs {}", text());
        ensure!(
            !self.context.as_ref().is_some_and(|it| it.must_be_empty_for(&(greater - lesser))),
            Unsupported,
            "it needs {}, which holds only for an empty context; the model may have been exported for \
             one token at a time, so try fixing their number at 1 with --dim",
            text()
        );
        if !self.never_exceeds(lesser, greater) {
            let (lesser, greater) = (lesser.clone(), greater.clone());
            self.requirements.push(Requirement { lesser, greater, text: text() });
        }
        Ok(())
    }

    /// Requires two dimensions to be equal, and returns the better known one.
    pub fn unify(&mut self, a: &Dim, b: &Dim) -> Result<Dim> {
        self.require_at_most(a, b, || format!("{a} = {b}"))?;
        self.require_at_most(b, a, || format!("{a} = {b}"))?;
        Ok(if b.known().is_some() || b.complexity() < a.complexity() { b } else { a }.clone())
    }
}
