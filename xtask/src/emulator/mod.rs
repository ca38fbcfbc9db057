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

use crate::tools;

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

/// Ends a `cargo rustc`, and gives its program. Only the linking differs from an ordinary build.
pub(crate) fn built(rustc: &mut Command) -> Result<PathBuf> {
    rustc.args(["--quiet", "--message-format=json-render-diagnostics", "--"]);
    let messages =
        tools::output(rustc.args(["-Ctarget-feature=+crt-static", "-Crelocation-model=static"]))?;
    let executable =
        |line: &str| Some(line.parse::<serde_json::Value>().ok()?["executable"].as_str()?.into());
    messages.lines().rev().find_map(executable).context("cargo built no program")
}

/// Runs a program that must succeed, and hands over each line that it or the debugger prints. The
/// debugger takes `commands` in turn: the first at reset, and more after each `xchg bx, bx`.
pub(crate) fn run(
    program: &Path,
    arguments: &[&str],
    commands: &str,
    mut each_line: impl FnMut(&str),
) -> Result<()> {
    tools::from_debian(&["bochs", "bochs-term", "bochsbios", "vgabios"])?;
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
    let mut disk = memory_image(elf, arguments)?;
    let mut assemble = Command::new("cc");
    assemble.args(["-nostdlib", "-static", "-Wl,--oformat=binary,-Ttext=0xF0000,--build-id=none"]);
    for (name, value) in [
        ("BASE", BASE),
        ("SECTORS", disk.len() / 512),
        ("ENTRY", number(elf, 24)),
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
fn memory_image(elf: &[u8], arguments: &[&str]) -> Result<Vec<u8>> {
    const HEADER_LEN: usize = 56;
    const LOAD: usize = 1;
    let static_x86_64 = elf.starts_with(b"\x7fELF\x02\x01") && elf[16..20] == [2, 0, 62, 0];
    ensure!(static_x86_64, "the emulator takes only static programs for x86-64 Linux");

    let mut image = vec![0; STACK_TOP_LEN];
    let (headers_at, count) = (number(elf, 32), number(elf, 56) & 0xFFFF);
    let headers = &elf[headers_at..][..count * HEADER_LEN];
    for header in
        headers.chunks(HEADER_LEN).filter(|header| number(header, 0) as u32 as usize == LOAD)
    {
        let [offset, address, stored, len] = [8, 16, 32, 40].map(|at| number(header, at));
        let start = address.saturating_sub(BASE);
        ensure!(start >= STACK_TOP_LEN, "the program lies too low");
        image.resize(image.len().max(start + len).next_multiple_of(PAGE), 0);
        image[start..][..stored].copy_from_slice(&elf[offset..][..stored]);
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
    table.extend([0, 0, 3, place(headers), 4, HEADER_LEN, 5, count, 6, PAGE, 25, place(&[7; 16])]);
    ensure!(8 * (table.len() + 2) <= STACK_TOP_LEN, "too many arguments");
    image.resize(image.len().next_multiple_of(PAGE), 0);
    for (bytes, entry) in image.chunks_mut(8).zip(table) {
        bytes.copy_from_slice(&entry.to_le_bytes());
    }
    Ok(image)
}

fn number(bytes: &[u8], at: usize) -> usize {
    usize::from_le_bytes(*bytes[at..].first_chunk().unwrap())
}
