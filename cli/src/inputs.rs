//! Matches INPUT arguments with a model's inputs.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use qmote::{ElementType, Instance, TensorInfo};
use qmote_compiler::InputInfo;

use crate::array::Array;

/// An input with the file that it came from.
pub struct Input {
    pub path: PathBuf,
    pub array: Array,
}

/// Reads one file for each of `infos`. Arguments are `NAME=FILE`, or files in the model's order.
pub fn read(arguments: &[OsString], infos: &[InputInfo], has_steps: bool) -> Result<Vec<Input>> {
    let listed = || Vec::from_iter(infos.iter().map(|input| input.name.as_str())).join(", ");
    let mut paths: Vec<Option<&Path>> = vec![None; infos.len()];
    let mut unnamed = Vec::new();
    for argument in arguments {
        match named(argument, infos) {
            Some((index, path)) => ensure!(
                paths[index].replace(path).is_none(),
                "input '{}' is given twice",
                infos[index].name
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
        arguments.len() <= infos.len(),
        "there are too many inputs; the model takes {}",
        if infos.is_empty() { "none".into() } else { format!("only {}", listed()) }
    );

    let mut unnamed = unnamed.into_iter();
    let read = |(path, info): (Option<&Path>, &InputInfo)| {
        let (path, name) = (path.or_else(|| unnamed.next()), &info.name);
        let path = path.with_context(|| {
            format!("input '{name}' is missing; give a .npy file for each of {}", listed())
        })?;
        let input = Input { path: path.into(), array: Array::read(path)? };
        check_rank(&input, info, has_steps).map(|()| input)
    };
    paths.into_iter().zip(infos).map(read).collect()
}

/// Refuses an array with the wrong number of dimensions, which may be for want of `--steps`.
fn check_rank(Input { path, array }: &Input, info: &InputInfo, has_steps: bool) -> Result<()> {
    let given = array.shape.len();
    let Some(rank) = info.rank.filter(|rank| rank + usize::from(has_steps) != given) else {
        return Ok(());
    };
    let rest = match has_steps {
        true => ", and with --steps one more before them",
        false if given == rank + 1 => "; if the array's first is time, use `qmote run --steps`",
        false => "",
    };
    let (path, shape, name) = (path.display(), &array.shape, &info.name);
    bail!("{path} has shape {shape:?}: input '{name}' needs {rank} dimensions{rest}")
}

/// The input that `NAME=FILE` names, and the file. Either may hold a `=`. A name goes before an
/// alias, and that before a position.
fn named<'a>(argument: &'a OsStr, infos: &[InputInfo]) -> Option<(usize, &'a Path)> {
    let text = argument.to_str()?;
    let indexed = || infos.iter().enumerate();
    let spellings = (indexed().map(|(index, input)| (index, input.name.clone())))
        .chain(indexed().filter_map(|(index, input)| Some((index, input.alias.clone()?))))
        .chain(indexed().map(|(index, _)| (index, index.to_string())));
    let file = |(index, name): (usize, String)| {
        Some((index, text.strip_prefix(&name)?.strip_prefix('=').filter(|_| !name.is_empty())?))
    };
    let (index, file) = spellings.filter_map(file).min_by_key(|(_, file)| file.len())?;
    Some((index, file.as_ref()))
}

/// Copies every input into the arena, or only this step of each. A mismatch names the file.
pub fn set_all(instance: &mut Instance, inputs: &[Input], step: Option<usize>) -> Result<()> {
    for (index, Input { path, array }) in inputs.iter().enumerate() {
        let (shape, given) = step.map_or((&*array.shape, &*array.bytes), |step| array.frame(step));
        match instance.input_bytes(index, array.element, Some(shape)) {
            Ok(bytes) => bytes.copy_from_slice(given),
            Err(error) => {
                let (path, wanted) = (path.display(), instance.model().inputs().nth(index));
                if let Some(wanted) = wanted.filter(|it| it.element_type() != array.element) {
                    bail!("{path}: {error}; {}", conversion(array.element, wanted));
                }
                bail!("{path} has shape {shape:?}: {error}");
            }
        }
    }
    Ok(())
}

/// How to mend an array of the wrong type. Where either side is quantized, a cast would change what
/// the values stand for.
pub fn conversion(given: ElementType, wanted: TensorInfo) -> String {
    use ElementType::{F16, F32, I8, U8};
    let Some(quantization) = wanted.quantization() else {
        return match (given, wanted.element_type()) {
            (I8 | U8, F32 | F16) => "dequantize the values, or scale pixels as the model expects",
            (F32 | F16 | I8 | U8, I8 | U8) => "quantize the real values as the model expects",
            _ => "convert the array with astype",
        }
        .into();
    };
    let subject = if matches!(given, F32 | F16) { "the array" } else { "the real values" };
    format!(
        "quantize {subject} with scale {} and zero point {}",
        quantization.scale(),
        quantization.zero_point()
    )
}
