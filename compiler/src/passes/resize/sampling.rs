//! Where the elements of a resized axis lie, and how their neighbours are weighted.

use qmote_format::DType::F32;

use crate::error::Result;
use crate::graph::{Binary, Dim, Filter, Graph, Grid, Id, Tensor};

impl Grid {
    /// It may lie a little past an end.
    pub fn unclamped(self, index: usize, scale: f32, [from, to]: [usize; 2]) -> f32 {
        let centre = (index as f32 + 0.5) / scale;
        match self {
            Self::CentresOrFirst | Self::Corners if to == 1 => 0.0,
            Self::Centres | Self::CentresOrFirst => centre - 0.5,
            Self::Symmetric => {
                from as f32 / 2.0 * (1.0 - to as f32 / (scale * from as f32)) + centre - 0.5
            }
            Self::Corners => index as f32 * (from - 1) as f32 / (to - 1) as f32,
            Self::Starts => index as f32 / scale,
            Self::CentresToStarts => centre,
        }
    }

    /// [`unclamped`](Self::unclamped) for each element, computed in a run. Without a scale, the
    /// lengths give it.
    pub fn places(
        self,
        graph: &mut Graph,
        [from, to]: [&Dim; 2],
        scale: Option<f32>,
    ) -> Result<Id> {
        let scale = match scale {
            Some(scale) => graph.scalar(scale)?,
            None => {
                let (from, to) = (graph.float_of(from.clone())?, graph.float_of(to.clone())?);
                graph.binary(Binary::Div, to, from)?
            }
        };
        let (indices, gaps) = (graph.count_up(to.clone(), F32)?, graph.float_of(to - 1)?);
        let centres = graph
            .with_float(Binary::Add, indices, 0.5)
            .and_then(|it| graph.binary(Binary::Div, it, scale))?;
        match self {
            Self::Starts => graph.binary(Binary::Div, indices, scale),
            Self::CentresToStarts => Ok(centres),
            Self::Centres | Self::Symmetric => graph.with_float(Binary::Sub, centres, 0.5),
            Self::CentresOrFirst => {
                let (places, is_several) = (
                    graph.with_float(Binary::Sub, centres, 0.5)?,
                    graph.with_float(Binary::Min, gaps, 1.0)?,
                );
                graph.binary(Binary::Mul, places, is_several)
            }
            Self::Corners => {
                let (last, gaps) =
                    (graph.float_of(from - 1)?, graph.with_float(Binary::Max, gaps, 1.0)?);
                graph
                    .binary(Binary::Mul, indices, last)
                    .and_then(|it| graph.binary(Binary::Div, it, gaps))
            }
        }
    }

    pub fn place(self, index: usize, scale: f32, sizes: [usize; 2]) -> f32 {
        self.unclamped(index, scale, sizes).clamp(0.0, (sizes[0] - 1) as f32)
    }

    /// [`place`](Self::place), but exactly halfway between two elements where rounding in `f32` has
    /// only just missed that. Sizes tell it exactly. A scale is itself rounded, so it gets the
    /// tolerance that ONNX Runtime has.
    pub fn place_with_ties(
        self,
        index: usize,
        scale: f32,
        sizes: [usize; 2],
        is_sized: bool,
    ) -> f32 {
        let (place, [from, to]) = (self.place(index, scale, sizes), sizes.map(|it| it as u64));
        let (below, index) = (place as u64, index as u64);
        let is_tie = match self {
            _ if !is_sized => (place.fract() - 0.5).abs() <= 1e-6,
            Self::CentresOrFirst if to == 1 => false,
            Self::Centres | Self::CentresOrFirst | Self::Symmetric => {
                (2 * index + 1) * from == 2 * (below + 1) * to
            }
            Self::CentresToStarts => (2 * index + 1) * from == (2 * below + 1) * to,
            Self::Corners => 2 * index * (from - 1) == (2 * below + 1) * (to - 1) && to > 1,
            Self::Starts => 2 * index * from == (2 * below + 1) * to,
        };
        if is_tie && below + 1 < from { below as f32 + 0.5 } else { place }
    }
}

impl Filter {
    fn weight(self, distance: f32) -> f32 {
        match (self, distance.abs()) {
            (Self::Cubic(a), x @ ..=1.0) => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            (Self::Cubic(a), x @ ..2.0) => ((a * x - 5.0 * a) * x + 8.0 * a) * x - 4.0 * a,
            (_, x) => (1.0 - x).max(0.0),
        }
    }
}

/// The sum of the elements around each of `places`, by the filter made `stretch` times as wide.
pub fn filtered(
    graph: &mut Graph,
    (x, axis): (Id, usize),
    (filter, stretch): (Filter, f32),
    places: &[f32],
    excludes_outside: bool,
) -> Result<Id> {
    let reach = (stretch * if filter == Filter::Linear { 1.0 } else { 2.0 }).ceil() as i64;
    let last = graph[x].shape[axis].largest() as i64 - 1;
    graph.allowance.spend((places.len() as u64).saturating_mul(32 * reach as u64))?;
    let tap = |place: f32, tap: i64| {
        let index = place.floor() as i64 + tap;
        let is_excluded = excludes_outside && !(0..=last).contains(&index);
        (
            index.clamp(0, last),
            if is_excluded { 0.0 } else { filter.weight((index as f32 - place) / stretch) },
        )
    };
    let totals = Vec::from_iter(
        places.iter().map(|&place| (1 - reach..=reach).map(|at| tap(place, at).1).sum::<f32>()),
    );
    let mut column = vec![1; graph.rank(x) - axis];
    column[0] = places.len();
    let mut sum = None;
    for at in 1 - reach..=reach {
        let each = places
            .iter()
            .zip(&totals)
            .map(|(&place, total)| (tap(place, at).0, tap(place, at).1 / total));
        let (indices, weights): (Vec<_>, Vec<_>) = each.unzip();
        let (values, weights) = (
            graph.resample(x, axis, &indices)?,
            graph.constant(Tensor::new(column.clone(), &weights))?,
        );
        let term = graph.binary(Binary::Mul, values, weights)?;
        sum = Some(sum.map_or(Ok(term), |sum| graph.binary(Binary::Add, sum, term))?);
    }
    Ok(sum.unwrap_or(x))
}
