//! Reads a firmware's ELF file: what it puts in flash, and its symbols.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use object::{
    Architecture, LittleEndian, Object, ObjectSegment, ObjectSymbol, SymbolKind,
    read::elf::{ElfFile32, ProgramHeader},
};

pub(super) struct Image {
    pub(super) path: PathBuf,
    pub(super) is_riscv: bool,
    /// The content of flash, from address 0 on.
    pub(super) flash: Vec<u8>,
    /// The size of the code, the constants and the initial values.
    pub(super) flash_bytes: usize,
    /// Each symbol's demangled name, and the addresses that it covers.
    pub(super) symbols: Vec<(String, Range<usize>)>,
}

impl Image {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let bytes = fs::read(path)?;
        let file = ElfFile32::<LittleEndian>::parse(&*bytes)?;

        let (mut flash, mut flash_bytes) = (Vec::new(), 0);
        for segment in file.segments() {
            // Initial values run from RAM, and are stored at their physical address.
            let address = segment.elf_program_header().p_paddr(LittleEndian) as usize;
            let data = segment.data()?;
            if !data.is_empty() {
                flash.resize(flash.len().max(address + data.len()), 0xFF);
                flash[address..][..data.len()].copy_from_slice(data);
                flash_bytes += data.len();
            }
        }

        let mut symbols = Vec::new();
        for symbol in file.symbols() {
            // A function's lowest bit says that it is Thumb code.
            let start = symbol.address() as usize & !usize::from(symbol.kind() == SymbolKind::Text);
            let name = format!("{:#}", rustc_demangle::demangle(symbol.name()?));
            symbols.push((name, start..start + symbol.size() as usize));
        }
        ensure!(!symbols.is_empty(), "{} has no symbols", path.display());
        let is_riscv = file.architecture() == Architecture::Riscv32;
        Ok(Self { path: path.into(), is_riscv, flash, flash_bytes, symbols })
    }

    pub(super) fn address(&self, name: &str) -> Result<usize> {
        let symbol = self.symbols.iter().find(|(other, _)| other == name);
        Ok(symbol.with_context(|| format!("{} has no {name}", self.path.display()))?.1.start)
    }

    pub(super) fn name_at(&self, address: usize) -> &str {
        let symbol = self.symbols.iter().find(|(_, range)| range.contains(&address));
        symbol.map_or("?", |(name, _)| name)
    }

    /// The 32-bit word at this address of flash.
    pub(super) fn word(&self, address: usize) -> usize {
        u32::from_le_bytes(*self.flash[address..].first_chunk().unwrap()) as usize
    }
}
