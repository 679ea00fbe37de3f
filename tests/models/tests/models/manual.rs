//! The tables of the manual that come from the code. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::fs;
use std::path::{Path, PathBuf};

use qmote::format::instructions::{groups, records};
use qmote::format::{Description, Field, Opcode, Record};

/// Asserts that the lines of `page` that start with `|`, under `heading`, are `table`.
fn assert_table(page: &str, heading: &str, table: &str) {
    let path = root().join("docs").join(page);
    let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let section = text.find(heading).unwrap();
    let start = section + text[section..].find("\n|").unwrap() + 1;
    let end = text[start..].find("|\n\n").map_or(text.len(), |length| start + length + 2);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, [&text[..start], table, &text[end..]].concat()).unwrap();
    } else {
        assert_eq!(&text[start..end], table, "set UPDATE_DOCS=1 to rewrite docs/{page}");
    }
}

#[test]
fn the_tables_of_operators_are_current() {
    use qmote_compiler::{onnx_operator_table, tflite_operator_table};
    for (heading, table) in
        [("## ONNX", onnx_operator_table()), ("## TFLite", tflite_operator_table())]
    {
        let rows: String =
            table.iter().map(|(name, limits)| format!("| `{name}` | {limits} |\n")).collect();
        assert_table("operators.md", heading, &format!("| Operator | Limits |\n|---|---|\n{rows}"));
    }
}

#[test]
fn the_table_of_error_bounds_is_current() {
    let rows = qmote_kernels::functions::FunctionId::ALL.iter();
    let rows: String = rows.map(|it| format!("| `{it:?}` | {} |\n", it.ulp_bound())).collect();
    let table = format!("| Function | Largest error |\n|---|--:|\n{rows}");
    assert_table("arithmetic.md", "## Unary functions", &table);
}

/// Each as `name: type`, with its comment.
fn fields<'a>(all: impl IntoIterator<Item = &'a Field>) -> String {
    let shown = all.into_iter().filter(|field| field.kind != "()").map(|field| {
        let comment = if field.doc.is_empty() { "" } else { " —" };
        format!("`{}: {}`{comment}{}", field.name, field.kind, field.doc)
    });
    Vec::from_iter(shown).join("<br>")
}

#[test]
fn the_tables_of_instructions_are_current() {
    const PAGE: &str = "internals/instructions.md";
    let mut table =
        "| Code | Instruction | Parameters | Inputs | Output |\n|--:|---|---|---|---|\n".to_owned();
    for &opcode in Opcode::ALL {
        let Description { record, list, inputs, output, in_place, second, bands, .. } =
            opcode.description();
        let list = list.map(|list| format!("A list {}", fields([&list])));
        let parameters =
            [fields(record.fields)].into_iter().chain(list).filter(|it| !it.is_empty());
        let in_place = if *in_place { ", in place" } else { "" };
        let bands = if bands.is_some() { ", in bands" } else { "" };
        let second = if second.is_empty() { String::new() } else { format!("<br>Second:{second}") };
        table += &format!(
            "| {} | **`{}`**<br>{} | {} | {} | `{output}`{in_place}{bands}{second} |\n",
            opcode as u16,
            record.name,
            record.doc.trim(),
            Vec::from_iter(parameters).join("<br>"),
            fields(*inputs),
        );
    }
    assert_table(PAGE, "## Opcodes", &table);

    let row = |it: &Record| {
        format!("| **`{}`**<br>{} | {} |\n", it.name, it.doc.trim(), fields(it.fields))
    };
    let (records, groups): (String, String) =
        (records().map(row).collect(), groups().map(row).collect());
    assert_table(PAGE, "## Records", &format!("| Record | Fields |\n|---|---|\n{records}"));
    assert_table(PAGE, "## Groups", &format!("| Group | Inputs |\n|---|---|\n{groups}"));
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The Markdown files of `folder`, and of the folders in it.
fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { pages_in(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

/// The manual, the README and the changelog.
fn pages() -> Vec<PathBuf> {
    let top = ["README.md", "CHANGELOG.md"].map(|name| root().join(name));
    [pages_in(&root().join("docs")), top.into()].concat()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    let mut links = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in targets.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let leads = file.exists()
                && (heading.is_empty() || fs::read_to_string(file).is_ok_and(has_heading));
            assert!(leads, "{}: {link}", page.display());
            links += 1;
        }
    }
    assert!(links > 50);
}

#[test]
fn the_readme_and_the_rust_guide_show_the_examples_that_are_run() {
    let read = |path: &str| fs::read_to_string(root().join(path)).unwrap();
    for (page, example) in [("README.md", "session"), ("docs/rust.md", "digits")] {
        let text = read(page);
        let shown = text.split("```rust").nth(1).and_then(|rest| rest.split("```").next());
        assert!(
            read(&format!("compiler/examples/{example}.rs")).ends_with(shown.unwrap()),
            "{page}"
        );
    }
}
