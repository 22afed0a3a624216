//! The host's reduction: block by block, so that the running totals stay in the L1 cache.

use half::{bf16, f16};

use crate::backend::{Reduction, Span};
use crate::model::{DataType, ReduceOp};

trait Element: Copy {
    /// The type in which elements are combined.
    type Wide: Copy + Default + PartialOrd;
    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    fn add(a: Self::Wide, b: Self::Wide) -> Self::Wide;
    fn divide(total: Self::Wide, ranks: usize) -> Self::Wide;
}

macro_rules! elements {
    ($($stored:ty as $wide:ty: $narrow:expr, $add:expr;)+) => {$(
        impl Element for $stored {
            type Wide = $wide;

            fn widen(self) -> $wide {
                self.into()
            }

            fn narrow(wide: $wide) -> Self {
                $narrow(wide)
            }

            fn add(a: $wide, b: $wide) -> $wide {
                $add(a, b)
            }

            fn divide(total: $wide, ranks: usize) -> $wide {
                total / ranks as $wide
            }
        }
    )+};
}

// An in-place sum that is repeated for timing overflows, so integers must wrap.
elements! {
    f32 as f32: f32::from, std::ops::Add::add;
    f64 as f64: f64::from, std::ops::Add::add;
    i32 as i32: i32::from, i32::wrapping_add;
    i64 as i64: i64::from, i64::wrapping_add;
    f16 as f32: f16::from_f32, std::ops::Add::add;
    bf16 as f32: bf16::from_f32, std::ops::Add::add;
}

/// # Safety
/// The spans are host memory, and fit each other.
pub unsafe fn run(Reduction { sources, results, dtype, op }: &Reduction) {
    let typed = match dtype {
        DataType::F32 => typed::<f32>,
        DataType::F64 => typed::<f64>,
        DataType::I32 => typed::<i32>,
        DataType::I64 => typed::<i64>,
        DataType::F16 => typed::<f16>,
        DataType::Bf16 => typed::<bf16>,
    };
    for (chunk, places) in results {
        // SAFETY: passed on to the caller.
        unsafe { typed(places, sources, *chunk, *op) }
    }
}

unsafe fn typed<T: Element>(places: &[Span], sources: &[Span], chunk: usize, op: ReduceOp) {
    const BLOCK: usize = 1024;
    let count = places[0].length() / size_of::<T>();
    let mut totals = [T::Wide::default(); BLOCK];
    for start in (0..count).step_by(BLOCK) {
        let totals = &mut totals[..BLOCK.min(count - start)];
        for (index, source) in sources.iter().enumerate() {
            // SAFETY: the block lies in the source's chunk, and nothing is written while it lives.
            let block = unsafe {
                std::slice::from_raw_parts(
                    source.address.raw().cast::<T>().add(chunk * count + start),
                    totals.len(),
                )
            };
            match op {
                _ if index == 0 => fold(totals, block, |_, x| x),
                ReduceOp::Sum | ReduceOp::Avg => fold(totals, block, T::add),
                ReduceOp::Min => fold(totals, block, |a, b| if b < a { b } else { a }),
                ReduceOp::Max => fold(totals, block, |a, b| if b > a { b } else { a }),
            }
        }
        if op == ReduceOp::Avg {
            totals.iter_mut().for_each(|total| *total = T::divide(*total, sources.len()));
        }
        for place in places {
            // SAFETY: the block lies in the place, and no source block is alive any more.
            let out = unsafe {
                std::slice::from_raw_parts_mut(place.address.raw().cast::<T>().add(start), totals.len())
            };
            out.iter_mut().zip(&*totals).for_each(|(out, &total)| *out = T::narrow(total));
        }
    }
}

fn fold<T: Element>(totals: &mut [T::Wide], block: &[T], combine: impl Fn(T::Wide, T::Wide) -> T::Wide) {
    totals.iter_mut().zip(block).for_each(|(total, x)| *total = combine(*total, x.widen()));
}
