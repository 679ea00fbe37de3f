//! The distance between two values of a tensor.

/// How far a value of B is from that of A.
#[derive(Clone, Copy, Default)]
pub struct Gap {
    pub distance: f64,
    pub largest: f64,
    /// Those of the differences, and of A's values.
    squares: [f64; 2],
}

impl Gap {
    pub fn between(a: &[f32], b: &[f32]) -> Self {
        Self::new(a.iter().zip(b).map(|(&a, &b)| (a.into(), b.into())))
    }

    pub fn new(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let (mut squares, mut reference, mut largest) = (0.0, 0.0, 0_f64);
        for (a, b) in pairs {
            // Masks hold infinities, which agree if both have them.
            let difference = if a == b || a.is_nan() && b.is_nan() { 0.0 } else { (a - b).abs() };
            let difference = if difference.is_nan() { f64::INFINITY } else { difference };
            squares += difference * difference;
            reference += if a.is_finite() { a * a } else { 0.0 };
            largest = largest.max(difference);
        }
        Self::of([squares, reference], largest)
    }

    fn of(squares @ [differences, reference]: [f64; 2], largest: f64) -> Self {
        let distance = if differences == 0.0 { 0.0 } else { (differences / reference).sqrt() };
        Self { distance, largest, squares }
    }

    /// That of the values of both together.
    pub fn and(self, other: Self) -> Self {
        Self::of(
            [0, 1].map(|at| self.squares[at] + other.squares[at]),
            self.largest.max(other.largest),
        )
    }
}
