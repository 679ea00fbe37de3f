//! Sees that every Android since the oldest supported one can load a library.

use anyhow::{Result, ensure};
use object::build::elf::{Builder, Dynamic};
use object::elf;

/// The oldest supported Android, 5.0.
pub const API_LEVEL: &str = "21";

/// Names that Bionic's `libc.so` has at that level, on every ABI. `getauxval` came last, at 18.
const BIONIC: [&str; 20] = [
    "__system_property_get",
    "abort",
    "calloc",
    "clock_gettime",
    "free",
    "getauxval",
    "memcmp",
    "memcpy",
    "memmove",
    "memset",
    "nanosleep",
    "pthread_cond_broadcast",
    "pthread_cond_destroy",
    "pthread_cond_wait",
    "pthread_create",
    "pthread_join",
    "pthread_mutex_lock",
    "pthread_mutex_unlock",
    "sched_yield",
    "strlen",
];

const PAGE: u64 = 16_384;

/// Returns the names that `library` imports, or all that is wrong with it.
pub fn audit(library: &[u8]) -> Result<Vec<String>> {
    let file = Builder::read(library)?;
    let (mut faults, mut imports, mut has_hash) = (Vec::new(), Vec::new(), false);
    for entry in file.dynamic_data().unwrap_or_default() {
        match entry {
            Dynamic::String { tag: elf::DT_NEEDED, val } if **val != *b"libc.so" => {
                faults.push(format!("it needs {val}"));
            }
            Dynamic::Integer { tag, val }
                if *tag == elf::DT_TEXTREL
                    || *tag == elf::DT_FLAGS && val & u64::from(elf::DF_TEXTREL) != 0 =>
            {
                faults.push("it has text relocations".into());
            }
            Dynamic::Auto { tag: elf::DT_HASH } => has_hash = true,
            _ => {}
        }
    }
    if !has_hash {
        faults.push("it lacks the hash table that Android 5 reads".into());
    }
    for segment in file.segments.iter().filter(|segment| segment.is_load()) {
        if segment.p_align < PAGE || segment.p_offset % PAGE != segment.p_vaddr % PAGE {
            faults.push(format!("a segment is aligned to {} bytes", segment.p_align));
        }
    }
    for symbol in &file.dynamic_symbols {
        let name = symbol.name.to_string();
        if symbol.section.is_none() && symbol.st_shndx == elf::SHN_UNDEF {
            faults.extend((!BIONIC.contains(&name.as_str())).then(|| format!("it imports {name}")));
            imports.push(name);
        } else if !["qmote_", "Java_", "JNI_"].iter().any(|prefix| name.starts_with(prefix)) {
            faults.push(format!("it exports {name}"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    imports.sort();
    Ok(imports)
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use xshell::{Shell, cmd};

    const SOUND: &str = r#"#![no_std]
        extern "C" { fn abort() -> !; }
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[no_mangle] extern "C" fn qmote_run() { unsafe { abort() } }"#;

    /// The audit of a sound library, with more source and more flags for the linker.
    fn audit(source: &str, flags: &[&str]) -> Result<Vec<String>, String> {
        let shell = Shell::new().unwrap();
        let folder = shell.create_temp_dir().unwrap();
        let library = folder.path().join("planted.so");
        let sound = ["-nostartfiles", "-Wl,--hash-style=both,-zmax-page-size=16384"];
        let flags = sound.iter().chain(flags).map(|flag| format!("-Clink-arg={flag}"));
        cmd!(shell, "rustc - -O --crate-type=cdylib -Cpanic=abort {flags...} -o {library}")
            .stdin(format!("{SOUND} {source}"))
            .run()
            .unwrap();
        super::audit(&shell.read_binary_file(library).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn each_planted_fault_is_named() {
        assert_eq!(audit("", &[]).unwrap(), ["abort"]);
        let import = r#"extern "C" { fn getrandom(); }
            #[no_mangle] extern "C" fn qmote_x() { unsafe { getrandom() } }"#;
        let address = r#"#[no_mangle] extern "C" fn qmote_x() {
            unsafe { core::arch::asm!(".quad qmote_run") } }"#;
        let faults: [(&str, &[&str], &str); 6] = [
            (r#"#[no_mangle] extern "C" fn helper() {}"#, &[], "exports helper"),
            (import, &[], "imports getrandom"),
            ("", &["-Wl,--no-as-needed", "-lm"], "needs libm"),
            ("", &["-Wl,-zmax-page-size=4096"], "aligned to 4096"),
            ("", &["-Wl,--hash-style=gnu"], "hash table"),
            (address, &["-Wl,-znotext"], "text relocations"),
        ];
        for (source, flags, words) in faults {
            let error = audit(source, flags).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
