//! HTTPS for a redirect of http-01, which takes any certificate.
//!
//! The first request was plain HTTP, so a check here would add nothing, and it would keep a site
//! whose certificate has expired from ever getting another. The `kemtls` library always verifies,
//! so this drives the engine itself. Nothing secret may be sent this way.

use std::io;

use http_body_util::Full;
use hyper::{Request, Response, body::Bytes};
use kemtls::{ALGORITHMS, ServerName};
use kemtls_crypto::SystemRandom;
use kemtls_pki::PublicKey;
use kemtls_proto::{
    Alert, Authentication, ClientContext, Connection, Context, Credential, CredentialKey, Peer,
    Settings,
};
use kemtls_traits::Status;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    net::TcpStream,
};

use crate::http;

const BUFFER_LEN: usize = 16 << 10;

/// A connection on which a server, whoever it is, has finished its handshake.
pub(super) struct Unverified {
    engine: Connection<AnyServer>,
    socket: TcpStream,
    incoming: Vec<u8>,
    outgoing: Vec<u8>,
}

impl Unverified {
    /// `host` is the URL's, and only tells the server which site is wanted.
    pub(super) async fn handshake(socket: TcpStream, host: &str) -> io::Result<Self> {
        let mut algorithms = ALGORITHMS.clone();
        algorithms.groups.to_mut().retain(|group| group.info.status == Status::Standard);
        let mut settings = Settings::new(algorithms);
        settings.alpn = vec![b"http/1.1".into()];
        let context = AnyServer { settings, name: ServerName::parse(host).ok() };
        let mut outgoing = Vec::new();
        let engine =
            Connection::client(context, SystemRandom, &mut outgoing).map_err(io::Error::other)?;
        let mut this = Self { engine, socket, incoming: Vec::new(), outgoing };
        while !this.engine.is_established() {
            this.flush().await?;
            if this.open_record()?.is_none() && this.socket.read_buf(&mut this.incoming).await? == 0
            {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(this)
    }

    /// As [`http::exchange`].
    pub(super) async fn exchange(
        self,
        request: Request<Full<Bytes>>,
        limit: usize,
    ) -> Result<Response<Vec<u8>>, http::Failure> {
        let (near, far) = tokio::io::duplex(BUFFER_LEN);
        // However the relay ends, the exchange reads what has arrived and then sees the end.
        let relay = async {
            let _ = self.relay(far).await;
            std::future::pending().await
        };
        tokio::select! {
            answer = http::exchange(near, request, limit) => answer,
            never = relay => never,
        }
    }

    /// Encrypts what `plain` gives, and gives it what the server sends, until either ends.
    async fn relay(mut self, mut plain: DuplexStream) -> io::Result<()> {
        let mut request = Vec::with_capacity(BUFFER_LEN);
        while !self.engine.peer_closed() {
            self.flush().await?;
            if let Some(data) = self.open_record()? {
                plain.write_all(&data).await?;
                continue;
            }
            let len = tokio::select! {
                len = self.socket.read_buf(&mut self.incoming) => len?,
                len = plain.read_buf(&mut request) => len?,
            };
            if len == 0 {
                break;
            }
            if !request.is_empty() {
                self.engine.send(&request, &mut self.outgoing).map_err(io::Error::other)?;
                request.clear();
            }
        }
        Ok(())
    }

    /// The application data of the next record, or `None` if more of it must be read first.
    fn open_record(&mut self) -> io::Result<Option<Vec<u8>>> {
        let received = self.engine.receive(&mut self.incoming, &mut self.outgoing);
        let received = received.map_err(io::Error::other)?;
        if received.consumed == 0 {
            self.incoming.reserve(BUFFER_LEN);
            return Ok(None);
        }
        let data = self.incoming.get(received.data).unwrap_or_default().to_vec();
        self.incoming.drain(..received.consumed);
        Ok(Some(data))
    }

    async fn flush(&mut self) -> io::Result<()> {
        self.socket.write_all(&std::mem::take(&mut self.outgoing)).await
    }
}

struct AnyServer {
    settings: Settings,
    name: Option<ServerName>,
}

/// The key of a leaf that nobody has vouched for.
#[derive(Clone)]
struct LeafKey(PublicKey);

enum Anonymous {}

impl ClientContext for AnyServer {
    fn server_name(&self) -> Option<&str> {
        self.name.as_ref()?.dns_name()
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<LeafKey, kemtls_proto::Error> {
        PublicKey::from_certificate(chain.first().copied().unwrap_or_default(), &ALGORITHMS)
            .map(LeafKey)
            .map_err(|why| {
                kemtls_proto::Error::certificate(Alert::BAD_CERTIFICATE, why.to_string())
            })
    }
}

impl Context for AnyServer {
    type Peer = LeafKey;
    type Credential = Anonymous;
    type Random = SystemRandom;
    type Error = kemtls_proto::Error;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[Anonymous] {
        &[]
    }
}

impl Peer for LeafKey {
    fn authentication(&self) -> Authentication {
        Authentication::new(self.0.algorithm(), false)
    }

    fn public_key(&self) -> &[u8] {
        self.0.key()
    }
}

impl Credential for Anonymous {
    fn key(&self) -> CredentialKey<'_> {
        match *self {}
    }

    fn certificate_message(&self) -> &[u8] {
        match *self {}
    }

    fn is_post_quantum(&self) -> bool {
        match *self {}
    }
}
