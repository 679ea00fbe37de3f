//! Models with a front end, as streams. The differential tests have the values of the features.

use qmote::{Error, Instance, KernelSet, Progress};
use qmote_compiler::AudioPreset::*;
use qmote_compiler::{ErrorKind, Extent, FrontEnd, Options, Target};
use qmote_model_tests::{Packed, assert_mentions, noise, pack, refusal, try_pack, with_instance};
use qmote_onnx_builder::Onnx;

/// A network that negates its features.
fn network(shape: &str) -> Onnx {
    let mut onnx = Onnx::new();
    onnx.input::<f32>("x", shape).node("y = Neg(x)").output::<f32>("y");
    onnx
}

/// One that adds them up from run to run.
fn total(shape: &str, options: Options) -> Packed {
    let mut onnx = Onnx::new();
    onnx.input::<f32>("x", shape).input::<f32>("sum", shape);
    onnx.nodes("next = Add(sum, x) \n y = Neg(next)").output::<f32>("y").output::<f32>("next");
    pack(&onnx, &options.state("next", "sum"))
}

fn sound(length: usize) -> Vec<i16> {
    noise(3, length).iter().map(|it| (it * 5000.0) as i16).collect()
}

/// For each result: the samples that were taken by then, and its bytes.
fn results<'a>(
    instance: &mut Instance,
    chunks: impl Iterator<Item = &'a [i16]>,
) -> Vec<(usize, Vec<u8>)> {
    let (mut all, mut given) = (Vec::new(), 0);
    for mut chunk in chunks {
        given += chunk.len();
        while instance.listen(&mut chunk).unwrap() {
            let bytes = instance.output_bytes(0, qmote::ElementType::F32).unwrap();
            all.push((given - chunk.len(), bytes.to_vec()));
        }
        assert!(chunk.is_empty());
    }
    all
}

fn whole(packed: &Packed, samples: &[i16]) -> Vec<(usize, Vec<u8>)> {
    packed.with_instance(|it| results(it, [samples].into_iter()))
}

#[test]
fn how_a_stream_is_cut_changes_nothing() {
    let audio = |front_end: FrontEnd| Options::default().audio(front_end);
    let models = [
        total("1,3,40", audio(MicroWakeWord.into())),
        pack(
            &network("1,200"),
            &audio(FrontEnd::new(MicroSpeech).stride(2)).target(Target::CortexM4),
        ),
        pack(&network("1,4,10,1"), &audio(FrontEnd::new(Mfcc).hop(480))),
        pack(&network("1,80,5"), &audio(FrontEnd::new(LogMel).top_db(40.0))),
    ];
    let (samples, mut random) = (sound(4000), fastrand::Rng::with_seed(1));
    for packed in &models {
        let (expected, audio) = (whole(packed, &samples), packed.model().audio().unwrap());
        let times = (audio.first_result()..=samples.len()).step_by(audio.interval());
        assert!(expected.len() > 2 && times.eq(expected.iter().map(|it| it.0)));
        for kernels in KernelSet::available() {
            with_instance(packed.model().with_kernels(kernels), |instance| {
                for longest in [1, 2, 7, 160, 161, 500, 3000] {
                    let mut rest = &samples[..];
                    let chunks = std::iter::from_fn(|| {
                        let length = random.usize(..=longest).min(rest.len());
                        (!rest.is_empty()).then(|| rest.split_off(..length))?
                    });
                    assert!(results(instance, chunks) == expected, "{kernels}, up to {longest}");
                    instance.reset();
                }
            });
        }
    }
}

#[test]
fn a_model_with_state_takes_each_frame_once() {
    let options = Options::default().audio(MicroWakeWord);
    let interval = |packed: Packed| packed.model().audio().unwrap().interval();
    assert_eq!(interval(total("1,3,40", options.clone())), 480);
    assert_eq!(interval(pack(&network("1,3,40"), &options)), 160);
}

#[test]
fn a_stream_can_be_stepped_and_can_share_its_scratch() {
    let (packed, samples) = (total("2,40", Options::default().audio(MicroWakeWord)), sound(2000));
    let (mut state, mut scratch) = (qmote::Arena::<4096>::new(), qmote::Arena::<8192>::new());
    let (mut state, mut found) = (packed.model().state(&mut state).unwrap(), Vec::new());
    for mut chunk in samples.chunks(100) {
        scratch.fill(0x55);
        let mut instance = state.instance(&mut scratch).unwrap();
        while instance.feed(&mut chunk).unwrap() {
            while instance.step().unwrap() == Progress::Running {}
            found.push(instance.output_bytes(0, qmote::ElementType::F32).unwrap().to_vec());
        }
        assert!(matches!(instance.run(), Err(Error::InputMissing { .. })));
    }
    assert!(whole(&packed, &samples).into_iter().map(|it| it.1).eq(found));
}

#[test]
fn a_run_must_end_before_the_stream_goes_on() {
    let (packed, samples) = (total("1,40", Options::default().audio(MicroWakeWord)), sound(2000));
    packed.with_instance(|instance| {
        let mut rest = &samples[..];
        assert!(instance.feed(&mut rest).unwrap() && instance.step() == Ok(Progress::Running));
        assert_eq!(instance.listen(&mut rest), Err(Error::StateInvalid));
        instance.run().unwrap();
        assert_eq!(instance.listen(&mut rest), Ok(true));
    });
}

#[test]
fn the_network_still_takes_features_and_keeps_its_branches() {
    let [mut yes, mut no, mut onnx] = [(); 3].map(|()| Onnx::new());
    yes.node("a = Neg(x)").output::<f32>("a");
    no.node("b = Add(x, x)").output::<f32>("b");
    onnx.input::<f32>("x", "40").scalar("zero", 0_f32);
    onnx.nodes("sum = ReduceSum(x) \n is_low = Less(sum, zero) \n y = If(is_low)");
    onnx.branch("then_branch", &yes).branch("else_branch", &no).output::<f32>("y");
    let packed = pack(&onnx, &Options::default().audio(MicroSpeech));
    assert_eq!(packed.run(&[40], &[-1.0; 40]), [1.0; 40]);
    assert_eq!(packed.run(&[40], &[3.0; 40]), [6.0; 40]);
}

#[test]
fn a_model_without_a_front_end_takes_no_samples() {
    let packed = pack(&network("40"), &Options::default());
    assert_eq!(packed.model().audio(), None);
    assert_eq!(packed.with_instance(|it| it.listen(&mut &[0][..])), Err(Error::NoFrontEnd));
}

#[test]
fn what_does_not_fit_is_refused() {
    let refused = |shape: &str, front_end: FrontEnd, words: &[&str]| {
        let options = Options::default().audio(front_end);
        let options = if shape.contains('n') { options.dim("n", Extent::UpTo(9)) } else { options };
        assert_mentions(refusal(&network(shape), &options), words);
    };
    let (micro, mel) = (|| FrontEnd::new(MicroWakeWord), || FrontEnd::new(LogMel));
    refused("1,49,10,1", micro(), &["[frames, 40]", "[1, 49, 10, 1]", "--bands"]);
    refused("1,49,13", Mfcc.into(), &["[frames, 10]", "[1, 49, 13]", "--coefficients"]);
    refused("2,3,40", micro(), &["[2, 3, 40]"]);
    refused("n,40", micro(), &["--dim"]);
    refused("3,40", micro().stride(4), &["--stride", "1 to 3"]);
    refused("3,40", micro().hop(481), &["--hop", "1 to 480"]);
    refused("3,40", micro().fft_length(600), &["--fft-length", "600"]);
    refused("3,40", micro().sample_rate(8000), &["--frequencies", "4000"]);
    refused("3,40", micro().center(true), &["--center", "log-mel"]);
    refused("3,80", mel().frequencies(f32::NAN..1.0), &["--frequencies"]);
    refused("3,80", mel().window(usize::MAX), &["--window"]);
    refused("3,80", mel().top_db(-1.0), &["--top-db"]);
}

#[test]
fn a_budget_of_memory_counts_the_front_end() {
    let options = Options::default().audio(MicroWakeWord).target(Target::CortexM4);
    let arena = pack(&network("3,40"), &options).model().arena_bytes();
    let within = |ram| try_pack(network("3,40").bytes(), &options.clone().ram(ram));
    assert!(within(arena).is_ok());
    for ram in [arena - 1, 100] {
        let error = within(ram).err().unwrap();
        assert_eq!(*error.kind(), ErrorKind::TooLarge);
        assert_mentions(error, &[&arena.to_string(), "front end"]);
    }
}
