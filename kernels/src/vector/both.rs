//! Two vectors as one, so that the steps of two chains alternate.

use crate::lanes::Isa;

/// Each operation of `I`, on two vectors in turn.
#[derive(Clone, Copy)]
pub struct Both<I>(pub I);

macro_rules! in_turn {
    ($($name:ident($($vector:ident: $type:ident),* $(; $count:ident)?) -> $result:ident;)*) => {$(
        #[inline(always)]
        fn $name(self, $($vector: Self::$type),* $(, $count: u32)?) -> Self::$result {
            [self.0.$name($($vector[0]),* $(, $count)?), self.0.$name($($vector[1]),* $(, $count)?)]
        }
    )*};
}

impl<I: Isa> Isa for Both<I> {
    type Floats = [I::Floats; 2];
    type Mask = [I::Mask; 2];

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [self.0.splat(value); 2]
    }

    in_turn! {
        add(a: Floats, b: Floats) -> Floats;
        sub(a: Floats, b: Floats) -> Floats;
        mul(a: Floats, b: Floats) -> Floats;
        div(a: Floats, b: Floats) -> Floats;
        and(a: Floats, b: Floats) -> Floats;
        or(a: Floats, b: Floats) -> Floats;
        xor(a: Floats, b: Floats) -> Floats;
        add_bits(a: Floats, b: Floats) -> Floats;
        at_least(a: Floats, b: Floats) -> Floats;
        at_most(a: Floats, b: Floats) -> Floats;
        minimum(a: Floats, b: Floats) -> Floats;
        maximum(a: Floats, b: Floats) -> Floats;
        sqrt(a: Floats) -> Floats;
        integer_to_float(a: Floats) -> Floats;
        round(a: Floats) -> Floats;
        floor(a: Floats) -> Floats;
        less(a: Floats, b: Floats) -> Mask;
        equal(a: Floats, b: Floats) -> Mask;
        select(mask: Mask, set: Floats, clear: Floats) -> Floats;
        shift_left(a: Floats; by) -> Floats;
        shift_right(a: Floats; by) -> Floats;
    }
}
