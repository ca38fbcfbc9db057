//! Runs `firmware/pdk-client` in QEMU against real servers and bad ones, and then measures the same
//! binary in the cycle model.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use kemtls_micro::pdk::Config;
use serde_json::json;

use super::{
    build::Builder,
    elf::Image,
    emulator::{Emulator, Loaded, number},
    gnutls, leaks, panics, qemu,
    servers::{Desk, scripted},
};
use crate::tools;

const SUCCESS: &str = "established\nechoed and closed\n";
const HYBRID: &str = "MLKEM768-X25519";
const CLIENT_CA: &str = "--client-ca ca/root.pem";
const KEEPING: &str = "--client-ca ca/root.pem --client-certs devices";

/// Where the keys lie in flash, as `firmware/pdk-client/memory.x` says.
pub(super) const KEYS_ADDRESS: usize = 0x18000;
const KEYS_ROOM: usize = 32 * 1024;

/// How a set-up's client shows a key, which has the server's algorithm.
#[derive(Clone, Copy, PartialEq)]
enum ClientKey {
    None,
    Sent,
    /// The server has the certificate beforehand, and the client names it.
    Kept,
}

/// Each set-up's name in the report, and the server's algorithm.
const SET_UPS: [(&str, &str, ClientKey); 6] = [
    ("pdk_client", "ML-KEM-512", ClientKey::None),
    ("pdk_client_mutual", "ML-KEM-512", ClientKey::Sent),
    ("mutual_client", "ML-KEM-512", ClientKey::Kept),
    ("pdk_client_768", "ML-KEM-768", ClientKey::None),
    ("hybrid_client", HYBRID, ClientKey::None),
    ("hybrid_mutual_client", HYBRID, ClientKey::Kept),
];

pub(super) struct Figures {
    pub(super) name: &'static str,
    pub(super) algorithm: &'static str,
    pub(super) client_key: bool,
    /// The client names its certificate instead of sending it.
    pub(super) kept: bool,
    /// The cycles from reset until the handshake has ended.
    pub(super) cycles: usize,
    pub(super) statics: usize,
    /// The bytes that the connection is handed, which is the documented size.
    pub(super) memory: usize,
    /// How far into those it has written.
    pub(super) memory_used: usize,
    pub(super) stack: usize,
    /// The bytes of the program and its keys.
    pub(super) flash: usize,
}

pub(super) fn run(
    builder: &Builder,
    emulator: &mut Emulator,
    folder: &Path,
) -> Result<Vec<Figures>> {
    let plain = builder.client("pdk-client", "")?;
    let hybrid = builder.client("pdk-client-x25519", "x25519")?;
    holds_no_other_flow(&plain)?;
    [&plain, &hybrid].into_iter().try_for_each(panics::only_in_the_allocator)?;
    let desk = Desk::new(folder)?;
    fs::create_dir(folder.join("devices"))?;
    for (device, algorithm) in [("device", "ML-KEM-512"), ("hybrid_device", HYBRID)] {
        desk.issue(device, algorithm, "client")?;
        let file = format!("{device}.pem");
        fs::copy(folder.join(&file), folder.join("devices").join(file))?;
    }

    let mut all = Vec::new();
    for (name, algorithm, client_key) in SET_UPS {
        let (image, device) =
            if algorithm == HYBRID { (&hybrid, "hybrid_device") } else { (&plain, "device") };
        desk.issue(name, algorithm, "server")?;
        let (keys, options) = match client_key {
            ClientKey::None => (desk.device_keys(name, None, "")?, ""),
            ClientKey::Sent => (desk.device_keys(name, Some(device), "")?, CLIENT_CA),
            ClientKey::Kept => (desk.device_keys(name, Some(device), "--kept")?, KEEPING),
        };
        let (_server, port) = desk.serve(&[name], options)?;
        let console = qemu::run(image, &keys, port)?;
        ensure!(console == SUCCESS, "{name} in QEMU: {console}");

        let keys = fs::read(keys)?;
        let program = with_keys(image, &keys)?;
        let mut session = |trace| {
            let answer = emulator.run(&program, trace, json!({ "port": port }))?;
            ensure!(answer["console"] == SUCCESS, "{name} in the model: {}", answer["console"]);
            Ok(answer)
        };
        let measured = session(true)?;
        if let Some(places) = leaks::difference(image, &measured, &session(true)?) {
            bail!("the trace of {name} depends on a session's secrets, in {places}");
        }
        eprintln!("{name} echoes in QEMU, and two sessions have the same trace");

        let memory_start = image.address("__sheap")?;
        all.push(Figures {
            name,
            algorithm,
            client_key: client_key != ClientKey::None,
            kept: client_key == ClientKey::Kept,
            cycles: number(&measured, "cycles"),
            statics: memory_start - image.address("__sdata")?,
            memory: Config::from_keys(&keys)?.memory_size_on_32_bits(),
            memory_used: number(&measured, "highest_write") - memory_start,
            stack: number(&measured, "stack"),
            flash: image.flash_bytes + keys.len(),
        });
    }
    meets_wrong_keys(&plain, &desk)?;
    dials_again(&hybrid, &desk, emulator)?;
    takes_the_most_memory(&builder.client("pdk-client-accelerator", "accelerator,x25519")?, &desk)?;
    opens_stored_keys(&plain, &desk)?;
    meets_bad_servers(&hybrid, &desk)?;
    gnutls::gets_small_records(&desk)?;
    Ok(all)
}

fn with_keys<'a>(image: &'a Image, keys: &[u8]) -> Result<Loaded<'a>> {
    let mut flash = image.flash.clone();
    flash.resize(KEYS_ADDRESS + KEYS_ROOM, 0xFF);
    flash[KEYS_ADDRESS..][..keys.len()].copy_from_slice(keys);
    Loaded::new(image, &flash)
}

/// This runs in the model, since QEMU's serial port cannot hang up. The server has lost the
/// certificate in each case.
fn dials_again(image: &Image, desk: &Desk, emulator: &mut Emulator) -> Result<()> {
    let keys =
        desk.device_keys("pdk_client", Some("device"), "--kept --spare-key hybrid_client.pem")?;
    let program = with_keys(image, &fs::read(keys)?)?;
    for (case, server, dials) in
        [("a lost certificate", "pdk_client", 2), ("the spare key", "hybrid_client", 3)]
    {
        let (_server, port) = desk.serve(&[server], CLIENT_CA)?;
        let answer = emulator.run(&program, false, json!({ "port": port }))?;
        ensure!(answer["dials"] == dials, "{case} took {} dials", answer["dials"]);
        expect(case, answer["console"].as_str().unwrap_or_default(), SUCCESS)?;
    }
    Ok(())
}

/// The host's tests try the documented size with pointers of 64 bits, and this with 32: the longest
/// names that it allows for, a client key, and the board's hash and cipher.
fn takes_the_most_memory(image: &Image, desk: &Desk) -> Result<()> {
    let is_ours =
        |name: &&String| ["micro_sha256", "micro::chacha"].iter().any(|it| name.contains(it));
    let ours = image.symbols.iter().map(|(name, _)| name).find(is_ours);
    ensure!(ours.is_none(), "a program with the board's hash and cipher holds {ours:?}");
    let name = format!("{}.test", "a".repeat(59));
    for (algorithm, device) in
        [("ML-KEM-512", "device"), ("ML-KEM-768", "device_768"), (HYBRID, "hybrid_device")]
    {
        desk.run(&format!("ca issue ca --name {name} --alg {algorithm} --out long --force"))?;
        let own = format!("--cert {device}.pem --key {device}.key --kept");
        desk.run(&format!(
            "device keys --server-key long.pem --name {name} {own} --out keys.bin --force"
        ))?;
        fs::copy(
            desk.folder.join(format!("{device}.pem")),
            desk.folder.join("devices/device.pem"),
        )?;
        let (_server, port) = desk.serve(&["long"], &format!("{KEEPING} --alpn protocol-2"))?;
        let console = qemu::run(image, &desk.folder.join("keys.bin"), port)?;
        expect(&format!("the most memory with {algorithm}"), &console, SUCCESS)?;
    }
    Ok(())
}

fn meets_wrong_keys(image: &Image, desk: &Desk) -> Result<()> {
    const DECLINED: &str = "error: the server declined the stored key";
    let (old, new, other) = ("pdk_client", "pdk_client_mutual", "pdk_client_768");
    desk.issue("device_768", "ML-KEM-768", "client")?;
    // Each case gives the server key that the device knows, the device's own key, the server's keys
    // and options, and what the device must print.
    for (case, known, client, identities, options, expected) in [
        ("a rotated key", old, None, &[new][..], "", DECLINED),
        ("a rotated key, with a client key", old, Some("device"), &[new], CLIENT_CA, DECLINED),
        ("a rotated key that is still served", old, None, &[new, old], "", SUCCESS),
        ("a key of another algorithm", old, None, &[other], "", "error: the peer sent the alert"),
        ("a missing client key", old, None, &[old], CLIENT_CA, DECLINED),
        ("a client key that is not asked for", old, Some("device"), &[old], "", SUCCESS),
        ("a client key of a higher level", old, Some("device_768"), &[old], CLIENT_CA, SUCCESS),
        ("a key that needs a feature", "hybrid_client", None, &[old], "", "feature x25519"),
    ] {
        let (_server, port) = desk.serve(identities, options)?;
        expect(case, &qemu::run(image, &desk.device_keys(known, client, "")?, port)?, expected)?;
    }
    Ok(())
}

/// The keys that the first release wrote to flash must work, and those of a later version must be
/// refused.
fn opens_stored_keys(image: &Image, desk: &Desk) -> Result<()> {
    let samples = tools::repository().join("crates/kemtls-cli/tests/formats/v1");
    for file in ["firmware/stored.pem", "firmware/stored.key", "ca-2/root.pem"] {
        let file = samples.join(file);
        fs::copy(&file, desk.folder.join(file.file_name().unwrap()))?;
    }
    let (stored, newer) = (samples.join("firmware/keys.bin"), desk.folder.join("keys.bin"));
    let mut page = fs::read(&stored)?;
    page[b"kemtls-keys".len()] = 3;
    fs::write(&newer, &page)?;
    let (_server, port) = desk.serve(&["stored"], "--client-ca root.pem")?;
    expect("stored keys", &qemu::run(image, &stored, port)?, SUCCESS)?;
    expect("newer keys", &qemu::run(image, &newer, port)?, "for a newer program")?;
    Ok(fs::remove_file(newer)?)
}

/// Tries hostile answers on the hybrid set-up, which has the least memory to spare.
fn meets_bad_servers(image: &Image, desk: &Desk) -> Result<()> {
    let records = |message: &[u8], len| -> Vec<u8> {
        let record = |part: &[u8]| [&[22, 3, 3][..], &field(part)].concat();
        message.chunks(len).flat_map(record).collect()
    };
    let hello = |random: &[u8], extensions: &[u8]| {
        let extensions = field(&[&[0, 43, 0, 2, 3, 4], extensions].concat());
        let body = [&[3, 3], random, &[0, 0x13, 3, 0], &extensions].concat();
        [&[2, 0][..], &field(&body)].concat()
    };
    let cookie = [&[0, 44][..], &field(&field(&[7; 700]))].concat();
    let retry = hello(digest(&SHA256, b"HelloRetryRequest").as_ref(), &cookie);
    let share = field(&[&[0x11, 0xEC][..], &field(&[7; 1120])].concat());
    // This server claims a key that it lacks, in fragments that must be joined.
    let claim = hello(&[7; 32], &[&[0xFF, 0x4B, 0, 0, 0, 51][..], &share].concat());
    let impostor = [records(&claim, 100), vec![23, 3, 3], field(&[7; 40])].concat();

    let keys = desk.device_keys("hybrid_client", None, "")?;
    for (case, answer, expected) in [
        ("another protocol", b"SSH-2.0-server\r\n".into(), "are not TLS records"),
        ("a record of 16 KB", vec![22, 3, 3, 0x40, 0], "a record of 16389 bytes"),
        ("a message of 16 MB", records(&[2, 0xFF, 0xFF, 0xFF], 4), "of 16777215 bytes"),
        ("a cookie", records(&retry, 1000), "a second ClientHello"),
        ("an impostor", impostor, "does not decrypt"),
    ] {
        expect(case, &qemu::run(image, &keys, scripted(answer)?)?, expected)?;
    }
    Ok(())
}

fn expect(case: &str, console: &str, expected: &str) -> Result<()> {
    ensure!(console.contains(expected), "{case}: {console:?} does not say {expected:?}");
    eprintln!("{case}: {}", console.trim_end().replace('\n', ", "));
    Ok(())
}

fn field(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// Fails if the firmware links any flow but PDK. A state is reached through a table of methods, so
/// its symbol survives inlining.
fn holds_no_other_flow(image: &Image) -> Result<()> {
    let symbol_of = |flow: &str| {
        let module = format!("kemtls_proto::{flow}::");
        // A connection's empty slot for a pause is named by the code that would drop its content.
        let is_slot =
            |name: &&String| name.contains("Option<alloc::boxed::Box<dyn kemtls_proto::pause::");
        let mut names = image.symbols.iter().map(|(name, _)| name).filter(|name| !is_slot(name));
        names.find(|name| name.contains(&module))
    };
    symbol_of("client::pdk").context("the client has no symbol of the PDK flow")?;
    for flow in ["client::certificate", "client::kem", "client::signed", "server", "pause"] {
        let source =
            tools::repository().join("crates/kemtls-proto/src").join(flow.replace("::", "/"));
        ensure!(source.exists() || source.with_extension("rs").exists(), "there is no {flow}");
        if let Some(symbol) = symbol_of(flow) {
            bail!("the PDK client holds {symbol}");
        }
    }
    Ok(())
}
