//! Element-wise operations on two floats.

use crate::lanes::{Isa, Lanes};

/// An operation on a left and a right value. Kernels overwrite the left one, so each operation
/// that does not commute also has a reversed form.
pub trait Pairwise {
    /// Which operation this is.
    const ID: PairwiseId;

    /// The result in each lane.
    fn evaluate<I: Isa>(left: Lanes<I>, right: Lanes<I>) -> Lanes<I>;
}

macro_rules! pairwise {
    ($($(#[$doc:meta])* $name:ident = |$left:ident, $right:ident| $body:expr;)*) => {
        /// Names a [`Pairwise`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum PairwiseId {
            $($(#[$doc])* $name,)*
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug)]
            pub struct $name;

            impl Pairwise for $name {
                const ID: PairwiseId = PairwiseId::$name;

                #[inline(always)]
                fn evaluate<I: Isa>($left: Lanes<I>, $right: Lanes<I>) -> Lanes<I> {
                    $body
                }
            }
        )*
    };
}

pairwise! {
    /// `left + right`.
    Add = |left, right| left + right;
    /// `left - right`.
    Sub = |left, right| left - right;
    /// `right - left`.
    SubFrom = |left, right| right - left;
    /// `left * right`.
    Mul = |left, right| left * right;
    /// `left / right`.
    Div = |left, right| left / right;
    /// `right / left`.
    DivInto = |left, right| right / left;
    /// The smaller value, or NaN if either is. A zero result is +0.
    Min = |left, right| left.minimum(right) + 0.0;
    /// The larger value, or NaN if either is. A zero result is +0.
    Max = |left, right| left.maximum(right) + 0.0;
    /// `left * right` if the left value is negative, and else that.
    PRelu = |left, right| left.less(0.0).select(left * right, left);
    /// 1 if they are equal, and else 0.
    Equal = |left, right| left.equal(right).select(1.0, 0.0);
    /// 1 if the left value is smaller, and else 0.
    Less = |left, right| left.less(right).select(1.0, 0.0);
    /// 1 if it is smaller or equal, and else 0.
    LessOrEqual = |left, right| left.less(right).select(1.0, left.equal(right).select(1.0, 0.0));
}

/// Calls `$callback!` with the name of every [`Pairwise`].
#[macro_export]
macro_rules! with_pairwise {
    ($callback:ident) => {
        $callback! { Add Sub SubFrom Mul Div DivInto Min Max PRelu Equal Less LessOrEqual }
    };
}
