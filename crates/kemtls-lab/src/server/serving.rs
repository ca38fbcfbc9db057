//! A lab server's connections. Each is either a question in JSON or TLS with HTTP inside.

use std::{convert::Infallible, future::poll_fn, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use http_body_util::Full;
use hyper::{Response, StatusCode, body::Bytes, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::{
    control::{Credentials, Question, Request, VERSION},
    registry::Registry,
    settings::SERVER_TIMEOUT,
};
use crate::{clock, failure::without_panic, link::sys};

/// Answered with the handshake's CPU time in nanoseconds and the initial window, in a line.
pub(crate) const TIMING_PATH: &str = "/timing";
/// `/N` is answered with N bytes, up to this many.
pub(crate) const MAX_ANSWER: usize = 16 << 20;
const MAX_CONNECTIONS: usize = 20_000;
const HANDSHAKE_RECORD: u8 = 22;

pub(super) async fn accept(listener: TcpListener, registry: Arc<Registry>) {
    // Zeroed pages that are only read take no memory.
    let (permits, zeros) =
        (Arc::new(Semaphore::new(MAX_CONNECTIONS)), Bytes::from(vec![0; MAX_ANSWER]));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of descriptors, most likely, until a connection ends.
            sleep(Duration::from_millis(10)).await;
            continue;
        };
        let (registry, zeros) = (registry.clone(), zeros.clone());
        // It is the client that reports a failure.
        tokio::spawn(async move { (serve(socket, registry, zeros).await.is_ok(), permit) });
    }
}

async fn serve(socket: TcpStream, registry: Arc<Registry>, zeros: Bytes) -> Result<()> {
    let window = sys::tcp_info(&socket)?.window;
    let Some(name) = timeout(SERVER_TIMEOUT, name_asked(&socket)).await?? else {
        return timeout(SERVER_TIMEOUT, control(socket, registry)).await?;
    };
    let config = registry.config(&name).context("no such set-up")?;
    let (stream, cpu) = metered(kemtls::tokio::Stream::accept(&config, socket)).await;
    let service = service_fn(|request| {
        let body = match request.uri().path() {
            TIMING_PATH => Some(format!("{} {window}\n", cpu.as_nanos()).into()),
            path => {
                let len = path.trim_start_matches('/').parse().ok();
                len.filter(|len| *len <= MAX_ANSWER).map(|len: usize| zeros.slice(..len))
            }
        };
        let status = if body.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND };
        let mut response = Response::new(Full::new(body.unwrap_or_default()));
        *response.status_mut() = status;
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(SERVER_TIMEOUT).auto_date_header(false);
    Ok(http.serve_connection(TokioIo::new(stream?), service).await?)
}

/// With the CPU time that the future took, on whichever threads.
async fn metered<F: Future>(future: F) -> (F::Output, Duration) {
    let (mut future, mut cpu) = (pin!(future), Duration::ZERO);
    poll_fn(|context| {
        let before = clock::thread_cpu();
        let poll = future.as_mut().poll(context);
        cpu += clock::thread_cpu().saturating_sub(before);
        poll.map(|output| (output, cpu))
    })
    .await
}

/// The server name in a ClientHello, which stays unread; `None` if this is not TLS.
async fn name_asked(socket: &TcpStream) -> Result<Option<Vec<u8>>> {
    let mut start = [0; 256];
    // Our clients put the name in their first packet, so one look is enough unless it was split.
    for _ in 0..100 {
        let len = socket.peek(&mut start).await?;
        let seen = start.get(..len).unwrap_or_default();
        if seen.first() != Some(&HANDSHAKE_RECORD) {
            return Ok(None);
        } else if let Some(name) = server_name(seen) {
            return Ok(Some(name.into()));
        }
        ensure!(len < start.len(), "no server name");
        sleep(Duration::from_millis(50)).await;
    }
    anyhow::bail!("the ClientHello was cut short")
}

pub(super) fn server_name(mut hello: &[u8]) -> Option<&[u8]> {
    fn field<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
        let len =
            bytes.split_off(..width)?.iter().fold(0, |len, byte| len << 8 | usize::from(*byte));
        bytes.split_off(..len)
    }
    // Two headers, the version and the random; the session id, the suites and the compression.
    hello.split_off(..5 + 4 + 2 + 32)?;
    [1, 2, 1].into_iter().try_for_each(|width| field(&mut hello, width).map(drop))?;
    hello.split_off(..2)?;
    loop {
        if let ([0, 0], names) = (hello.split_off(..2)?, field(&mut hello, 2)?) {
            return names.get(2 + 1 + 2..);
        }
    }
}

async fn control(mut socket: TcpStream, registry: Arc<Registry>) -> Result<()> {
    let mut line = Vec::new();
    BufReader::new((&mut socket).take(16 << 10)).read_until(b'\n', &mut line).await?;
    let reply =
        tokio::task::spawn_blocking(move || without_panic(|| answer(&line, &registry))).await?;
    let reply = reply.map_err(|error| format!("{error:#}"));
    Ok(socket.write_all((serde_json::to_string(&reply)? + "\n").as_bytes()).await?)
}

pub(super) fn question(line: &[u8]) -> Result<Question> {
    let Request { kemtls_lab, question } =
        serde_json::from_slice(line).context("this is a server for kemtls-lab")?;
    ensure!(
        kemtls_lab == VERSION,
        "it speaks version {VERSION}, and the client {kemtls_lab}; use one kemtls-lab on both ends"
    );
    Ok(serde_json::from_value(question)?)
}

fn answer(line: &[u8], registry: &Registry) -> Result<Credentials> {
    let Question::Prepare(setup) = question(line)?;
    registry.prepare(setup.resolve(registry.table())?)
}
