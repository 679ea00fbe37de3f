//! Matches INPUT arguments with a model's inputs.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use qmote::{ElementType, Instance, TensorInfo};
use qmote_compiler::InputName;

use crate::array::Array;

/// An input with the file that it came from.
pub struct Input {
    pub path: PathBuf,
    pub array: Array,
}

/// Reads one file for each of `names`. Arguments are `NAME=FILE`, or files in the model's order.
pub fn read(arguments: &[OsString], names: &[InputName]) -> Result<Vec<Input>> {
    let listed = || Vec::from_iter(names.iter().map(|input| input.name.as_str())).join(", ");
    let mut paths: Vec<Option<&Path>> = vec![None; names.len()];
    let mut unnamed = Vec::new();
    for argument in arguments {
        match named(argument, names) {
            Some((index, path)) => ensure!(
                paths[index].replace(path).is_none(),
                "input '{}' is given twice",
                names[index].name
            ),
            None => match argument.to_str().and_then(|text| text.split_once('=')) {
                Some((name, _)) if !Path::new(argument).exists() => {
                    bail!("the model has no input '{name}'; its inputs are {}", listed())
                }
                _ => unnamed.push(Path::new(argument)),
            },
        }
    }
    ensure!(
        arguments.len() <= names.len(),
        "there are too many inputs; the model takes {}",
        if names.is_empty() { "none".into() } else { format!("only {}", listed()) }
    );

    let mut unnamed = unnamed.into_iter();
    let read = |(path, InputName { name, .. }): (Option<&Path>, &InputName)| {
        let path = path.or_else(|| unnamed.next());
        let path = path.with_context(|| {
            format!("input '{name}' is missing; give a .npy file for each of {}", listed())
        })?;
        Ok(Input { path: path.into(), array: Array::read(path)? })
    };
    paths.into_iter().zip(names).map(read).collect()
}

/// The input that `NAME=FILE` names, and the file. Either may hold a `=`. A name goes before an
/// alias, and that before a position.
fn named<'a>(argument: &'a OsStr, names: &[InputName]) -> Option<(usize, &'a Path)> {
    let text = argument.to_str()?;
    let indexed = || names.iter().enumerate();
    let spellings = (indexed().map(|(index, input)| (index, input.name.clone())))
        .chain(indexed().filter_map(|(index, input)| Some((index, input.alias.clone()?))))
        .chain(indexed().map(|(index, _)| (index, index.to_string())));
    let file = |(index, name): (usize, String)| {
        Some((index, text.strip_prefix(&name)?.strip_prefix('=').filter(|_| !name.is_empty())?))
    };
    let (index, file) = spellings.filter_map(file).min_by_key(|(_, file)| file.len())?;
    Some((index, file.as_ref()))
}

/// Copies every input into the arena. A mismatch names the file.
pub fn set_all(instance: &mut Instance, inputs: &[Input]) -> Result<()> {
    for (index, Input { path, array }) in inputs.iter().enumerate() {
        match instance.input_bytes(index, array.element, Some(&array.shape)) {
            Ok(bytes) => bytes.copy_from_slice(&array.bytes),
            Err(error) => {
                let (path, wanted) = (path.display(), instance.model().inputs().nth(index));
                if let Some(wanted) = wanted.filter(|it| it.element_type() != array.element) {
                    bail!("{path}: {error}; {}", conversion(array.element, wanted));
                }
                bail!("{path} has shape {:?}: {error}", array.shape);
            }
        }
    }
    Ok(())
}

/// How to mend an array of the wrong type. Floats that were only cast would make wrong codes.
fn conversion(given: ElementType, wanted: TensorInfo) -> String {
    match (given, wanted.quantization()) {
        (ElementType::F32 | ElementType::F16, Some(codes)) => format!(
            "quantize the array with scale {} and zero point {}",
            codes.scale(),
            codes.zero_point()
        ),
        _ => "convert the array with astype".into(),
    }
}
