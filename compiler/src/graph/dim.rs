//! Sizes that may depend on the inputs of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

/// An integer polynomial in [`Atom`]s, in a form where equal polynomials are equal values.
///
/// Coefficients saturate far beyond any size, since models use `i64::MAX` for "to the end".
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dim(BTreeMap<Vec<Atom>, i128>);

/// What a polynomial cannot express.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// A dimension of an input, from 0 to `bound`.
    Variable {
        name: Arc<str>,
        bound: usize,
    },
    /// Rounds down. A divisor below 1 gives 0.
    Quotient(Arc<[Dim; 2]>),
    Minimum(Arc<[Dim; 2]>),
}

impl Dim {
    pub fn variable(name: &str, bound: usize) -> Self {
        Atom::Variable { name: name.into(), bound }.into()
    }

    fn from_terms(terms: impl IntoIterator<Item = (Vec<Atom>, i128)>) -> Self {
        let mut sum = BTreeMap::<_, i128>::new();
        for (atoms, coefficient) in terms {
            let total = sum.entry(atoms).or_default();
            *total = total.saturating_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Self(sum)
    }

    /// Each product of atoms, with its coefficient.
    pub fn terms(&self) -> impl Iterator<Item = (&[Atom], i128)> {
        self.0.iter().map(|(atoms, &coefficient)| (atoms.as_slice(), coefficient))
    }

    /// The value, if it is known now.
    pub fn known(&self) -> Option<i64> {
        let constant =
            self.terms().try_fold(0, |_, (atoms, value)| atoms.is_empty().then_some(value))?;
        Some(constant.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// The value, if it is known now and is a size.
    pub fn fixed(&self) -> Option<usize> {
        self.known()?.try_into().ok()
    }

    pub fn is(&self, value: i64) -> bool {
        self.known() == Some(value)
    }

    /// No run gives a value outside these.
    pub fn bounds(&self) -> [i128; 2] {
        self.terms().fold([0, 0], |[low, high], (atoms, coefficient)| {
            let term = atoms.iter().fold([coefficient; 2], |bounds, atom| {
                corners(bounds, atom.bounds(), i128::saturating_mul)
            });
            [low.saturating_add(term[0]), high.saturating_add(term[1])]
        })
    }

    /// The upper bound, as a size.
    pub fn largest(&self) -> usize {
        self.bounds()[1].max(0).try_into().unwrap_or(usize::MAX)
    }

    /// Whether `self <= other` in every run, as far as can be seen.
    pub fn never_exceeds(&self, other: &Self) -> bool {
        (other - self).bounds()[0] >= 0
    }

    pub fn minimum(&self, other: &Self) -> Self {
        match (self.never_exceeds(other), other.never_exceeds(self)) {
            (true, _) => self.clone(),
            (_, true) => other.clone(),
            _ => Atom::Minimum([self.min(other).clone(), self.max(other).clone()].into()).into(),
        }
    }

    /// Divides, rounding down.
    pub fn quotient(&self, divisor: &Self) -> Self {
        if divisor.bounds()[1] < 1 {
            return 0.into();
        } else if self == divisor {
            return 1.into();
        } else if let (Some(dividend), Some(divisor)) = (self.known(), divisor.known()) {
            return dividend.div_euclid(divisor).into();
        } else if let Some(factor) = self.multiple_of_sum(divisor) {
            return factor;
        }
        // Terms that the divisor divides need no rounding.
        let (mut whole, mut rest) = (Vec::new(), Vec::new());
        for (atoms, coefficient) in self.terms() {
            match divisor.divides(atoms, coefficient) {
                Some(term) => whole.push(term),
                None => rest.push((atoms.to_vec(), coefficient)),
            }
        }
        let (whole, rest) = (Self::from_terms(whole), Self::from_terms(rest));
        match (rest.known(), divisor.known()) {
            (Some(0), _) => whole,
            (Some(rest), Some(divisor)) => whole + Self::from(rest.div_euclid(divisor)),
            _ => whole + Self::from(Atom::Quotient([rest, divisor.clone()].into())),
        }
    }

    /// Divides, rounding up.
    pub fn quotient_up(&self, divisor: usize) -> Self {
        (self + divisor - 1).quotient(&divisor.into())
    }

    /// The single term by which `sum`, which has several, gives `self`.
    fn multiple_of_sum(&self, sum: &Self) -> Option<Self> {
        let (atoms, coefficient) =
            sum.terms().next().filter(|_| sum.0.len() > 1 && sum.bounds()[0] >= 0)?;
        let first = Self::from_terms([(atoms.to_vec(), coefficient)]);
        let factors =
            self.terms().filter_map(|(atoms, coefficient)| first.divides(atoms, coefficient));
        factors.map(|term| Self::from_terms([term])).find(|factor| factor * sum == *self)
    }

    /// A term over `self`, if `self` is a single term that divides it.
    fn divides(&self, atoms: &[Atom], coefficient: i128) -> Option<(Vec<Atom>, i128)> {
        let (factors, scale) = self.terms().next().filter(|_| self.0.len() == 1)?;
        let mut atoms = atoms.to_vec();
        for factor in factors {
            atoms.remove(atoms.iter().position(|atom| atom == factor)?);
        }
        (coefficient.checked_rem(scale)? == 0).then(|| (atoms, coefficient / scale))
    }

    /// The dimensions of inputs that it depends on.
    pub fn variables(&self) -> Vec<&Atom> {
        let atoms = self.0.keys().flatten().flat_map(|atom| match atom {
            Atom::Variable { .. } => vec![atom],
            Atom::Quotient(pair) | Atom::Minimum(pair) => {
                pair.iter().flat_map(Self::variables).collect()
            }
        });
        BTreeSet::from_iter(atoms).into_iter().collect()
    }

    /// The value where each of its variables is `size`.
    pub fn at(&self, size: usize) -> i128 {
        self.given(&|_| size)
    }

    /// The value where each variable is what `size` gives for it.
    pub fn given(&self, size: &dyn Fn(&Atom) -> usize) -> i128 {
        let value = |atom: &Atom| match atom {
            Atom::Variable { .. } => size(atom) as i128,
            Atom::Minimum(pair) => pair[0].given(size).min(pair[1].given(size)),
            Atom::Quotient(pair) => {
                pair[0].given(size).checked_div_euclid(pair[1].given(size).max(0)).unwrap_or(0)
            }
        };
        let term = |(atoms, coefficient): (&[Atom], i128)| {
            atoms.iter().map(value).fold(coefficient, i128::saturating_mul)
        };
        self.terms().map(term).fold(0, i128::saturating_add)
    }

    /// The number of atoms in the whole expression.
    pub fn complexity(&self) -> usize {
        let inner = |atom: &Atom| match atom {
            Atom::Variable { .. } => 1,
            Atom::Quotient(pair) | Atom::Minimum(pair) => {
                1 + pair[0].complexity() + pair[1].complexity()
            }
        };
        self.0.keys().flatten().map(inner).sum()
    }
}

/// The extremes of a function that is monotonic in each argument.
fn corners(a: [i128; 2], b: [i128; 2], function: fn(i128, i128) -> i128) -> [i128; 2] {
    let values = a.map(|a| b.map(|b| function(a, b)));
    values
        .as_flattened()
        .iter()
        .fold([i128::MAX, i128::MIN], |[low, high], &value| [low.min(value), high.max(value)])
}

impl Atom {
    fn bounds(&self) -> [i128; 2] {
        match self {
            Self::Variable { bound, .. } => [0, *bound as i128],
            Self::Minimum(pair) => corners(pair[0].bounds(), pair[1].bounds(), i128::min),
            Self::Quotient(pair) => {
                let divisor = pair[1].bounds();
                let [low, high] =
                    corners(pair[0].bounds(), divisor.map(|d| d.max(1)), i128::div_euclid);
                if divisor[0] < 1 { [low.min(0), high.max(0)] } else { [low, high] }
            }
        }
    }
}

impl From<Atom> for Dim {
    fn from(atom: Atom) -> Self {
        Self::from_terms([(vec![atom], 1)])
    }
}

macro_rules! from_integers {
    ($($type:ty)*) => {$(
        impl From<$type> for Dim {
            fn from(value: $type) -> Self {
                Self::from_terms([(Vec::new(), value as i128)])
            }
        }
    )*};
}

from_integers!(i32 i64 i128 usize);

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Self {
        dim.clone()
    }
}

impl Neg for &Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        self * -1
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident = |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl<T: Into<Dim>> $operator<T> for Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                let ($a, $b): (Dim, Dim) = (self, other.into());
                $body
            }
        }

        impl<T: Into<Dim>> $operator<T> for &Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                self.clone().$method(other)
            }
        }
    )*};
}

operators! {
    Add::add = |a, b| Dim::from_terms(a.0.into_iter().chain(b.0));
    Sub::sub = |a, b| a.add(-&b);
    Mul::mul = |a, b| Dim::from_terms(a.terms().flat_map(|left| b.terms().map(move |right| {
        let mut atoms = [left.0, right.0].concat();
        atoms.sort();
        (atoms, left.1.saturating_mul(right.1))
    })));
}

impl fmt::Display for Dim {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let term = |(atoms, coefficient): (&Vec<Atom>, &i128)| {
            let number = (*coefficient != 1 || atoms.is_empty()).then(|| coefficient.to_string());
            let atoms = atoms.iter().map(|atom| match atom {
                Atom::Variable { name, .. } => name.to_string(),
                Atom::Quotient(pair) => format!("(({}) / ({}))", pair[0], pair[1]),
                Atom::Minimum(pair) => format!("min({}, {})", pair[0], pair[1]),
            });
            number.into_iter().chain(atoms).collect::<Vec<_>>().join("*")
        };
        let sum =
            self.0.iter().rev().map(term).collect::<Vec<_>>().join(" + ").replace("+ -", "- ");
        formatter.pad(if sum.is_empty() { "0" } else { &sum })
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// The number of elements of a shape.
pub fn volume(shape: &[Dim]) -> Dim {
    shape.iter().fold(1.into(), |volume, dim| volume * dim)
}

/// The strides of a dense, row-major tensor.
pub fn dense_strides(shape: &[Dim]) -> Vec<Dim> {
    (1..=shape.len()).map(|axis| volume(&shape[axis..])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_polynomials_are_equal_values() {
        let (n, m) = (Dim::variable("n", 8), Dim::variable("m", 4));
        assert_eq!((&n + &m) * (&n - &m), &n * &n - &m * &m);
        assert!((&n - &n).is(0));
    }

    #[test]
    fn exact_quotients_cancel_and_others_keep_their_bounds() {
        let (n, m) = (Dim::variable("n", 9), Dim::variable("m", 4));
        assert_eq!((&n * &m * 384).quotient(&(&m * 32)), &n * 12);
        assert!((&n * 384 + &m * 384).quotient(&(&n * 64 + &m * 64)).is(6));
        assert_eq!((&n * &m * 2 + &m * 2).quotient(&(&n + 1)), &m * 2);
        assert_eq!((&n * 384 + &m * 383).quotient(&(&n * 64 + &m * 64)).known(), None);
        assert_eq!((&n * 2 + 3).quotient(&2.into()), &n + 1);
        assert_eq!((&n - 3).quotient(&2.into()).bounds(), [-2, 3]);
    }

    #[test]
    fn bounds_decide_a_minimum_where_they_can() {
        let n = Dim::variable("n", 128);
        assert_eq!(n.minimum(&512.into()), n);
        assert_eq!(n.minimum(&100.into()).bounds(), [0, 100]);
        assert_eq!((&n - 5).minimum(&0.into()).bounds(), [-5, 0]);
    }
}
