//! No damage to a file causes a panic. Overflow checks are on in tests, so they count too.

use std::mem::offset_of;
use std::time::Duration;

use qmote::format::{Header, Opcode, Operand, Space, checksum};
use qmote::{Error, Model};
use qmote_compiler::{AlignedBytes, Quantize, Target};
use qmote_model_tests::decoders::{Style, decoder};
use qmote_model_tests::untrusted::{load_and_run, pack_and_run};
use qmote_model_tests::{Packed, pack, samples, up_to};

/// The offsets of the words that are not weights.
fn structure(model: Model) -> Vec<usize> {
    let file = model.file();
    let steps = file.instructions().iter();
    let operands = steps.flat_map(|step| file.table::<Operand>(step.operands));
    let weights: Vec<_> = operands.filter(|operand| operand.space() == Space::File).collect();
    let words = (0..file.bytes.len() - 3).step_by(4);
    words.filter(|at| !weights.iter().any(|operand| operand.range().contains(at))).collect()
}

/// Damages each word in turn, and counts the errors and the runs.
fn damage_each_word(packed: &Packed, outcomes: &mut [usize; 2]) {
    let mut bytes = AlignedBytes::from(&packed.0[..]);
    for at in structure(packed.model()) {
        let word = u32::from_le_bytes(*packed.0[at..].first_chunk().unwrap());
        let near = [word ^ 1, word.wrapping_add(2), word.wrapping_sub(2), word << 1];
        for damaged in near.into_iter().chain([0, 0x7fff_fffe, 0x8000_0000, !1, !0]) {
            bytes[at..at + 4].copy_from_slice(&damaged.to_le_bytes());
            outcomes[usize::from(load_and_run(&bytes) == Ok(true))] += 1;
        }
        bytes[at..at + 4].copy_from_slice(&word.to_le_bytes());
    }
}

#[test]
fn a_damaged_packed_file_runs_or_is_an_error() {
    let mut outcomes = [0; 2];
    for model in samples::all().into_iter().chain([samples::static_int8()]) {
        for options in [up_to(3), up_to(3).quantize(Quantize::Int8).target(Target::CortexM4)] {
            damage_each_word(&pack(&model, &options), &mut outcomes);
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn a_damaged_decoder_runs_or_is_an_error() {
    let (mut outcomes, options) = ([0; 2], up_to(2).context(20));
    damage_each_word(&pack(&decoder(Style::Fused(3)), &options), &mut outcomes);
    damage_each_word(
        &pack(&decoder(Style::Fused(-1)), &options.quantize(Quantize::Int4)),
        &mut outcomes,
    );
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn a_damaged_schedule_runs_or_is_an_error() {
    let file = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/frozen/bands.qmote")).unwrap();
    let mut outcomes = [0; 2];
    damage_each_word(&Packed(file[..].into()), &mut outcomes);
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

/// With one size at 0, the operands no longer bound the others.
#[test]
fn a_step_with_nothing_to_do_ends_whatever_its_other_sizes() {
    let mut runs = 0;
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/frozen")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension() != Some("qmote".as_ref()) {
            continue;
        }
        let whole = AlignedBytes::from(&std::fs::read(&path).unwrap()[..]);
        let file = Model::new(&whole).unwrap().file();
        for step in file.instructions() {
            let start = step.parameters.offset as usize;
            let words = (start..start + file.table::<u8>(step.parameters).len()).step_by(4);
            for (empty, huge) in words.clone().flat_map(|a| words.clone().map(move |b| (a, b))) {
                let mut bytes = whole.clone();
                bytes[huge..][..4].copy_from_slice(&0x3fff_fffe_u32.to_le_bytes());
                bytes[empty..][..4].fill(0);
                let (sender, receiver) = std::sync::mpsc::channel();
                std::thread::spawn(move || sender.send(load_and_run(&bytes)));
                let outcome = receiver.recv_timeout(Duration::from_secs(10));
                assert!(
                    outcome.is_ok(),
                    "{path:?} with 0 at {empty} and much at {huge}: {outcome:?}"
                );
                runs += usize::from(outcome == Ok(Ok(true)));
            }
        }
    }
    assert!(runs > 1000, "{runs}");
}

#[test]
fn a_loop_whose_counter_is_never_seen_still_ends() {
    let packed = pack(&samples::looping(), &up_to(1));
    let (file, mut bytes) = (packed.model().file(), AlignedBytes::from(&packed.0[..]));
    let (at, repeat) = (0_u32..)
        .zip(file.instructions())
        .find(|(_, it)| it.opcode == Opcode::Repeat as u16)
        .unwrap();
    bytes[repeat.parameters.offset as usize..][..4].copy_from_slice(&at.to_le_bytes());
    assert_eq!(load_and_run(&bytes), Err(Error::Damaged));
}

#[test]
fn a_damaged_onnx_file_packs_or_is_an_error() {
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(0), [0; 2]);
    for model in samples::all().into_iter().chain([samples::static_int8()]) {
        let file = model.bytes();
        // The nodes come first, and the shapes and small constants last.
        let places: Vec<_> = (0..1200).chain(file.len() - 400..file.len()).collect();
        for _ in 0..1500 {
            let mut damaged = file.clone();
            damaged[places[random.usize(..places.len())]] ^= 1 << random.u8(..8);
            outcomes[usize::from(pack_and_run("model.onnx", &damaged))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn a_damaged_tflite_file_packs_or_is_an_error() {
    let (file, mut outcomes) = (crate::tflite::DIGITS, [0; 2]);
    for (at, flip) in (0..file.len()).flat_map(|at| [(at, 1), (at, 0x84)]) {
        let mut damaged = file.to_vec();
        damaged[at] ^= flip;
        outcomes[usize::from(pack_and_run("model.tflite", &damaged))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn a_short_foreign_changed_or_newer_packed_file_is_named() {
    let packed = pack(&samples::perceptron(1), &up_to(1));
    let (whole, needed) = (&packed.0[..], packed.0.len());
    let given = needed - 1;
    let short = Model::new(&whole[..given]).unwrap_err();
    assert!(
        matches!(short, Error::Truncated { given: a, needed: b, .. } if (a, b) == (given, needed))
    );
    assert_eq!(Model::new(&whole[8..]).unwrap_err(), Error::NotAModel);

    let changed = |at: usize, byte| {
        let mut bytes = AlignedBytes::from(whole);
        bytes[at] = byte;
        bytes
    };
    let newer = changed(offset_of!(Header, version), 9);
    assert!(matches!(Model::new(&newer), Err(Error::NewerFormat { version: 9, .. })));

    // An unknown feature is damage, unless the checksum says that it was packed so.
    let mut unknown = changed(packed.model().file().header.features.offset as usize + 1, 0x7f);
    assert_eq!(Model::new(&unknown).unwrap_err(), Error::ChecksumMismatch);
    let sum = checksum(&unknown).to_le_bytes();
    unknown[offset_of!(Header, checksum)..][..4].copy_from_slice(&sum);
    assert!(Model::new(&unknown).unwrap_err().to_string().contains("needs 'MatMul'"));
}

#[test]
fn a_flipped_bit_anywhere_is_refused() {
    let mut bytes = pack(&samples::perceptron(1), &up_to(1)).0;
    for at in 0..bytes.len() {
        bytes[at] ^= 1 << (at % 8);
        assert!(Model::new(&bytes).is_err(), "byte {at}");
        bytes[at] ^= 1 << (at % 8);
    }
    assert!(Model::new(&bytes).is_ok());
}

#[test]
fn a_changed_weight_loads_without_the_checksum_and_fails_to_verify() {
    let mut bytes = pack(&samples::perceptron(1), &up_to(1)).0;
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    assert_eq!(Model::new(&bytes).unwrap_err(), Error::ChecksumMismatch);
    assert_eq!(Model::new_without_checksum(&bytes).unwrap().verify(), Err(Error::ChecksumMismatch));
}
