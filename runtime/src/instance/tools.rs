//! What `qmote compare` needs of a run in progress.

use qmote_format::{Operand, Size};

use super::{Instance, Phase};
use crate::sizes::Sizes;

impl Instance<'_> {
    /// The index of the instruction that the next step runs.
    #[doc(hidden)]
    pub fn position(&self) -> usize {
        if let Phase::Running(index) = self.phase { index } else { 0 }
    }

    /// The tensor of this shape that the last instruction has written to `operand`. Later
    /// instructions read what is left in it.
    #[doc(hidden)]
    pub fn step_result<T: bytemuck::Pod>(
        &mut self,
        operand: Operand,
        shape: &[Size],
    ) -> Option<&mut [T]> {
        let grow = |bytes: usize, &size| bytes.checked_mul(Sizes(self.sizes).get(size).ok()?);
        let bytes = shape.iter().try_fold(size_of::<T>(), grow)?;
        bytemuck::try_cast_slice_mut(self.tensors.get_mut(operand)?.get_mut(..bytes)?).ok()
    }
}
