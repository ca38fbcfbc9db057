//! Macros for the code that the AVX2 and the AVX-512 kernel have in common.

/// A constant array whose element `$i` is `$value`.
macro_rules! table {
    ($i:ident < $len:literal => $value:expr) => {
        const {
            let (mut table, mut $i) = ([0; $len], 0);
            while $i < $len {
                table[$i] = $value;
                $i += 1;
            }
            table
        }
    };
}

/// Repeats the body with constant indices, which the compiler does not do for nested loops.
macro_rules! unroll {
    ($i:ident in [$($value:literal)*] $body:block) => { $({ let $i: usize = $value; $body })* };
}

/// Methods that are each one expression of intrinsics.
macro_rules! methods {
    ($(
        fn $name:ident $(<const $n:ident: i32>)? ($($arguments:tt)*) -> $output:ty = $body:expr;
    )*) => {$(
        #[inline(always)]
        fn $name $(<const $n: i32>)? ($($arguments)*) -> $output {
            // SAFETY: see the top of x86/mod.rs.
            unsafe { $body }
        }
    )*};
}

/// A vector type, with its bitwise operations.
macro_rules! vector {
    ($name:ident($inner:ty), $splat:ident, $and:ident, $or:ident, $xor:ident) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name(pub(super) $inner);

        // SAFETY: every pattern of bits is a vector.
        unsafe impl super::Plain for $name {}

        impl crate::kernel::Bits for $name {
            methods! { fn splat(word: u64) -> Self = Self($splat(word as i64)); }
        }

        impl Default for $name {
            methods! { fn default() -> Self = Self($splat(0)); }
        }

        vector!($name, BitAnd, bitand, $and);
        vector!($name, BitOr, bitor, $or);
        vector!($name, BitXor, bitxor, $xor);
    };
    ($name:ident, $trait:ident, $method:ident, $intrinsic:ident) => {
        impl core::ops::$trait for $name {
            type Output = Self;
            methods! { fn $method(self, other: Self) -> Self = Self($intrinsic(self.0, other.0)); }
        }
    };
}

/// Implements `Arithmetic` by functions that are compiled with the features.
macro_rules! arithmetic {
    ($kernel:ident, $features:literal, $vector:ty, $field:ty, $multiply:path, $space:path) => {
        /// Only `x86::arithmetic` hands one out.
        pub(super) struct $kernel;

        const _: () = {
            use super::{reed_muller, sparse, transpose, vectors, vectors_mut};
            use crate::kernel::{Arithmetic, Elements, counters, field};

            impl Arithmetic for $kernel {
                fn product_space(&self, len: usize) -> usize {
                    2 * $space(len / 2)
                }

                arithmetic! { $features,
                    fn multiply(product: &mut [u64], a: &[u64], b: &[u64], scratch: &mut [u64]) {
                        let (product, scratch) = (vectors_mut(product), vectors_mut(scratch));
                        $multiply(product, vectors(a), vectors(b), scratch)
                    }
                    fn flip_bits(words: &mut [u64], positions: &[u32]) {
                        sparse::flip_bits::<$vector>(vectors_mut(words), positions)
                    }
                    fn replace_repeats(positions: &mut [u32]) {
                        sparse::replace_repeats::<$vector>(positions)
                    }
                    fn transpose(words: &mut [u64; 64]) {
                        transpose::transpose::<$vector>(vectors_mut(words))
                    }
                    fn divide(a: &Elements, b: &Elements) -> Elements {
                        field::divide::<$field>(a, b)
                    }
                    fn combine(rows: &[Elements], factors: &[u8]) -> Elements {
                        field::combine::<$field>(rows, factors)
                    }
                    fn locator(syndromes: &[u8]) -> Elements {
                        field::locator::<$field>(syndromes)
                    }
                    fn decode_reed_muller(words: &[u64], copies: usize, bytes: &mut [u8]) {
                        reed_muller::decode::<$vector>(vectors(words), copies, bytes)
                    }
                    fn count(planes: &mut [u64], window: &[u64], at: &[u32], scratch: &mut [u64]) {
                        let (planes, scratch) = (vectors_mut(planes), vectors_mut(scratch));
                        counters::count::<$vector>(planes, vectors(window), at, scratch)
                    }
                    fn at_least(reached: &mut [u64], planes: &[u64], threshold: u32) {
                        let reached = vectors_mut(reached);
                        counters::at_least::<$vector>(reached, vectors(planes), threshold)
                    }
                }
            }
        };
    };
    ($features:literal,
     $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)? $body:block)*) => {$(
        fn $name(&self, $($argument: $type),*) $(-> $output)? {
            #[target_feature(enable = $features)]
            fn with_features($($argument: $type),*) $(-> $output)? $body
            // SAFETY: see the top of x86/mod.rs.
            unsafe { with_features($($argument),*) }
        }
    )*};
}
