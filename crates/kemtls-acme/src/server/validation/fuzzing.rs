//! For the targets in `fuzz/`: what a validated host sends, read from memory.

#![allow(clippy::unwrap_used)]

use std::io::Cursor;

use hyper::{Method, body::Bytes};
use tokio::{io, runtime::Builder};
use url::Url;

use super::{MAX_BODY_LEN, redirect};
use crate::http;

/// Whether this is an answer to a GET. Its body keeps to the limit, and its redirect to the two ports.
pub fn http_answer(bytes: &[u8]) -> bool {
    /// Where hyper reads before it has written, it takes the answer for an unasked one.
    async fn serve(mut far: io::DuplexStream, answer: Vec<u8>) -> io::Result<u64> {
        io::AsyncReadExt::read(&mut far, &mut [0; 1024]).await.map(drop)?;
        io::copy(&mut Cursor::new(answer), &mut far).await
    }
    let url = Url::parse("http://a.test/x").unwrap();
    let request = http::request(Method::GET, &url, Bytes::new()).unwrap();
    let ((near, far), runtime) =
        (io::duplex(1 << 16), Builder::new_current_thread().build().unwrap());
    runtime.spawn(serve(far, bytes.into()));
    let Ok(answer) = runtime.block_on(http::exchange(near, request, MAX_BODY_LEN)) else {
        return false;
    };
    assert!(answer.body().len() <= MAX_BODY_LEN);
    let location = http::header(answer.headers(), "location");
    if let Some(Ok(next)) = location.map(|location| redirect(&url, location, [80, 443])) {
        assert!(next.port().is_none() && matches!(next.scheme(), "http" | "https"), "{next}");
        drop(http::request(Method::GET, &next, Bytes::new()));
    }
    true
}

#[test]
fn the_parser_is_reached() {
    assert!(http_answer(b"HTTP/1.1 302 \r\nLocation: /y\r\n\r\n") && !http_answer(b"HTTP/1.1"));
}
