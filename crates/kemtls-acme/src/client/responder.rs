//! The client's own web server, which answers http-01 and nothing else.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use http_body_util::Full;
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use kemtls_util::sync;
use tokio::{net::TcpListener, runtime::Runtime};

use crate::http::CHALLENGE_PATH;

const CONNECTION_LIFETIME: Duration = Duration::from_secs(30);

/// Key authorizations by their tokens.
type Answers = Arc<Mutex<HashMap<String, String>>>;

/// An HTTP server for the answers to http-01, which serves until it is dropped.
pub(super) struct Responder {
    answers: Answers,
    _runtime: Runtime,
}

impl Responder {
    pub(super) fn listen(address: SocketAddr) -> io::Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let (listener, answers) =
            (runtime.block_on(TcpListener::bind(address))?, Answers::default());
        let shared = answers.clone();
        runtime.spawn(async move {
            loop {
                let Ok((socket, _)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let answers = shared.clone();
                let service =
                    service_fn(move |request| std::future::ready(respond(&answers, &request)));
                let connection = http1::Builder::new()
                    .keep_alive(false)
                    .serve_connection(TokioIo::new(socket), service);
                tokio::spawn(tokio::time::timeout(CONNECTION_LIFETIME, connection));
            }
        });
        Ok(Self { answers, _runtime: runtime })
    }

    pub(super) fn add(&self, token: &str, answer: String) {
        sync::lock(&self.answers).insert(token.into(), answer);
    }
}

fn respond(
    answers: &Answers,
    request: &Request<Incoming>,
) -> hyper::http::Result<Response<Full<Bytes>>> {
    let answers = sync::lock(answers);
    match request.uri().path().strip_prefix(CHALLENGE_PATH).and_then(|token| answers.get(token)) {
        Some(answer) => Response::builder()
            .header("content-type", "application/octet-stream")
            .body(answer.clone().into()),
        None => Response::builder().status(404).body(Full::default()),
    }
}
