//! `qmote pack --emit c`: a model as one C header.

use std::path::Path;

use anyhow::{Result, ensure};
use qmote::{Dimension, Model, TensorInfo};
use qmote_compiler::summary::{feature_codes, stack_bytes};

/// How every header starts. Releases know each other's headers by it, so it cannot change.
const BANNER: &str = "// Written by `qmote pack --emit c`.";

/// Whether a file starts and ends as a [`header`] does, with any line endings.
pub fn is_header(start: &[u8], end: &[u8]) -> bool {
    let end = end.trim_ascii_end().strip_suffix(b"#endif");
    start.starts_with(BANNER.as_bytes())
        && end.is_some_and(|end| end.trim_ascii_end().ends_with(b"};"))
}

/// The header for `model`. Its names start with that of the file at `path`.
pub fn header(model: &Model, path: &Path) -> Result<String> {
    let name = words(&path.file_stem().unwrap_or_default().to_string_lossy()).join("_");
    ensure!(
        name.starts_with(|first: char| first.is_ascii_alphabetic()) && name != "qmote",
        "the C names come from that of {}, which must start with a letter and not be qmote",
        path.display()
    );
    let (file, upper) = (model.file(), name.to_ascii_uppercase());
    let codes = feature_codes(model);
    let each = |line: fn(&u32) -> String| codes.iter().map(line).collect::<String>();
    let row = |row: &[u8]| {
        format!("  {}\n", row.iter().map(|byte| format!("{byte},")).collect::<String>())
    };
    Ok(format!(
        r#"{BANNER} Include it anywhere; in exactly one file, define
// {upper}_IMPLEMENTATION first.

#ifndef {upper}_QMOTE_H
#define {upper}_QMOTE_H

#include <qmote.h>

#define {upper}_MODEL_BYTES {model_bytes}
#define {upper}_ARENA_BYTES {arena_bytes}
#define {upper}_STATE_BYTES {state_bytes}
#define {upper}_SCRATCH_BYTES {scratch_bytes}
// The most stack that loading and running take on a microcontroller.
#define {upper}_STACK_BYTES {stack_bytes}
{audio}{inputs}{outputs}
#ifdef __cplusplus
extern "C" {{
#endif

extern const uint8_t {name}_model_bytes[{upper}_MODEL_BYTES];

// `qmote_model_init_without_checksum` with only the operators that this model uses. The bytes are
// part of the program; `qmote_model_verify` compares their checksum. It writes a static table, so
// do not call it while another thread uses the model.
qmote_status {name}_model_init(qmote_model *model, qmote_error *error);

#ifndef QMOTE_SHARED
{declarations}#endif

#ifdef __cplusplus
}}
#endif

#endif

// CMake's `qmote_add_model` compiles the rest once, and defines this for every other file.
#if defined({upper}_IMPLEMENTATION) && !defined({upper}_IS_LINKED)
#undef {upper}_IMPLEMENTATION

qmote_status {name}_model_init(qmote_model *model, qmote_error *error) {{
#ifdef QMOTE_SHARED
  return qmote_model_init_without_checksum(model, {name}_model_bytes, {upper}_MODEL_BYTES, error);
#else
  static const qmote_operator *const operators[] = {{
{table}    NULL,
  }};
  static qmote_operator_slot slots[{slots}];
  return qmote_model_init_with_operators_without_checksum(
      model, {name}_model_bytes, {upper}_MODEL_BYTES, operators, slots, {count}, error);
#endif
}}

QMOTE_ALIGNED(64) const uint8_t {name}_model_bytes[{upper}_MODEL_BYTES] = {{
{rows}}};

#endif
"#,
        model_bytes = file.bytes.len(),
        arena_bytes = model.arena_bytes(),
        state_bytes = model.state_bytes(),
        scratch_bytes = model.scratch_bytes(),
        stack_bytes = stack_bytes(model),
        audio = String::from_iter(
            model.audio().map(|it| format!("#define {upper}_SAMPLE_RATE {}\n", it.sample_rate()))
        ),
        inputs = macros(&format!("{upper}_INPUT"), model.inputs()),
        outputs = macros(&format!("{upper}_OUTPUT"), model.outputs()),
        declarations = each(|code| format!("extern const qmote_operator qmote_operator_{code};\n")),
        table = each(|code| format!("    &qmote_operator_{code},\n")),
        // C has no empty arrays.
        slots = codes.len().max(1),
        count = codes.len(),
        rows = file.bytes.chunks(24).map(row).collect::<String>(),
    ))
}

/// For each tensor: its description, its type, its largest shape, and its quantization.
fn macros<'a>(prefix: &str, tensors: impl Iterator<Item = TensorInfo<'a>>) -> String {
    let lines = |(index, tensor): (usize, TensorInfo)| {
        let element = tensor.element_type().to_string().to_ascii_uppercase();
        let length = tensor.dimensions().map(Dimension::bound).fold(1, usize::saturating_mul);
        // The model's text stays in one line, which ends in a bracket and so cannot be continued.
        let description = tensor.to_string().escape_default().to_string().replace("??", "?\\?");
        let sizes = Vec::from_iter(tensor.dimensions().map(|it| it.bound().to_string()));
        let mut values = vec![
            ("TYPE".to_owned(), format!("QMOTE_{element}")),
            ("LENGTH".into(), length.to_string()),
            ("RANK".into(), sizes.len().to_string()),
        ];
        // C has no empty initializers.
        values.extend(
            (!sizes.is_empty()).then(|| ("SHAPE".into(), format!("{{{}}}", sizes.join(", ")))),
        );
        values.extend(
            sizes.into_iter().enumerate().map(|(axis, size)| (format!("DIM_{axis}"), size)),
        );
        if let Some(by) = tensor.quantization().filter(|it| it.scale().is_finite()) {
            values.push(("SCALE".into(), format!("({:e}f)", by.scale())));
            values.push(("ZERO_POINT".into(), format!("({})", by.zero_point())));
        }
        let defines =
            values.iter().map(|(name, it)| format!("#define {prefix}_{index}_{name} {it}\n"));
        format!("\n// {description}\n{}", String::from_iter(defines))
    };
    tensors.enumerate().map(lines).collect()
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect()
}
