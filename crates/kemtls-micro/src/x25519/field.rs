//! The field's operations one at a time, for making tables and for tests. They wipe nothing.

pub use super::division::{canonical, divide};
use crate::kernel::curve::{Element, Elements, Program, program, run};

const A: usize = 0;
const B: usize = 1;

/// a + b.
pub fn sum(a: &Element, b: &Element) -> Element {
    apply(program! { A = Sum(A, B); }, a, b)
}

/// a - b.
pub fn difference(a: &Element, b: &Element) -> Element {
    apply(program! { A = Difference(A, B); }, a, b)
}

/// 60,833 a + b.
pub fn scaled_sum(a: &Element, b: &Element) -> Element {
    apply(program! { A = ScaledSum(A, B); }, a, b)
}

/// a².
pub fn square(a: &Element) -> Element {
    apply(program! { A = Square(A, A); }, a, a)
}

/// a b.
pub fn product(a: &Element, b: &Element) -> Element {
    apply(program! { A = Product(A, B); }, a, b)
}

fn apply(program: Program, a: &Element, b: &Element) -> Element {
    let mut elements = Elements::default();
    (elements[A], elements[B]) = (*a, *b);
    run(&mut elements, program, 0);
    elements[A]
}
