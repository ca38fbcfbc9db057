//! The device and the server share their code for RFC 8449, so another stack must confirm it.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::servers::{Desk, NAME};

pub(super) fn gets_small_records(desk: &Desk) -> Result<()> {
    desk.run("ca init classical --alg ECDSA-P256")?;
    desk.run(&format!("ca issue classical --name {NAME} --alg ECDSA-P256 --out ecdsa"))?;
    let (_server, port) = desk.serve(&["ecdsa"], "")?;

    let mut client = Command::new("gnutls-cli");
    client.args(["--debug=5", "--recordsize=512", "--x509cafile=classical/root.pem"]);
    client.args(["--verify-hostname", NAME, "--port", &port.to_string(), "127.0.0.1"]);
    let output = client.current_dir(&desk.folder).stdin(Stdio::null()).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "GnuTLS failed: {log}");

    // The chain is longer than one record.
    let records = log.lines().filter(|line| line.contains("Decrypted Packet"));
    let longest = records.filter_map(|line| line.rsplit(' ').next()?.parse::<usize>().ok()).max();
    ensure!(longest == Some(512), "GnuTLS asked for records of 512 bytes, and got {longest:?}");
    ensure!(log.contains("record_size_limit 16385 negotiated"), "GnuTLS saw no answer: {log}");
    eprintln!("GnuTLS asks the server for records of 512 bytes, and gets them");
    Ok(())
}
