//! Sums up a column of leads. A lead is the peer's time or count over ours.

/// The geometric mean of some leads, and the least of them.
#[derive(Debug, PartialEq)]
pub struct Summary<'a> {
    pub mean: f64,
    pub worst: f64,
    pub worst_name: &'a str,
}

impl<'a> Summary<'a> {
    /// `None` if there are no leads.
    pub fn new(leads: &[(&'a str, f64)]) -> Option<Self> {
        let &(worst_name, worst) = leads.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let logarithms: f64 = leads.iter().map(|(_, lead)| lead.log2()).sum();
        Some(Self { mean: (logarithms / leads.len() as f64).exp2(), worst, worst_name })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_geometric_and_the_worst_is_the_least() {
        let summary = Summary::new(&[("fast", 8.0), ("slow", 0.5)]);
        assert_eq!(summary, Some(Summary { mean: 2.0, worst: 0.5, worst_name: "slow" }));
        assert_eq!(Summary::new(&[]), None);
    }
}
