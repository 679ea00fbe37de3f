//! How far two forms of a model are apart, as text and as JSON.

use qmote_compiler::samples::Gap;
use serde_json::json;

use crate::terminal::{self, printable};

/// A layer of B that A has too.
pub struct LayerGaps {
    pub node: String,
    pub operator: String,
    /// With the errors of all layers before it.
    pub accumulated: Gap,
    /// When those give A's values.
    pub own: Gap,
    /// The distance that the own errors of its node alone cause at the outputs.
    pub effect: f64,
}

pub struct Report<'a> {
    pub layers: Vec<LayerGaps>,
    /// The nodes of B that have weights, and that A has no values for.
    pub unmatched: Vec<String>,
    pub outputs: Vec<(&'a str, Gap)>,
    /// For a classifier: the samples for which both pick the same class, and all samples.
    pub agreement: Option<[usize; 2]>,
}

impl Report<'_> {
    /// Takes in the layers of another run, after so many. An effect is the root of its mean square.
    pub fn add_layers(&mut self, other: &Self, runs: usize) {
        for (own, other) in self.layers.iter_mut().zip(&other.layers) {
            (own.accumulated, own.own) =
                (own.accumulated.and(other.accumulated), own.own.and(other.own));
            own.effect = (own.effect * (runs as f64).sqrt()).hypot(other.effect)
                / (runs as f64 + 1.0).sqrt();
        }
    }

    pub fn json(&self) -> String {
        let layers =
            self.layers.iter().map(|LayerGaps { node, operator, accumulated, own, effect }| {
                json!({
                    "node": node,
                    "operator": operator,
                    "distance": accumulated.distance,
                    "largest_difference": accumulated.largest,
                    "own_distance": own.distance,
                    "own_largest_difference": own.largest,
                    "effect": effect,
                })
            });
        let outputs = self.outputs.iter().map(|(name, Gap { distance, largest, .. })| {
            json!({ "name": name, "distance": distance, "largest_difference": largest })
        });
        let (layers, outputs) = (Vec::from_iter(layers), Vec::from_iter(outputs));
        let report = json!({ "layers": layers, "unmatched": self.unmatched, "worst": self.worst(), "outputs": outputs, "same_class": self.agreement.map(|[same, all]| same as f64 / all as f64) });
        format!("{report:#}\n")
    }

    pub fn text(&self) -> String {
        let percent = |share: f64| format!("{:.3}%", 100.0 * share);
        let rows = self.layers.iter().map(|layer| {
            let [own, effect, distance] =
                [layer.own.distance, layer.effect, layer.accumulated.distance].map(percent);
            [layer.operator.clone(), own, effect, distance, layer.node.clone()]
        });
        let header = ["Operator", "Own error", "Effect", "Distance", "Node"];
        let layers = match self.layers.is_empty() {
            true => "No layer has a result of the same name in both. Files for microcontrollers hold no names.\n"
                .into(),
            false => terminal::table(header, &[1, 2, 3], rows),
        };
        let rows = self.outputs.iter().map(|&(name, Gap { distance, largest, .. })| {
            [name.into(), percent(distance), format!("{largest:.3e}")]
        });
        let outputs = terminal::table(["Output", "Distance", "Largest difference"], &[1, 2], rows);
        let hint = self.worst().map(|node| {
            format!("\nThe error that matters most is made by '{}'.\n", printable(node))
        });
        let notes: String = [
            self.agreement.map(|[same, all]| crate::calibration::agreement(same, all)),
            self.caveat(),
            hint,
        ]
        .into_iter()
        .flatten()
        .collect();
        format!("{layers}\n{outputs}{notes}")
    }

    /// The node with the largest effect. An output such as a label may hide every error, and then
    /// the own error decides.
    fn worst(&self) -> Option<&str> {
        // Of equal ones, such as infinite ones, the first is the cause.
        let layers = self.layers.iter().rev().filter(|layer| layer.own.distance > 0.0);
        let worst = layers.max_by(|a, b| {
            a.effect.total_cmp(&b.effect).then(a.own.distance.total_cmp(&b.own.distance))
        });
        worst.map(|layer| &*layer.node)
    }

    fn caveat(&self) -> Option<String> {
        let (first, rest) = self.unmatched.split_first().filter(|_| !self.layers.is_empty())?;
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        Some(format!(
            "\nNo result of A has the name and the scale of '{}'{more}. Such a layer's error counts as the next one's own.\n",
            printable(first)
        ))
    }
}
