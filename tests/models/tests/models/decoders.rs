//! `--context`, `--quantize int4`, and tables that are stored once.

use qmote::{Error, Instance, KernelSet};
use qmote_compiler::{Extent, Options, Quantize, Target};
use qmote_model_tests::decoders::{STYLES, Style, VOCABULARY, decoder};
use qmote_model_tests::{
    Packed, assert_close, assert_mentions, noise, pack, refusal, samples, up_to, with_instance,
};
use qmote_onnx_builder::Onnx;

const CAPACITY: usize = 70;

fn context() -> Options {
    Options::default().context(CAPACITY)
}

fn text() -> Vec<i64> {
    (0..CAPACITY as i64).map(|at| (at * at + 3 * at) % VOCABULARY as i64).collect()
}

fn feed(instance: &mut Instance, ids: &[i64]) -> Result<Vec<f32>, Error> {
    instance.input_shaped::<i64>("ids", &[1, ids.len()])?.copy_from_slice(ids);
    instance.run()?;
    assert_eq!(instance.output_shape("logits")?, [1, 1, VOCABULARY]);
    Ok(instance.output::<f32>("logits")?.to_vec())
}

/// The logits after each token, when they come one at a time.
fn singly(packed: &Packed) -> Vec<Vec<f32>> {
    packed.with_instance(|it| text().chunks(1).map(|id| feed(it, id).unwrap()).collect())
}

/// The logits of all tokens from one run of the model as it is, with an empty past.
fn at_once(style: Style) -> Vec<f32> {
    let sizes = [("batch", 1), ("before", 0), ("all", CAPACITY), ("n", CAPACITY)];
    let options = sizes
        .into_iter()
        .fold(Options::default(), |it, (name, size)| it.dim(name, Extent::Fixed(size)));
    pack(&decoder(style), &options).with_instance(|instance| {
        ["a", "c"].into_iter().for_each(|past| _ = instance.input::<f32>(past).unwrap());
        instance.input::<i64>("b").unwrap().fill(1);
        instance.input::<i64>("ids").unwrap().copy_from_slice(&text());
        if style == Style::SpelledOut {
            instance
                .input::<i64>("d")
                .unwrap()
                .iter_mut()
                .zip(0..)
                .for_each(|(place, at)| *place = at);
        }
        instance.run().unwrap();
        instance.output::<f32>("logits").unwrap().to_vec()
    })
}

#[test]
fn a_context_gives_the_logits_of_the_model_as_it_is() {
    for style in STYLES {
        let packed = pack(&decoder(style), &context());
        let model = packed.model();
        assert_eq!(
            (model.inputs().len(), model.outputs().len(), model.context()),
            (1, 1, Some(CAPACITY))
        );
        assert_close(&singly(&packed).concat(), &at_once(style), 1e-4);
        let is_in_place = packed.operators().contains(&"CachedAttention".into());
        assert_eq!(is_in_place, style != Style::Capped, "{style:?}");
    }
}

#[test]
fn how_a_prompt_is_cut_never_changes_a_value() {
    let (mut random, text) = (fastrand::Rng::with_seed(1), text());
    let forms = [context(), context().quantize(Quantize::Int8), context().quantize(Quantize::Int4)];
    for (style, options) in
        STYLES.into_iter().flat_map(|style| forms.iter().map(move |it| (style, it)))
    {
        let expected = singly(&pack(&decoder(style), options));
        for (kernels, target) in
            KernelSet::available().zip([Target::Any, Target::CortexM4].into_iter().cycle())
        {
            let packed = pack(&decoder(style), &options.clone().target(target));
            with_instance(packed.model().with_kernels(kernels), |instance| {
                let mut start = 0;
                while start < CAPACITY {
                    let end = random.usize(start + 1..=CAPACITY.min(start + 40));
                    let logits = feed(instance, &text[start..end]).unwrap();
                    assert_eq!(logits, expected[end - 1], "{style:?}, {start}..{end}, {kernels}");
                    start = end;
                }
            });
        }
    }
}

#[test]
fn a_full_context_is_an_error_that_leaves_the_state_as_it_was() {
    for style in [Style::Fused(-1), Style::Capped] {
        let (packed, text) = (pack(&decoder(style), &context()), text());
        let expected = singly(&packed);
        packed.with_instance(|instance| {
            feed(instance, &text[..67]).unwrap();
            let error = feed(instance, &text[..4]).unwrap_err();
            assert!(matches!(
                error,
                Error::ContextFull { given: 4, free: 3, capacity: CAPACITY, .. }
            ));
            assert_mentions(error, &["full", "reset", "--context"]);
            assert!(matches!(feed(instance, &[]), Err(Error::SizesDoNotFit { .. })));
            assert!(matches!(feed(instance, &[0; CAPACITY + 1]), Err(Error::PastBound { .. })));
            assert_eq!(feed(instance, &text[67..]).unwrap(), expected[CAPACITY - 1]);
            assert!(matches!(feed(instance, &[0]), Err(Error::ContextFull { free: 0, .. })));
            instance.reset();
            assert_eq!(feed(instance, &text[..2]).unwrap(), expected[1]);
        });
    }
}

#[test]
fn a_mask_that_hides_only_the_future_is_not_computed() {
    for (style, has_mask) in [
        (Style::Fused(-1), false),
        (Style::Fused(CAPACITY as i64), false),
        (Style::Fused(69), true),
    ] {
        assert_eq!(
            pack(&decoder(style), &context()).operators().contains(&"Select".into()),
            has_mask
        );
    }
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let (model, plain) = (decoder(Style::Fused(-1)), samples::perceptron(1));
    assert_mentions(refusal(&plain, &context()), &["--context", "cache"]);
    assert_mentions(refusal(&model, &Options::default().context(0)), &["--context", "one token"]);
    assert_mentions(refusal(&model, &context().dim("batch", Extent::Fixed(2))), &["batch of 1"]);
    assert_mentions(refusal(&plain, &up_to(1).block_size(32)), &["--quantize int4"]);
    assert_mentions(
        refusal(&plain, &up_to(1).quantize(Quantize::Int4).block_size(48)),
        &["16, 32, 64"],
    );
}

fn tied(entries: usize, length: usize) -> Onnx {
    let mut model = Onnx::new();
    model.input::<i64>("ids", "n").constant(
        "table",
        &[entries, length],
        &noise(1, entries * length),
    );
    model.nodes("rows = Gather(table, ids)\n turned = Transpose(table)\n y = MatMul(rows, turned)");
    model.output::<f32>("rows").output::<f32>("y");
    model
}

#[test]
fn a_table_that_also_makes_the_logits_is_stored_once() {
    let (entries, length) = (301, 133);
    let table = noise(1, entries * length);
    let forms =
        [(None, 4.0, 0.0), (Some(Quantize::Int8), 1.0, 0.005), (Some(Quantize::Int4), 0.6, 0.15)];
    for target in [Target::Any, Target::CortexM4, Target::CortexM55] {
        for (quantize, bytes, error) in forms {
            let packed = pack(
                &tied(entries, length),
                &quantize.into_iter().fold(up_to(3).target(target), Options::quantize),
            );
            assert!((packed.0.len() as f32) < 1.3 * bytes * table.len() as f32, "{quantize:?}");
            let rows = packed.try_run::<i64, f32>(&[3], &[-1, 0, 18]).unwrap();
            assert_close(
                &rows,
                &[300, 0, 18].map(|it| &table[it * length..][..length]).concat(),
                error,
            );
            let missing = packed.try_run::<i64, f32>(&[1], &[301]);
            assert!(matches!(missing, Err(Error::IndexOutOfRange { index: 301, length: 301, .. })));
        }
    }
}

/// The weights that `--quantize int4` makes of 64 columns, and the size of the file.
fn in_4_bits(weights: &[f32], block: usize) -> (Vec<f32>, usize) {
    let mut model = Onnx::new();
    model.input::<i64>("ids", "64").constant("table", &[64, weights.len() / 64], weights);
    model.node("y = Gather(table, ids)").output::<f32>("y");
    let packed = pack(&model, &Options::default().quantize(Quantize::Int4).block_size(block));
    (packed.try_run(&[64], &Vec::from_iter(0..64_i64)).unwrap(), packed.0.len())
}

fn squared_error(weights: &[f32], others: &[f32]) -> f32 {
    weights.iter().zip(others).map(|(a, b)| (a - b) * (a - b)).sum()
}

#[test]
fn the_search_for_scales_beats_the_largest_weight() {
    let weights = Vec::from_iter(noise(2, 4 << 14).chunks(4).map(|four| four.iter().sum::<f32>()));
    for block in [16, 32, 64] {
        let plain = weights.chunks(block).flat_map(|block| {
            let scale =
                block.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap() / -8.0;
            block.iter().map(move |weight| (weight / scale).round().min(7.0) * scale)
        });
        let (found, bytes) = in_4_bits(&weights, block);
        assert!(
            squared_error(&weights, &found)
                < 0.95 * squared_error(&weights, &Vec::from_iter(plain))
        );
        assert!(bytes < weights.len() / 2 + 2 * weights.len() / block + 1000);
    }
}

#[test]
fn weights_with_outliers_get_8_bits() {
    let mut weights = noise(3, 1 << 14);
    weights.iter_mut().step_by(32).for_each(|weight| *weight = 12.0);
    weights[..32].fill(0.0);
    let (found, bytes) = in_4_bits(&weights, 32);
    assert!(bytes > weights.len());
    assert_close(&found, &weights, 0.06);
}
