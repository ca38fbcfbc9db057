//! The little that the link check needs of an ELF file, so that it needs no binutils for ARM.

use std::ffi::CStr;

use anyhow::{Result, ensure};

const PROGBITS: usize = 1;
const SYMTAB: usize = 2;
const ALLOC: usize = 2;
const SECTION_HEADER_LEN: usize = 40;
const SYMBOL_LEN: usize = 16;

pub(super) struct Image {
    /// Code, constants and initial values. Unwinding tables, which firmware drops, do not count.
    pub(super) flash_bytes: usize,
    /// Demangled.
    pub(super) symbols: Vec<String>,
}

impl Image {
    pub(super) fn parse(file: &[u8]) -> Result<Self> {
        ensure!(file.starts_with(b"\x7fELF\x01\x01"), "not a 32-bit little-endian ELF file");
        let count = word(file, 0x30) & 0xFFFF;
        let headers = file[word(file, 0x20)..].chunks(SECTION_HEADER_LEN).take(count);
        let sections: Vec<_> = headers.map(|header| Section::new(file, header)).collect();

        let mut image = Self { flash_bytes: 0, symbols: Vec::new() };
        for section in &sections {
            if section.kind == PROGBITS && section.flags & ALLOC != 0 {
                image.flash_bytes += section.size;
            } else if section.kind == SYMTAB {
                let names = sections[section.link].start;
                for symbol in section.start[..section.size].chunks(SYMBOL_LEN) {
                    let name = CStr::from_bytes_until_nul(&names[word(symbol, 0)..])?.to_str()?;
                    image.symbols.push(format!("{:#}", rustc_demangle::demangle(name)));
                }
            }
        }
        Ok(image)
    }
}

struct Section<'a> {
    kind: usize,
    flags: usize,
    /// The file from the section's offset on.
    start: &'a [u8],
    size: usize,
    link: usize,
}

impl<'a> Section<'a> {
    fn new(file: &'a [u8], header: &[u8]) -> Self {
        let [kind, flags, offset, size, link] = [4, 8, 16, 20, 24].map(|at| word(header, at));
        Self { kind, flags, start: &file[offset..], size, link }
    }
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize
}
