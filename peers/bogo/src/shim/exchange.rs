//! One connection: the handshake, and then the runner's data, answered with each bit turned.

use std::io::{Read, Write};

use anyhow::Result;
use kemtls::{Alert, Error, blocking::Stream};

use super::{checks, config::Shared, flags::Flags, socket::Socket};

const DECOMPRESSION_FAILURE: Alert = Alert(30);
const GREETING: &[u8] = b"hello";

pub(super) fn run(flags: &Flags, shared: &mut Shared, socket: Socket) -> Result<()> {
    let mut stream = if flags.has("-server") {
        Stream::accept(&shared.server(flags)?, socket)?
    } else {
        let (config, name) = shared.client(flags)?;
        Stream::client(&config, &name, socket)?
    };
    checks::negotiated(flags, stream.negotiated())?;
    checks::peer(flags, stream.negotiated(), stream.peer())?;
    export(flags, shared, &mut stream)?;

    if flags.has("-send-alert") {
        return Ok(stream.abort(DECOMPRESSION_FAILURE)?);
    }
    if flags.has("-read-with-unfinished-write") {
        stream.transport().stall_writes();
        stream.write_all(GREETING)?;
    } else if flags.has("-shim-writes-first") {
        stream.write_all(GREETING)?;
    }
    let ending = if flags.has("-shim-shuts-down") {
        stream.close().and_then(|()| std::io::copy(&mut stream, &mut std::io::sink()).map(drop))
    } else {
        answer(flags, &mut stream)?.and_then(|()| stream.close())
    };
    // Unless it says otherwise, the runner may hang up as it likes.
    match ending.map_err(Error::from) {
        Err(Error::Truncated { .. } | Error::Io(_)) if !flags.has("-check-close-notify") => Ok(()),
        ending => Ok(ending?),
    }
}

fn export(flags: &Flags, shared: &Shared, stream: &mut Stream<Socket>) -> Result<()> {
    if let Some(len) = flags.number("-export-keying-material")? {
        let [label, context] = ["-export-label", "-export-context"]
            .map(|flag| flags.text(flag).unwrap_or_default().as_bytes());
        let context = if flags.has("-use-export-context") { context } else { &[] };
        let mut material = vec![0; len];
        stream.connection().export(label, context, &mut material)?;
        stream.write_all(&material)?;
    }
    if flags.has("-export-traffic-secrets") {
        let client = shared.secret("CLIENT_TRAFFIC_SECRET_0")?;
        let server = shared.secret("SERVER_TRAFFIC_SECRET_0")?;
        let len = u16::try_from(client.len())?.to_le_bytes();
        let read_then_write =
            if flags.has("-server") { [client, server] } else { [server, client] };
        stream.write_all(&[&len[..], &read_then_write.concat()].concat())?;
    }
    Ok(())
}

/// Gives the way in which the runner's direction ended.
fn answer(flags: &Flags, stream: &mut Stream<Socket>) -> Result<std::io::Result<()>> {
    let mut buffer = vec![0; flags.number("-read-size")?.unwrap_or(16_384)];
    loop {
        let data = match stream.read(&mut buffer) {
            Ok(len @ 1..) => &mut buffer[..len],
            ending => return Ok(ending.map(drop)),
        };
        data.iter_mut().for_each(|byte| *byte = !*byte);
        if flags.has("-key-update") {
            stream.update_keys()?;
        }
        stream.write_all(data)?;
    }
}
