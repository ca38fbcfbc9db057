//! The server's own certificate, and the names that it answers to.

use std::{
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
    sync::{Arc, RwLock},
    time::SystemTime,
};

use kemtls::{ALGORITHMS, Address, Identity, ServerConfig, ServerName};
use kemtls_ca::{Ca, Request};
use kemtls_pki::Chain;
use kemtls_util::sync;

use super::{Limits, Settings};
use crate::{Error, time};

/// KEMTLS for our clients, and a signature for all others.
const OWN_KEYS: [&str; 2] = ["MLKEM768-X25519", "ECDSA-P256"];
const OWN_DAYS: u32 = 30;

/// The port of an https URL that names none.
const DEFAULT_PORT: u16 = 443;

/// A name by which clients reach the server, as `NAME` or `NAME:PORT`.
#[derive(Clone, Debug)]
pub struct Hostname {
    name: ServerName,
    /// The port that clients dial, which a balancer may map to ours. Without one it is 443. The
    /// port that the server listens on always counts too.
    port: Option<u16>,
}

impl Hostname {
    /// The name at this port.
    pub fn new(name: ServerName, port: u16) -> Self {
        Self { name, port: Some(port) }
    }
}

impl FromStr for Hostname {
    type Err = kemtls::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse::<Address>() {
            Ok(address) => Ok(Self::new(address.host().clone(), address.port())),
            Err(_) => Ok(Self { name: ServerName::parse(text)?, port: None }),
        }
    }
}

pub(super) struct Https {
    /// Those of `hostnames`, and then those of the address that the server listens on.
    names: Vec<String>,
    hostnames: Vec<Hostname>,
    port: u16,
    current: RwLock<Arc<Current>>,
}

struct Current {
    config: ServerConfig,
    identity: Identity,
}

impl Https {
    pub(super) fn new(settings: &Settings, ca: &Ca, address: SocketAddr) -> Result<Self, Error> {
        let named = settings.hostnames.iter().map(|one| one.name.as_str().to_owned());
        let names: Vec<_> = named.chain(local_names(address.ip())).collect();
        let current =
            RwLock::new(Current::new(identities(settings, ca, &names)?, &settings.limits)?);
        Ok(Self { names, hostnames: settings.hostnames.clone(), port: address.port(), current })
    }

    pub(super) fn config(&self) -> ServerConfig {
        self.current().config.clone()
    }

    pub(super) fn origin(&self) -> String {
        let identity = &self.current().identity;
        let mut names = self.names.iter().chain(identity.names());
        let name = names.find(|name| identity.is_for(name)).map_or("localhost", String::as_str);
        let given = self.hostnames.iter().find(|one| one.name.as_str() == name);
        match (name.contains(':'), given.and_then(|one| one.port).unwrap_or(self.port)) {
            (true, port) => format!("https://[{name}]:{port}"),
            (false, port) => format!("https://{name}:{port}"),
        }
    }

    /// URLs are made from the Host header. If any host or port would do, another CA could pass on
    /// to this one the requests that were signed for it (RFC 8555, section 6.4).
    pub(super) fn answers_to(&self, host: &str, port: Option<u16>) -> bool {
        let Ok(host) = ServerName::parse(host) else { return false };
        let port = port.unwrap_or(DEFAULT_PORT);
        let mut given = self.hostnames.iter().filter(|one| one.name == host);
        if self.names.iter().any(|name| name == host.as_str()) {
            port == self.port || given.any(|one| one.port.unwrap_or(DEFAULT_PORT) == port)
        } else {
            [self.port, DEFAULT_PORT].contains(&port)
                && self.current().identity.is_for(host.as_str())
        }
    }

    pub(super) fn not_after(&self) -> SystemTime {
        self.current().identity.not_after()
    }

    /// Renews the certificate if it is due, or takes up new files. Says whether it changed.
    pub(super) fn refresh(&self, settings: &Settings, ca: &Ca, now: i64) -> Result<bool, Error> {
        let old = &self.current().identity;
        let (not_before, not_after) =
            (time::seconds(old.not_before()), time::seconds(old.not_after()));
        let is_due = now >= time::renewal_window(not_before, not_after).0
            && old.not_after() < ca.not_after();
        // The key is read only when the chain has changed, since an encrypted one is slow to open.
        let changes = match &settings.tls_files {
            Some((file, _)) => {
                let chain = Chain::load_with(file, settings.storage.load)?;
                !chain.certificates().eq(old.chain().certificates())
            }
            None => {
                is_due
                    || old.chain().certificates().nth(1).is_some_and(|it| it != ca.issuer().leaf())
            }
        };
        if !changes {
            return Ok(false);
        }
        let new = identities(settings, ca, &self.names)?;
        *sync::write(&self.current) = Current::new(new, &settings.limits)?;
        Ok(true)
    }

    fn current(&self) -> Arc<Current> {
        sync::read(&self.current).clone()
    }
}

impl Current {
    fn new(identities: Vec<Identity>, limits: &Limits) -> Result<Arc<Self>, Error> {
        let identity = identities.first().cloned().ok_or(Error::Crypto)?;
        let builder = identities
            .into_iter()
            .fold(ServerConfig::builder(), kemtls::Builder::identity)
            .max_message_size(limits.max_message_size)
            .handshake_timeout(limits.handshake_timeout);
        Ok(Arc::new(Self { config: builder.alpn(["http/1.1"]).build()?, identity }))
    }
}

fn identities(settings: &Settings, ca: &Ca, names: &[String]) -> Result<Vec<Identity>, Error> {
    if let Some((chain, key)) = &settings.tls_files {
        return Ok(vec![Identity::load_with(chain, key, settings.storage.load)?]);
    }
    let mut names: Vec<_> = names.iter().map(String::as_str).collect();
    // Name constraints may forbid the machine's own names, which nobody asked for. If they forbid
    // all, the refusal explains that.
    let is_wanted = |name: &&str| {
        ca.check_names(&[name]).is_ok()
            || settings.hostnames.iter().any(|it| it.name.as_str() == *name)
    };
    if names.iter().any(is_wanted) {
        names.retain(is_wanted);
    }
    let issue = |key| {
        let algorithm = ALGORITHMS.key_algorithm(key).map_err(kemtls::Error::from)?;
        Ok(ca.issue(&Request::new(&names, algorithm).days(OWN_DAYS))?)
    };
    OWN_KEYS.into_iter().map(issue).collect()
}

fn local_names(address: IpAddr) -> Vec<String> {
    if address.is_unspecified() {
        let machine = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let machine = ServerName::parse(&machine).map(|name| name.to_string());
        let loopback =
            ["localhost".into(), Ipv4Addr::LOCALHOST.to_string(), Ipv6Addr::LOCALHOST.to_string()];
        return loopback.into_iter().chain(machine).collect();
    }
    [address.to_string()]
        .into_iter()
        .chain(address.is_loopback().then(|| "localhost".into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{super::Storage, *};

    #[test]
    fn the_own_certificate_is_renewed_well_before_it_expires() {
        let signature = ALGORITHMS.signature("ECDSA-P256").unwrap();
        let ca = Ca::new(signature, signature).unwrap();
        let settings = Settings::new(Storage::new("unused"));
        let https = Https::new(&settings, &ca, (Ipv4Addr::LOCALHOST, 1).into()).unwrap();
        let key = || https.current().identity.public_key().fingerprint();
        let first = key();
        assert!(!https.refresh(&settings, &ca, time::now() + 15 * time::DAY).unwrap());
        assert_eq!(key(), first);
        assert!(https.refresh(&settings, &ca, time::now() + 20 * time::DAY).unwrap());
        assert_ne!(key(), first);
        assert!(https.answers_to("LOCALHOST", Some(1)) && !https.answers_to("other.test", Some(1)));
    }
}
