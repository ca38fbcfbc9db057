//! The limits on what a peer sends in a handshake.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener},
    thread,
};

use anyhow::{Result, ensure};
use kemtls_pki::Chain;

use super::{
    certificates::Issuer,
    desk::{Desk, MIB, Server, show},
};

/// The flags that give a server its certificate and key.
pub(super) const OWN: &str = "--cert server.pem --key server.key";

/// With this flag, a trial of a size does not end in a timeout on a slow machine.
pub(super) const LONG_TIMEOUT: &str = "--handshake-timeout 5m";

const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;

/// The most that a message's header can announce.
const LONGEST: usize = (1 << 24) - 1;

pub(super) fn run(desk: &Desk) -> Result<()> {
    let limit = 128 << 10;
    let mut server = desk.echo(&format!("{OWN} {LONG_TIMEOUT}"))?;
    let send = |server: &Server, announced, sent| {
        let mut socket = server.dial()?;
        // After a refusal, the rest may meet a closed socket.
        let _ = socket.write_all(&records(CLIENT_HELLO, announced, sent));
        anyhow::Ok(socket)
    };
    // A message of zeros is malformed, so that complaint shows that the server read all of it.
    let _whole = send(&server, limit, limit)?;
    server.logs("malformed", 1)?;
    for size in [limit + 1, LONGEST] {
        let _open = send(&server, size, 0)?;
        server
            .logs(&format!("{size} bytes; the limit is {limit} (set by --max-message-size)"), 1)?;
    }
    show(&format!("serve: {limit} bytes read; one more, and 16 MiB, refused"), server.cost()?);

    let mut server = desk.echo(&format!("{OWN} {LONG_TIMEOUT} --max-message-size 16MiB"))?;
    let _whole = send(&server, limit + 1, limit + 1)?;
    server.logs("malformed", 1)?;
    let sockets = (0..200).map(|_| send(&server, LONGEST, 100)).collect::<Result<Vec<_>>>()?;
    desk.ok(&format!("connect {} --ca ca/root.pem {LONG_TIMEOUT}", server.address))?;
    for mut socket in sockets {
        socket.shutdown(Shutdown::Write)?;
        let _ = socket.read_to_end(&mut Vec::new());
    }
    let cost = server.cost()?;
    ensure!(cost.memory < 100 * MIB, "announcements took {} bytes of memory", cost.memory);
    show("serve, set to 16 MiB: 200 peers announce that, and send 100 bytes", cost);

    for size in [limit + 1, LONGEST] {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let line = format!("connect {} --ca ca/root.pem {LONG_TIMEOUT}", listener.local_addr()?);
        thread::spawn(move || {
            let mut socket = listener.accept()?.0;
            socket.write_all(&records(SERVER_HELLO, size, 0))?;
            io::copy(&mut socket, &mut io::sink())
        });
        let words = format!("{size} bytes; the limit is {limit} (set by --max-message-size)");
        show(&format!("connect: {size} bytes, refused"), desk.refuses(&line, &[&words])?);
    }
    Ok(())
}

/// Tries the limit on a Certificate message, with a real McEliece chain that one more certificate
/// pads to each size.
pub(super) fn certificates(desk: &Desk) -> Result<()> {
    let limit = 2 * MIB;
    desk.ok("ca issue ca --name 127.0.0.1 --alg P521-McEliece6688128 --out large")?;
    let (chain, issuer) = (Chain::load(desk.path("large.pem"))?, Issuer::new()?);
    let sound: Vec<_> = chain.certificates().collect();
    // The message has 4 bytes of its own, and each entry 5.
    let taken = 4 + sound.iter().map(|der| der.len() + 5).sum::<usize>() + 5;
    for size in [limit, limit + 1, 15 * MIB] {
        desk.write("large.der", [sound.concat(), issuer.padding(size - taken)?].concat())?;
        let server = desk.echo(&format!("--cert large.der --key large.key {LONG_TIMEOUT}"))?;
        let line =
            format!("connect {} --ca ca/root.pem --require kemtls {LONG_TIMEOUT}", server.address);
        if size == limit {
            show(&format!("connect: {size} bytes, taken"), desk.ok(&line)?);
            continue;
        }
        let words = format!("{size} bytes; the limit is {limit} (set by --max-certificate-size)");
        show(&format!("connect: {size} bytes, refused"), desk.refuses(&line, &[&words])?);
        let raised = format!("{line} --max-certificate-size {size}");
        show("  with --max-certificate-size, taken", desk.ok(&raised)?);
    }
    Ok(())
}

/// Each chain starts with the longest path that can be validated.
pub(super) fn chains(desk: &Desk) -> Result<()> {
    let issuer = Issuer::new()?;
    desk.ok("ca issue ca --name 127.0.0.1 --alg Ed25519 --out signer")?;
    let files = format!("--cert chain.pem --key chain.key {LONG_TIMEOUT}");
    for length in [8, 9, 300] {
        issuer.chain(desk, length)?;
        let raised = format!("--max-chain {length}");
        let lenient = desk.echo(&format!("{files} {raised} --client-ca chain-root.pem"))?;
        let both_ways = format!("connect {} --ca chain-root.pem {files} {raised}", lenient.address);
        show(&format!("{length} each way, with {raised}, taken"), desk.ok(&both_ways)?);

        let sender = desk.echo(&format!("{files} {raised}"))?;
        let verify = "verify chain.pem --ca chain-root.pem";
        let connect = format!("connect {} --ca chain-root.pem {LONG_TIMEOUT}", sender.address);
        let size = format!("{length} certificates");
        let words = [&size, "the limit is 8 (set by --max-chain)"];
        for (name, line) in [("verify", verify), ("connect", &connect)] {
            match length {
                8 => show(&format!("  {name}, taken"), desk.ok(line)?),
                _ => show(&format!("  {name}, refused"), desk.refuses(line, &words)?),
            }
        }
        if length > 8 {
            let own = "--cert signer.pem --key signer.key";
            let mut strict =
                desk.echo(&format!("{own} {LONG_TIMEOUT} --client-ca chain-root.pem"))?;
            let line = format!("connect {} --ca ca/root.pem {files} {raised}", strict.address);
            desk.refuses(&line, &[])?;
            strict.logs(&words.join("; "), 1)?;
            show("  serve, refused", strict.cost()?);
        }
    }
    Ok(())
}

/// Plaintext records with the first `sent` bytes of a handshake message of `announced` bytes.
fn records(kind: u8, announced: usize, sent: usize) -> Vec<u8> {
    let message = [&[kind], &(announced as u32).to_be_bytes()[1..], &vec![0; sent]].concat();
    let record = |part: &[u8]| [&[22, 3, 3], &(part.len() as u16).to_be_bytes()[..], part].concat();
    message.chunks(1 << 14).flat_map(record).collect()
}
