//! The README's chart, which is drawn from its table. `UPDATE_DOCS=1 cargo test` redraws it.

use std::fs;

const WIDTH: usize = 790;
const ROW_HEIGHT: usize = 24;
/// Where the bars start, and the length of one that is level with its peer.
const LEFT: f32 = 430.0;
const LEVEL: f32 = 85.0;
const TIMED: &str = "#0b5cad";
const COUNTED: &str = "#b35c00";

fn bar(row: usize, cells: &[&str]) -> String {
    let [_, work, on, peer, lead, measure, _] = cells else { panic!("{cells:?}") };
    let length = (LEVEL * lead.trim_end_matches('×').parse::<f32>().unwrap()).round();
    let colour = if measure.starts_with("[Time]") { TIMED } else { COUNTED };
    let (top, base, end) = (row * ROW_HEIGHT + 12, row * ROW_HEIGHT + 25, LEFT + length + 6.0);
    format!(
        r#"<text x="12" y="{base}">{work} on {on}, against {peer}</text>
<rect x="{LEFT}" y="{top}" width="{length}" height="17" fill="{colour}"/>
<text x="{end}" y="{base}" font-weight="bold">{lead}</text>
"#
    )
}

fn chart(table: &[Vec<&str>]) -> String {
    let bars: String = (1..).zip(table).map(|(row, cells)| bar(row, cells)).collect();
    let (height, level) = ((table.len() + 2) * ROW_HEIGHT, LEFT + LEVEL);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-weight="bold">The lead over a peer, in <tspan fill="{TIMED}">time</tspan> or in <tspan fill="{COUNTED}">emulated instructions</tspan></text>
{bars}<path d="M{level} 28V{bottom}" stroke="#222" stroke-dasharray="3"/>
<text x="{level}" y="22" text-anchor="middle">level</text>
</svg>
"##,
        bottom = height - 12,
    )
}

#[test]
fn the_chart_shows_the_figures_of_the_readme() {
    let readme = include_str!("../../../../README.md");
    let rows = readme.lines().filter(|line| line.contains("× | ["));
    let table = Vec::from_iter(rows.map(|row| row.split('|').map(str::trim).collect()));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/figures.svg");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, chart(&table)).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap().replace("\r\n", "\n"), chart(&table));
}
