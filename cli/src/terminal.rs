//! Output that a person likes to read.

use std::time::Duration;

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use qmote_compiler::printable;

const BAR: &str = "{msg} {wide_bar} {percent}%";

/// With thousands separators.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// As `1,234 bytes`.
pub fn bytes(number: usize) -> String {
    format!("{} bytes", count(number as u64))
}

/// As `12.35µs`.
pub fn time(duration: Duration) -> String {
    format!("{duration:.2?}")
}

/// Every row is padded to the longest text of a column, so a very long one is cut short.
fn cell(text: String) -> String {
    const LONGEST: usize = 1000;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

/// Columns under a header. Those in `numeric` are aligned to the right.
pub fn table<const N: usize>(
    header: [&str; N],
    numeric: &[usize],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.map(cell)));
    for (index, column) in table.column_iter_mut().enumerate() {
        if numeric.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// Shows `message` and the time taken until it is dropped, if standard error is a terminal.
pub fn spinner(message: String) -> ProgressBar {
    let spinner = progress(ProgressBar::new_spinner(), "{spinner} {msg} {elapsed}", message);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(120));
    }
    spinner
}

/// Turns a spinner into the bar of one stage.
pub fn advance(spinner: &ProgressBar, stage: &str, done: usize, all: usize) {
    if spinner.message() != stage {
        spinner.set_style(style(BAR));
        spinner.set_message(stage.to_owned());
        spinner.set_length(all as u64);
    }
    spinner.set_position(done as u64);
}

/// A bar that has no thread of its own, and so does not disturb a measurement.
pub fn bar(message: &str, length: u64) -> ProgressBar {
    progress(ProgressBar::new(length), BAR, message.into())
}

fn progress(bar: ProgressBar, template: &str, message: String) -> ProgressBar {
    bar.with_style(style(template))
        .with_message(printable(message))
        .with_finish(ProgressFinish::AndClear)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}
