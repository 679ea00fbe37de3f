//! Measures how many int8 multiply-adds a second this core can do with no loads in the way.

#[cfg(target_arch = "x86_64")]
fn main() {
    use std::time::Instant;

    const TURNS: usize = 2_000_000;
    /// Times `$body` for each of 12 accumulators `\n`, with registers 14 and 15 as its operands.
    macro_rules! measure {
        ($name:literal, $macs:literal, $feature:tt, $body:literal) => {
            if is_x86_feature_detected!($feature) {
                let seconds = (0..40).map(|_| {
                    let start = Instant::now();
                    // SAFETY: the CPU has these instructions, which touch only registers.
                    unsafe {
                        std::arch::asm!(
                            "vzeroall", "2:", ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11", $body, ".endr",
                            "dec rcx", "jnz 2b", "vzeroupper",
                            inout("rcx") TURNS => _, clobber_abi("sysv64"),
                        )
                    };
                    start.elapsed().as_secs_f64()
                });
                let rate = (TURNS * 12 * $macs) as f64 / seconds.fold(f64::MAX, f64::min);
                println!("{:6.1} GMAC/s  {}", rate / 1e9, $name);
            }
        };
    }
    measure!("vpdpbusd, 512 bits", 64, "avx512vnni", r"vpdpbusd zmm\n, zmm14, zmm15");
    measure!("vpdpbusd, 256 bits", 32, "avxvnni", r"{{vex}} vpdpbusd ymm\n, ymm14, ymm15");
    measure!(
        "vpmaddubsw and vpmaddwd, which can saturate",
        32,
        "avx2",
        r"vpmaddubsw ymm12, ymm14, ymm15; vpmaddwd ymm12, ymm12, ymm13; vpaddd ymm\n, ymm\n, ymm12"
    );
    measure!(
        "vpmaddwd on widened values",
        16,
        "avx2",
        r"vpmaddwd ymm12, ymm14, ymm15; vpaddd ymm\n, ymm\n, ymm12"
    );
}

#[cfg(not(target_arch = "x86_64"))]
fn main() {
    println!("This measures x86-64 cores.");
}
