//! Adds a bias to float sums, clamps them and stores them.

use core::marker::PhantomData;
use core::ops::Range;
use core::slice;

use super::Vector;
use crate::Clamp;
use crate::driver::{Accumulators, Block, Epilogue, Microkernel, Target};
use crate::lanes::Lanes;

/// A microkernel whose accumulators are floats.
pub trait Biased<'a> {
    type Isa;

    fn terms(self) -> (Self::Isa, Option<&'a [f32]>, Clamp);
}

#[derive(Clone, Copy)]
pub struct BiasAndClamp<'a>(PhantomData<&'a ()>);

impl BiasAndClamp<'_> {
    pub const NEW: Self = Self(PhantomData);
}

impl<'a, V: Vector, K> Epilogue<K> for BiasAndClamp<'a>
where
    K: Microkernel<Seed = (), Vector = V::Floats> + Biased<'a, Isa = V>,
{
    type Output = f32;
    type Scratch = ();
    /// With the clamp, unless it changes nothing.
    type Block = (V, Option<&'a [f32]>, Option<Clamp>);
    /// The bias.
    type Columns = V::Floats;

    #[inline(always)]
    unsafe fn block(self, kernel: K, _: K::Packed, _: Block, _: *mut ()) -> Self::Block {
        let (isa, bias, clamp) = kernel.terms();
        (isa, bias, Some(clamp).filter(|&clamp| clamp != Clamp::NONE))
    }

    #[inline(always)]
    unsafe fn columns(&(isa, bias, _): &Self::Block, column: usize, _: usize) -> V::Floats {
        // A masked load of nothing from a dangling pointer takes hundreds of cycles.
        match bias.and_then(|bias| bias.get(column..)) {
            Some(bias) => isa.load(bias, 0.0),
            None => isa.splat(0.0),
        }
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Self::Block,
        _: &[V::Floats; NV],
        _: usize,
        _: Target<f32>,
    ) -> [(); NV] {
        [(); NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        &(isa, _, clamp): &Self::Block,
        bias: &[V::Floats; NV],
        rows: Range<usize>,
        accumulators: &mut Accumulators<V::Floats, MR, NV>,
        Target { start, stride, columns }: Target<f32>,
    ) {
        let mut results = [[isa.all(0.0); NV]; MR];
        for (results, chains) in results.iter_mut().zip(accumulators) {
            // SAFETY: the microkernel writes every row, also those that only repeat the last.
            let chains = unsafe { chains.assume_init_ref() };
            for ((result, &chain), &bias) in results.iter_mut().zip(chains).zip(bias) {
                *result = Lanes::new(isa, isa.add(chain, bias));
            }
        }
        if let Some(Clamp { low, high }) = clamp {
            for result in results.as_flattened_mut() {
                *result = result.at_least(low).at_most(high);
            }
        }
        // Only the narrowest strip can have vectors without a column.
        let is_narrowest = const { NV > 1 && NV == K::WIDTHS[K::WIDTHS.len() - 1] };
        if is_narrowest && columns < NV * V::LANES {
            let spilled = results.map(|row| row.map(|it| it.raw));
            for (row, results) in spilled.iter().enumerate().take(rows.len()) {
                // SAFETY: the target has this row, and the results are a float for each lane.
                unsafe {
                    start
                        .add(row * stride)
                        .copy_from_nonoverlapping(results.as_ptr().cast(), columns)
                };
            }
            return;
        }
        let store = super::inlined(
            #[inline(always)]
            |last: usize| {
                for (row, results) in results.iter().enumerate() {
                    // A row that repeats the last has its results, and goes to its place.
                    let start = start.wrapping_add(row.min(rows.len() - 1) * stride);
                    for (vector, result) in results.iter().enumerate() {
                        let lanes = if vector + 1 < NV { V::LANES } else { last };
                        // SAFETY: the target has this row, with these columns.
                        isa.store(result.raw, unsafe {
                            slice::from_raw_parts_mut(start.add(vector * V::LANES), lanes)
                        });
                    }
                }
            },
        );
        match columns - (NV - 1) * V::LANES {
            last if last < V::LANES && !is_narrowest => store(last),
            _ => store(V::LANES),
        }
    }
}
