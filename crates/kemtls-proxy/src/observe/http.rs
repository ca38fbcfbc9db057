//! Just enough HTTP for a scraper and a health check: one request for each connection.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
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

async fn answer(mut socket: Socket, shared: &Shared, fronts: &[Arc<Front>]) -> io::Result<()> {
    let mut request = BufReader::new((&mut socket).take(MAX_REQUEST)).lines();
    let first = request.next_line().await?.unwrap_or_default();
    while request.next_line().await?.is_some_and(|header| !header.is_empty()) {}

    let mut words = first.split(' ');
    let (method, path) = (words.next(), words.next().and_then(|target| target.split('?').next()));
    let (status, kind, body) = match (method, path) {
        (Some("GET" | "HEAD"), Some("/metrics")) => {
            ("200 OK", "text/plain; version=0.0.4; charset=utf-8", metrics::render(shared, fronts))
        }
        (Some("GET" | "HEAD"), Some("/health" | "/healthz")) => {
            let (is_well, details) = health::check(shared, fronts);
            let status = if is_well { "200 OK" } else { "503 Service Unavailable" };
            (status, "application/json", format!("{details:#}\n"))
        }
        (Some("GET" | "HEAD"), _) => {
            ("404 Not Found", "text/plain", "there are /metrics and /health\n".into())
        }
        _ => ("405 Method Not Allowed", "text/plain", String::new()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
         Connection: close\r\n\r\n{}",
        body.len(),
        if method == Some("HEAD") { "" } else { &body },
    );
    socket.write_all(response.as_bytes()).await?;
    socket.linger().await;
    Ok(())
}
