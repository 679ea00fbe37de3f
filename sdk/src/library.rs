//! Compiles a binding once, and makes its static and shared libraries from that.

use std::io::Cursor;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember};
use object::read::archive::ArchiveFile;
use tempfile::TempDir;
use xshell::{Cmd, Shell, cmd};

use crate::sources::{Sources, run};
use crate::targets::{ANDROID_AARCH64, Family, System, Target};
use crate::{Contents, platform, tools};

/// Who calls a library.
#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    C,
    /// The C API too.
    Java,
}

/// The prebuilt `core` names these so that it can unwind, which nothing here does.
const UNWINDING: [&str; 3] = ["_Unwind_Resume", "__aeabi_unwind_cpp_pr0", "__aeabi_unwind_cpp_pr1"];

/// Keeps LLVM from copying loops, blocks and larger functions, and has it share long repeats. That
/// takes a twelfth off the library, which Android's aarch64 one needs to stay within its limit.
const FEWER_COPIES: [&str; 8] = [
    "-enable-epilogue-vectorization=false",
    "-unroll-runtime=false",
    "-unswitch-threshold=0",
    "-tail-dup-placement=false",
    "-tail-dup-size=1",
    "-inlinehint-threshold=115",
    "-enable-machine-outliner=always",
    "-outliner-benefit-threshold=36",
];

/// The archive that `rustc` made for a target.
pub struct Library<'a> {
    sources: &'a Sources,
    shell: Shell,
    target: Target,
    api: Api,
    archive: PathBuf,
    folder: TempDir,
}

impl<'a> Library<'a> {
    pub fn compile(
        sources: &'a Sources,
        target: Target,
        api: Api,
        contents: &Contents,
    ) -> Result<Self> {
        let (shell, triple, target_dir) = (sources.shell()?, target.triple, &sources.target_dir);
        tools::require(&shell, &[triple], &[])?;
        // Optimizing the runtime takes all the time, so where the linker can drop JNI from a
        // static library, both APIs come from one build.
        let with_jni = api == Api::Java || matches!(target.system, System::Linux | System::Android);
        let name = if with_jni { "android" } else { "c" };
        let profile = match target.family {
            Family::CortexM | Family::RiscV => "link-firmware",
            Family::Aarch64 => "link-small",
            Family::Armv7 | Family::X86 => "link-release",
        };
        let mut flags = Vec::from_iter(target.rustflags.iter().map(ToString::to_string));
        if triple == ANDROID_AARCH64.triple {
            flags.extend(FEWER_COPIES.map(|it| format!("-Cllvm-args={it}")));
        }
        let command = cmd!(shell, "cargo rustc --quiet --package qmote-{name} --lib")
            .args(["--target", triple, "--profile", profile, "--crate-type=staticlib"])
            .args(contents.self_test.as_ref().map(|_| "--features=self-test"))
            .arg("--target-dir")
            .arg(target_dir)
            .args(["--", "--cfg=standalone"]);
        let file = match target.system {
            System::Windows => format!("qmote_{name}.lib"),
            _ => format!("libqmote_{name}.a"),
        };
        let folder = tempfile::tempdir()?;
        let (archive, _lock) = (folder.path().join(&file), sources.lock(triple)?);
        sources.cargo(command, &flags, contents)?;
        fs::copy(target_dir.join(triple).join(profile).join(file), &archive)?;
        Ok(Self { sources, shell, target, api, archive, folder })
    }

    /// The static library. Where it is ELF, it is one object whose only global names are
    /// `qmote_*`, so that it clashes with no other Rust library and replaces nothing of libc.
    pub fn static_library(&self) -> Result<Vec<u8>> {
        if matches!(self.target.system, System::Windows | System::Apple) {
            return Ok(self.shell.read_binary_file(&self.archive)?);
        }
        let object = self.folder.path().join("qmote.o");
        run(self
            .tool("rust-lld")?
            .args(["-flavor", "gnu", "-r", "--gc-sections", "--force-group-allocation", "--unique"])
            .args(self.symbols(|name| name.starts_with("qmote_"))?.iter().flat_map(|it| ["-u", it]))
            .args(["--strip-debug", "-o"])
            .args([&object, &self.archive]))?;
        run(self
            .tool("rust-objcopy")?
            .args(["--wildcard", "--keep-global-symbol=qmote_*"])
            .args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
            // An older GNU ld refuses extensions that it has no name for, and needs none named.
            .arg("--remove-section=.riscv.attributes")
            // GNU ld warns unless all objects have this note or none, and firmware has none.
            .args(
                (self.target.system == System::Bare).then_some("--remove-section=.note.GNU-stack"),
            )
            .arg(&object))?;
        let object = self.shell.read_binary_file(object)?;
        let members = [NewArchiveMember::new(object, &DEFAULT_OBJECT_READER, "qmote.o".into())];
        let (mut archive, kind) = (Cursor::new(Vec::new()), ArchiveKind::Gnu);
        ar_archive_writer::write_archive_to_stream(&mut archive, &members, kind, false, None)?;
        Ok(archive.into_inner())
    }

    /// What Java's `System.mapLibraryName` gives on the target.
    pub fn shared_name(&self) -> &'static str {
        match self.target.system {
            System::Windows => "qmote.dll",
            System::Apple => "libqmote.dylib",
            _ => "libqmote.so",
        }
    }

    /// Links the shared library. On Windows, its import library `qmote.lib` lies beside it.
    pub fn shared_library(&self) -> Result<PathBuf> {
        let (shell, triple, name) = (&self.shell, self.target.triple, self.shared_name());
        let (library, exports) = (self.folder.path().join(name), self.exports()?);
        let each = |flag: &str| Vec::from_iter(exports.iter().map(|name| format!("{flag}{name}")));
        let lld = self.tool("rust-lld")?;
        let lld = match self.target.system {
            System::Windows => {
                let target_dir = &self.sources.target_dir;
                let command = cmd!(shell, "cargo build --quiet --package qmote-windows-imports")
                    // With LTO in the profile, the archive would hold bitcode and no object.
                    .args(["--target", triple, "--profile", "link-unoptimized", "--target-dir"]);
                self.sources.cargo(command.arg(target_dir), &[], &Contents::default())?;
                let built = target_dir.join(triple).join("link-unoptimized");
                let imports = built.join("libqmote_windows_imports.rlib");
                lld.args(["-flavor", "link", "/DLL", "/OPT:REF", "/Brepro"])
                    .arg(if self.target.family == Family::X86 {
                        "/MACHINE:x64"
                    } else {
                        "/MACHINE:arm64"
                    })
                    .args(each("/EXPORT:"))
                    .arg(format!("/OUT:{}", library.display()))
                    .arg(imports)
            }
            System::Apple => {
                let arch = if self.target.family == Family::X86 { "x86_64" } else { "arm64" };
                let system =
                    if triple.ends_with("ios") { ["ios", "12.0"] } else { ["macos", "11.0"] };
                lld.args(["-flavor", "darwin", "-dylib", "-dead_strip", "-x", "-arch", arch])
                    .args(["-platform_version", system[0], system[1], system[1]])
                    .args(["-install_name", "@rpath/libqmote.dylib"])
                    .args(exports.iter().flat_map(|name| ["-u", name, "-exported_symbol", name]))
                    .arg("-o")
                    .arg(&library)
            }
            _ => {
                let script = self.folder.path().join("exports");
                shell.write_file(
                    &script,
                    format!("{{ global: {}; local: *; }};", exports.join("; ")),
                )?;
                // Nothing unwinds through the library, and the tables for that would take a twelfth of it.
                let lean = self.folder.path().join("lean.ld");
                shell.write_file(
                    &lean,
                    "SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;",
                )?;
                let is_lean =
                    self.target.system == System::Android && self.target.family == Family::Aarch64;
                let unwinding = if is_lean {
                    format!("--script={}", lean.display())
                } else {
                    "--eh-frame-hdr".into()
                };
                // Before API level 23, Android knows only the older hash table.
                lld.args(["-flavor", "gnu", "-shared", "-soname", name, "--hash-style=both"])
                    .args(["--gc-sections", "--strip-all", "--build-id", &unwinding, "-znow"])
                    .arg("--icf=all")
                    .args(each("--undefined="))
                    .args(UNWINDING.map(|name| format!("--defsym={name}=rust_eh_personality")))
                    .arg("--version-script")
                    .args([script.as_os_str(), "-o".as_ref(), library.as_os_str()])
            }
        };
        run(lld.arg(&self.archive).args(platform::linker(self.sources, &self.target)?.1))?;
        Ok(library)
    }

    /// The self-test as a program for Linux or Android. The system's loader starts the C library,
    /// so it needs no start-up files.
    pub fn self_test_program(&self, loader: &str) -> Result<Vec<u8>> {
        let program = self.folder.path().join("self-test");
        run(self
            .tool("rust-lld")?
            .args(["-flavor", "gnu", "-pie", "--dynamic-linker", loader, "--hash-style=both"])
            .args(["--entry=qmote_self_test_start", "--gc-sections", "--strip-all", "-znow"])
            .args(UNWINDING.map(|name| format!("--defsym={name}=rust_eh_personality")))
            .arg("-o")
            .args([&program, &self.archive])
            .args(platform::linker(self.sources, &self.target)?.1))?;
        Ok(fs::read(program)?)
    }

    /// The functions of the API. A shared library holds every operator, so it names none.
    fn exports(&self) -> Result<Vec<String>> {
        self.symbols(|name| {
            name.starts_with("qmote_") && !name.starts_with("qmote_operator_")
                || self.api == Api::Java && name.starts_with("Java_")
        })
    }

    /// The archive's symbols whose C names are `wanted`.
    fn symbols(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let bytes = self.shell.read_binary_file(&self.archive)?;
        let index =
            ArchiveFile::parse(&bytes[..])?.symbols()?.context("the archive has no index")?;
        let mut symbols = Vec::new();
        for symbol in index {
            let symbol = str::from_utf8(symbol?.name())?;
            symbols.extend(wanted(symbol.trim_start_matches('_')).then(|| symbol.into()));
        }
        Ok(symbols)
    }

    /// A program that comes with `rustc`.
    fn tool(&self, name: &str) -> Result<Cmd<'_>> {
        let ask = |what: &str| cmd!(self.shell, "rustc --print {what}").read().map(PathBuf::from);
        let tool = self.shell.cmd(ask("target-libdir")?.with_file_name("bin").join(name));
        // It shares LLVM with `rustc`, and finds that only through the loader's path.
        let variable = match cfg!(target_vendor = "apple") {
            true => "DYLD_FALLBACK_LIBRARY_PATH",
            false => "LD_LIBRARY_PATH",
        };
        let inherited = env::var_os(variable);
        let folders = [ask("sysroot")?.join("lib")].into_iter();
        let folders = folders.chain(inherited.iter().flat_map(env::split_paths));
        Ok(tool.env(variable, env::join_paths(folders)?))
    }
}
