//! Chooses a schedule for a budget of memory, or the one that suits a board without a budget.
//!
//! Splitting only counts bytes, and the plan that follows may need more. So both try several limits.

use super::Scheduled;
use super::chain::Limits;
use super::emit::emit;
use super::layer::work;
use super::split::{LONGEST_CHAIN, Layers, Part};
use crate::error::{Error, Result, error, list, shortened};
use crate::plan::reserved_bytes;

/// The most plans that a search for a fast schedule makes.
const MOST_PLANS: usize = 12;

/// Limits that are 1% apart, up to one that needs no bands.
fn ladder(layers: &Layers) -> Vec<i64> {
    let peak = layers.peak();
    std::iter::successors(Some(8), |&it| (it < peak).then_some(it + it / 100 + 8)).collect()
}

fn overhead(parts: &[Part]) -> i64 {
    parts.iter().map(|part| part.overhead).sum()
}

fn peak(parts: &[Part]) -> i64 {
    parts.iter().map(|part| part.peak).max().unwrap_or(0)
}

/// Lets single layers write over their inputs, where that saves enough for what it costs.
pub fn overlap(layers: &Layers, whole: Scheduled) -> Scheduled {
    /// 1% more work must save so many percent of the arena.
    const RATE: f64 = 4.5;
    let (program, arena) = (&layers.program, whole.1.arena_bytes());
    let work: f64 = program.instructions.iter().map(|it| work(it, program)).sum();
    let score = |arena: usize, parts: &[Part]| {
        libm::log(arena as f64) + RATE * overhead(parts) as f64 / work
    };
    let reserved = reserved_bytes(program, layers.target);
    let splits = ladder(layers).into_iter().rev().map_while(|limit| layers.split(limit.into(), 1));
    let mut splits =
        Vec::from_iter(splits.map(|it| (score(reserved + peak(&it) as usize, &it), it)));
    splits.dedup();
    splits.sort_by(|a, b| a.0.total_cmp(&b.0));

    // Less than a twentieth, or than 512 bytes, is not worth a larger file.
    let mut best = (score(arena.saturating_sub((arena / 20).max(512)), &[]), whole);
    // The most hopeful first, and then ever fewer of the rest.
    for (hope, parts) in (0..MOST_PLANS).map_while(|it| splits.get(it * (it + 1) / 2)) {
        if *hope < best.0 {
            let scheduled = emit(layers, parts, peak(parts));
            let score = score(scheduled.1.arena_bytes(), parts);
            best = if score < best.0 { (score, scheduled) } else { best };
        }
    }
    best.1
}

/// A schedule, and what it was made from.
struct Attempt(Scheduled, Vec<Part>);

impl Attempt {
    fn new(layers: &Layers, limits: Limits) -> Option<Self> {
        layers
            .split(limits, LONGEST_CHAIN)
            .map(|parts| Self(emit(layers, &parts, limits.wanted), parts))
    }

    fn arena_bytes(&self) -> usize {
        self.0.1.arena_bytes()
    }
}

/// The fastest schedule that is found whose arena takes at most `budget`. The `default` one takes more,
/// or is slower.
pub fn fit(layers: &Layers, budget: usize, default: Scheduled) -> Result<Scheduled> {
    let (ladder, reserved) = (ladder(layers), reserved_bytes(&layers.program, layers.target));
    let floor = ladder.partition_point(|&it| !layers.can_split(it));
    let floor = ladder[floor.min(ladder.len() - 1)];
    let mut best = match tightest(layers, floor, budget) {
        Ok(attempt) => attempt,
        Err(_) if default.1.arena_bytes() <= budget => return Ok(default),
        Err((least, parts)) => {
            return Err(refusal(layers, budget, least.min(default.1.arena_bytes()), &parts));
        }
    };

    // It goes down until a plan fits, and then halves the distance to the last that did not.
    let mut wanted = (budget - reserved.min(budget)) as i64;
    let (mut fits, mut fails) = (None, wanted);
    for _ in 0..MOST_PLANS {
        let attempt = Attempt::new(layers, Limits { wanted, needed: wanted.max(floor) });
        let excess =
            attempt.as_ref().map_or(1, |it| it.arena_bytes().saturating_sub(budget)) as i64;
        match attempt {
            Some(attempt) if excess == 0 || overhead(&attempt.1) >= overhead(&best.1) => {
                fits = Some(wanted);
                if overhead(&attempt.1) < overhead(&best.1) {
                    best = attempt;
                }
            }
            _ => fails = wanted,
        }
        wanted = match fits {
            Some(fits) if fails - fits <= fails / 100 => break,
            Some(fits) => fits.midpoint(fails),
            None => wanted - (excess / 2).clamp(wanted / 64, wanted / 8),
        };
    }
    Ok(best.0)
}

/// The first schedule that fits `budget`, of a list from the `floor` of the limits up, or else the least
/// arena of the list with its parts. The list is the same for every budget, so the least packs, and
/// one byte less does not.
fn tightest(layers: &Layers, floor: i64, budget: usize) -> Result<Attempt, (usize, Vec<Part>)> {
    // Those that take less than they may are slower, but leave fewer gaps in the plan.
    let percents = [[125, 125], [106, 106], [100, 100], [94, 125], [75, 100], [50, 100]];
    let mut list =
        percents.map(|it| Limits { wanted: floor * it[0] / 100, needed: floor * it[1] / 100 });
    list.sort_by_key(|it| it.needed as usize > budget);
    let mut least = (usize::MAX, Vec::new());
    for attempt in list.into_iter().filter_map(|limits| Attempt::new(layers, limits)) {
        match attempt.arena_bytes() {
            arena if arena <= budget => return Ok(attempt),
            arena if arena < least.0 => least = (arena, attempt.1),
            _ => {}
        }
    }
    Err(least)
}

fn refusal(layers: &Layers, budget: usize, least: usize, parts: &[Part]) -> Error {
    // A part that could not do with less sets the least. Others only use what is there.
    let lower = peak(parts) - peak(parts) / 50;
    let is_tight = |part: &Part| {
        let chain = layers.chain(part.instructions.clone(), false);
        chain.is_none_or(|it| it.steps(lower.into(), i64::MAX, &layers.target).is_none())
    };
    let highest = parts.iter().filter(|part| part.peak >= lower);
    let part = highest.max_by_key(|part| (is_tight(part), part.peak));
    let instructions =
        &layers.program.instructions[part.map_or(0..0, |it| it.instructions.clone())];
    let mut names =
        Vec::from_iter(instructions.iter().map(|it| format!("'{}'", shortened(&it.name))));
    names.dedup();
    let cause = match &names[..] {
        [] => "its inputs and outputs".into(),
        [name] => format!("the layer {name}"),
        [first, _, _, .., last] => format!("the {} layers from {first} to {last}", names.len()),
        names => format!("the layers {}", list(names)),
    };
    let advice = match layers.program.formulas.records.is_empty() {
        true => "",
        false => "; a layer whose sizes vary runs whole, so fix them with --dim or --shape",
    };
    error!(
        TooLarge,
        "--ram {budget} is too little: the least possible is {least} bytes, set by {cause}{advice}"
    )
}
