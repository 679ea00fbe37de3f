//! Static GEMMs and convolutions. Their microkernels read rows through a table of pointers, and
//! requantize in registers. Each architecture has a list of them, and the first that suits is run.

use qmote_kernels::driver::pointers::{self, RAGGED_DEPTH, Scratch, Table, Windows};
use qmote_kernels::driver::{self, Epilogue, Microkernel};
use qmote_kernels::quantized::{QConv, QGemm};
use qmote_kernels::{Layout, MatrixMut, portable};

use crate::Neon;
#[cfg(neon = "aarch64")]
use crate::aarch64::qgemm::run;
#[cfg(neon = "armv7")]
use crate::armv7::qgemm::run;

/// What a microkernel is asked to do.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    #[cfg_attr(neon = "armv7", expect(dead_code, reason = "it has only one level"))]
    pub cpu: Neon,
    /// Its weights are in `Layout::Nr16Kr4`, and have some depth.
    pub layer: &'a QGemm<'a>,
    pub rows: usize,
    /// The convolution whose windows the rows are, unless they are the layer's own.
    pub convolution: Option<&'a QConv<'a>>,
}

/// A microkernel, as a list sees it.
pub trait QKernel<'a>:
    Microkernel<Input = i8, Packed = Table, Scratch = Scratch<Self::Extra>>
{
    /// The stack memory that it needs beside the table.
    type Extra;
    type Epilogue: Epilogue<Self, Output = i8>;
    /// It reads this many values of a row at a time.
    const GROUP: usize;

    /// `None` if the CPU lacks its instructions, or a later microkernel suits better.
    fn new(work: Work<'a>) -> Option<(Self, Self::Epilogue)>;
}

pub struct Job<'a, 'o> {
    work: Work<'a>,
    workspace: &'o mut [i8],
    output: MatrixMut<'o, i8>,
}

impl<'a> Job<'a, '_> {
    /// Whether `K` has done it. If not, the output is as it was.
    #[inline(always)]
    pub fn offer<K: QKernel<'a>>(&mut self) -> bool {
        let Some((kernel, epilogue)) = K::new(self.work) else { return false };
        let lhs = self.work.layer.gemm().lhs();
        // SAFETY: all parts are of one layer, which is as deep as a window or has these rows.
        unsafe {
            match self.work.convolution {
                Some(images) => {
                    let (window, input, padding) =
                        (images.window(), images.input(), images.padding() as u8);
                    let windows = Windows { window, input, padding, first: 0 };
                    pointers::convolve(
                        (kernel, epilogue, K::GROUP),
                        windows,
                        self.workspace,
                        &mut self.output,
                    )
                }
                None => {
                    (lhs.columns().is_multiple_of(K::GROUP) || lhs.columns() <= RAGGED_DEPTH)
                        && driver::gemm(kernel, epilogue, lhs, &mut self.output)
                }
            }
        }
    }
}

#[inline(never)]
fn is_done<'o>(work: Work, workspace: &'o mut [i8], output: MatrixMut<'o, i8>) -> bool {
    let gemm = work.layer.gemm();
    gemm.weights().layout == Layout::Nr16Kr4
        && gemm.lhs().columns() > 0
        && run(&mut Job { work, workspace, output })
}

/// See [`Kernels::qgemm`](qmote_kernels::Kernels::qgemm).
pub fn gemm(cpu: Neon, layer: &QGemm, workspace: &mut [u32], mut output: MatrixMut<i8>) {
    let rows = layer.gemm().lhs().rows().min(output.rows());
    if !is_done(Work { cpu, layer, rows, convolution: None }, &mut [], output.slice(0..rows)) {
        portable::qgemm(cpu, layer, workspace, output);
    }
}

/// See [`Kernels::qconv`](qmote_kernels::Kernels::qconv).
pub fn convolve(cpu: Neon, convolution: &QConv, workspace: &mut [u32], output: &mut [i8]) -> bool {
    let (layer, shape) = (convolution.layer(), convolution.window().output_shape(1));
    let (rows, columns) =
        (shape.into_iter().fold(1, usize::saturating_mul), layer.gemm().weights().columns);
    let work = Work { cpu, layer, rows, convolution: Some(convolution) };
    MatrixMut::new(output, rows, columns, columns)
        .is_some_and(|output| is_done(work, bytemuck::cast_slice_mut(workspace), output))
}
