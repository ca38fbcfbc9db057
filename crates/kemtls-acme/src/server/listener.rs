//! From connections to whole requests, within the limits.

use std::{convert::Infallible, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use http_body_util::BodyExt;
use hyper::{
    Method, Request, StatusCode,
    body::{Body, Incoming},
    http::uri::Authority,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use kemtls::{
    Error, Setting,
    tokio::{Acceptor, Socket, Stream, WhenFull},
};
use tokio::{
    net::TcpListener,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{
    Monitor, State, blocking, body_memory, problem::Problem, reply::Reply, request::Call,
    routes::Route,
};
use crate::{http, text, time};

/// Even a busy connection ends, so that none keeps its permit for ever.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(300);
const MAX_HEAD_LEN: usize = 64 << 10;

/// An acceptor under the CA's limits, which logs each connection that it loses.
pub(super) fn acceptor(listener: TcpListener, state: &Arc<State>) -> Acceptor {
    let (current, logger) = (state.clone(), state.clone());
    Acceptor::with_current(listener, move || current.https.config())
        .max_connections(state.settings.limits.max_connections, WhenFull::ShareByAddress)
        // The limit on connections covers the handshakes too.
        .max_handshakes(usize::MAX)
        .on_error(move |client, error| log_failure(&logger, client, &error))
}

pub(super) async fn accept(acceptor: &mut Acceptor, state: &Arc<State>) -> Infallible {
    let mut budgets = body_memory::ByAddress::default();
    loop {
        let (mut stream, client) = acceptor.accept().await;
        // hyper may leave the socket alone while a request waits, so the task watches the permit.
        let Some(mut permit) = stream.get_mut().take_permit() else { continue };
        let (state, share) = (state.clone(), budgets.of(client.ip(), &state.settings.limits));
        tokio::spawn(async move {
            tokio::select! {
                () = serve(&state, stream, client, &share) => {}
                why = permit.evicted() => log_failure(&state, Some(client), &Error::Shed(why)),
            }
        });
    }
}

fn log_failure(state: &State, client: Option<SocketAddr>, error: &Error) {
    let text = text::with_flag(error, error.setting().map(Setting::name));
    match (client, error) {
        (None, _) => state.log(format_args!("warning: cannot accept a connection: {text}")),
        (Some(client), Error::Shed(_)) => state.log(format_args!("{client}: {text}")),
        (Some(client), _) => state.log(format_args!("{client}: TLS: {text}")),
    }
}

async fn serve(
    state: &Arc<State>,
    stream: Stream<Socket>,
    client: SocketAddr,
    share: &Arc<Semaphore>,
) {
    // hyper adds this limit to the clock unchecked, so a huge one would overflow.
    let head_timeout =
        state.settings.limits.request_timeout.min(Duration::from_secs(time::DAY as u64));
    let service = service_fn(|request| async move {
        Ok::<_, Infallible>(answer(state, request, client, share).await.0)
    });
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(head_timeout)
        .max_buf_size(MAX_HEAD_LEN)
        .title_case_headers(true);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    if timeout(CONNECTION_LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(head_timeout.saturating_mul(2), connection).await;
    }
}

async fn answer(
    state: &Arc<State>,
    request: Request<Incoming>,
    client: SocketAddr,
    share: &Arc<Semaphore>,
) -> Reply {
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    // A balancer checks each replica by its address, and must not wait behind other requests.
    if path == "/health" && [Method::GET, Method::HEAD].contains(&method) {
        let health = Monitor(state.clone()).health();
        let status =
            if health.is_serving { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        return Reply::json(&health.to_json()).status(status);
    }
    let wants_nonce = method == Method::POST || Route::parse(&path) == Some(Route::NewNonce);
    let base = base(state, &request);
    let index =
        base.as_ref().ok().filter(|_| path != "/directory").map(|base| format!("{base}/directory"));
    let outcome = async { handle(state, request, base?, client, share).await }.await;
    let result = outcome.as_ref().map_or_else(Problem::kind, |_| "ok");
    state.observations.count(|all| *all.requests.entry(result).or_default() += 1);
    let mut reply = outcome.unwrap_or_else(|problem| {
        state.log(format_args!("{client}: {method} {path}: {}", problem.for_log()));
        problem.into_reply()
    });
    if wants_nonce && let Ok(nonce) = state.nonces.issue(time::now()) {
        reply = reply.header("replay-nonce", nonce).header("cache-control", "no-store");
    }
    let reply = index.iter().fold(reply, |reply, index| reply.link(index, "index"));
    reply.header("access-control-allow-origin", "*")
}

/// What this request's URLs begin with.
fn base(state: &State, request: &Request<Incoming>) -> Result<String, Problem> {
    let host = http::header(request.headers(), "host").filter(|host| !host.contains('@'));
    let host = host.and_then(|host| host.parse::<Authority>().ok());
    // A port that is no number would otherwise pass for none.
    let host = host.filter(|host| host.port_u16().is_some() || host.as_str() == host.host());
    let host = host.ok_or_else(|| Problem::malformed("the request needs a Host header"))?;
    if !state.https.answers_to(host.host(), host.port_u16()) {
        let detail = format!("this CA is not called {host} (set by --hostname)");
        return Err(Problem::malformed(detail).status(StatusCode::MISDIRECTED_REQUEST));
    }
    Ok(format!("https://{host}"))
}

async fn handle(
    state: &Arc<State>,
    request: Request<Incoming>,
    base: String,
    client: SocketAddr,
    share: &Arc<Semaphore>,
) -> Result<Reply, Problem> {
    let (head, mut body) = request.into_parts();
    let limits = &state.settings.limits;
    let Ok(received) = timeout(limits.request_timeout, receive(state, &mut body, share)).await
    else {
        let limit = limits.request_timeout;
        let detail = format!("the body took more than {limit:?} (set by --request-timeout)");
        return Err(Problem::malformed(detail).status(StatusCode::REQUEST_TIMEOUT));
    };
    let (body, memory) = received.inspect_err(|_| {
        // Most clients read the refusal only once they have sent everything.
        let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(timeout(limits.request_timeout, discard));
    })?;

    let route = Route::parse(head.uri.path())
        .ok_or_else(|| Problem::not_found("resource; start at /directory"))?;
    let turn = route.queue(state).clone().acquire_owned().await.map_err(Problem::internal)?;
    let call = Call { state: state.clone(), base, client, head, now: time::now() };
    blocking(move || {
        // Held here, so that a client cannot give them back early by hanging up.
        let _held = (turn, memory);
        route.answer(&call, &body)
    })
    .await
}

/// The body, and what it takes of its address's share of the memory, and of the whole.
async fn receive(
    state: &State,
    body: &mut Incoming,
    share: &Arc<Semaphore>,
) -> Result<(Vec<u8>, [Option<OwnedSemaphorePermit>; 2]), Problem> {
    /// Ordinary requests go on while large ones wait.
    const FREE: usize = 16 << 10;
    let limit = state.settings.limits.max_body_size;
    let (mut bytes, mut held) = (Vec::new(), [None::<OwnedSemaphorePermit>, None]);
    loop {
        let size = body.size_hint().lower().saturating_add(bytes.len() as u64);
        if size > limit {
            let at_least = if body.size_hint().exact().is_some() { "" } else { "at least " };
            let detail = format!(
                "the body has {at_least}{size} bytes, and the limit is {limit} (set by --max-body-size)"
            );
            return Err(Problem::malformed(detail).status(StatusCode::PAYLOAD_TOO_LARGE));
        }
        let Some(frame) = body.frame().await else { return Ok((bytes, held)) };
        let data = frame
            .map_err(|_| Problem::malformed("the body breaks off"))?
            .into_data()
            .unwrap_or_default();
        bytes.extend_from_slice(&data);
        let pools = [share, &state.memory].into_iter().filter(|_| bytes.len() > FREE);
        for (pool, held) in pools.zip(&mut held) {
            let more = pool.clone().try_acquire_many_owned(data.len() as u32);
            let more = more
                .map_err(|_| Problem::rate_limited("too many large requests are under way", 5))?;
            match held {
                Some(held) => held.merge(more),
                None => *held = Some(more),
            }
        }
    }
}
