//! What every connection carries: three messages, each echoed, then close_notify both ways.

use std::{
    io::{Read, Write},
    sync::LazyLock,
};

use anyhow::{Result, ensure};

use crate::{process::Process, stack::Setup};

pub const EXPORTER_LABEL: &str = "EXPERIMENTAL-interop";
/// Longer than any suite's hash, so that the expansion takes more than one block.
pub const EXPORTER_LEN: usize = 64;

/// The second spans three records. No byte is ASCII, so that a program's own chatter can be told
/// from the data, and no data is taken for one of OpenSSL's command letters.
pub static MESSAGES: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
    [100u32, 40_000, 1].map(|len| {
        (len..2 * len).map(|n| (n.wrapping_mul(0x9E37_79B1) >> 24) as u8 | 0x80).collect()
    })
});

/// An established connection in this process.
pub trait Channel: Read + Write {
    fn update_keys(&mut self) -> Result<()>;

    /// Sends close_notify, and ends that direction of the socket.
    fn close(&mut self) -> Result<()>;
}

pub fn ask(channel: &mut impl Channel, setup: &Setup) -> Result<()> {
    if setup.half_close {
        channel.write_all(&MESSAGES.concat())?;
        channel.close()?;
        return expect_rest(channel, &MESSAGES.concat());
    }
    for round in 0..MESSAGES.len() {
        send(channel, round, setup)?;
        expect(channel, round)?;
    }
    channel.close()?;
    expect_rest(channel, &[])
}

pub fn answer(channel: &mut impl Channel, setup: &Setup) -> Result<()> {
    if setup.half_close {
        expect_rest(channel, &MESSAGES.concat())?;
        channel.write_all(&MESSAGES.concat())?;
        return channel.close();
    }
    for round in 0..MESSAGES.len() {
        expect(channel, round)?;
        send(channel, round, setup)?;
    }
    expect_rest(channel, &[])?;
    channel.close()
}

/// As [`ask`], through a program that works like netcat. It fails with what the program says.
pub fn ask_through(
    process: &mut Process,
    setup: &Setup,
    update_keys: impl Fn(&mut Process) -> Result<()>,
) -> Result<()> {
    let mut sent = 0;
    for (round, message) in MESSAGES.iter().enumerate() {
        if updates_keys(round, setup) {
            update_keys(process)?;
        }
        process.send(message);
        sent += message.len();
        if !setup.half_close {
            process.expect(|output| (data_in(&output.stdout).len() >= sent).then_some(()))?;
        }
    }
    let status = process.finish()?;
    ensure!(status.success(), "{status}; {}", process.output.stderr);
    ensure!(data_in(&process.output.stdout) == MESSAGES.concat(), "other data came back");
    Ok(())
}

/// Whether a side updates its keys before it sends this message.
pub fn updates_keys(round: usize, setup: &Setup) -> bool {
    setup.update_keys && round > 0
}

pub fn data_in(output: &[u8]) -> Vec<u8> {
    output.iter().copied().filter(|byte| !byte.is_ascii()).collect()
}

fn send(channel: &mut impl Channel, round: usize, setup: &Setup) -> Result<()> {
    if updates_keys(round, setup) {
        channel.update_keys()?;
    }
    channel.write_all(&MESSAGES[round])?;
    Ok(channel.flush()?)
}

fn expect(channel: &mut impl Channel, round: usize) -> Result<()> {
    let mut received = vec![0; MESSAGES[round].len()];
    channel.read_exact(&mut received)?;
    ensure!(received == MESSAGES[round], "message {round} arrived changed");
    Ok(())
}

fn expect_rest(channel: &mut impl Channel, expected: &[u8]) -> Result<()> {
    let mut received = Vec::new();
    channel.read_to_end(&mut received)?;
    ensure!(received == expected, "{} other bytes came before close_notify", received.len());
    Ok(())
}
