//! `qmote pack`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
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

pub fn pack(args: &Args) -> Result<String> {
    ensure!(
        !files::is_same(&args.model.path, &args.out),
        "{} is the model itself; choose another name",
        args.out.display()
    );
    ensure!(
        args.emit.is_some() || args.out.extension().is_none_or(|extension| extension != "h"),
        "{} is named like a C header; add --emit c to write one",
        args.out.display()
    );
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
