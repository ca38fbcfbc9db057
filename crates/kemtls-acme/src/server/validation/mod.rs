//! http-01 and dns-01 (RFC 8555, sections 8.3 and 8.4), and tls-alpn-01 (RFC 8737).
//!
//! A problem never repeats what a validated host sent: no body, header or redirect's path. The CA
//! may reach hosts that the client cannot, and must not read them out.

mod dns;
#[cfg(any(test, fuzzing))]
pub(super) mod fuzzing;
mod guard;
mod unverified;

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use hyper::{Method, Response, StatusCode, body::Bytes};
use ipnet::IpNet;
use kemtls::{Peer, dial, pki::Chain};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};
use url::{Host, Url};

use self::dns::{LookupError, Resolver};
use super::{Settings, problem::Problem};
use crate::{http, text, tls_alpn};

pub(super) const HTTP: &str = "http-01";
pub(super) const DNS: &str = "dns-01";
pub(super) const TLS: &str = tls_alpn::TYPE;

const MAX_REDIRECTS: usize = 10;
const MAX_ADDRESSES: usize = 4;
const MAX_BODY_LEN: usize = 4096;

pub(super) struct Validator {
    resolver: Resolver,
    networks: Vec<IpNet>,
    http_port: u16,
    https_port: u16,
    tls_port: u16,
    time_limit: Duration,
}

impl Validator {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            resolver: Resolver(settings.resolver),
            networks: settings.allow_networks.iter().map(|network| network.0).collect(),
            http_port: settings.http_port,
            https_port: settings.https_port,
            tls_port: settings.tls_port,
            time_limit: settings.limits.validation_timeout,
        }
    }

    /// `name` is without its wildcard, and `expected` is the key authorization.
    pub(super) async fn validate(
        &self,
        challenge: &str,
        name: &str,
        token: &str,
        expected: &str,
    ) -> Result<(), Problem> {
        let (kind, outcome) = match challenge {
            DNS => ("dns", timeout(self.time_limit, self.dns(name, expected)).await),
            TLS => ("connection", timeout(self.time_limit, self.tls(name, expected)).await),
            _ => ("connection", timeout(self.time_limit, self.http(name, token, expected)).await),
        };
        outcome.unwrap_or_else(|_| {
            let limit = self.time_limit;
            let detail =
                format!("{name} did not answer within {limit:?} (set by --validation-timeout)");
            Err(Problem::new(kind, detail))
        })
    }

    async fn dns(&self, name: &str, expected: &str) -> Result<(), Problem> {
        let name = format!("_acme-challenge.{name}");
        let texts =
            self.resolver.texts(&name).await.map_err(|error| lookup_failed(&name, error))?;
        match texts.len() {
            0 => Err(Problem::new("dns", format_args!("{name} has no TXT record"))),
            _ if texts.contains(&text::hash(expected).into_bytes()) => Ok(()),
            _ => Err(incorrect(format_args!("no TXT record of {name} holds the expected value"))),
        }
    }

    async fn tls(&self, name: &str, expected: &str) -> Result<(), Problem> {
        let addresses = self.permitted_addresses(&url_of(name, self.tls_port, "/")?, name).await?;
        let (socket, protocol) = (self.dial(&addresses, name).await?, tls_alpn::PROTOCOL);
        let stream = unverified::handshake(socket, &tls_alpn::server_name(name), protocol).await;
        let mut stream = stream.map_err(|_| {
            let detail = format!("{name} did not complete a TLS 1.3 handshake for {protocol}");
            Problem::new("tls", detail)
        })?;
        // The server has shown all that counts, whether or not it stays for the end.
        let _ = stream.shutdown().await;
        if stream.negotiated().alpn.as_deref() != Some(protocol.as_bytes()) {
            return Err(incorrect(format_args!("{name} did not choose the protocol {protocol}")));
        }
        let leaf = stream.peer().and_then(Peer::chain).map(Chain::leaf).unwrap_or_default();
        tls_alpn::check(leaf, name, expected)
            .map_err(|fault| incorrect(format_args!("{name} showed a certificate that {fault}")))
    }

    async fn http(&self, name: &str, token: &str, expected: &str) -> Result<(), Problem> {
        let mut url = url_of(name, self.http_port, &[http::CHALLENGE_PATH, token].concat())?;
        for redirects in 0..=MAX_REDIRECTS {
            let who = match redirects {
                0 => name.into(),
                _ => format!("the host that {name} redirects to"),
            };
            let response = self.get(&url, &who).await?;
            let location = http::header(response.headers(), "location");
            match (response.status(), location) {
                (StatusCode::OK, _) if response.body().trim_ascii_end() == expected.as_bytes() => {
                    return Ok(());
                }
                (StatusCode::OK, _) => {
                    return Err(incorrect(format_args!(
                        "{who} did not send the key authorization"
                    )));
                }
                (status, Some(location)) if status.is_redirection() => {
                    url = redirect(&url, location, [self.http_port, self.https_port])?;
                }
                (status, _) => {
                    let status = status.as_u16();
                    return Err(incorrect(format_args!("{who} answered with status {status}")));
                }
            }
        }
        Err(unreachable(format_args!("{name} redirects more than {MAX_REDIRECTS} times")))
    }

    async fn get(&self, url: &Url, who: &str) -> Result<Response<Vec<u8>>, Problem> {
        let addresses = self.permitted_addresses(url, who).await?;
        let request = http::request(Method::GET, url, Bytes::new());
        let request = request.map_err(|_| unreachable("a redirect's URL is malformed"))?;
        let socket = self.dial(&addresses, who).await?;
        let response = if url.scheme() == "http" {
            http::exchange(socket, request, MAX_BODY_LEN).await
        } else {
            let tls = unverified::connect(socket, url.host_str().unwrap_or_default()).await;
            let failed = format!("{who} did not complete a TLS 1.3 handshake");
            http::exchange(tls.map_err(|_| Problem::new("tls", failed))?, request, MAX_BODY_LEN)
                .await
        };
        response.map_err(|failure| match failure {
            http::Failure::TooLarge => {
                incorrect(format_args!("{who} sent more than {MAX_BODY_LEN} bytes"))
            }
            http::Failure::Broken(_) => unreachable(format_args!("{who} gave no HTTP answer")),
        })
    }

    /// The name is resolved once. What is dialled is these addresses, never the name.
    async fn permitted_addresses(&self, url: &Url, who: &str) -> Result<Vec<SocketAddr>, Problem> {
        let found: Vec<IpAddr> = match url.host() {
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            Some(Host::Domain(name)) => {
                let name = name.strip_suffix('.').unwrap_or(name);
                self.resolver.addresses(name).await.map_err(|error| lookup_failed(who, error))?
            }
            None => Vec::new(),
        };
        if found.is_empty() {
            return Err(Problem::new("dns", format_args!("{who} has no A or AAAA record")));
        }
        let port = url.port_or_known_default().unwrap_or_default();
        let permitted =
            found.into_iter().filter(|&address| guard::permits(address, &self.networks));
        let (mut v4, mut v6): (Vec<_>, Vec<_>) = permitted.partition(IpAddr::is_ipv4);
        v6.truncate(MAX_ADDRESSES / 2);
        v4.truncate(MAX_ADDRESSES - v6.len());
        if v4.is_empty() && v6.is_empty() {
            return Err(unreachable(format_args!(
                "{who} has only loopback, link-local, private or reserved addresses, which this \
                 CA does not dial (set by --allow-network)"
            )));
        }
        Ok(v4.into_iter().chain(v6).map(|address| (address.to_canonical(), port).into()).collect())
    }

    async fn dial(&self, addresses: &[SocketAddr], who: &str) -> Result<TcpStream, Problem> {
        let port = addresses.first().map_or(0, SocketAddr::port);
        let raced = dial::race(dial::interleave(addresses.iter().copied()), TcpStream::connect);
        raced.await.map_err(|error| {
            unreachable(format_args!("cannot reach {who} on port {port}: {}", error.kind()))
        })
    }
}

fn url_of(name: &str, port: u16, path: &str) -> Result<Url, Problem> {
    let host = if name.contains(':') { format!("[{name}]") } else { name.into() };
    let url = Url::parse(&format!("http://{host}:{port}{path}"));
    url.map_err(|_| unreachable("the name does not fit in a URL"))
}

/// Other ports and schemes would let a client send text of its choice to other services.
fn redirect(from: &Url, location: &str, [http_port, https_port]: [u16; 2]) -> Result<Url, Problem> {
    let is_permitted = |url: &Url| {
        let port = url.port_or_known_default().unwrap_or_default();
        [("http", http_port), ("https", https_port)].contains(&(url.scheme(), port))
            && url.username().is_empty()
            && url.password().is_none()
    };
    from.join(location).ok().filter(is_permitted).ok_or_else(|| {
        unreachable(format_args!(
            "a redirect may lead only to http on port {http_port} or https on port {https_port}"
        ))
    })
}

fn unreachable(detail: impl std::fmt::Display) -> Problem {
    Problem::new("connection", detail)
}

fn incorrect(detail: impl std::fmt::Display) -> Problem {
    Problem::new("incorrectResponse", detail).status(StatusCode::FORBIDDEN)
}

fn lookup_failed(who: &str, error: LookupError) -> Problem {
    Problem::new("dns", format_args!("cannot look up {who}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_keeps_to_the_two_ports() {
        let from = Url::parse("http://a.test/x/y").unwrap();
        let to = |location| redirect(&from, location, [80, 443]).ok().map(String::from);
        assert_eq!(to("z").unwrap(), "http://a.test/x/z");
        assert_eq!(to("HTTPS://B.test:443/").unwrap(), "https://b.test/");
        // The guard gets the address, however it was spelt.
        assert_eq!(to("//0x7f.1/").unwrap(), "http://127.0.0.1/");
        for refused in [
            "//a.test:25/",
            "http://a.test:443/",
            "https://a.test:80/",
            "ws://a.test/",
            "file:///x",
            "//u@a.test/",
            "http://[",
        ] {
            assert_eq!(to(refused), None, "{refused}");
        }
    }
}
