//! Runs `firmware/pdk-client` in QEMU against real servers and bad ones, and then measures the same
//! binary in the cycle model.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::json;

use super::{
    build::Builder,
    elf::Image,
    emulator::{Emulator, Loaded, number},
    gnutls, keys, leaks, qemu,
    servers::{Desk, scripted},
};
use crate::tools;

const SUCCESS: &str = "established\nechoed and closed\n";
const HYBRID: &str = "MLKEM768-X25519";
const CLIENT_CA: &str = "--client-ca ca/root.pem";
/// The set-up whose server has the device's certificate beforehand, and that server's options.
const KEPT: &str = "pdk_client_kept";
const KEEPING: &str = "--client-ca ca/root.pem --client-certs devices";

/// Each set-up's name in the report, the server's algorithm, and whether the client has a key too.
const SET_UPS: [(&str, &str, bool); 5] = [
    ("pdk_client", "ML-KEM-512", false),
    ("pdk_client_mutual", "ML-KEM-512", true),
    (KEPT, "ML-KEM-512", true),
    ("pdk_client_768", "ML-KEM-768", false),
    ("pdk_client_hybrid", HYBRID, false),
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
    /// The heap's bytes up to the highest address in use, which includes the gaps.
    pub(super) heap: usize,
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
    let desk = Desk::new(folder)?;
    desk.issue("device", "ML-KEM-512", "client")?;
    fs::create_dir(folder.join("devices"))?;
    fs::copy(folder.join("device.pem"), folder.join("devices/device.pem"))?;

    let mut all = Vec::new();
    for (name, algorithm, client_key) in SET_UPS {
        let image = if algorithm == HYBRID { &hybrid } else { &plain };
        desk.issue(name, algorithm, "server")?;
        let (keys, options) = match client_key {
            true if name == KEPT => (desk.kept_device_keys(name, "device")?, KEEPING),
            true => (desk.device_keys(name, Some("device"))?, CLIENT_CA),
            false => (desk.device_keys(name, None)?, ""),
        };
        let (_server, port) = desk.serve(&[name], options)?;
        let console = qemu::run(image, &keys, port)?;
        ensure!(console == SUCCESS, "{name} in QEMU: {console}");

        let (keys, mut flash) = (fs::read(keys)?, image.flash.clone());
        flash.resize(keys::ADDRESS + keys::ROOM, 0xFF);
        flash[keys::ADDRESS..][..keys.len()].copy_from_slice(&keys);
        let program = Loaded::new(image, &flash)?;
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

        let heap_start = image.address("__sheap")?;
        all.push(Figures {
            name,
            algorithm,
            client_key,
            kept: name == KEPT,
            cycles: number(&measured, "cycles"),
            statics: heap_start - image.address("__sdata")?,
            heap: number(&measured, "highest_write") - heap_start,
            stack: number(&measured, "stack"),
            flash: image.flash_bytes + keys.len(),
        });
    }
    meets_wrong_keys(&plain, &desk)?;
    opens_stored_keys(&plain, &desk)?;
    meets_bad_servers(&hybrid, &desk)?;
    gnutls::gets_small_records(&desk)?;
    Ok(all)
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
        ("a key that needs a feature", "pdk_client_hybrid", None, &[old], "", "feature x25519"),
    ] {
        let (_server, port) = desk.serve(identities, options)?;
        expect(case, &qemu::run(image, &desk.device_keys(known, client)?, port)?, expected)?;
    }
    let (_server, port) = desk.serve(&[KEPT], CLIENT_CA)?;
    let console = qemu::run(image, &desk.kept_device_keys(KEPT, "device")?, port)?;
    expect("a certificate that is not kept", &console, "does not keep our certificate")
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
    page[b"kemtls-keys".len()] = keys::VERSION + 1;
    fs::write(&newer, &page)?;
    let replaced = desk.device_keys("stored", None);
    ensure!(replaced.is_err() && fs::read(&newer)? == page, "newer keys were replaced");
    let (_server, port) = desk.serve(&["stored"], "--client-ca root.pem")?;
    expect("stored keys", &qemu::run(image, &stored, port)?, SUCCESS)?;
    // That connection has left the certificate with the server.
    expect(
        "stored kept keys",
        &qemu::run(image, &samples.join("firmware/kept.bin"), port)?,
        SUCCESS,
    )?;
    expect("newer keys", &qemu::run(image, &newer, port)?, "for a newer program")?;
    Ok(fs::remove_file(newer)?)
}

/// Tries hostile answers on the hybrid set-up, which has the least heap to spare.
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
    // This server claims a key that it lacks, in fragments that must be joined on the heap.
    let claim = hello(&[7; 32], &[&[0xFF, 0x4B, 0, 0, 0, 51][..], &share].concat());
    let impostor = [records(&claim, 100), vec![23, 3, 3], field(&[7; 40])].concat();

    let keys = desk.device_keys("pdk_client_hybrid", None)?;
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
