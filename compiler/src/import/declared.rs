//! Holds each shape that an importer infers against the one that the file declares. Where they
//! disagree, either the file is inconsistent or qmote has misread an operator.

use crate::error::{Error, error};
use crate::graph::{Dim, Graph};

/// An imported model.
pub struct Imported {
    pub graph: Graph,
    /// The first shape that is not as declared.
    pub disagreement: Option<Error>,
}

/// Why `inferred` is not the `declared` shape of the value `name`, in which `None` is a size that
/// the file leaves open.
///
/// A size that varies agrees with any, since exporters write down those of their sample. Axes of
/// length 1 may come and go, as they do between a scalar and a vector of one element.
pub fn disagreement(name: &str, inferred: &[Dim], declared: &[Option<usize>]) -> Option<Error> {
    let sizes = Vec::from_iter(inferred.iter().map(Dim::fixed));
    let agrees = match sizes.len() == declared.len() {
        true => sizes.iter().zip(declared).all(|(&a, &b)| may_equal(a, b)),
        false => agree_but_for_ones(&sizes, declared),
    };
    let declared = declared.iter().map(|size| size.map_or("?".into(), |size| size.to_string()));
    (!agrees).then(|| {
        error!(
            "it gives '{name}' the shape {inferred:?}, but the file declares [{}]; if the file's \
             shapes are out of date, export it again",
            crate::error::list(declared)
        )
    })
}

fn may_equal(a: Option<usize>, b: Option<usize>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

/// Whether the longer shape is the shorter one with axes that may have length 1 put in.
fn agree_but_for_ones(a: &[Option<usize>], b: &[Option<usize>]) -> bool {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    // For each prefix of the shorter shape, whether the axes seen so far can stand for it.
    let mut reached = Vec::from_iter((0..=short.len()).map(|length| length == 0));
    for &size in long {
        for length in (0..reached.len()).rev() {
            let matched = length > 0 && reached[length - 1] && may_equal(size, short[length - 1]);
            reached[length] = matched || reached[length] && may_equal(size, Some(1));
        }
    }
    reached[short.len()]
}
