//! Chooses the cases of a self-test.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use qmote::Model;
use qmote_compiler::summary::feature_codes;
use qmote_compiler::{AlignedBytes, Options, Session, Target};
use qmote_sdk::sources::archived;
use qmote_sdk::{Contents, targets};
use qmote_self_test::{CRC, Case, checksum};

use crate::model::ModelArgs;
use crate::options::PackOptions;
use crate::terminal;

const FROZEN: &str = "tests/models/frozen/";

/// The sample models that are timed, and their checksums: static int8, dynamic int8 and float.
const TIMED: [(&str, u32); 3] = [
    ("keywords.tflite", 0x4ed81804),
    ("digits.onnx", 0x904be6e7),
    ("digits_float.onnx", 0xd4bc3295),
];

/// The frozen files that between them reach each kernel of a microcontroller, which has no flash for
/// all. A name that ends in `_` gets that of the core's weight layout.
const ON_BOARDS: [&str; 19] = [
    "asymmetric_",
    "bands",
    "conv",
    "conv_int8_",
    "depthwise",
    "encode",
    "fixed_conv_",
    "fixed_dense_narrow",
    "fixed_depthwise",
    "fixed_fft",
    "fixed_pool",
    "fixed_rows",
    "fixed_softmax",
    "int16_conv_",
    "int16_windows",
    "pool",
    "qresize",
    "softmax",
    "wake_word",
];

fn is_wanted(name: &str, target: Target) -> bool {
    let layout = match target {
        Target::Any => return true,
        Target::CortexM55 => "deep",
        _ => "narrow",
    };
    ON_BOARDS
        .contains(&name.strip_suffix(layout).filter(|it| ON_BOARDS.contains(it)).unwrap_or(name))
}

/// The bytes of the cases for `target` and for the user's `models`, and the operators of those.
pub fn gather(target: Target, models: &[PathBuf]) -> Result<(Vec<u8>, BTreeSet<u32>)> {
    let (mut bytes, mut operators, mut arena) = (vec![0; 4], BTreeSet::new(), 0);
    let mut add = |name: &str, model: Model, checksum, is_timed| {
        Case { name, model: model.file().bytes, checksum, is_timed }.push_to(&mut bytes);
        operators.extend(feature_codes(&model));
        arena = model.arena_bytes().max(arena);
    };
    let files = BTreeMap::from_iter([archived(FROZEN)?, archived("models/")?].concat());
    let file = |path: String| files.get(&path).with_context(|| format!("this build lacks {path}"));

    let frozen = files.keys().filter_map(|it| it.strip_prefix(FROZEN)?.strip_suffix(".qmote"));
    for name in frozen.filter(|name| is_wanted(name, target)) {
        let packed = AlignedBytes::from(&file(format!("{FROZEN}{name}.qmote"))?[..]);
        add(name, Model::new(&packed)?, CRC.checksum(file(format!("{FROZEN}{name}.bits"))?), false);
    }
    for (name, checksum) in TIMED {
        let options = Options::default().target(target);
        let session = Session::from_bytes_with(file(format!("models/{name}"))?, &options)?;
        add(name, session.model(), checksum, true);
    }
    for path in models {
        let packed = ModelArgs::one_of(path, &PackOptions::default(), target).load_to_run()?;
        let mut session = packed.into_session()?.with_kernels("portable".parse()?);
        let found = session.with_instance(checksum).with_context(|| path.display().to_string())?;
        let name = terminal::printable(path.file_name().unwrap_or_default().display());
        add(&name.replace('|', "\\|"), session.model(), found, true);
    }
    bytes[..4].copy_from_slice(&u32::try_from(arena)?.to_le_bytes());
    Ok((bytes, operators))
}

/// What a build for `target` needs to run the self-test, and no more.
pub fn contents(target: &targets::Target, models: &[PathBuf]) -> Result<Contents> {
    let (cases, operators) = gather(target.pack_target().parse()?, models)?;
    Ok(Contents { operators: Some(operators), self_test: Some(cases) })
}

#[cfg(test)]
mod tests {
    use qmote_self_test::{Cases, Clock, SelfTest};

    use super::*;

    fn report(bytes: &[u8]) -> (bool, String) {
        let (bytes, mut text) = (AlignedBytes::from(bytes), String::new());
        let (cases, clock) = (Cases(&bytes), Clock { unit: "ns", now: &|| 0 });
        let arena = &mut AlignedBytes::zeroed(cases.arena_bytes());
        let passed = SelfTest { cases, routines: qmote::ops::ALL, arena, clock }.run(&mut text);
        (passed.unwrap(), text)
    }

    #[test]
    fn each_name_for_boards_finds_a_file_in_both_layouts() {
        for target in [Target::Rv32imc, Target::CortexM55] {
            let (bytes, _) = gather(target, &[]).unwrap();
            assert_eq!(Cases(&bytes).iter().count(), ON_BOARDS.len() + TIMED.len());
        }
    }

    #[test]
    fn the_timed_models_give_their_checksums_for_every_target() {
        for target in [Target::Any, Target::CortexM4, Target::CortexM55, Target::Rv32imc] {
            let found = TIMED.map(|(name, _)| {
                let (path, options) =
                    (format!("../models/{name}"), Options::default().target(target));
                (name, Session::open_with(path, &options).unwrap().with_instance(checksum).unwrap())
            });
            assert_eq!(found, TIMED);
        }
    }

    #[test]
    fn other_bits_and_no_cases_both_fail() {
        let (all, mut bytes) = (gather(Target::CortexM4, &[]).unwrap().0, vec![0, 0, 1, 0]);
        let case = Cases(&all).iter().next().unwrap();
        case.push_to(&mut bytes);
        assert!(report(&bytes).0);
        Case { name: "planted", checksum: case.checksum ^ 1, ..case }.push_to(&mut bytes);
        let (has_passed, text) = report(&bytes);
        assert!(!has_passed && text.contains("| portable | planted differs; 1 of 2 |"), "{text}");
        assert!(!report(&[]).0);
    }
}
