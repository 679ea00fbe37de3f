//! What `qmote pack` says of a calibration.

use qmote_compiler::summary::Summary;
use qmote_compiler::summary::calibration::{Calibration, Precision};

use crate::terminal::{self, printable};

/// A distance at which few models are still of use.
const FAR: f64 = 0.2;

pub fn report(calibration: &Calibration, summary: &Summary) -> String {
    let Calibration { samples, judged, distance, raised, .. } = calibration;
    let mut text = String::new();
    for (name, precision) in raised {
        let layers = summary.layers.iter().filter(|layer| layer.node == **name);
        let macs = layers.map(|layer| layer.macs).sum::<u64>();
        text += &format!(
            "Raised to {}: '{}', {:.0}% of the MACs\n",
            if *precision == Precision::Float { "float" } else { "16 bits" },
            printable(name),
            100.0 * macs as f64 / summary.macs().max(1) as f64
        );
    }
    if let Some(before) = calibration.sizes_before {
        let [file, arena] = before.map(terminal::bytes);
        text += &match raised.is_empty() {
            true => "No layer had to be raised\n".into(),
            false => format!("Without those, the file would have {file}, and the arena {arena}\n"),
        };
    }
    if let Some(first) = calibration.with_floats.first() {
        let count = calibration.with_floats.len();
        text += &format!(
            "Firmware will link float code, for {count} of the nodes, such as '{}'\n",
            printable(first)
        );
    }
    let on = match calibration.are_set_aside {
        true => format!("{judged} of {samples} samples, which were set aside"),
        false => format!("the {samples} samples themselves, which are too few to set any aside"),
    };
    text += &format!("Distance from the float model: {}, on {on}\n", significant(*distance));
    text.extend(calibration.agreeing.map(|agreeing| agreement(agreeing, *judged)));
    if *distance > FAR && calibration.sizes_before.is_none() {
        text +=
            "That is far. Look for outliers among the samples, or ask for less with --max-error\n";
    }
    text
}

/// How often two forms of a classifier agree.
pub fn agreement(agreeing: usize, all: usize) -> String {
    let share = 100.0 * agreeing as f64 / all as f64;
    format!("Both pick the same class for {agreeing} of {all} samples ({share:.1}%)\n")
}

/// With three digits that count.
fn significant(number: f64) -> String {
    let places = if number.is_normal() { 2.0 - number.log10().floor() } else { 0.0 };
    format!("{number:.*}", places as usize)
}
