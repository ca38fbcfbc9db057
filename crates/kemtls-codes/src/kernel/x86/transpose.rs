//! Transposes a square of 64 words, by exchanging ever smaller corners.

use super::Lanes;
use crate::kernel::lower_halves;

#[inline(always)]
pub(super) fn transpose<V: Lanes>(square: &mut [V]) {
    let lanes = V::BYTES / 8;
    let square = &mut square[..64 / lanes];
    unroll!(distance in [32 16 8 4 2 1] {
        if distance >= lanes {
            let apart = distance / lanes;
            for pair in 0..32 / lanes {
                let i = pair / apart * 2 * apart + pair % apart;
                let (low, high) = (square[i], square[i + apart]);
                let moved = (low.right64(distance) ^ high) & V::splat(lower_halves(distance));
                (square[i], square[i + apart]) = (low ^ moved.left64(distance), high ^ moved);
            }
        } else {
            // Both words of a pair are in one vector, and the upper one works out what moves.
            let upper: [u64; 8] =
                core::array::from_fn(|i| (i / distance % 2) as u64 * lower_halves(distance));
            for words in square.iter_mut() {
                let lower = words.exchange64(distance).right64(distance);
                let moved = (lower ^ *words) & V::load(&upper);
                *words = *words ^ moved ^ moved.exchange64(distance).left64(distance);
            }
        }
    });
}
