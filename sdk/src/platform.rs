//! How each system is linked with `rust-lld` alone.
//!
//! A library may import the few names listed here, and on Windows those in
//! `bindings/windows-imports`. Any other undefined symbol fails the link.

use anyhow::Result;
use xshell::cmd;

use crate::sources::{Sources, digest, run};
use crate::targets::{Family, System, Target};

/// What compiled code expects of any C library.
const LIBC: [&str; 7] = ["abort", "bcmp", "memcmp", "memcpy", "memmove", "memset", "strlen"];

/// What the thread pool and the self-test call on Unix.
const POSIX: [&str; 14] = [
    "_exit",
    "calloc",
    "clock_gettime",
    "free",
    "nanosleep",
    "pthread_cond_broadcast",
    "pthread_cond_destroy",
    "pthread_cond_wait",
    "pthread_create",
    "pthread_join",
    "pthread_mutex_lock",
    "pthread_mutex_unlock",
    "sched_yield",
    "write",
];

/// The flavor of `rust-lld`, as `rustc` names it, and the arguments that stand in for an SDK.
pub fn linker(sources: &Sources, target: &Target) -> Result<(&'static str, Vec<String>)> {
    Ok(match target.system {
        System::Linux | System::Android => {
            // `-ztext` refuses assembly that is not position-independent, as Android's loader does.
            let strict = ["-zdefs", "-ztext", "-zmax-page-size=16384"].map(String::from);
            ("ld.lld", strict.into_iter().chain(stubs(sources, target)?).collect())
        }
        System::Windows => ("lld-link", vec!["/NOENTRY".into(), "/NODEFAULTLIB".into()]),
        System::Apple => {
            // LLVM clears memory with `bzero` on aarch64, and with `__bzero` on x86-64.
            let more = ["bzero", "__bzero", "memset_pattern16", "sysctlbyname", "_Unwind_Resume"];
            let names = LIBC.iter().chain(&POSIX).chain(&more).map(|name| format!("_{name}"));
            let names = names.chain(["dyld_stub_binder".into()]);
            ("ld64.lld", names.flat_map(|name| ["-U".into(), name]).collect())
        }
        System::Bare => ("ld.lld", Vec::new()),
    })
}

/// Shared libraries that have only the names of what the real ones provide.
fn stubs(sources: &Sources, target: &Target) -> Result<Vec<String>> {
    let mut names = [&LIBC[..], &POSIX, &["getauxval", "_Unwind_Resume"]].concat();
    if target.family == Family::Armv7 {
        names.extend(["__aeabi_unwind_cpp_pr0", "__aeabi_unwind_cpp_pr1"]);
    }
    if target.system == System::Android {
        names.push("__system_property_get");
        return Ok(vec![stub(sources, target, "libc.so", &names)?]);
    }
    // Before glibc 2.34, threads had a library of their own.
    let (threads, rest): (Vec<_>, Vec<_>) = names.iter().partition(|it| it.starts_with("pthread"));
    [("libc.so.6", rest), ("libpthread.so.0", threads)]
        .iter()
        .map(|(soname, names)| stub(sources, target, soname, names))
        .collect()
}

fn stub(sources: &Sources, target: &Target, soname: &str, names: &[&str]) -> Result<String> {
    let mut text =
        "#![no_std]\n#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n"
            .to_owned();
    text.extend(names.iter().map(|name| format!("#[no_mangle] extern \"C\" fn {name}() {{}}\n")));

    let (shell, _lock) = (sources.shell()?, sources.lock("stubs")?);
    let folder = shell.create_dir(sources.target_dir.join(target.triple).join("stubs"))?;
    let library = folder.join(format!("{}-{soname}", digest(&text)));
    if !library.exists() {
        run(cmd!(shell, "rustc - -o {library} --crate-type=cdylib -O -Cpanic=abort")
            .args(["--target", target.triple, "-Clinker=rust-lld", "-Clinker-flavor=ld.lld"])
            .arg(format!("-Clink-arg=--soname={soname}"))
            .stdin(text))?;
    }
    Ok(library.display().to_string())
}
