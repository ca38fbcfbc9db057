//! Just enough HTTP for a scraper and a health check: one request for each connection.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    time::{sleep, timeout},
};

use super::{health, metrics};
use crate::{
    gate::Gate,
    net::{Listener, Socket},
    service::{Front, Shared},
};

/// Past this many, the oldest gives way.
const MAX_CLIENTS: usize = 16;
const MAX_REQUEST: u64 = 16 * 1024;
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) async fn monitor(listener: Listener, shared: Arc<Shared>, fronts: Arc<[Arc<Front>]>) {
    let gate = Gate::new(MAX_CLIENTS);
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Some(mut pass) = gate.admit(true) else { continue };
        let (shared, fronts) = (shared.clone(), fronts.clone());
        tokio::spawn(async move {
            pass.settle(timeout(PATIENCE, answer(socket, &shared, &fronts))).await;
        });
        tokio::task::yield_now().await;
    }
}

/// A request's method, and its path without the query. Either is empty if it is missing.
pub(crate) async fn read_request(client: impl AsyncRead + Unpin) -> io::Result<(String, String)> {
    let mut request = BufReader::new(client.take(MAX_REQUEST)).lines();
    let first = request.next_line().await?.unwrap_or_default();
    while request.next_line().await?.is_some_and(|header| !header.is_empty()) {}

    let mut words = first.split(' ');
    let (method, path) = (words.next(), words.next().and_then(|target| target.split('?').next()));
    Ok((method.unwrap_or_default().into(), path.unwrap_or_default().into()))
}

async fn answer(mut socket: Socket, shared: &Shared, fronts: &[Arc<Front>]) -> io::Result<()> {
    let (method, path) = read_request(&mut socket).await?;
    let (status, kind, body) = match (method.as_str(), path.as_str()) {
        ("GET" | "HEAD", "/metrics") => {
            ("200 OK", "text/plain; version=0.0.4; charset=utf-8", metrics::render(shared, fronts))
        }
        ("GET" | "HEAD", "/health" | "/healthz") => {
            let (is_well, details) = health::check(shared, fronts);
            let status = if is_well { "200 OK" } else { "503 Service Unavailable" };
            (status, "application/json", format!("{details:#}\n"))
        }
        ("GET" | "HEAD", _) => {
            ("404 Not Found", "text/plain", "there are /metrics and /health\n".into())
        }
        _ => ("405 Method Not Allowed", "text/plain", String::new()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
         Connection: close\r\n\r\n{}",
        body.len(),
        if method == "HEAD" { "" } else { &body },
    );
    socket.write_all(response.as_bytes()).await?;
    socket.linger().await;
    Ok(())
}
