//! The HTTP server for a scraper and a health check. It answers one request on each connection.

use std::{convert::Infallible, future::ready, io, sync::Arc, time::Duration};

use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    header::{ALLOW, CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use kemtls::tokio::{Admission, WhenFull};
use serde_json::Value;
use tokio::time::timeout;

use super::{Page, health, metrics};
use crate::{
    net::{Endpoint, Listener, Socket},
    service::{Frontend, Shared},
};

/// The most connections at a time. A further one displaces the oldest.
const MAX_CLIENTS: usize = 16;
/// The most bytes in the head of a request.
const MAX_REQUEST: usize = 16 * 1024;
/// How long a connection may last.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A service that has a health and metrics. Neither call may wait.
pub trait Monitored: Send + Sync + 'static {
    /// Whether a balancer should send it connections, and the details.
    fn health(&self) -> (bool, Value);

    /// Writes its metrics.
    fn metrics(&self, page: &mut Page);
}

struct Proxy(Arc<Shared>, Arc<[Arc<Frontend>]>);

impl Monitored for Proxy {
    fn health(&self) -> (bool, Value) {
        health::check(&self.0, &self.1)
    }

    fn metrics(&self, page: &mut Page) {
        metrics::render(&self.0, &self.1, page);
    }
}

/// Answers `/health` and `/metrics` for another service than the proxy, for as long as the runtime
/// lasts. Gives the address that it took.
pub async fn serve_monitor(endpoint: &Endpoint, service: impl Monitored) -> io::Result<String> {
    let listener = Listener::bind(endpoint).await?;
    let address = listener.address().into();
    tokio::spawn(accept(listener, Arc::new(service)));
    Ok(address)
}

pub(crate) async fn monitor(
    listener: Listener,
    shared: Arc<Shared>,
    frontends: Arc<[Arc<Frontend>]>,
) {
    accept(listener, Arc::new(Proxy(shared, frontends))).await;
}

async fn accept(listener: Listener, service: Arc<dyn Monitored>) {
    let admission = Admission::new().max_connections(MAX_CLIENTS, WhenFull::EndOldestHandshake);
    loop {
        // The other listeners report a lack of descriptors.
        let (socket, _) = admission.accept(|| listener.accept(), drop).await;
        let Ok(mut permit) = admission.admit(None) else { continue };
        let service = service.clone();
        // The whole exchange counts as a handshake, so that any connection can be displaced.
        tokio::spawn(
            async move { permit.handshake(timeout(TIMEOUT, answer(socket, &*service))).await },
        );
        tokio::task::yield_now().await;
    }
}

async fn answer(socket: Socket, monitored: &dyn Monitored) {
    let service = service_fn(|request| ready(Ok::<_, Infallible>(respond(&request, monitored))));
    let mut server = http1::Builder::new();
    // A check by `nc` ends its direction as soon as it has sent its request.
    server.half_close(true).keep_alive(false).max_buf_size(MAX_REQUEST).title_case_headers(true);
    // hyper itself answers a request that it refuses, and a client that has left needs nothing.
    let _ = server.serve_connection(TokioIo::new(socket.clone()), service).await;
    socket.linger().await;
}

fn respond(request: &Request<Incoming>, monitored: &dyn Monitored) -> Response<String> {
    let (status, kind, body) = match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            (StatusCode::METHOD_NOT_ALLOWED, "text/plain", String::new())
        }
        "/metrics" => {
            let mut page = Page::default();
            monitored.metrics(&mut page);
            (StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", page.text)
        }
        "/health" | "/healthz" => {
            let (is_healthy, details) = monitored.health();
            let status = if is_healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
            (status, "application/json", format!("{details:#}\n"))
        }
        _ => (StatusCode::NOT_FOUND, "text/plain", "there are /metrics and /health\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}
