//! For the targets in `fuzz/`: what a validated host and a name server send, read from memory.
//! Each function says whether its input was taken.

#![allow(clippy::unwrap_used)]

use std::io::Cursor;

use hyper::{Method, body::Bytes};
use simple_dns::{Packet, TYPE, rdata::RData};
use tokio::{io, runtime::Builder};
use url::Url;

use super::{MAX_BODY_LEN, dns, redirect};
use crate::http;

/// A name server's reply, and the system's files of hosts and of name servers.
pub fn dns_reply(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    dns::in_hosts(&text, "a.test");
    dns::in_resolv_conf(&text);
    if dns::reply_to(1, "a.test", TYPE::TXT, bytes).is_some() {
        assert!(matches!(bytes, [0, 1, 0x80..=0xff, _, 0, 1, ..]));
    }
    let Ok(Ok(answers)) = Packet::parse(bytes).map(dns::answers) else { return false };
    for (_, record) in answers {
        match record {
            RData::TXT(strings) => drop(String::try_from(strings)),
            RData::CNAME(alias) => drop(dns::plain(&alias.0)),
            _ => {}
        }
    }
    true
}

/// An answer to a GET. Its body keeps to the limit, and its redirect to the two ports.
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
fn each_parser_is_reached() {
    assert!(
        dns_reply(b"\0\0\x80\0\0\0\0\0\0\0\0\0") && !dns_reply(b"\0\0\x80\x02\0\0\0\0\0\0\0\0")
    );
    assert!(http_answer(b"HTTP/1.1 302 \r\nLocation: /y\r\n\r\n") && !http_answer(b"HTTP/1.1"));
}
