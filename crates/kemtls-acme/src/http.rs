//! One HTTP/1.1 exchange over a connection that is open already.

use std::pin::pin;

use http_body_util::{BodyExt, Full};
use hyper::{
    Method, Request, Response,
    body::{Bytes, Incoming},
    client::conn::http1,
    header, http,
};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use url::{Position, Url};

const USER_AGENT: &str = concat!("kemtls/", env!("CARGO_PKG_VERSION"), " hyper/1");

/// Where an http-01 answer is found, before its token.
pub(crate) const CHALLENGE_PATH: &str = "/.well-known/acme-challenge/";

pub(crate) const JOSE: &str = "application/jose+json";

/// What all of ACME's problem types begin with.
pub(crate) const PROBLEM_PREFIX: &str = "urn:ietf:params:acme:error:";

pub(crate) enum Failure {
    Broken(hyper::Error),
    TooLarge,
}

/// Builds a request. A body that is not empty is declared to be a JWS.
pub(crate) fn request(
    method: Method,
    url: &Url,
    body: Bytes,
) -> http::Result<Request<Full<Bytes>>> {
    let mut request = Request::builder()
        .method(method)
        .uri(&url[Position::BeforePath..Position::AfterQuery])
        .header(header::HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(header::USER_AGENT, USER_AGENT)
        .header(header::ACCEPT, "*/*");
    if !body.is_empty() {
        request = request.header(header::CONTENT_TYPE, JOSE);
    }
    request.body(Full::new(body))
}

/// Only the body of a final answer is read, up to `limit` bytes: not that of a redirect.
pub(crate) async fn exchange(
    connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Full<Bytes>>,
    limit: usize,
) -> Result<Response<Vec<u8>>, Failure> {
    let mut builder = http1::Builder::new();
    let handshake = builder.title_case_headers(true).handshake(TokioIo::new(connection));
    let (mut sender, driver) = handshake.await.map_err(Failure::Broken)?;
    let mut answer = pin!(async {
        let (head, body) =
            sender.send_request(request).await.map_err(Failure::Broken)?.into_parts();
        let body =
            if head.status.is_redirection() { Vec::new() } else { read(body, limit).await? };
        Ok(Response::from_parts(head, body))
    });
    // The driver hands its errors on to the answer.
    tokio::select! {
        answer = &mut answer => return answer,
        _ = driver => {}
    }
    answer.await
}

async fn read(mut body: Incoming, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        bytes.extend_from_slice(&frame.map_err(Failure::Broken)?.into_data().unwrap_or_default());
        if bytes.len() > limit {
            return Err(Failure::TooLarge);
        }
    }
    Ok(bytes)
}

pub(crate) fn header<'a>(headers: &'a hyper::HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
