//! Non-maximum suppression. Boxes leave a heap best first, and each is held against those kept.

use bytemuck::{Pod, Zeroable};
use qmote_format::Long;
use qmote_format::instructions::Suppress;

use super::heap::Heap;
use crate::ops::slices::{rows, rows_mut, take};
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Candidate {
    score: f32,
    index: u32,
    /// The number of kept boxes that have already lowered its score.
    seen: u32,
}

/// The intersection of two boxes over their union; 0 if either is empty.
fn overlap(a: &[f32; 4], b: &[f32; 4]) -> f32 {
    let span = |corners: &[f32; 4], axis: usize| match [corners[axis], corners[axis + 2]] {
        [start, end] if end < start => [end, start],
        ordered => ordered,
    };
    let [[a_down, b_down, both_down], [a_across, b_across, both_across]] = [0, 1].map(|axis| {
        let (a, b) = (span(a, axis), span(b, axis));
        [a[1] - a[0], b[1] - b[0], (a[1].min(b[1]) - a[0].max(b[0])).max(0.0)]
    });
    let (a, b, both) = (a_down * a_across, b_down * b_across, both_down * both_across);
    if a > 0.0 && b > 0.0 { both / (a + b - both) } else { 0.0 }
}

struct Rule {
    overlap: f32,
    score: f32,
    sigma: f32,
    requeues: bool,
}

impl Rule {
    /// The score that is left to a box after these overlaps; `None` if one suppresses it.
    fn lowered(&self, mut score: f32, overlaps: impl Iterator<Item = f32>) -> Option<f32> {
        for overlap in overlaps {
            if overlap > self.overlap || self.requeues && overlap == self.overlap {
                return None;
            } else if self.sigma > 0.0 {
                score *= libm::expf(-0.5 / self.sigma * overlap * overlap);
            }
        }
        (score > self.score).then_some(score)
    }

    /// Fills the start of `kept` and of `kept_scores`.
    fn keep(
        &self,
        (boxes, scores): (&[[f32; 4]], &[f32]),
        workspace: &mut [Candidate],
        (kept, kept_scores): (&mut [Long], &mut [f32]),
    ) -> Option<()> {
        let mut queue = Heap::new(workspace, |a, b| {
            a.score < b.score || !self.requeues && a.score == b.score && a.index > b.index
        });
        let candidates = scores.iter().zip(0..u32::MAX).filter(|&(&score, _)| score > self.score);
        let pushed =
            candidates.map(|(&score, index)| queue.push(Candidate { score, index, seen: 0 }));
        let (most, mut count) = (pushed.count().min(kept.len()), 0);
        while count < most
            && let Some(next) = queue.pop()
        {
            let (own, seen) = (boxes.get(next.index as usize)?, count as u32);
            let others = kept.get(next.seen as usize..count)?.iter().rev();
            let others = others.filter_map(|&index| boxes.get(i64::from(index) as usize));
            let Some(score) = self.lowered(next.score, others.map(|it| overlap(own, it))) else {
                continue;
            };
            if score == next.score {
                (*kept.get_mut(count)?, *kept_scores.get_mut(count)?) =
                    (i64::from(next.index).into(), score);
                count += 1;
            }
            // TFLite also puts back a box that it keeps, which then suppresses itself.
            if self.requeues {
                queue.push(Candidate { score, seen, ..next });
            }
        }
        Some(())
    }
}

impl Run for Suppress {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, mut second: Output) -> Outcome {
        let size = |size| context.sizes.get(size);
        let (images, classes, count, most) =
            (size(op.images)?, size(op.classes)?, size(op.boxes)?, size(op.most)?);
        let (kept, kept_scores) =
            (output.shaped(&[images, classes, most])?, second.take(&[images, classes, most])?);
        kept.fill((-1).into());
        kept_scores.fill(0.0);

        let &[overlap, score, sigma] =
            context.whole(op.thresholds())?.first_chunk().ok_or(Damaged)?;
        let rule = Rule { overlap, score, sigma, requeues: op.requeues != 0 };
        let limit = i64::from(*context.whole(op.limit())?.first().ok_or(Damaged)?);
        let (limit, workspace) = (limit.max(0).min(most as i64) as usize, second.take(&[count])?);
        let mut scores = context.input(op.scores(), &[images, classes, count])?;
        let mut results = rows_mut(kept, most).zip(rows_mut(kept_scores, most));
        for boxes in rows(context.input(op.corners(), &[images, count, 4])?.as_chunks().0, count) {
            for (kept, kept_scores) in results.by_ref().take(classes) {
                let results = (kept.get_mut(..limit).ok_or(Damaged)?, kept_scores);
                rule.keep((boxes, take(&mut scores, count)), workspace, results).ok_or(Damaged)?;
            }
        }
        Ok(())
    }
}
