//! Runs a static Linux program on the Tiger Lake that Bochs emulates, with no Linux beneath it.
//!
//! Bochs 2.7 complements the results of GF2P8AFFINEQB and GF2P8AFFINEINVQB, so code that uses them
//! cannot be checked here.

use std::{
    collections::VecDeque,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSegment, ObjectSymbol, pod,
    read::elf::ElfFile64,
};

use crate::{install, tools};

/// Where the disk is loaded: the top of the stack, and then the program at its usual address.
const BASE: usize = 0x20_0000 - STACK_TOP_LEN;
/// Room for the table of arguments.
const STACK_TOP_LEN: usize = PAGE;
const PAGE: usize = 4096;
const MEGABYTES: usize = 512;
/// Bochs wants a disk of whole cylinders.
const CYLINDER: usize = 16 * 63 * 512;
/// What `rom.S` prints when the program succeeds.
const SUCCESS: &str = "[exit 0]";
const SECONDS_ALLOWED: &str = "3600";
/// How much output is shown after a failure.
const LINES_KEPT: usize = 40;

/// Runs a `cargo rustc`, and returns its program. Only the linking differs from an ordinary build.
pub fn built(rustc: &mut Command) -> Result<PathBuf> {
    let flags = ["-Ctarget-feature=+crt-static", "-Crelocation-model=static"];
    tools::built_with(rustc.arg("--quiet"), &flags)
}

/// Fails if a program calls an AVX-512 intrinsic as a function. On a real CPU that costs a factor
/// of ten, and no other check would notice.
pub fn ensure_inlined(program: &Path) -> Result<()> {
    let bytes = fs::read(program)?;
    let file = ElfFile64::<LittleEndian>::parse(&*bytes)?;
    ensure!(file.symbols().next().is_some(), "{} has no symbols", program.display());
    for symbol in file.symbols() {
        let name = symbol.name()?;
        ensure!(!name.contains("_mm512_"), "{name} was not inlined: a caller lacks the features");
    }
    Ok(())
}

/// Runs a program that must succeed, and hands over each line that it or the debugger prints. The
/// debugger takes `commands` in turn: the first at reset, and more after each `xchg bx, bx`.
pub fn run(
    program: &Path,
    arguments: &[&str],
    commands: &str,
    mut each_line: impl FnMut(&str),
) -> Result<()> {
    install::system_packages(&["bochs", "bochs-term", "bochsbios", "vgabios"])?;
    let folder = tools::path("bochs").join(program.file_name().context("no program")?);
    prepare(&folder, &fs::read(program)?, arguments)?;
    fs::write(folder.join("commands"), format!("{commands}\nquit\n"))?;

    let mut bochs = Command::new("timeout")
        .args([
            "--foreground",
            "--signal=KILL",
            SECONDS_ALLOWED,
            "bochs",
            "-q",
            "-unlock",
            "-f",
            "settings",
        ])
        .args(["-rc", "commands"])
        .current_dir(&folder)
        .env("TERM", "vt100")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(fs::File::create(folder.join("errors"))?)
        .spawn()
        .context("cannot run bochs")?;
    let (mut succeeded, mut last_lines) = (false, VecDeque::new());
    for line in BufReader::new(bochs.stdout.take().unwrap()).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        succeeded |= line == SUCCESS;
        each_line(&line);
        last_lines.push_back(line);
        last_lines.drain(..last_lines.len().saturating_sub(LINES_KEPT));
    }
    bochs.wait()?;
    if !succeeded {
        last_lines.iter().for_each(|line| eprintln!("{line:.200}"));
        bail!("{} failed in Bochs, whose log is in {}", program.display(), folder.display());
    }
    Ok(())
}

fn prepare(folder: &Path, elf: &[u8], arguments: &[&str]) -> Result<()> {
    fs::create_dir_all(folder)?;
    let elf = ElfFile64::<LittleEndian>::parse(elf)?;
    let mut disk = memory_image(&elf, arguments)?;
    let mut assemble = Command::new("cc");
    assemble.args(["-nostdlib", "-static", "-Wl,--oformat=binary,-Ttext=0xF0000,--build-id=none"]);
    for (name, value) in [
        ("BASE", BASE),
        ("SECTORS", disk.len() / 512),
        ("ENTRY", elf.entry() as usize),
        ("HEAP", BASE + disk.len()),
        ("MEMORY", MEGABYTES << 20),
    ] {
        assemble.arg(format!("-D{name}={value}"));
    }
    assemble.arg(tools::repository().join("xtask/src/emulator/rom.S"));
    tools::output(assemble.arg("-o").arg(folder.join("rom")))?;

    disk.resize(disk.len().next_multiple_of(CYLINDER), 0);
    fs::write(folder.join("disk"), disk)?;
    fs::write(folder.join("settings"), format!("megs: {MEGABYTES}\n{}", include_str!("settings")))?;
    Ok(())
}

/// Memory from [`BASE`] on, as Linux would leave it at the program's first instruction.
fn memory_image(elf: &ElfFile64<LittleEndian>, arguments: &[&str]) -> Result<Vec<u8>> {
    ensure!(
        (elf.kind(), elf.architecture()) == (ObjectKind::Executable, Architecture::X86_64),
        "the emulator takes only static programs for x86-64 Linux"
    );
    let mut image = vec![0; STACK_TOP_LEN];
    for segment in elf.segments() {
        let (start, stored) = ((segment.address() as usize).saturating_sub(BASE), segment.data()?);
        ensure!(start >= STACK_TOP_LEN, "the program lies too low");
        image.resize(image.len().max(start + segment.size() as usize).next_multiple_of(PAGE), 0);
        image[start..][..stored.len()].copy_from_slice(stored);
    }

    // The System V ABI's table is on the stack, and what it points to follows the program.
    let mut place = |bytes: &[u8]| {
        let start = image.len();
        image.extend(bytes);
        image.resize((image.len() + 1).next_multiple_of(8), 0);
        BASE + start
    };
    let mut table = vec![1 + arguments.len(), place(b"program")];
    table.extend(arguments.iter().map(|argument| place(argument.as_bytes())));
    // No environment; then AT_PHDR, AT_PHENT, AT_PHNUM, AT_PAGESZ and AT_RANDOM.
    let headers = elf.elf_program_headers();
    table.extend([0, 0, 3, place(pod::bytes_of_slice(headers)), 4, size_of_val(&headers[0])]);
    table.extend([5, headers.len(), 6, PAGE, 25, place(&[7; 16])]);
    ensure!(8 * (table.len() + 2) <= STACK_TOP_LEN, "too many arguments");
    image.resize(image.len().next_multiple_of(PAGE), 0);
    for (bytes, entry) in image.chunks_mut(8).zip(table) {
        bytes.copy_from_slice(&entry.to_le_bytes());
    }
    Ok(image)
}
