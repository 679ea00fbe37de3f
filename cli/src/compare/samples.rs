//! `qmote compare --samples`.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use qmote_compiler::samples::{Distance, Gap, Sample, Samples};

use super::report::Report;
use super::runs::{Feed, Form, output_gaps};
use super::{Args, check_shapes, one_run};
use crate::array::Array;
use crate::{run, terminal};

/// The samples on which layers are compared. That takes a run for each layer.
const FEW: usize = 8;

/// The outputs are compared on all samples, with the state that those leave, and the layers on a few.
pub(super) fn compare<'a>(
    args: &Args,
    forms: &mut [Form<'a>; 2],
    samples: &Samples,
) -> Result<Report<'a>> {
    let models = forms.each_ref().map(|form| form.model);
    let mut arenas = [run::arena(&models[0])?, run::arena(&models[1])?];
    let [a, b] = &mut arenas;
    let mut instances = [models[0].instance(a)?, models[1].instance(b)?];
    let (mut few, mut distance, bar) =
        (Vec::new(), Distance::default(), terminal::bar("Running", samples.count as u64));
    let mut gaps = Vec::<(&str, Gap)>::new();
    let mut visit = |sample: &Sample| {
        if sample.index.is_multiple_of(samples.count.div_ceil(FEW)) {
            few.push(Sample { is_first: true, ..sample.clone() });
        }
        let outputs = instances.each_mut().map(|instance| {
            sample.set(instance)?;
            instance.run()?;
            Array::outputs(instance)
        });
        let [a, b] = outputs;
        let (a, b) = (a?, b.with_context(|| args.b.display().to_string())?);
        check_shapes(args, &a, &b)?;
        distance.add(&instances[0], &instances[1])?;
        let new = output_gaps([(&forms[0], &a), (&forms[1], &b)]).into_iter().enumerate();
        gaps = new
            .map(|(at, (name, gap))| (name, gaps.get(at).map_or(gap, |old| old.1.and(gap))))
            .collect();
        bar.inc(1);
        anyhow::Ok(())
    };
    let mut outcome = Ok(());
    samples.each(&mut |sample| {
        outcome = visit(sample);
        Ok(if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    outcome?;
    drop(bar);

    let mut all = None::<Report>;
    for (runs, sample) in few.into_iter().enumerate() {
        forms.iter_mut().for_each(|form| form.feed = Feed::Sample(sample.clone()));
        let report = one_run(args, forms)?;
        match &mut all {
            Some(all) => all.add_layers(&report, runs),
            None => all = Some(report),
        }
    }
    let agreement = distance.agreeing().map(|same| [same, samples.count]);
    Ok(Report { outputs: gaps, agreement, ..all.context("there are no samples")? })
}
