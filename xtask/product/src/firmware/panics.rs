//! Finds every function of a linked program that calls a panic.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::elf::Image;

/// The functions of `core` that exist to panic, by a part of their names.
const PANICS: [&str; 7] = [
    "rust_begin_unwind",
    "core::panicking::",
    "core::cell::panic_",
    "core::option::expect_failed",
    "core::result::unwrap_failed",
    "core::slice::index::slice_",
    "core::slice::copy_from_slice_impl",
];

/// Who may call those, by the start of their names: `alloc` when it gets no memory, and the two
/// functions that hold the assertions of `linked_list_allocator`, with a helper of theirs.
const ALLOWED: [&str; 7] = [
    "alloc::",
    "<alloc::",
    "<kemtls_micro::pdk::allocator::Arenas>::open",
    "<kemtls_micro::pdk::allocator::Arenas>::free",
    "<linked_list_allocator::",
    "linked_list_allocator::",
    "<*mut u8>::align_offset",
];

/// Fails if any other function calls one. A helper of `core` that the list lacks counts as another
/// function, so it is not missed. Calls are direct: no panic is reached through a pointer.
pub(super) fn only_in_the_allocator(image: &Image) -> Result<()> {
    let is_panic = |name: &str| PANICS.iter().any(|part| name.contains(part));
    let functions = || image.symbols.iter().filter(|(_, code)| code.end <= image.flash.len());
    let panics = functions().filter(|(name, _)| is_panic(name)).map(|(_, code)| code.start);
    let panics = BTreeSet::from_iter(panics);

    let calls_one = |at| call_target(image, at).is_some_and(|target| panics.contains(&target));
    let callers = functions().filter(|(_, code)| code.clone().step_by(2).any(calls_one));
    let (allowed, others): (Vec<_>, Vec<_>) = callers
        .map(|(name, _)| name)
        .filter(|name| !is_panic(name))
        .partition(|name| ALLOWED.iter().any(|start| name.starts_with(start)));
    ensure!(!allowed.is_empty(), "not even the allocator's calls of a panic were found");
    ensure!(others.is_empty(), "these functions can panic: {others:#?}");
    Ok(())
}

/// Where the instruction at this address leads, if it is a call.
fn call_target(image: &Image, at: usize) -> Option<usize> {
    let code = u64::from_le_bytes(*image.flash.get(at..)?.first_chunk()?);
    let offset = if image.is_riscv { riscv_offset(code)? } else { thumb_offset(code as u32)? };
    Some(at.wrapping_add_signed(offset as isize))
}

/// For BL and B.W.
fn thumb_offset(word: u32) -> Option<i32> {
    let (first, second) = (word & 0xFFFF, word >> 16);
    // Within 4 MB both J bits are set, and the 22 bits that remain are a signed count of halfwords.
    let offset = ((first << 21 | (second & 0x7FF) << 10) as i32) >> 9;
    (first >> 11 == 0b11110 && second >> 11 | 0b01000 == 0b11111).then_some(offset + 4)
}

/// For AUIPC and then JALR. LLVM calls in no other way, and marks nothing for the linker to shorten.
fn riscv_offset(code: u64) -> Option<i32> {
    let (first, second) = (code as i32, (code >> 32) as i32);
    (first & 0x7F == 0x17 && second & 0x707F == 0x67)
        .then(|| (first & !0xFFF).wrapping_add(second >> 20))
}
