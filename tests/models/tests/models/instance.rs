//! The life of an instance: memory, inputs, steps, state and threads.

use qmote::{Error, Instance, Model, Progress, Threads};
use qmote_compiler::{AlignedBytes, Options, Quantize};
use qmote_model_tests::samples::{self, WIDTH};
use qmote_model_tests::{Packed, assert_mentions, noise, pack, up_to, with_instance};
use qmote_onnx_builder::Onnx;

/// Every sample, in float and quantized.
fn packed_samples(bound: usize) -> impl Iterator<Item = Packed> {
    let forms = [up_to(bound), up_to(bound).quantize(Quantize::Int8)];
    let floats = samples::all().into_iter();
    let floats = floats.flat_map(move |model| forms.clone().map(|form| pack(&model, &form)));
    floats.chain([pack(&samples::static_int8(), &up_to(bound))])
}

fn set(instance: &mut Instance, x: &[f32]) {
    instance.input_shaped("x", &[x.len() / WIDTH, WIDTH]).unwrap().copy_from_slice(x);
}

fn run(instance: &mut Instance, x: &[f32]) -> Vec<f32> {
    set(instance, x);
    instance.run().unwrap();
    instance.output("y").unwrap().to_vec()
}

#[test]
fn loading_and_running_never_allocate() {
    let x = noise(0, 7 * WIDTH);
    assert_eq!(
        allocation_counter::measure(|| drop(std::hint::black_box(x.clone()))).count_total,
        1
    );
    for packed in packed_samples(7) {
        let mut arena = AlignedBytes::zeroed(packed.model().arena_bytes());
        let allocations = allocation_counter::measure(|| {
            let model = Model::new(&packed.0).unwrap();
            model.verify().unwrap();
            let mut instance = model.instance(&mut arena).unwrap();
            set(&mut instance, &x);
            instance.run().unwrap();
            assert!(instance.output::<f32>("y").unwrap()[0].is_finite());
        });
        assert_eq!(allocations.count_total, 0);
    }
}

#[test]
fn one_instance_serves_every_size_as_a_tight_file_would() {
    for (index, packed) in packed_samples(40).enumerate() {
        packed.with_instance(|instance| {
            for rows in [40, 1, 0, 17] {
                let (x, tight) = (noise(1, rows * WIDTH), packed_samples(rows + 1).nth(index));
                assert_eq!(run(instance, &x), tight.unwrap().run(&[rows, WIDTH], &x));
            }
        });
    }
}

#[test]
fn steps_give_the_result_of_a_run() {
    let x = noise(2, 3 * WIDTH);
    for packed in packed_samples(3) {
        packed.with_instance(|instance| {
            let whole = run(instance, &x);
            set(instance, &x);
            let mut steps = 1;
            while instance.step().unwrap() == Progress::Running {
                assert_eq!(instance.output::<f32>("y"), Err(Error::NoOutputs));
                steps += 1;
            }
            // Only a loop runs an instruction more than once.
            let operators = packed.operators();
            assert_eq!(steps > operators.len(), operators.iter().any(|name| name == "Repeat"));
            assert!(steps >= operators.len());
            assert_eq!(instance.output::<f32>("y").unwrap(), whole);
        });
    }
}

#[test]
fn threads_change_no_bit() {
    let x = noise(3, 1501 * WIDTH);
    for packed in packed_samples(1501) {
        let alone = packed.with_instance(|instance| run(instance, &x));
        for count in [2, 3] {
            let threads = Threads::new(count.try_into().unwrap()).unwrap();
            let model = packed.model().with_threads(&threads);
            assert!(with_instance(model, |instance| run(instance, &x)) == alone);
        }
    }
}

#[test]
fn models_and_instances_can_move_between_threads() {
    let (packed, x) = (pack(&samples::perceptron(1), &up_to(1)), noise(4, WIDTH));
    let there = packed.with_instance(|instance| {
        std::thread::scope(|scope| scope.spawn(|| run(instance, &x)).join())
    });
    assert_eq!(there.unwrap(), packed.run(&[1, WIDTH], &x));
}

#[test]
fn memory_that_does_not_fit_is_an_error() {
    let packed = pack(&samples::perceptron(1), &up_to(1));
    let (model, needed) = (packed.model(), packed.model().arena_bytes());
    let mut arena = AlignedBytes::zeroed(needed + 1);
    let short = model.instance(&mut arena[..needed - 1]).unwrap_err();
    assert!(
        matches!(short, Error::ArenaTooSmall { given, needed: all, .. } if [given + 1, all] == [needed; 2])
    );
    assert_eq!(model.instance(&mut arena[1..]).unwrap_err(), Error::ArenaMisaligned);
}

#[test]
fn a_model_runs_at_any_multiple_of_4() {
    let x = noise(5, 9 * WIDTH);
    for packed in packed_samples(9) {
        let shifted = |by: usize| AlignedBytes::from(&[&vec![0; by], &packed.0[..]].concat()[..]);
        assert_eq!(Model::new(&shifted(2)[2..]).unwrap_err(), Error::ModelMisaligned);
        let y = with_instance(Model::new(&shifted(4)[4..]).unwrap(), |instance| run(instance, &x));
        assert_eq!(y, packed.run(&[9, WIDTH], &x));
    }
}

#[test]
fn a_wrong_input_is_named_with_what_it_needs() {
    pack(&samples::perceptron(1), &up_to(4)).with_instance(|instance| {
        let mut error = |shape| instance.input_shaped::<f32>("x", shape).unwrap_err();
        assert_mentions(error(&[1, 31]), &["'x'", "32", "31"]);
        assert_mentions(error(&[32]), &["'x'", "2 dimensions"]);
        assert_mentions(error(&[5, 32]), &["'n'", "5", "at most 4"]);
        assert_mentions(instance.input::<f32>("x").unwrap_err(), &["'x'", "shape"]);
        assert_mentions(instance.input::<i8>("x").unwrap_err(), &["f32", "i8"]);
        assert_mentions(instance.input::<f32>("z").unwrap_err(), &["'z'"]);
        assert_mentions(instance.run().unwrap_err(), &["'x'", "not set"]);
    });
}

#[test]
fn each_run_needs_its_inputs_again() {
    pack(&samples::perceptron(1), &up_to(1)).with_instance(|instance| {
        run(instance, &[0.0; WIDTH]);
        assert!(matches!(instance.run(), Err(Error::InputMissing { .. })));
        assert_eq!(instance.output::<f32>("y"), Err(Error::NoOutputs));
    });
}

/// Looks up `id` in a table of 10, 20 and 30, and adds that to a running total.
fn counter() -> Packed {
    let mut model = Onnx::new();
    model.input::<i64>("id", "1").input::<f32>("before", "1").vector("table", &[10_f32, 20., 30.]);
    model.nodes("item = Gather(table, id)\n after = Add(before, item)\n y = Identity(after)");
    pack(
        model.output::<f32>("y").output::<f32>("after"),
        &Options::default().state("after", "before"),
    )
}

fn count(instance: &mut Instance, id: i64) -> Result<f32, Error> {
    instance.input("id")?[0] = id;
    instance.run()?;
    Ok(instance.output("y")?[0])
}

#[test]
fn state_carries_over_until_a_reset() {
    counter().with_instance(|instance| {
        assert_eq!([0, 1, -1].map(|id| count(instance, id)), [Ok(10.0), Ok(30.0), Ok(60.0)]);
        instance.reset();
        assert_eq!(count(instance, 1), Ok(20.0));
    });
}

#[test]
fn an_index_outside_a_table_is_given_and_the_state_then_needs_a_reset() {
    counter().with_instance(|instance| {
        for id in [3, -4, i64::MIN] {
            assert_mentions(count(instance, id).unwrap_err(), &[&format!("index {id},"), "has 3"]);
            assert_eq!(count(instance, 0), Err(Error::StateInvalid));
            instance.reset();
        }
        assert_eq!(count(instance, 0), Ok(10.0));
    });
}

#[test]
fn two_states_take_turns_on_one_scratch() {
    let packed = counter();
    let model = packed.model();
    let mut buffers = [0; 2].map(|_| AlignedBytes::zeroed(model.state_bytes()));
    let mut states = buffers.each_mut().map(|buffer| model.state(buffer).unwrap());
    let mut scratch = AlignedBytes::zeroed(model.scratch_bytes());
    let totals = [0, 1, 0, 1]
        .map(|turn| count(&mut states[turn].instance(&mut scratch).unwrap(), turn as i64).unwrap());
    assert_eq!(totals, [10.0, 20.0, 20.0, 40.0]);
    states[1].reset();
    assert_eq!(count(&mut states[1].instance(&mut scratch).unwrap(), 0), Ok(10.0));
}
