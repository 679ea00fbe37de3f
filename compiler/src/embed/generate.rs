//! The file that `qmote::include_model!` includes: the arguments of `qmote::model_items!`. There,
//! `runtime` names the `qmote` crate.

use std::collections::BTreeSet;

use qmote::{Dimension, ElementType, Model, TensorInfo};

use crate::error::list;
use crate::summary::{feature_codes, stack_bytes};

/// The source for `model`, whose bytes are in `file_name` beside it.
pub fn module(model: &Model, file_name: &str) -> String {
    let file = model.file();
    format!(
        "runtime::model_items! {{
    file: {file_name:?},
    model_bytes: {},
    arena_bytes: {},
    state_bytes: {},
    scratch_bytes: {},
    stack_bytes: {},
    routines: [{}],
{}{}}}
",
        file.bytes.len(),
        model.arena_bytes(),
        model.state_bytes(),
        model.scratch_bytes(),
        stack_bytes(model),
        list(feature_codes(model)),
        methods("input", model.inputs()),
        methods("output", model.outputs()),
    )
}

/// For each tensor: its description, its method's name, its index, its type and its size.
fn methods<'a>(kind: &str, tensors: impl Iterator<Item = TensorInfo<'a>>) -> String {
    let mut taken = BTreeSet::new();
    let method = |(index, tensor): (usize, TensorInfo)| {
        // The name in a TFLite signature is the one that the model's author chose.
        let name = identifier(tensor.alias().unwrap_or(tensor.name()), index, &mut taken);
        let element = match tensor.element_type() {
            ElementType::F16 => "runtime::f16".into(),
            primitive => primitive.to_string(),
        };
        let length = tensor.dimensions().try_fold(1_usize, |length, dimension| match dimension {
            Dimension::Fixed(size) => length.checked_mul(size),
            _ => None,
        });
        let size = match length {
            Some(length) => format!("length {length}"),
            None => format!("rank {}", tensor.dimensions().len()),
        };
        // The model's text must stay within one code span of one string literal.
        let doc = format!("`{}`", tensor.to_string().replace('`', "'").escape_default());
        format!(
            "    #[doc = {doc:?}]\n    {kind}({kind}_{name}, {index}_usize, {element}, {size}),\n"
        )
    };
    tensors.enumerate().map(method).collect()
}

/// The ASCII words of `name` in snake case, then the tensor's index if those do not tell it apart.
/// Users' code spells these names, so the rule is ours and can never change.
fn identifier(name: &str, index: usize, taken: &mut BTreeSet<String>) -> String {
    let same_word = |&before: &u8, &after: &u8| {
        let hump = before.is_ascii_lowercase() && after.is_ascii_uppercase();
        before.is_ascii_alphanumeric() && after.is_ascii_alphanumeric() && !hump
    };
    let words = name.as_bytes().chunk_by(same_word).filter(|word| word[0].is_ascii_alphanumeric());
    let mut words: Vec<String> =
        words.map(|word| String::from_utf8_lossy(word).to_ascii_lowercase()).collect();
    while words.is_empty() || !taken.insert(words.join("_")) {
        words.push(index.to_string());
    }
    words.join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_names_become_distinct_identifiers() {
        let names = ["serving/Input:0", "a.b", "aB", "a_b_2", "", "名", "x() {}\n//", "LSTM"];
        let mut taken = BTreeSet::new();
        let identifiers: Vec<_> =
            (0..).zip(names).map(|(index, name)| identifier(name, index, &mut taken)).collect();
        assert_eq!(
            identifiers,
            ["serving_input_0", "a_b", "a_b_2", "a_b_2_3", "4", "5", "x", "lstm"]
        );
    }
}
