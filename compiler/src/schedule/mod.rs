//! Decides when each instruction runs, and on how many rows at a time. That never changes a value.
//!
//! ```text
//! order ─▶ in_place ─▶ split into chains ─▶ emit their bands ─▶ plan
//!                      └────────── for each limit that `budget` tries ──┘
//! ```

mod budget;
mod cache;
mod chain;
mod emit;
mod in_place;
mod layer;
mod order;
mod split;

use self::split::Layers;
use crate::Options;
use crate::error::Result;
use crate::lower::Program;
use crate::plan::{Plan, plan};
use crate::target::{Bands, TargetSpec};

pub type Scheduled = (Program, Plan);

/// In the order that it has, and with whole layers.
pub fn as_it_is(program: Program, target: TargetSpec) -> Scheduled {
    let program = in_place::share(program);
    let plan = plan(&program, target);
    (program, plan)
}

pub fn schedule(program: Program, target: TargetSpec, options: &Options) -> Result<Scheduled> {
    let planned = |program| as_it_is(program, target);
    let (reordered, whole) = (order::for_lower_peak(&program).map(planned), planned(program));
    let whole = reordered.filter(|it| it.1.bytes < whole.1.bytes).unwrap_or(whole);
    let (arena, ram) = (whole.1.arena_bytes(), options.ram.unwrap_or(usize::MAX));
    let gains = match target.bands {
        Bands::ForMemory => options.ram.is_none(),
        Bands::ForCache(bytes) => arena > 4 * bytes,
    };
    if options.runs_whole || !gains && arena <= ram {
        return Ok(whole);
    }
    let layers = Layers::new(whole.0.clone(), target);
    let default = match target.bands {
        Bands::ForMemory => budget::overlap(&layers, whole),
        Bands::ForCache(bytes) if gains => cache::keep_within(&layers, bytes, whole),
        Bands::ForCache(_) => whole,
    };
    if gains && default.1.arena_bytes() <= ram {
        Ok(default)
    } else {
        budget::fit(&layers, ram, default)
    }
}
