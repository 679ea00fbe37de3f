//! What `qmote pack` says of a calibration.

use qmote_compiler::summary::Summary;
use qmote_compiler::summary::calibration::{Calibration, Precision};

use crate::terminal::{self, printable};

/// `sizes` are those of the file and of the arena.
pub fn report(calibration: &Calibration, summary: &Summary, sizes: [usize; 2]) -> String {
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
        let [file, arena] = [0, 1].map(|at| terminal::bytes(sizes[at].saturating_sub(before[at])));
        text += &match raised.is_empty() {
            true => "No layer had to be raised\n".into(),
            false => format!("That adds {file} to the file, and {arena} to the arena\n"),
        };
    }
    let on = match calibration.are_set_aside {
        true => format!("{judged} of {samples} samples, which were set aside"),
        false => format!("the {samples} samples themselves, which are too few to set any aside"),
    };
    text += &format!("Distance from the float model: {}, on {on}\n", significant(*distance));
    text + &calibration.agreeing.map(|agreeing| agreement(agreeing, *judged)).unwrap_or_default()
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
