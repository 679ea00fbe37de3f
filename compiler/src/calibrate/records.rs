//! How far other inputs may go beyond the extremes of the samples.

/// The runs whose extremes tell how far others may go.
const RECORDS: usize = 9;
/// The penalty for values beyond all of the samples.
const UNSEEN: f64 = 8.0;

/// The largest magnitudes that single runs have reached on one side.
#[derive(Clone, Default)]
pub struct Records {
    /// In descending order. A value that stays in a sliding window for several runs is there once.
    ends: Vec<f32>,
    /// The runs that have reached the first.
    reaching: usize,
}

impl Records {
    pub fn add(&mut self, end: f32) {
        let place = self.ends.partition_point(|&it| it > end);
        let is_new = self.ends.get(place) != Some(&end);
        if is_new {
            self.ends.insert(place, end);
            self.ends.truncate(RECORDS);
        }
        if place == 0 {
            self.reaching = if is_new { 1 } else { self.reaching + 1 };
        }
    }

    /// The largest, if there has been a run.
    pub fn first(&self) -> Option<f32> {
        self.ends.first().copied()
    }

    /// How far beyond the first a range of this width should end, after so many runs and values. Other
    /// inputs pass it now and then, which in a small tensor costs more than all rounding. If the excess
    /// falls off like `exp(-x / tail)`, this is where the two errors change alike.
    pub fn headroom(&self, runs: usize, values: u64, width: f32) -> f32 {
        // An end that many runs share is a hard one.
        let Some((least, others @ [_, ..])) =
            self.ends.split_last().filter(|_| self.reaching < 2.max(runs / 16))
        else {
            return 0.0;
        };
        let tail = others.iter().map(|it| f64::from(it - least)).sum::<f64>() / others.len() as f64;
        let (values, width) = (values as f64, f64::from(width));
        let room = tail * libm::log(UNSEEN * tail * 12.0 * (255.0 * 255.0) / (values * width));
        room.max(0.0).min(width) as f32
    }
}
