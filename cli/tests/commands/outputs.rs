//! The folder of `qmote run -o` holds the outputs of one run, and loses no other file.

use std::collections::BTreeMap;
use std::fs;

use crate::folder::Folder;

const ONE_OUTPUT: &str = "run digits.onnx digit_3.npy -o out";
const TWO_OUTPUTS: &str = "run adder.onnx x.npy x.npy -o out";

fn folder_after(line: &str) -> Folder {
    let folder = Folder::new();
    folder.save("x.npy", &[1, 3], &[1.0, 2.0, 3.0]);
    folder.qmote(line);
    folder
}

fn contents(folder: &Folder) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder.path("out")).unwrap().map(Result::unwrap);
    entries
        .map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()))
        .collect()
}

#[track_caller]
fn assert_refused(folder: &Folder, line: &str, words: &str) {
    let (before, message) = (contents(folder), folder.expect(1, line));
    assert!(message.contains(words), "{message}");
    assert_eq!(contents(folder), before);
}

#[test]
fn a_run_takes_the_place_of_the_last_and_leaves_other_names_alone() {
    let folder = folder_after(TWO_OUTPUTS);
    let others = ["output_01.npy", "output_1.npy.old", "output_x.npy"];
    others.iter().for_each(|name| folder.write(&format!("out/{name}"), b"precious"));
    folder.qmote("run digits.onnx digit_7.npy -o out");
    folder.qmote(ONE_OUTPUT);
    let mut expected = contents(&folder_after(ONE_OUTPUT));
    expected.extend(others.map(|name| (name.into(), b"precious".into())));
    assert_eq!(contents(&folder), expected);
}

#[test]
fn a_file_of_the_user_is_replaced_or_removed_only_by_force() {
    for name in ["out/output_0.npy", "out/output_1.npy", "out/output_7.npy", "out/.qmote-outputs"] {
        let folder = folder_after(TWO_OUTPUTS);
        folder.save(name, &[1, 3], &[7.0; 3]);
        assert_refused(&folder, ONE_OUTPUT, "--force");
        folder.qmote(&format!("{ONE_OUTPUT} --force"));
        assert_eq!(contents(&folder), contents(&folder_after(ONE_OUTPUT)));
    }
}

#[test]
fn a_copy_of_an_output_belongs_to_the_user() {
    let folder = folder_after(ONE_OUTPUT);
    folder.write("out/output_1.npy", &folder.read("out/output_0.npy"));
    assert_refused(&folder, ONE_OUTPUT, "output_1.npy");
}

#[test]
fn without_a_record_only_the_same_outputs_are_written_again() {
    let folder = folder_after(ONE_OUTPUT);
    fs::remove_file(folder.path("out/.qmote-outputs")).unwrap();
    assert_refused(&folder, TWO_OUTPUTS, "no record");
    folder.qmote(ONE_OUTPUT);
    folder.qmote(TWO_OUTPUTS);
}

#[test]
fn not_even_force_touches_what_the_run_reads() {
    let folder = folder_after(TWO_OUTPUTS);
    for rest in ["out/output_0.npy -o out", "out/output_1.npy --output y -o out/../out --force"] {
        assert_refused(&folder, &format!("run adder.onnx x.npy {rest}"), "this run reads");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("out/output_0.npy", folder.path("link.npy")).unwrap();
        assert_refused(&folder, "run adder.onnx x.npy link.npy -o out --force", "this run reads");
    }
    folder.write("out/output_0.npy", &folder.read("digits.onnx"));
    assert_refused(&folder, "run out/output_0.npy digit_3.npy -o out --force", "this run reads");
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_half_way_leaves_the_last_run_whole() {
    let (folder, mut model) = (folder_after(TWO_OUTPUTS), qmote_onnx_builder::Onnx::new());
    model.input::<f32>("x", "1,3").vector("shape", &[1000_i64, 3]);
    model.nodes("small = Neg(x)\n large = Expand(x, shape)").output::<f32>("small");
    folder.write("uneven.onnx", &model.output::<f32>("large").bytes());
    let before = contents(&folder);
    let line = "trap '' XFSZ; ulimit -f 2; \"$0\" run uneven.onnx x.npy -o out";
    assert!(folder.expect_of_shell(1, line).contains("cannot write out/output_1.npy"));
    assert_eq!(contents(&folder), before);
}

#[cfg(unix)]
#[test]
fn a_link_never_leads_a_run_into_another_folder() {
    for name in ["output_0.npy", "output_1.npy", ".qmote-outputs"] {
        let folder = folder_after(TWO_OUTPUTS);
        folder.qmote("run adder.onnx x.npy x.npy -o other");
        let (link, other) = (folder.path(&format!("out/{name}")), format!("other/{name}"));
        fs::remove_file(&link).unwrap();
        std::os::unix::fs::symlink(folder.path(&other), &link).unwrap();
        let before = folder.read(&other);

        assert_refused(&folder, ONE_OUTPUT, "--force");
        folder.qmote(&format!("{ONE_OUTPUT} --force"));
        assert_eq!(folder.read(&other), before);
        assert_eq!(contents(&folder), contents(&folder_after(ONE_OUTPUT)));
    }
}
