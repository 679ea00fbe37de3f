//! Turns symbolic sizes into the formulas that the runtime evaluates before each run.

use std::collections::HashMap;

use qmote_format::{Bounds, Formula, Size};

use crate::error::{Result, ensure};
use crate::graph::{Atom, Dim, Requirement};

#[derive(Clone, Default)]
pub struct Formulas {
    pub records: Vec<Formula>,
    /// The name of each, which has no place in the file yet.
    pub names: Vec<String>,
    known: HashMap<Dim, Size>,
}

impl Formulas {
    pub fn bounds(&self) -> Bounds<'_> {
        Bounds(&self.records)
    }

    pub fn size(&mut self, dim: &Dim) -> Result<Size> {
        let fits = dim.bounds().iter().all(|bound| bound.unsigned_abs() < Size::LIMIT as u128);
        ensure!(fits, TooLarge, "the size {dim} can reach 2^30, the limit; use smaller bounds");
        if let Some(value) = dim.known() {
            return Ok(Size::literal(value as i32));
        } else if let Some(&size) = self.known.get(dim) {
            return Ok(size);
        }

        // Take off the last term, or else the coefficient, or else the last atom.
        let (atoms, coefficient) = dim.terms().last().unwrap_or_default();
        let product =
            |atoms: &[Atom]| atoms.iter().fold(Dim::from(1), |dim, atom| dim * atom.clone());
        let last = product(atoms) * coefficient;
        let mut name = String::new();
        let (kind, [left, right]) = match atoms {
            _ if last != *dim => (Formula::ADD, [dim - &last, last]),
            _ if coefficient != 1 => (Formula::MULTIPLY, [product(atoms), coefficient.into()]),
            [Atom::Variable { name: variable, .. }] => {
                name = variable.to_string();
                (Formula::VARIABLE, Default::default())
            }
            [Atom::Quotient(pair)] => (Formula::DIVIDE, (**pair).clone()),
            [Atom::Minimum(pair)] => (Formula::MINIMUM, (**pair).clone()),
            _ => (Formula::MULTIPLY, [product(&atoms[..1]), product(&atoms[1..])]),
        };
        let size = self.push(kind, [&left, &right], dim.bounds()[1] as i32, name)?;
        self.known.insert(dim.clone(), size);
        Ok(size)
    }

    /// Adds a variable that an instruction sets, and gives its index.
    pub fn measured(&mut self, dim: &Dim, name: String) -> Result<u32> {
        let bound = dim.largest();
        ensure!(
            bound < Size::LIMIT as usize,
            TooLarge,
            "the size {dim} can reach 2^30, the limit; use smaller bounds"
        );
        let size = self.push(Formula::MEASURED, [&Dim::default(); 2], bound as i32, name)?;
        self.known.insert(dim.clone(), size);
        Ok(self.records.len() as u32 - 1)
    }

    pub fn has(&self, dim: &Dim) -> bool {
        self.known.contains_key(dim)
    }

    pub fn require(&mut self, requirement: &Requirement) -> Result<()> {
        let Requirement { lesser, greater, text } = requirement;
        self.push(Formula::REQUIRE_AT_MOST, [lesser, greater], 0, text.clone()).map(drop)
    }

    fn push(
        &mut self,
        kind: u32,
        [left, right]: [&Dim; 2],
        bound: i32,
        name: String,
    ) -> Result<Size> {
        let (left, right) = (self.size(left)?, self.size(right)?);
        self.records.push(Formula { kind, left, right, bound, name: Default::default() });
        self.names.push(name);
        Ok(Size::formula(self.records.len() - 1))
    }
}
