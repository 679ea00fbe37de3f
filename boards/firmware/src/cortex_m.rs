//! What differs on a Cortex-M. `cortex-m-rt` starts it.

pub use cortex_m_rt::STACK_PAINT_VALUE;
use cortex_m_rt::{ExceptionFrame, exception};
use qmote_board_protocol as protocol;
use semihosting::process::exit;

/// Cortex-M0 code runs on an emulated M3, which must be as strict about alignment.
#[inline(always)]
pub fn trap_misalignment() {
    if cfg!(not(target_has_atomic = "32")) {
        const UNALIGN_TRP: u32 = 1 << 3;
        // SAFETY: this only turns an access that the real core refuses into the same fault.
        unsafe { (*cortex_m::peripheral::SCB::PTR).ccr.modify(|ccr| ccr | UNALIGN_TRP) };
    }
}

/// The core's cycles since the first call. They come from SysTick, since an M0 has no other counter.
#[cfg(feature = "self-test")]
pub fn cycles() -> u64 {
    use core::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use cortex_m::peripheral::SYST;
    use cortex_m::peripheral::syst::SystClkSource;

    const PERIOD: u32 = 1 << 24;
    static PERIODS: AtomicU32 = AtomicU32::new(0);
    #[cfg(not(feature = "interrupts"))]
    #[exception]
    fn SysTick() {
        PERIODS.store(PERIODS.load(SeqCst) + 1, SeqCst);
    }

    // SAFETY: nothing else in this firmware uses the timer.
    let mut timer = unsafe { cortex_m::Peripherals::steal() }.SYST;
    if !timer.is_counter_enabled() {
        timer.set_clock_source(SystClkSource::Core);
        timer.set_reload(PERIOD - 1);
        timer.clear_current();
        timer.enable_interrupt();
        timer.enable_counter();
    }
    loop {
        // It counts down, and interrupts when it reaches 0.
        let (periods, left) = (PERIODS.load(SeqCst), SYST::get_current());
        if periods == PERIODS.load(SeqCst) {
            return u64::from(periods) * u64::from(PERIOD) + u64::from((PERIOD - left) % PERIOD);
        }
    }
}

/// No peripheral interrupts, so the vector table needs only the one entry that the linker asks for.
#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [u32; 1] = [0];

#[exception]
unsafe fn HardFault(_: &ExceptionFrame) -> ! {
    exit(protocol::FAULTED)
}
