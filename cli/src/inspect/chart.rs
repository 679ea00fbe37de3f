//! `qmote inspect --svg`: the arena's buffers as rectangles, with time across and addresses up.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use qmote_compiler::summary::memory::{Block, Kind, Memory};
use svg::Document;
use svg::node::element::{Group, Line, Rectangle, Text, Title};

use super::memory::kind_name;
use crate::files;
use crate::terminal::{self, count, printable};

/// How every chart starts. Releases know each other's charts by it, so it cannot change.
const BANNER: &str = "<!-- Written by qmote inspect. -->\n";

/// The left and the top of the plot, then its width and its height.
const PLOT: [f64; 4] = [80.0, 40.0, 760.0, 320.0];

/// Only by `force` does it replace a file that is not a chart.
pub fn write(path: &Path, memory: &Memory, arena: usize, force: bool) -> Result<()> {
    let is_chart = || -> io::Result<bool> {
        let mut start = [0; BANNER.len()];
        File::open(path)?.read_exact(&mut start).map(|()| start == BANNER.as_bytes())
    };
    ensure!(
        force || !files::holds_data(path) || is_chart().unwrap_or(false),
        "{} exists, and qmote did not write it; choose another name, or add --force to replace it",
        path.display()
    );
    files::write_atomically(path, format!("{BANNER}{}\n", chart(memory, arena)).as_bytes())
}

fn chart(memory: &Memory, arena: usize) -> Document {
    let ([left, top, width, height], instructions) = (PLOT, memory.in_use.len());
    let short = |it: f64| (it * 100.0).round() / 100.0;
    let x = |at: f64| short(left + width * at / instructions.max(1) as f64);
    let y = |byte: usize| short(top + height * (1.0 - byte as f64 / arena.max(1) as f64));
    let area = |times: [usize; 2], bytes: [usize; 2], fill: String| {
        let ([from, to], [low, high]) = (times.map(|it| x(it as f64)), bytes.map(y));
        let corner = Rectangle::new().set("x", from).set("y", high);
        corner.set("width", short(to - from)).set("height", short(low - high)).set("fill", fill)
    };
    let label = |text: String, [x, y]: [f64; 2], anchor: &str| {
        Text::new(text).set("x", x).set("y", y).set("text-anchor", anchor)
    };

    let (mut blocks, mut hues) =
        (Group::new().set("shape-rendering", "crispEdges"), HashMap::new());
    for Block { name, kind, bytes, times, .. } in &memory.blocks {
        // Steps of the golden angle keep neighbouring layers apart.
        let next = (210 + 137 * hues.len()) % 360;
        let fill = match kind {
            Kind::Workspace => "#888".into(),
            Kind::Input | Kind::Tensor => {
                format!("hsl({}, 60%, 58%)", hues.entry(name).or_insert(next))
            }
        };
        // XML has no way to write these two.
        let name = printable(name).replace(['\u{fffe}', '\u{ffff}'], "?");
        let title = format!("{name}: {}, {}", kind_name(*kind), terminal::bytes(bytes.len()));
        blocks = blocks.add(
            area([times.start, times.end], [bytes.start, bytes.end], fill).add(Title::new(title)),
        );
    }

    let mut document = Document::new()
        .set("viewBox", (0, 0, left + width + 40.0, top + height + 50.0))
        .set("font-family", "sans-serif")
        .set("font-size", 13)
        .add(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"))
        .add(area([0, instructions], [0, arena], "#f1f1f1".into()))
        .add(area([0, instructions], [0, memory.reserved], "#444".into()))
        .add(blocks)
        .add(label("Bytes".into(), [left - 8.0, top - 16.0], "end"))
        .add(label("Instruction".into(), [left + width / 2.0, top + height + 38.0], "middle"));
    for quarter in 0..=4 {
        let (byte, at) = ((arena as u64 * quarter as u64 / 4) as usize, instructions * quarter / 4);
        document = document
            .add(label(count(byte as u64), [left - 8.0, y(byte) + 4.0], "end"))
            .add(label(at.to_string(), [x(at as f64), top + height + 18.0], "middle"));
    }
    if let Some(peak) = memory.peak() {
        let (across, anchor) =
            (x(peak as f64 + 0.5), if 2 * peak < instructions { "start" } else { "end" });
        let line = Line::new()
            .set("x1", across)
            .set("x2", across)
            .set("y1", top - 10.0)
            .set("y2", top + height);
        let text = format!("Peak: {}", terminal::bytes(memory.in_use[peak]));
        document = document
            .add(line.set("stroke", "black").set("stroke-dasharray", "4 3"))
            .add(label(text, [across, top - 16.0], anchor));
    }
    document
}
