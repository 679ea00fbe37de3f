//! `qmote pack`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use qmote::format::{Header, MAGIC};
use qmote_compiler::summary::Summary;

use crate::model::ModelArgs;
use crate::{calibration, emit_c, files, inspect, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  qmote pack model.onnx --dim batch=..8 -o model.qmote")]
pub struct Args {
    /// The file to write; if packing fails, an existing one is left as it was
    #[arg(short, value_name = "OUT")]
    out: PathBuf,
    /// Replaces OUT even if qmote did not write it
    #[arg(long)]
    force: bool,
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
fn check_out(Args { out, emit, model, .. }: &Args) -> Result<()> {
    let (name, extension) = (out.display(), out.extension().unwrap_or_default());
    let is_named = |known: &[&str]| known.iter().any(|it| extension.eq_ignore_ascii_case(it));
    ensure!(!files::is_same(&model.path, out), "{name} is the model itself; choose another name");
    ensure!(
        emit.is_some() || !is_named(&["h", "hh", "hpp", "c", "cc", "cpp"]),
        "{name} is named like C source; add --emit c to write a header"
    );
    Ok(())
}

/// Whether the file is a packed one or a generated header, with nothing added after it.
fn is_from_pack(path: &Path) -> io::Result<bool> {
    const SAMPLE: u64 = 256;
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut sample = |offset: u64| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset))?;
        (&file).take(SAMPLE).read_to_end(&mut bytes).map(|_| bytes)
    };
    let start = sample(0)?;
    if start.starts_with(&MAGIC) {
        let header = start.get(..size_of::<Header>()).map(bytemuck::pod_read_unaligned::<Header>);
        return Ok(header.is_none_or(|header| length <= header.length.into()));
    }
    Ok(emit_c::is_header(&start, &sample(length.saturating_sub(SAMPLE))?))
}

pub fn pack(args: &Args) -> Result<String> {
    check_out(args)?;
    let packed = args.model.load()?;
    ensure!(
        !packed.data_files.iter().any(|file| files::is_same(file, &args.out)),
        "{} holds the model's weights or samples; choose another name",
        args.out.display()
    );
    ensure!(
        args.force || !files::holds_data(&args.out) || is_from_pack(&args.out).unwrap_or(false),
        "{} exists, and qmote did not write it; choose another name, or add --force to replace it",
        args.out.display()
    );
    // The words below must not end up in the file.
    let is_printed = files::is_same(&args.out, "/dev/stdout".as_ref());
    let model = packed.model();
    match args.emit.unwrap_or_default() {
        Form::Qmote => files::write_atomically(&args.out, packed.bytes())?,
        Form::C => {
            files::write_atomically(&args.out, emit_c::header(&model, &args.out)?.as_bytes())?
        }
    }
    if is_printed {
        return Ok(String::new());
    }

    let (size, arena) =
        (terminal::bytes(packed.bytes().len()), terminal::bytes(model.arena_bytes()));
    let summary = Summary::new(&model);
    let mut notes = inspect::float_layer_notes(&summary, &packed.float_reasons);
    if let Some(calibration) = &packed.calibration {
        notes += &calibration::report(calibration, &summary);
    }
    Ok(format!(
        "Wrote {}: {size}, with an arena of {arena}\n{notes}",
        terminal::printable(args.out.display())
    ))
}
