//! Multiplies any point, by Montgomery's ladder (RFC 7748, section 5).

use super::{bits_from, decode_point, decode_scalar, division::divide};
use crate::kernel::{
    curve::{Element, Elements, Program, program, run},
    words::{mask_of, write},
};

const X1: usize = 0;
const X2: usize = 1;
const Z2: usize = 2;
const X3: usize = 3;
const Z3: usize = 4;
const A: usize = 5;
const B: usize = 6;
const C: usize = 7;
const D: usize = 8;

/// Makes point 3 the sum of points 2 and 3, and point 2 the double of one of them. The sum is the
/// same in either order, so the mask chooses only which is doubled, and nothing is swapped.
const STEP: Program = program! {
    A = Sum(X2, Z2);
    B = Difference(X2, Z2);
    C = Sum(X3, Z3);
    D = Difference(X3, Z3);
    X2 = Product(D, A);
    Z2 = Product(C, B);
    X3 = Sum(X2, Z2);
    X3 = Square(X3, X3);
    Z3 = Difference(X2, Z2);
    Z3 = Square(Z3, Z3);
    Z3 = Product(Z3, X1);

    A = Select(C, A);
    B = Select(D, B);
    A = Square(A, A);
    B = Square(B, B);
    X2 = Product(A, B);
    // With E = AA - BB, the RFC's AA + 121665 E is BB + 60833 (E + E).
    C = Difference(A, B);
    D = Sum(C, C);
    D = ScaledSum(D, B);
    Z2 = Product(C, D);
};

#[inline(never)]
pub(super) fn multiply(scalar: &[u8; 32], point: &[u8; 32], out: &mut [u8; 32]) {
    let [numerator, denominator] = &climb(scalar, point);
    write(&divide(numerator, denominator), out);
}

/// The product's u, as a numerator and a denominator. Not inlined, so that its frame and the
/// division's are never on the stack together.
#[inline(never)]
fn climb(scalar: &[u8; 32], point: &[u8; 32]) -> [Element; 2] {
    let (scalar, mut elements) = (decode_scalar(scalar), Elements::default());
    elements[X1] = decode_point(point);
    elements[X3] = elements[X1];
    (elements[X2][0], elements[Z3][0]) = (1, 1);
    // After a set bit, point 2 is the greater multiple. The last bit is clear.
    for index in (0..255).rev() {
        let changes = bits_from(&scalar, index) ^ bits_from(&scalar, index + 1);
        run(&mut elements, STEP, mask_of(changes));
    }
    [elements[X2], elements[Z2]]
}
