//! Packing in a build script, for `qmote::include_model!`.

mod generate;
mod names;

use std::path::{Path, PathBuf};
use std::{env, fs};

use qmote::Model;
use qmote_kernels_cortex_m::Profile;

use crate::error::{Error, Result, Within, bail, ensure};
use crate::{AlignedBytes, ModelFile, Options, Target};

/// Packs a model for the target being built. Call it from `build.rs`, then pass the file's name
/// without its extension to `qmote::include_model!`. Cargo packs again when the model changes.
///
/// ```no_run
/// fn main() -> Result<(), qmote_compiler::Error> {
///     qmote_compiler::embed("models/digits.onnx")?;
///     Ok(())
/// }
/// ```
///
/// # Errors
///
/// As [`compile`](crate::compile); if this is not a build script; or if it has embedded another
/// model under this name, in upper or lower case. [`embed_with`] takes a name.
pub fn embed(path: impl AsRef<Path>) -> Result<Embedded, Error> {
    let path = path.as_ref();
    embed_with(&path.file_stem().unwrap_or_default().to_string_lossy(), path, &Options::default())
}

/// [`embed`] under a `name` of your choice, with pack options. A [`Target`] among them overrides
/// that of the build. A file that is already packed is included as it is. Each model needs a name
/// of its own, and so does one model with other options.
///
/// ```no_run
/// use qmote_compiler::{Options, Quantize, embed_with};
///
/// let options = Options::default().quantize(Quantize::Int8);
/// let model = embed_with("digits", "models/digits_float.onnx", &options)?;
/// model.fits(256 * 1024, 64 * 1024)?;
/// println!("{} bytes of flash and {} of RAM", model.model_bytes(), model.arena_bytes());
/// # Ok::<(), qmote_compiler::Error>(())
/// ```
///
/// # Errors
///
/// As [`embed`].
pub fn embed_with(
    name: &str,
    path: impl AsRef<Path>,
    options: &Options,
) -> Result<Embedded, Error> {
    let path = path.as_ref();
    let (Some(folder), Ok(triple)) = (env::var_os("OUT_DIR"), env::var("TARGET")) else {
        bail!(Embed, "`embed` works only in a build script; elsewhere, use `compile`");
    };
    let packed_name = format!("{name}.qmote");
    ensure!(
        Path::new(&packed_name).file_name() == Some(packed_name.as_ref()),
        Embed,
        "a model cannot be named '{name}'; choose a name with no folder in it"
    );
    let profile =
        Profile::of_build(&triple, &env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default());
    if profile.is_some_and(|profile| profile.undecided) {
        println!(
            "cargo::warning=qmote uses its portable kernels, as {triple} also covers cores with \
             no DSP extension; for faster ones, add `-C target-cpu=cortex-m33`, or your core, \
             to rustflags"
        );
    }

    let packed = pack(path, options, best_target(&triple, profile))?;
    let model = Model::new_without_checksum(&packed).map_err(Error::from).within(path.display())?;
    names::claim(folder.as_ref(), name, path, options, model.file().header.checksum)?;
    let write = |name: &str, bytes: &[u8]| {
        let path = Path::new(&folder).join(name);
        fs::write(&path, bytes)
            .map_err(Error::io)
            .within(format_args!("cannot write {}", path.display()))
    };
    write(&packed_name, &packed)?;
    write(&format!("{packed_name}.rs"), generate::module(&model, &packed_name).as_bytes())?;
    Ok(Embedded { path: path.into(), model_bytes: packed.len(), arena_bytes: model.arena_bytes() })
}

fn best_target(triple: &str, profile: Option<Profile>) -> Target {
    match profile {
        Some(Profile { helium: true, .. }) => Target::CortexM55,
        Some(Profile { dsp: true, .. }) => Target::CortexM4,
        Some(_) => Target::CortexM0,
        None if triple.starts_with("riscv32") => Target::Rv32imc,
        None => Target::Any,
    }
}

fn pack(path: &Path, options: &Options, target: Target) -> Result<AlignedBytes> {
    watch(path)?;
    match ModelFile::open(path)? {
        ModelFile::Packed(bytes) => {
            options.check_unused().within(path.display())?;
            Ok(bytes)
        }
        ModelFile::Source(source) => {
            source.data_files().iter().try_for_each(|file| watch(file))?;
            // Cargo looks into a folder by itself.
            options.samples.iter().try_for_each(|samples| watch(samples))?;
            source.compile(&options.clone().target(options.target.unwrap_or(target)))
        }
    }
}

/// Has Cargo run the build script again when `path` changes.
fn watch(path: &Path) -> Result<()> {
    // The path may come from the model, and Cargo would take a second line for an instruction.
    let path = path.display().to_string();
    ensure!(
        !path.contains(char::is_control),
        Embed,
        "Cargo cannot watch the file '{path}'; rename it"
    );
    println!("cargo::rerun-if-changed={path}");
    Ok(())
}

/// What [`embed()`] packed.
#[derive(Clone, Debug)]
pub struct Embedded {
    path: PathBuf,
    model_bytes: usize,
    arena_bytes: usize,
}

impl Embedded {
    /// The size of the packed file, which goes to flash.
    pub fn model_bytes(&self) -> usize {
        self.model_bytes
    }

    /// The size of its arena, which goes to RAM.
    pub fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    /// Checks the model against the bytes of flash and RAM that the board has for it.
    ///
    /// # Errors
    ///
    /// If the packed file or its arena is larger. The message gives both sizes.
    pub fn fits(&self, flash_bytes: usize, ram_bytes: usize) -> Result<(), Error> {
        let needs =
            [("flash", self.model_bytes, flash_bytes), ("RAM", self.arena_bytes, ram_bytes)];
        for (memory, needed, room) in needs {
            ensure!(
                needed <= room,
                TooLarge,
                "{}: it needs {needed} bytes of {memory}, but the board has {room}; \
                 quantize it, lower the bounds of its dimensions, or use a smaller model",
                self.path.display()
            );
        }
        Ok(())
    }
}
