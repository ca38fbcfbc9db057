//! The limit on the body of an ACME request.

use std::io::{BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, ensure};
use kemtls::{ClientConfig, blocking::Stream};

use super::desk::{Desk, MIB, Server, show};

const LIMIT: usize = 8 * MIB;

pub(super) fn run(desk: &Desk) -> Result<()> {
    let client = desk.client()?.build()?;
    let line = "acme serve ca --allow a.test --request-timeout 5m";
    let server = desk.serve(line)?;
    let post = |server: &Server, announced: usize, sent: usize| {
        let mut stream = begin(server, &client, &format!("Content-Length: {announced}"))?;
        stream.write_all(&vec![b' '; sent])?;
        anyhow::Ok(stream)
    };
    let limit = format!("bytes, and the limit is {LIMIT} (set by --max-body-size)");
    expect(post(&server, LIMIT, LIMIT)?, 400, "expected a JWS")?;
    for size in [LIMIT + 1, 10_000_000_000] {
        expect(post(&server, size, 0)?, 413, &format!("has {size} {limit}"))?;
    }
    let mut chunked = begin(&server, &client, "Transfer-Encoding: chunked")?;
    chunked.write_all(format!("{:x}\r\n", 1u64 << 40).as_bytes())?;
    chunked.write_all(&vec![b' '; LIMIT + MIB])?;
    expect(chunked, 413, &limit)?;
    show(&format!("{LIMIT} bytes read; one more, 10 GB and 1 TiB, refused"), server.cost()?);

    let server = desk.serve(line)?;
    let silent = (0..100).map(|_| post(&server, LIMIT, 100)).collect::<Result<Vec<_>>>()?;
    get(&server, &client, "/directory")?;
    show("100 peers announce 8 MiB, and send 100 bytes", server.cost()?);
    // Together these bodies would exceed the cap on the server's memory.
    let stalled = (0..40).map(|_| post(&server, LIMIT, LIMIT - 1)).collect::<Result<Vec<_>>>()?;
    get(&server, &client, "/directory")?;
    show("  and 40 more send all but the last byte", server.cost()?);
    drop((silent, stalled));

    let server = desk.serve(&format!("{line} --max-body-size {}", LIMIT + 1))?;
    expect(post(&server, LIMIT + 1, LIMIT + 1)?, 400, "expected a JWS")?;
    show("with --max-body-size, one more is read", server.cost()?);
    Ok(())
}

pub(super) fn get(server: &Server, client: &ClientConfig, path: &str) -> Result<()> {
    let mut stream = server.connect(client)?;
    stream
        .write_all(format!("GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", server.address).as_bytes())?;
    expect(stream, 200, "")
}

fn begin(server: &Server, client: &ClientConfig, length: &str) -> Result<Stream> {
    let mut stream = server.connect(client)?;
    let host = &server.address;
    let fields = format!("Host: {host}\r\nContent-Type: application/jose+json\r\n{length}");
    stream.write_all(format!("POST /new-order HTTP/1.1\r\n{fields}\r\n\r\n").as_bytes())?;
    Ok(stream)
}

fn expect(stream: Stream, status: u16, words: &str) -> Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let len = head.iter().find_map(|line| line.strip_prefix("Content-Length: "));
    let mut body = vec![0; len.context("the server gave no answer")?.parse()?];
    reader.read_exact(&mut body)?;
    let body = String::from_utf8_lossy(&body);
    let is_expected = head[0].starts_with(&format!("HTTP/1.1 {status} ")) && body.contains(words);
    ensure!(is_expected, "expected {status} and {words:?}, but got {}: {body}", head[0]);
    Ok(())
}
