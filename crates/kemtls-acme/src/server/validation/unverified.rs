//! TLS that takes any certificate: for tls-alpn-01, whose certificate is self-signed, and for a
//! redirect of http-01.
//!
//! A redirect's first request was plain HTTP, so a check here would add nothing, and it would keep
//! a site whose certificate has expired from ever getting another. Nothing secret may be sent this
//! way.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use kemtls::{
    ClientConfig, Error, ServerName,
    danger::{Approval, Presented, Refusal},
    tokio::Stream,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

/// A connection for HTTPS.
pub(super) async fn connect(
    socket: TcpStream,
    host: &str,
) -> Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>, Error> {
    let (reader, writer) = tokio::io::split(handshake(socket, host, "http/1.1").await?);
    Ok(tokio::io::join(CutAsEnd(reader), writer))
}

/// Runs a handshake with a server, whoever it is. `host` only tells the server which site is
/// wanted. The caller limits the time.
pub(super) async fn handshake(
    socket: TcpStream,
    host: &str,
    protocol: &str,
) -> Result<Stream<TcpStream>, Error> {
    let approve = |_: &Presented<'_>| Ok::<_, Refusal>(Approval::default());
    let config = ClientConfig::builder()
        .danger_verifier(approve)
        .alpn([protocol])
        .send_before_server_finished(false)
        .resumption(false)
        .handshake_timeout(Duration::MAX)
        .build()?;
    // A host that no hello can name is left out of it, as an address is.
    let address = socket.peer_addr()?.ip().to_string();
    let name = ServerName::parse(host).or_else(|_| ServerName::parse(&address))?;
    Stream::client(&config, &name, socket).await
}

/// Takes a connection that was cut for one that ended. Many web servers close without
/// close_notify, and an answer that lost its end cannot match the key authorization.
struct CutAsEnd<R>(R);

impl<R: AsyncRead + Unpin> AsyncRead for CutAsEnd<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        Poll::Ready(match ready!(Pin::new(&mut self.0).poll_read(cx, buffer)) {
            Err(error) if matches!(error.kind(), UnexpectedEof | ConnectionReset) => Ok(()),
            read => read,
        })
    }
}
