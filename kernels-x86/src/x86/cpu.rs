//! What the CPU and the operating system support.

use super::arch::{__cpuid_count, _xgetbv};

/// The instruction sets that kernels may use. Only [`detect`](Self::detect) makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    avx2: bool,
    avx_vnni: bool,
    avx512: bool,
    avx512_vnni: bool,
}

/// The registers that tell, as Intel's manual names them. What cannot be asked is 0.
#[derive(Clone, Copy, Default)]
struct Report {
    leaf_1_ecx: u32,
    leaf_7_ebx: u32,
    leaf_7_ecx: u32,
    leaf_7_1_eax: u32,
    /// The registers that the operating system saves.
    xcr0: u32,
}

const OSXSAVE: u32 = 27;

fn has(register: u32, bits: &[u32]) -> bool {
    bits.iter().all(|bit| register >> bit & 1 == 1)
}

impl Cpu {
    pub fn detect() -> Self {
        // An SGX enclave may not execute `cpuid`.
        if cfg!(target_env = "sgx") || __cpuid_count(0, 0).eax < 7 {
            return Self::from_report(Report::default());
        }
        let (leaf_1_ecx, leaf_7) = (__cpuid_count(1, 0).ecx, __cpuid_count(7, 0));
        Self::from_report(Report {
            leaf_1_ecx,
            leaf_7_ebx: leaf_7.ebx,
            leaf_7_ecx: leaf_7.ecx,
            leaf_7_1_eax: if leaf_7.eax >= 1 { __cpuid_count(7, 1).eax } else { 0 },
            // SAFETY: OSXSAVE says that the operating system has enabled `xgetbv`.
            xcr0: if has(leaf_1_ecx, &[OSXSAVE]) { (unsafe { _xgetbv(0) }) as u32 } else { 0 },
        })
    }

    fn from_report(report: Report) -> Self {
        const FMA_AVX_F16C: [u32; 3] = [12, 28, 29];
        const AVX2: [u32; 1] = [5];
        const XMM_YMM: [u32; 2] = [1, 2];
        const AVX_VNNI: [u32; 1] = [4];
        const AVX512_F_DQ_BW_VL: [u32; 4] = [16, 17, 30, 31];
        const AVX512_VNNI: [u32; 1] = [11];
        const MASKS_ZMM: [u32; 3] = [5, 6, 7];
        let avx2 = has(report.leaf_1_ecx, &FMA_AVX_F16C)
            && has(report.leaf_7_ebx, &AVX2)
            && has(report.xcr0, &XMM_YMM);
        let avx512 = has(report.leaf_7_ebx, &AVX512_F_DQ_BW_VL) && has(report.xcr0, &MASKS_ZMM);
        Self {
            avx2,
            avx_vnni: avx2 && has(report.leaf_7_1_eax, &AVX_VNNI),
            avx512: avx2 && avx512,
            avx512_vnni: avx2 && avx512 && has(report.leaf_7_ecx, &AVX512_VNNI),
        }
    }

    /// With FMA and F16C.
    pub fn has_avx2(self) -> bool {
        self.avx2
    }

    /// With all of [`has_avx2`](Self::has_avx2).
    pub fn has_avx_vnni(self) -> bool {
        self.avx_vnni
    }

    /// With F, DQ, BW, VL and all of [`has_avx2`](Self::has_avx2).
    pub fn has_avx512(self) -> bool {
        self.avx512
    }

    /// With all of [`has_avx512`](Self::has_avx512).
    pub fn has_avx512_vnni(self) -> bool {
        self.avx512_vnni
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::is_x86_feature_detected as detected;

    use super::*;

    const EVERYTHING: Report =
        Report { leaf_1_ecx: !0, leaf_7_ebx: !0, leaf_7_ecx: !0, leaf_7_1_eax: !0, xcr0: !0 };

    #[test]
    fn detection_agrees_with_the_standard_library() {
        let avx2 = detected!("avx2") && detected!("fma") && detected!("f16c");
        let avx512 = detected!("avx512bw") && detected!("avx512dq") && detected!("avx512vl");
        let (avx_vnni, avx512_vnni) =
            (avx2 && detected!("avxvnni"), avx2 && avx512 && detected!("avx512vnni"));
        assert_eq!(Cpu::detect(), Cpu { avx2, avx_vnni, avx512: avx2 && avx512, avx512_vnni });
    }

    #[test]
    fn registers_that_the_system_does_not_save_are_not_used() {
        let with = |xcr0| Cpu::from_report(Report { xcr0, ..EVERYTHING });
        assert_eq!(
            with(0b111),
            Cpu { avx2: true, avx_vnni: true, avx512: false, avx512_vnni: false }
        );
        assert_eq!(
            with(0b11),
            Cpu { avx2: false, avx_vnni: false, avx512: false, avx512_vnni: false }
        );
    }
}
