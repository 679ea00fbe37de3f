//! Runs every check of the kernel suite on every kernel set of this build. The job's first word
//! is the number of seeds for each.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering};

use embedded_alloc::LlffHeap;
use qmote_board_protocol as protocol;
use qmote_kernel_suite::Draw;
use qmote_kernels::{Detect, Portable};
use semihosting::process::exit;
use semihosting::{eprintln, println};

qmote_kernels::kernel_sets! {
    enum Sets {
        CortexM(qmote_kernels_cortex_m::Sets),
        #[cfg(target_arch = "riscv32")]
        RiscV(qmote_kernels_riscv::Fallback),
        Fallback(Portable),
    }
}

const MULTIPLY_ADDS: usize = 1 << 17;

#[global_allocator]
static HEAP: LlffHeap = LlffHeap::empty();
static SEED: AtomicU32 = AtomicU32::new(0);

fn run(set: Sets, name: &str, check: fn(Sets, &mut Draw)) {
    let cases = qmote_board_firmware::job()[0];
    for seed in 0..cases {
        SEED.store(seed, Ordering::Relaxed);
        check(set, &mut Draw::new(seed.into(), MULTIPLY_ADDS));
    }
    println!("{set:?} {name}: {cases} cases passed");
}

qmote_board_firmware::entry!(main);

fn main() -> ! {
    let spare = qmote_board_firmware::start();
    // SAFETY: nothing has been allocated yet, and nothing else uses the spare RAM.
    unsafe { HEAP.init(spare.as_mut_ptr().expose_provenance(), spare.len()) };
    Sets::detect(&mut |_, set| {
        let set = set.expect("a set that is compiled in can run");
        macro_rules! run_each {
            ($($check:ident)*) => { $(run(set, stringify!($check), qmote_kernel_suite::$check);)* };
        }
        qmote_kernel_suite::with_checks!(run_each);
    });
    exit(0)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    eprintln!("seed {}: {info}", SEED.load(Ordering::Relaxed));
    exit(protocol::PANICKED)
}
