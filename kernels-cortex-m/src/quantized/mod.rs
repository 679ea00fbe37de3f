//! Loops of quantized operators that two kernel sets share. Those that all share are in
//! [`qmote_kernels::board`].

#[cfg(dsp)]
pub mod int16;
#[cfg(dsp)]
pub mod pool;
#[cfg(dsp)]
pub mod resize;
#[cfg(any(helium, thumb1))]
pub mod tiled;
