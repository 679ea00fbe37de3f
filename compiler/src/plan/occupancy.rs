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

    /// The last range that overlaps `bytes`.
    fn obstacle(&self, bytes: &Range<usize>) -> Option<Range<usize>> {
        let (&start, &end) = self.0.range(..bytes.end).next_back()?;
        (end > bytes.start).then_some(start..end)
    }
}

/// Some bytes of a buffer, and when they are in use.
#[derive(Clone)]
pub struct Slab {
    pub times: Range<usize>,
    pub bytes: Range<usize>,
}

impl Slab {
    fn at(&self, offset: usize) -> Range<usize> {
        offset + self.bytes.start..offset + self.bytes.end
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

    /// The nodes that make up `times`, and those above them.
    fn nodes(&self, times: &Range<usize>) -> [Vec<usize>; 2] {
        let (mut within, mut around) = (Vec::new(), Vec::new());
        split(1, 0..self.sometime.len() / 2, times, [&mut within, &mut around]);
        [within, around]
    }

    /// Each slab with each set of the bytes that are taken at its times.
    fn taken<'a>(&'a self, slabs: &'a [Slab]) -> Vec<(&'a Slab, &'a Ranges)> {
        let sets = slabs.iter().flat_map(|slab| {
            let [within, around] = self.nodes(&slab.times);
            let sets = within.into_iter().map(|node| &self.sometime[node]);
            let sets = sets.chain(around.into_iter().map(|node| &self.throughout[node]));
            sets.filter(|set| !set.0.is_empty()).map(move |set| (slab, set))
        });
        sets.collect()
    }

    /// The lowest offset from `start` on at which a buffer of these slabs is free.
    pub fn lowest(&self, slabs: &[Slab], start: usize, alignment: usize) -> usize {
        let (taken, mut offset) = (self.taken(slabs), start.next_multiple_of(alignment));
        for leap in 0.. {
            let past = taken.iter().filter_map(|(slab, set)| {
                let Range { start, end } = slab.at(offset);
                let end = if leap < MOST_LEAPS { end } else { usize::MAX };
                Some(set.obstacle(&(start..end))?.end - slab.bytes.start)
            });
            let Some(past) = past.max() else { break };
            offset = past.next_multiple_of(alignment);
        }
        offset
    }

    /// The highest such offset up to `offset`.
    pub fn highest(&self, slabs: &[Slab], mut offset: usize, alignment: usize) -> Option<usize> {
        let taken = self.taken(slabs);
        for _ in 0..MOST_LEAPS {
            offset -= offset % alignment;
            let below = taken.iter().filter_map(|(slab, set)| {
                Some(set.obstacle(&slab.at(offset))?.start.checked_sub(slab.bytes.end))
            });
            let Some(below) = below.min() else { return Some(offset) };
            offset = below?;
        }
        None
    }

    pub fn take(&mut self, slabs: &[Slab], offset: usize) {
        for slab in slabs.iter().filter(|slab| !slab.bytes.is_empty()) {
            let [within, around] = self.nodes(&slab.times);
            within.iter().for_each(|&node| self.throughout[node].insert(slab.at(offset)));
            let nodes = within.iter().chain(&around);
            nodes.for_each(|&node| self.sometime[node].insert(slab.at(offset)));
        }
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
            let slabs = [Slab { times: times.clone(), bytes: 0..bytes }];
            assert_eq!(occupancy.lowest(&slabs, 5, 4), lowest);
            assert_eq!(occupancy.highest(&slabs, 301, 4), (0..=75).map(|it| 4 * it).rfind(is_free));
            occupancy.take(&slabs, lowest);
            placed.push([times, lowest..lowest + bytes]);
        }
    }
}
