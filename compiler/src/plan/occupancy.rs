//! Which bytes of the scratch are taken, and when.
//!
//! A binary tree over time keeps this in a few sets for any lifetime, so that planning takes time
//! in proportion to the number of buffers even when thousands are alive together.

use std::collections::BTreeMap;
use std::ops::Range;

/// A search that has passed this many taken ranges goes to the top instead.
const MOST_LEAPS: usize = 256;

/// Ranges of bytes, as the end of each by its start. None overlap or touch.
#[derive(Clone, Default)]
struct Ranges(BTreeMap<usize, usize>);

impl Ranges {
    fn insert(&mut self, Range { mut start, mut end }: Range<usize>) {
        while let Some((&from, &to)) = self.0.range(..=end).next_back().filter(|it| *it.1 >= start)
        {
            self.0.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        self.0.insert(start, end);
    }

    /// The end of the last range that overlaps `bytes`.
    fn obstacle(&self, bytes: Range<usize>) -> Option<usize> {
        self.0.range(..bytes.end).next_back().map(|it| *it.1).filter(|&end| end > bytes.start)
    }
}

/// Node 1 stands for all times, node `n` has the halves `2n` and `2n + 1`, and the last half of the
/// nodes are single times.
pub struct Occupancy {
    /// What is taken for all of a node's times, unless a node above says so.
    throughout: Vec<Ranges>,
    /// What that node and those below it have in `throughout`.
    sometime: Vec<Ranges>,
}

impl Occupancy {
    pub fn new(times: usize) -> Self {
        let nodes = vec![Ranges::default(); 2 * times.next_power_of_two()];
        Self { throughout: nodes.clone(), sometime: nodes }
    }

    /// Takes the lowest `bytes` from `start` on that are free at all `times`, and returns their
    /// offset.
    pub fn take(
        &mut self,
        times: Range<usize>,
        start: usize,
        bytes: usize,
        alignment: usize,
    ) -> usize {
        let (mut within, mut around) = (Vec::new(), Vec::new());
        split(1, 0..self.sometime.len() / 2, &times, [&mut within, &mut around]);
        let sets = within.iter().map(|&node| &self.sometime[node]);
        let sets: Vec<_> = sets.chain(around.iter().map(|&node| &self.throughout[node])).collect();
        let obstacle =
            |range: Range<usize>| sets.iter().filter_map(|set| set.obstacle(range.clone())).max();

        let mut offset = start.next_multiple_of(alignment);
        for leap in 0.. {
            let end = if leap < MOST_LEAPS { offset + bytes } else { usize::MAX };
            let Some(past) = obstacle(offset..end) else { break };
            offset = past.next_multiple_of(alignment);
        }
        if bytes > 0 {
            within.iter().for_each(|&node| self.throughout[node].insert(offset..offset + bytes));
            let nodes = within.iter().chain(&around);
            nodes.for_each(|&node| self.sometime[node].insert(offset..offset + bytes));
        }
        offset
    }
}

/// Finds the fewest nodes from `node` down that make up `times`, and the nodes above those.
fn split(
    node: usize,
    span: Range<usize>,
    times: &Range<usize>,
    [within, around]: [&mut Vec<usize>; 2],
) {
    if times.start <= span.start && span.end <= times.end {
        within.push(node);
    } else if times.start < span.end && span.start < times.end {
        around.push(node);
        let middle = span.start.midpoint(span.end);
        split(2 * node, span.start..middle, times, [within, around]);
        split(2 * node + 1, middle..span.end, times, [within, around]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_buffer_gets_the_lowest_place_that_is_free_for_its_lifetime() {
        let (mut random, mut occupancy) = (fastrand::Rng::with_seed(0), Occupancy::new(50));
        let mut placed: Vec<[Range<usize>; 2]> = Vec::new();
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        for _ in 0..200 {
            let (first, bytes) = (random.usize(..50), random.usize(1..30));
            let times = first..random.usize(first..50) + 1;
            let is_free = |&offset: &usize| {
                !placed
                    .iter()
                    .any(|[when, at]| meet(when, &times) && meet(at, &(offset..offset + bytes)))
            };
            let lowest = (8..).step_by(4).find(is_free).unwrap();
            assert_eq!(occupancy.take(times.clone(), 5, bytes, 4), lowest);
            placed.push([times, lowest..lowest + bytes]);
        }
    }
}
