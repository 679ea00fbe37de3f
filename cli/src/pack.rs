//! `qmote pack`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use qmote::format::MAGIC;
use qmote_compiler::summary::Summary;

use crate::model::ModelArgs;
use crate::{emit_c, files, inspect, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  qmote pack model.onnx --dim batch=..8 -o model.qmote")]
pub struct Args {
    /// The file to write; if packing fails, an existing one is left as it was
    #[arg(short, value_name = "OUT")]
    out: PathBuf,
    /// What to write [default: qmote]
    #[arg(long, value_enum, value_name = "FORM")]
    emit: Option<Form>,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Form {
    /// The packed file
    #[default]
    Qmote,
    /// A C header with the packed file, its sizes and its operators, named after OUT
    C,
}

/// Refuses an OUT that is most likely a slip.
fn check_out(Args { out, emit, model }: &Args) -> Result<()> {
    let (name, extension) = (out.display(), out.extension().unwrap_or_default());
    let is_named = |known: &[&str]| known.iter().any(|it| extension.eq_ignore_ascii_case(it));
    ensure!(!files::is_same(&model.path, out), "{name} is the model itself; choose another name");
    ensure!(
        emit.is_some() || !is_named(&["h", "hh", "hpp", "c", "cc", "cpp"]),
        "{name} is named like C source; add --emit c to write a header"
    );
    // An app may well keep a packed file under the name of the model that it replaces.
    ensure!(
        !is_named(&["onnx", "tflite", "npy"]) || !holds_other_data(out),
        "{name} exists and is not a packed file; choose another name, or delete it first"
    );
    Ok(())
}

/// Whether `path` is a file that is neither empty nor packed.
fn holds_other_data(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    let mut read = || File::open(path)?.read_exact(&mut start);
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && (read().is_err() || start != MAGIC)
}

pub fn pack(args: &Args) -> Result<String> {
    check_out(args)?;
    let packed = args.model.load()?;
    ensure!(
        !packed.data_files.iter().any(|file| files::is_same(file, &args.out)),
        "{} holds the model's weights; choose another name",
        args.out.display()
    );
    let model = packed.model();
    match args.emit.unwrap_or_default() {
        Form::Qmote => files::write_atomically(&args.out, packed.bytes())?,
        Form::C => {
            files::write_atomically(&args.out, emit_c::header(&model, &args.out)?.as_bytes())?
        }
    }

    let (size, arena) =
        (terminal::bytes(packed.bytes().len()), terminal::bytes(model.arena_bytes()));
    let notes = inspect::float_layer_notes(&Summary::new(&model));
    Ok(format!(
        "Wrote {}: {size}, with an arena of {arena}\n{notes}",
        terminal::printable(args.out.display())
    ))
}
