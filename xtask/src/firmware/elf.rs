//! The little that we need of an ELF file, so that we need no binutils for ARM.

use std::{
    ffi::CStr,
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

const LOAD: usize = 1;
const SYMTAB: usize = 2;
const FUNCTION: u8 = 2;
const PROGRAM_HEADER_LEN: usize = 32;
const SECTION_HEADER_LEN: usize = 40;
const SYMBOL_LEN: usize = 16;

pub(super) struct Image {
    pub(super) path: PathBuf,
    /// Flash from address 0 on.
    pub(super) flash: Vec<u8>,
    /// Code, constants and initial values.
    pub(super) flash_bytes: usize,
    /// Demangled, and with the addresses that each covers.
    pub(super) symbols: Vec<(String, Range<usize>)>,
}

impl Image {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let file = fs::read(path)?;
        ensure!(file.starts_with(b"\x7fELF\x01\x01"), "not a 32-bit little-endian ELF file");
        let table = |at, count_at, len| {
            file[word(&file, at)..].chunks(len).take(word(&file, count_at) & 0xFFFF)
        };

        let (mut flash, mut flash_bytes) = (Vec::new(), 0);
        for header in table(0x1C, 0x2C, PROGRAM_HEADER_LEN) {
            let [kind, offset, address, len] = [0, 4, 12, 16].map(|at| word(header, at));
            if kind == LOAD && len > 0 {
                flash.resize(flash.len().max(address + len), 0xFF);
                flash[address..][..len].copy_from_slice(&file[offset..][..len]);
                flash_bytes += len;
            }
        }

        let sections: Vec<_> = table(0x20, 0x30, SECTION_HEADER_LEN).collect();
        let content = |header: &[u8]| &file[word(header, 16)..][..word(header, 20)];
        let header = sections.iter().find(|header| word(header, 4) == SYMTAB);
        let header = header.context("the program has no symbols")?;
        let (names, mut symbols) = (content(sections[word(header, 24)]), Vec::new());
        for symbol in content(header).chunks(SYMBOL_LEN) {
            let name = CStr::from_bytes_until_nul(&names[word(symbol, 0)..])?.to_str()?;
            // A function's lowest bit says that it is Thumb code.
            let start = word(symbol, 4) & !usize::from(symbol[12] & 0xF == FUNCTION);
            let name = format!("{:#}", rustc_demangle::demangle(name));
            symbols.push((name, start..start + word(symbol, 8)));
        }
        Ok(Self { path: path.into(), flash, flash_bytes, symbols })
    }

    pub(super) fn address(&self, name: &str) -> Result<usize> {
        let symbol = self.symbols.iter().find(|(other, _)| other == name);
        Ok(symbol.with_context(|| format!("{} has no {name}", self.path.display()))?.1.start)
    }

    pub(super) fn name_at(&self, address: usize) -> &str {
        let symbol = self.symbols.iter().find(|(_, range)| range.contains(&address));
        symbol.map_or("?", |(name, _)| name)
    }
}

pub(super) fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize
}
