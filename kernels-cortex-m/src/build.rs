//! Tells the crate which instructions it may use, which stable Rust's `cfg` does not on 32-bit Arm.

mod profile;

use std::env;

use profile::Profile;

fn main() {
    println!("cargo::rerun-if-changed=src/profile.rs");
    println!("cargo::rustc-check-cfg=cfg(cortex_m, thumb1, dsp, fpu, helium)");
    let target = env::var("TARGET").unwrap_or_default();
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let Some(profile) = Profile::of_build(&target, &flags) else { return };
    let Profile { thumb1, dsp, fpu, helium, .. } = profile;
    // The FPU kernels belong to the `dsp` set.
    let names = [
        ("cortex_m", true),
        ("thumb1", thumb1),
        ("dsp", dsp),
        ("fpu", dsp && fpu),
        ("helium", helium),
    ];
    for (name, _) in names.iter().filter(|(_, set)| *set) {
        println!("cargo::rustc-cfg={name}");
    }
}
