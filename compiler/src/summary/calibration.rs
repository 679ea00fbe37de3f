//! What calibration has to report.

use std::collections::BTreeSet;
use std::sync::Arc;

/// Is told the stage of a calibration, and how many of how many samples that has seen.
pub type Progress<'a> = &'a dyn Fn(&str, usize, usize);

/// That of a layer's activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Int8,
    Int16,
    /// Its weights too.
    Float,
}

/// How near a calibrated model is to the float one.
#[derive(Debug)]
pub struct Calibration {
    pub samples: usize,
    /// Those that the figures below are measured on.
    pub judged: usize,
    /// Whether the calibration has left those out.
    pub are_set_aside: bool,
    /// The length of the difference over that of the float output, for the output where that is largest.
    pub distance: f64,
    /// For a classifier, the samples for which both pick the same class.
    pub agreeing: Option<usize>,
    /// If the inputs and outputs are quantized, the nodes that give floats all the same.
    pub with_floats: BTreeSet<Arc<str>>,
    /// The layers that `--max-error` has raised.
    pub raised: Vec<(Arc<str>, Precision)>,
    /// With that option, the bytes of the file and of the arena without those.
    pub sizes_before: Option<[usize; 2]>,
}
