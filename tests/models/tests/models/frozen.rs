//! The packed files in `frozen/` keep their bits in every release. They are never packed again.
//!
//! To add one, put it there and run this once with `FREEZE=1`, which writes the missing `.bits`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use qmote::format::Feature;
use qmote::format::{Opcode, function_code, layout_code};
use qmote::{Instance, KernelSet, Model};
use qmote_compiler::AlignedBytes;
use qmote_kernels::Layout;
use qmote_kernels::functions::FunctionId;
use qmote_model_tests::with_instance;

fn files() -> Vec<(PathBuf, AlignedBytes)> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("frozen")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let packed = paths.filter(|path| path.extension().is_some_and(|it| it == "qmote"));
    packed.map(|path| (path.clone(), fs::read(path).unwrap()[..].into())).collect()
}

/// The bytes of all outputs of two runs, with each input at its largest.
fn bits(instance: &mut Instance) -> Vec<u8> {
    let mut bits = Vec::new();
    qmote_self_test::bits(instance, |bytes| bits.extend(bytes)).unwrap();
    bits
}

#[test]
fn frozen_files_give_their_recorded_bits() {
    for (path, bytes) in files() {
        let (model, recorded) = (Model::new(&bytes).unwrap(), path.with_extension("bits"));
        model.verify().unwrap();
        if std::env::var_os("FREEZE").is_some() && !recorded.exists() {
            fs::write(&recorded, with_instance(model, bits)).unwrap();
        }
        let recorded = fs::read(recorded).unwrap();
        for kernels in KernelSet::available() {
            let is_same = with_instance(model.with_kernels(kernels), bits) == recorded;
            assert!(is_same, "{} has changed with {kernels}", path.display());
        }
    }
}

#[test]
fn frozen_files_use_every_operator_function_and_layout() {
    let operators = Opcode::ALL.iter().map(|&operator| operator as u16);
    // That one is a part of Softmax, and no file names it.
    let functions = FunctionId::ALL.iter().filter(|&&function| function != FunctionId::ExpBelow);
    let functions = functions.map(|&function| function_code(function));
    let layouts = Layout::ALL.iter().map(|&layout| layout_code(layout));
    let mut unused = BTreeSet::from_iter(operators.chain(functions).chain(layouts).map(u32::from));
    for (_, bytes) in files() {
        let file = Model::new(&bytes).unwrap().file();
        for feature in file.table::<Feature>(file.header.features) {
            unused.remove(&feature.code);
        }
    }
    assert!(unused.is_empty(), "no frozen file has the features {unused:#x?}");
}
