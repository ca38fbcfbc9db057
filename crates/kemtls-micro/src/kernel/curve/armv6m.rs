//! The bindings of field.s and transform.s.

#![allow(unsafe_code)]

use core::{mem::MaybeUninit, ptr};

use super::{ENTRIES, ENTRY_LEN, Element, Elements, Matrix, Pair, Program, Scanned, Step};

// SAFETY: each follows the AAPCS. The safe one reaches only what its references cover.
unsafe extern "C" {
    fn kemtls_micro_field_run(elements: &mut Elements, steps: *const Step, mask: u32);
    fn kemtls_micro_scan(out: *mut [u32; 25], entries: *const u8, index: usize);
    safe fn kemtls_micro_transform(pair: &mut Pair, matrix: &Matrix);
}

pub(crate) fn transform(pair: &mut Pair, matrix: &Matrix) {
    kemtls_micro_transform(pair, matrix);
}

pub(crate) fn run(elements: &mut Elements, program: Program, mask: u32) {
    // SAFETY: a program has an end, and each of its offsets is that of an element.
    unsafe { kemtls_micro_field_run(elements, program.0.as_ptr(), mask) }
}

pub(crate) fn scan(entries: &Scanned, index: usize, out: &mut [Element; 3]) {
    let (skew, mut words) = (entries.as_ptr().addr() % 4, MaybeUninit::uninit());
    // SAFETY: the scan starts at the last aligned address up to the first entry's, and ends at most
    // four bytes behind the last entry. It fills `words`, which hold the entry from `skew` on.
    unsafe {
        kemtls_micro_scan(words.as_mut_ptr(), entries.as_ptr().add(4 - skew), index % ENTRIES);
        let entry = words.as_ptr().cast::<u8>().add(skew);
        ptr::copy_nonoverlapping(entry, ptr::from_mut(out).cast(), ENTRY_LEN);
    }
}
