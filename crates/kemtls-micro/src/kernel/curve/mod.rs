//! Arithmetic modulo p = 2²⁵⁵ - 19, as short programs over an array of elements.
//!
//! A program keeps a formula in one place for both back ends, lets a result overwrite its operands,
//! and spares the assembly a call's saving of registers for each operation.

#[cfg(armv6m)]
mod armv6m;
#[cfg(not(armv6m))]
mod portable;

#[cfg(armv6m)]
pub(crate) use armv6m::{run, scan, transform};
#[cfg(not(armv6m))]
pub(crate) use portable::{run, scan, transform};

/// Any 256-bit number, with its least significant word first. No operation asks for a smaller one,
/// so no formula has bounds to keep.
pub(crate) type Element = [u32; 8];

/// What a program works on.
pub(crate) type Elements = [Element; 12];

/// The bytes of a table's entry, which are three elements.
pub(crate) const ENTRY_LEN: usize = 96;
/// The entries among which [`scan`] chooses.
pub(crate) const ENTRIES: usize = 16;
/// Those entries, with four more bytes on each side, so that they can be read by aligned words.
pub(crate) type Scanned = [u8; 4 + ENTRIES * ENTRY_LEN + 4];

/// The bits of a limb in a division.
pub(crate) const BITS: u32 = 15;
pub(crate) const LIMB: i32 = (1 << BITS) - 1;
/// Two numbers, limb by limb. The last limb counts 2²⁵⁵, and it alone has a sign.
pub(crate) type Pair = [[i32; 2]; 18];
/// The absolute values in a row sum to at most 2¹⁵. So a row times two limbs is at most 2³⁰, which
/// leaves room for a carry.
pub(crate) type Matrix = [[i32; 2]; 2];

/// The values are offsets into the assembly's table of branches.
#[derive(Clone, Copy)]
#[repr(u16)]
pub(crate) enum Operation {
    Sum = 0,
    Difference = 2,
    /// The first operand if the program's mask is all ones, and the second if it is zero.
    Select = 4,
    /// 60,833 times the first operand, plus the second. That is half of the ladder's constant,
    /// which itself is too long for a 16-bit product.
    ScaledSum = 6,
    /// A product whose operands are the same.
    Square = 8,
    Product = 10,
    End = 12,
}

/// An operation, and the offsets in bytes of its result and its two operands.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Step(Operation, [u16; 3]);

impl Step {
    pub(crate) const END: Self = Self(Operation::End, [0; 3]);

    /// For constants only, where a bad index stops the build.
    pub(crate) const fn new(operation: Operation, result: usize, a: usize, b: usize) -> Self {
        const LEN: usize = size_of::<Elements>() / size_of::<Element>();
        assert!(result < LEN && a < LEN && b < LEN);
        assert!(a == b || !matches!(operation, Operation::Square));
        Self(operation, [32 * result as u16, 32 * a as u16, 32 * b as u16])
    }
}

/// Steps, of which the last is [`Step::END`].
#[derive(Clone, Copy)]
pub(crate) struct Program(&'static [Step]);

impl Program {
    /// For constants only, where a missing end stops the build.
    pub(crate) const fn new(steps: &'static [Step]) -> Self {
        assert!(matches!(steps, [.., Step(Operation::End, _)]));
        Self(steps)
    }
}

/// A [`Program`] from lines of the form `RESULT = Operation(A, B);`, whose names are indices.
macro_rules! program {
    ($($result:ident = $operation:ident($a:expr, $b:expr);)+) => {
        const {
            use $crate::kernel::curve::{Operation, Program, Step};
            Program::new(&const { [$(Step::new(Operation::$operation, $result, $a, $b),)+ Step::END] })
        }
    };
}
pub(crate) use program;
