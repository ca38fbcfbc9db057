//! `kemtls device keys`, and a device that uses them against `kemtls serve`.

use std::{fs, io, net::TcpStream, os::unix::fs::PermissionsExt, process::Command};

use embedded_io::{ErrorType, Read, Write};
use kemtls_micro::pdk::{Client, Config, Error};

use crate::kit::{Desk, Server};

struct Socket(Option<TcpStream>);

impl ErrorType for Socket {
    type Error = io::Error;
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        io::Read::read(self.0.as_mut().unwrap(), buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::Write::write(self.0.as_mut().unwrap(), bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Has the server send `data` to the device. Gives the number of dials, and what came.
fn fetch(
    config: &Config<'_>,
    server: &Server,
    data: &[u8],
) -> Result<(u8, Vec<u8>), Error<io::Error>> {
    let mut dials = 0;
    let mut client = Client::dial(config, None, Socket(None), getrandom::SysRng, |socket| {
        dials += 1;
        server.try_dial().map(|stream| socket.0 = Some(stream))
    })?;
    client.write_all(data).and_then(|()| client.close())?;
    let mut received = vec![0; data.len()];
    client.read_exact(&mut received).unwrap();
    Ok((dials, received))
}

fn keys(desk: &Desk, options: &str) -> Vec<u8> {
    desk.run(&format!("device keys {options} --out keys.bin --force"), b"").succeeded();
    fs::read(desk.path("keys.bin")).unwrap()
}

const CLIENT_CA: &str = "--client-ca ca/trust.pem";

/// The steps are those of docs/microcontrollers.md.
#[test]
fn a_device_follows_a_whole_rotation_and_then_refuses_the_old_key() {
    let desk = Desk::new();
    desk.issue("a", "ca --alg ML-KEM-512");
    ["b", "c"].iter().for_each(|name| desk.issue(name, "ca"));
    desk.issue("device", "ca --usage client");
    let own = "--name localhost --cert device.pem --key device.key";
    let factory = keys(&desk, &format!("--server-key a.pem --spare-key b.pem {own}"));
    let dials =
        |config: &Config<'_>, server| fetch(config, server, b"ping").map(|(dials, _)| dials);

    let (config, old) = (Config::from_keys(&factory).unwrap(), desk.serve("a", CLIENT_CA));
    assert_eq!((dials(&config, &old).unwrap(), config.uses_spare()), (1, false));
    let new = desk.serve("b", CLIENT_CA);
    assert_eq!((dials(&config, &new).unwrap(), config.uses_spare()), (3, true));

    let (update, stored) =
        (keys(&desk, "--server-key b.pem --spare-key c.pem"), config.remembered());
    let (one, page) = fetch(&config, &new, &update).unwrap();
    let updated =
        |page, memory| Config::from_keys(&factory).unwrap().server_keys_from(page, memory);
    desk.issue("large", "ca --alg ML-KEM-1024");
    let too_large = keys(&desk, "--server-key b.pem --spare-key large.pem");
    let memory = kemtls_micro::pdk::memory_size(kemtls_micro::pdk::KeyKind::Hybrid, 512);
    assert_eq!(updated(&too_large, memory).err(), Some(kemtls_micro::Error::KeysTooLarge));
    let config = updated(&page, memory).unwrap();
    config.restore(stored);
    assert_eq!((one, dials(&config, &new).unwrap(), config.uses_spare()), (1, 1, false));
    assert!(dials(&config, &old).is_err());
    let next = desk.serve("c", CLIENT_CA);
    assert_eq!((dials(&config, &next).unwrap(), config.uses_spare()), (3, true));
}

#[test]
fn keys_of_every_kind_name_a_certificate_that_the_server_was_given() {
    let desk = Desk::new();
    fs::create_dir(desk.path("devices")).unwrap();
    let kinds = ["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024", "MLKEM768-X25519"];
    for kind in kinds {
        desk.issue(kind, &format!("ca --alg {kind} --usage both"));
        desk.write(&format!("devices/{kind}.pem"), desk.read(&format!("{kind}.pem")));
    }
    let server = desk.serve(&kinds.join(" "), &format!("{CLIENT_CA} --client-certs devices"));
    for (theirs, ours) in kinds.iter().zip(kinds.iter().rev()) {
        let options =
            format!("--server-key {theirs}.pem --cert {ours}.pem --key {ours}.key --kept");
        let bytes = keys(&desk, &options);
        let config = Config::from_keys(&bytes).unwrap();
        assert_eq!((config.remembered()[1], fetch(&config, &server, b"a").unwrap().0), (1, 1));
    }
    assert_eq!(fs::metadata(desk.path("keys.bin")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_keys_of_each_release_still_connect() {
    let (desk, samples) = (Desk::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/v1"));
    let sample = |name: &str| fs::read(format!("{samples}/{name}")).unwrap();
    for name in ["stored.pem", "stored.key"] {
        desk.write(name, sample(&format!("firmware/{name}")));
    }
    desk.write("root.pem", [sample("ca-2/root.pem"), sample("handshakes/root.pem")].concat());
    let server = desk.serve("stored", "--client-ca root.pem");
    // The second has that key as its spare, and names its certificate first.
    for (name, expected) in [("firmware/keys.bin", 1), ("firmware/keys-2.bin", 3)] {
        let bytes = sample(name);
        assert_eq!(fetch(&Config::from_keys(&bytes).unwrap(), &server, b"a").unwrap().0, expected);
    }
}

#[test]
fn the_c_array_compiles_to_the_same_bytes() {
    let desk = Desk::new();
    let bytes = keys(&desk, "--server-key kem.pem");
    let outcome = desk.run("device keys --server-key kem.pem --out keys.h --symbol pins", b"");
    let memory = Config::from_keys(&bytes).unwrap().memory_size_on_32_bits();
    assert!(String::from_utf8_lossy(outcome.succeeded()).contains(&format!(" {memory} bytes")));
    let body = format!("return !fwrite(pins, pins_len, 1, stdout) || PINS_MEMORY != {memory};");
    desk.write(
        "main.c",
        format!("#include <stdio.h>\n#include \"keys.h\"\nint main(void) {{ {body} }}"),
    );
    let mut compiler = Command::new("cc");
    compiler.args(["-Wall", "-Werror", "main.c", "-o", "main"]).current_dir(desk.path(""));
    assert!(compiler.status().unwrap().success());
    let output = Command::new(desk.path("main")).output().unwrap();
    assert!(output.status.success() && output.stdout == bytes);
}

#[test]
fn keys_that_cannot_work_are_refused_with_the_cause_and_nothing_is_replaced() {
    let desk = Desk::new();
    desk.issue("signer", "ca --alg ML-DSA-44 --usage both");
    desk.issue("hqc", "ca --alg P256-HQC-1");
    desk.issue("device", "ca --usage client");
    desk.issue("server", "ca --usage server");
    desk.write("kem.pub", desk.run("key public kem.pem", b"").succeeded());
    let before = keys(&desk, "--server-key kem.pub");
    for (options, status, words) in [
        ("signer.pem", 1, "signer.pem holds a signing key of ML-DSA-44"),
        ("kem.pem --spare-key hqc.pem", 1, "hqc.pem holds a key of P256-HQC-1"),
        ("kem.pem --spare-key kem.pub", 1, "the spare key is the server's key itself"),
        ("device.pem", 1, "device.pem is not for a server"),
        ("kem.pem --name other.test", 1, "and not for other.test"),
        ("kem.pem --cert signer.pem --key signer.key", 1, "a signing key"),
        ("kem.pem --cert device.pem --key kem.key", 1, "does not belong to device.pem"),
        ("kem.pem --cert server.pem --key server.key", 1, "server.pem is not for a client"),
        ("kem.pem --symbol a;b", 2, "a C name"),
        ("keys.bin", 2, "keys.bin is an input"),
    ] {
        let line = format!("device keys --out keys.bin --force --server-key {options}");
        desk.run(&line, b"").failed(status, words);
    }
    desk.run("device keys --server-key kem.pem --out keys.bin", b"").failed(1, "--force");
    assert_eq!(fs::read(desk.path("keys.bin")).unwrap(), before);
    desk.write("keys.bin", b"kemtls-keys\x03");
    desk.run("device keys --server-key kem.pem --out keys.bin --force", b"")
        .failed(1, "newer release");
}

#[test]
fn force_replaces_a_c_array_unless_it_is_of_a_newer_release() {
    let (desk, line) = (Desk::new(), "device keys --server-key kem.pem --out keys.c --force");
    for _ in 0..2 {
        desk.run(line, b"").succeeded();
    }
    // The version follows the last letter of `kemtls-keys`.
    let newer = desk.read("keys.c").replacen("0x73, 0x02,", "0x73, 0x03,", 1);
    desk.write("keys.c", &newer);
    desk.run(line, b"").failed(1, "newer release");
    assert_eq!(desk.read("keys.c"), newer);
}

#[test]
fn an_expired_certificate_is_refused_on_either_side() {
    let desk = Desk::alterable();
    for (name, options) in
        [("kem", "old.pem"), ("client", "kem.pem --cert old.pem --key client.key")]
    {
        desk.write("old.pem", desk.redated(&format!("{name}.pem"), "ca/issuer.key", [-200, -100]));
        let line = format!("device keys --out keys.bin --server-key {options}");
        desk.run(&line, b"").failed(1, "old.pem expired at");
    }
}

#[test]
fn a_spare_whose_certificate_has_expired_gives_the_same_keys() {
    let desk = Desk::alterable();
    desk.issue("next", "ca");
    desk.write("old.pem", desk.redated("next.pem", "ca/issuer.key", [-200, -100]));
    let with = |spare| keys(&desk, &format!("--server-key kem.pem --spare-key {spare}"));
    assert_eq!(with("old.pem"), with("next.pem"));
}
