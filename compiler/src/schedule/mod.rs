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

pub fn schedule(program: Program, target: TargetSpec, options: &Options) -> Result<Scheduled> {
    let planned = |program| {
        let program = in_place::share(program);
        let plan = plan(&program, target);
        (program, plan)
    };
    let (reordered, whole) = (order::for_lower_peak(&program).map(planned), planned(program));
    let whole = reordered.filter(|it| it.1.bytes < whole.1.bytes).unwrap_or(whole);
    let (layers, arena) = (|| Layers::new(whole.0.clone(), target), whole.1.arena_bytes());
    match (options.ram, target.bands) {
        _ if options.runs_whole => Ok(whole),
        (Some(ram), _) if arena > ram => budget::fit(&layers(), ram, arena),
        (None, Bands::ForMemory) => Ok(budget::overlap(&layers(), whole)),
        (_, Bands::ForCache(bytes)) if arena > 4 * bytes => {
            Ok(cache::keep_within(&layers(), bytes, whole))
        }
        _ => Ok(whole),
    }
}
