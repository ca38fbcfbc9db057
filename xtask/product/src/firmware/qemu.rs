//! QEMU, which counts no cycles, but whose micro:bit has the device's 16 KB of RAM and no more.

use std::{
    io::Read,
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use super::{client::KEYS_ADDRESS, elf::Image, servers::Process};

/// Ends a program that hangs. The client itself gives up on a silent server after a minute.
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// Runs a program whose serial port leads to `port`, and gives what it printed.
pub(super) fn run(image: &Image, keys: &Path, port: u16) -> Result<String> {
    // In QEMU's options, a comma is written twice.
    let keys = keys.display().to_string().replace(',', ",,");
    let mut qemu = Command::new("qemu-system-arm");
    qemu.args(["-machine", "microbit", "-display", "none", "-monitor", "none", "-semihosting"]);
    qemu.args(["-serial", &format!("tcp:127.0.0.1:{port}")]).arg("-kernel").arg(&image.path);
    qemu.args(["-device", &format!("loader,file={keys},addr={KEYS_ADDRESS:#x}")]);
    console_of(&mut qemu)
}

/// Runs QEMU, whose program must fail if and only if it prints an error.
pub(super) fn console_of(qemu: &mut Command) -> Result<String> {
    let mut process = Process::start(qemu.stdin(Stdio::null()).stdout(Stdio::piped()))?;

    let (mut stdout, (sender, receiver)) = (process.0.stdout.take().unwrap(), mpsc::channel());
    thread::spawn(move || {
        let mut console = String::new();
        sender.send(stdout.read_to_string(&mut console).map(|_| console))
    });
    let console = receiver.recv_timeout(TIME_LIMIT).context("the firmware hangs")??;
    let (status, failed) = (process.0.wait()?, console.contains("error: "));
    ensure!(status.code() == Some(failed.into()), "QEMU ended with {status}, after {console:?}");
    Ok(console)
}
