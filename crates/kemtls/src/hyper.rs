//! A connector for the HTTP client of `hyper-util` 0.1.
//!
//! ```no_run
//! use hyper_util::{client::legacy::Client, rt::TokioExecutor};
//!
//! # async fn get() -> Result<(), Box<dyn std::error::Error>> {
//! let config = kemtls::ClientConfig::builder().build_async().await?;
//! let connector = kemtls::hyper::Connector::new(config);
//! let client = Client::builder(TokioExecutor::new()).build::<_, String>(connector);
//! let response = client.get("https://example.com/".parse()?).await?;
//! let agreed = response.extensions().get::<kemtls::Negotiated>();
//! # Ok(()) }
//! ```

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use http::Uri;
use hyper_util::{
    client::legacy::connect::{Connected, Connection},
    rt::TokioIo,
};

use crate::{Address, ClientConfig, Error, tokio::Stream};

/// Connects to `https` URIs, and refuses all others. Each response has the connection's
/// [`Negotiated`](crate::Negotiated) among its extensions. HTTP/2 is used where the
/// configuration's [`alpn`](crate::Builder::alpn) and the server agree on `h2`. List that only
/// if your program turns on the feature `http2` of `hyper-util`, whose client otherwise panics.
#[derive(Clone, Debug)]
pub struct Connector {
    config: ClientConfig,
}

impl Connector {
    /// A connector whose connections share this configuration, with its cache and tickets.
    pub fn new(config: ClientConfig) -> Self {
        Self { config }
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = TokioIo<Stream>;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let config = self.config.clone();
        Box::pin(async move {
            let address = address(&uri)?;
            Stream::connect_as(&config, &address, address.host()).await.map(TokioIo::new)
        })
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        let connected = self.transport().connected().extra(self.negotiated().clone());
        match self.negotiated().alpn.as_deref() {
            Some(b"h2") => connected.negotiated_h2(),
            _ => connected,
        }
    }
}

fn address(uri: &Uri) -> Result<Address, Error> {
    let (Some("https"), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
        let scheme = uri.scheme_str().unwrap_or_default();
        return Err(crate::ConfigError::NotHttps(scheme.into()).into());
    };
    // `Uri::port` takes a number that is too large for no port at all.
    let host_and_port = authority.as_str().rsplit('@').next().unwrap_or_default();
    match host_and_port.strip_prefix(authority.host()) {
        Some("" | ":") => format!("{}:443", authority.host()).parse(),
        _ => host_and_port.parse(),
    }
}
