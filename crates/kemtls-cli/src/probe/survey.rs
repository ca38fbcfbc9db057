//! Which handshakes are tried, and what is concluded from them.

use std::{
    cell::Cell,
    io,
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use kemtls::{
    ALGORITHMS, Address, Alert, Authentication, Builder, ClientConfig, Connection, Negotiated,
    Peer, Protocol, ProtocolError, Requirement, ServerName,
    algorithms::{CipherSuite, Group, KeyAlgorithm},
    blocking::Stream,
    danger::{Approval, Presented, Refusal},
    dial,
    pki::CertificateSummary,
};

use super::{
    hello::{self, Hello},
    outcome::{Miss, Outcome, is_unanswered},
    tls12,
};

/// What to probe, and how long each handshake may take.
pub(super) struct Probe {
    pub(super) address: Address,
    pub(super) name: ServerName,
    pub(super) timeout: Duration,
}

/// What a server supports.
#[derive(Debug)]
pub(super) struct Findings {
    /// How a client with the default settings fares, and what it gets.
    pub(super) default: Result<Negotiated, Miss>,
    /// Each group, offered alone.
    pub(super) groups: Vec<(&'static Group, Outcome)>,
    pub(super) cipher_suites: Vec<&'static CipherSuite>,
    /// The keys by which it can authenticate, in its order of preference.
    pub(super) authentication: Vec<Authentication>,
    /// The certificate of each of those keys.
    pub(super) leaves: Vec<CertificateSummary>,
    pub(super) requests_certificate: bool,
    /// False if a handshake got no answer, so that it may have further keys.
    pub(super) authentication_is_complete: bool,
    /// Whether it completes PDK with the first of its KEM keys, for a client without a certificate.
    pub(super) pdk: bool,
    pub(super) hellos: Vec<(Hello, Outcome)>,
}

/// Why nothing could be found out.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("cannot connect: {0}")]
    Unreachable(#[source] io::Error),
    /// Even a small hello that offers everything led to no TLS 1.3 handshake.
    #[error("no TLS 1.3 handshake was possible ({0})")]
    NoHandshake(#[source] Miss),
    #[error("it takes TLS 1.2, and no TLS 1.3 handshake was possible ({0})")]
    OnlyTls12(#[source] Miss, Box<tls12::Flight>),
}

struct Survey<'a> {
    probe: &'a Probe,
    address: SocketAddr,
    /// Whether any handshake so far had a CertificateRequest.
    was_asked: Cell<bool>,
}

/// What was agreed with a server, and what it showed.
type Agreed = (Negotiated, Option<Peer>);

impl Probe {
    pub(super) fn run(&self) -> Result<Findings, Error> {
        let address = self.reachable().map_err(Error::Unreachable)?;
        let survey = Survey { probe: self, address, was_asked: Cell::new(false) };

        // Classical groups come first, so that a path which drops large hellos spoils nothing else.
        let (large, small): (Vec<_>, Vec<_>) =
            ALGORITHMS.groups.iter().copied().partition(|group| group.info.is_post_quantum());
        let first = match survey.handshake(offering(&small)) {
            Err(miss) if miss.is_refusal() => survey.handshake(offering(&large)),
            classical => classical,
        };
        let group = first.map_err(|miss| survey.without_tls13(miss))?.0.group;

        let default = survey.handshake(client());
        let (keys, end) = survey.keys(group);
        let mut shown = keys.iter().filter_map(|(_, server)| server.as_ref()?.public_key());
        let stored = shown.find(|key| matches!(key.algorithm(), KeyAlgorithm::Kem(_)));
        let pdk = stored.and_then(|key| survey.handshake(offering(&[group]).pin(key.clone())).ok());
        let takes = |suite: &&CipherSuite| {
            survey.handshake(offering(&[group]).cipher_suites([suite.name])).is_ok()
        };
        let cipher_suites = ALGORITHMS.cipher_suites.iter().copied().filter(takes).collect();
        let hellos: Vec<_> = hello::SHAPES.map(|shape| (shape, survey.shape(group, shape))).into();
        Ok(Findings {
            default: default.map(|(negotiated, _)| negotiated),
            groups: ALGORITHMS
                .groups
                .iter()
                .map(|group| (*group, survey.group(group, &hellos)))
                .collect(),
            cipher_suites,
            authentication: keys.iter().map(|(negotiated, _)| negotiated.server_auth).collect(),
            leaves: keys.iter().filter_map(leaf).collect(),
            requests_certificate: survey.was_asked.get(),
            authentication_is_complete: end.is_refusal(),
            pdk: pdk.is_some_and(|(negotiated, _)| negotiated.protocol == Protocol::KemtlsPdk),
            hellos,
        })
    }

    /// All attempts go to one address, since others of the same name may be other servers.
    fn reachable(&self) -> io::Result<SocketAddr> {
        dial::connect(&self.address, self.timeout)?.peer_addr()
    }
}

impl Findings {
    /// Those of `required` that no handshake with this server can meet, together with the rest.
    pub(super) fn unmet(&self, required: &[Requirement]) -> Vec<Requirement> {
        let mut groups = self.groups.iter().filter(|(_, outcome)| outcome.is_ok());
        let has_group = groups.any(|(group, _)| group.info.is_post_quantum());
        let strong: Vec<_> = self.authentication.iter().filter(|key| key.post_quantum).collect();
        let is_kem = |key: &Authentication| matches!(key.algorithm, KeyAlgorithm::Kem(_));
        let is_met = |one: &Requirement| match one {
            Requirement::PqKeyExchange => has_group,
            Requirement::PqAuthentication => !strong.is_empty(),
            Requirement::Kemtls if required.contains(&Requirement::PqAuthentication) => {
                strong.iter().copied().any(is_kem)
            }
            Requirement::Kemtls => self.authentication.iter().any(is_kem),
            _ => false,
        };
        required.iter().copied().filter(|one| !is_met(one)).collect()
    }
}

impl Survey<'_> {
    fn without_tls13(&self, miss: Miss) -> Error {
        let Probe { name, timeout, .. } = self.probe;
        let socket = miss.is_refusal().then(|| self.connect().ok()).flatten();
        match socket.and_then(|socket| tls12::ask(socket, name, *timeout)) {
            Some(flight) => Error::OnlyTls12(miss, flight.into()),
            None => Error::NoHandshake(miss),
        }
    }

    fn group(&self, group: &'static Group, hellos: &[(Hello, Outcome)]) -> Outcome {
        // Each would cost a whole time-out, and tell nothing about the group.
        let stalled = hellos.iter().find_map(|hello| match hello {
            (Hello::Padded(len), outcome) if is_unanswered(outcome) => Some(*len),
            _ => None,
        });
        match stalled.filter(|len| group.kem.sizes().public_key >= *len) {
            Some(len) => Err(Miss::NotTried(len)),
            None => self.handshake(offering(&[group])).map(drop),
        }
    }

    /// Offers all key algorithms, and then all but those that the server has chosen, until a
    /// handshake fails. Also tells how that failed.
    fn keys(&self, group: &'static Group) -> (Vec<Agreed>, Miss) {
        let (mut offered, mut found): (Vec<_>, _) =
            (ALGORITHMS.key_algorithms().collect(), Vec::new());
        loop {
            let names = offered.iter().map(|algorithm| algorithm.info().name);
            match self.handshake(offering(&[group]).server_key_algorithms(names)) {
                // A client takes only what it offered, so each round offers less.
                Ok(agreed) => {
                    offered.retain(|algorithm| *algorithm != agreed.0.server_auth.algorithm);
                    found.push(agreed);
                }
                Err(end) => return (found, end),
            }
        }
    }

    fn shape(&self, group: &'static Group, shape: Hello) -> Outcome {
        // Without a share the hello is small, and a HelloRetryRequest is answer enough.
        let share = (!group.info.is_post_quantum()).then_some(group.info.name);
        let config = offering(&[group]).key_shares(share).build()?;
        let connection = Connection::client(&config, &self.probe.name)?;
        hello::try_shape(self.connect()?, connection.outgoing(), shape, self.probe.timeout)
    }

    fn handshake(&self, client: Builder<ClientConfig>) -> Result<Agreed, Miss> {
        let config = client.handshake_timeout(self.probe.timeout).build()?;
        let mut stream = Stream::client(&config, &self.probe.name, self.connect()?)?;
        let agreed = (stream.negotiated().clone(), stream.peer().cloned());
        self.was_asked.set(self.was_asked.get() || stream.connection().was_asked_for_certificate());
        match stream.wait_until_established() {
            // The server's answer to this is of no interest.
            Ok(()) => drop(stream.close()),
            // In KEMTLS this refusal comes before the server's Finished, when all is agreed.
            Err(kemtls::Error::Protocol(ProtocolError::AlertReceived(
                Alert::CERTIFICATE_REQUIRED,
            ))) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(agreed)
    }

    fn connect(&self) -> Result<TcpStream, Miss> {
        let socket = TcpStream::connect_timeout(&self.address, self.probe.timeout);
        socket
            .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
            .map_err(Miss::Unreachable)
    }
}

/// A client that takes any certificate at its word, and so must never carry data. Its handshake
/// returns as soon as all is agreed.
fn client() -> Builder<ClientConfig> {
    let believe = |server: &Presented<'_>| -> Result<Approval, Refusal> {
        let is_post_quantum =
            |der: &&[u8]| CertificateSummary::from_der(der).is_ok_and(|it| it.is_post_quantum);
        Ok(Approval::default().with_post_quantum(server.chain.iter().all(is_post_quantum)))
    };
    ClientConfig::builder()
        .danger_verifier(believe)
        .resumption(false)
        .send_before_server_finished(true)
}

fn leaf((_, server): &Agreed) -> Option<CertificateSummary> {
    CertificateSummary::from_der(server.as_ref()?.chain()?.leaf()).ok()
}

fn offering(groups: &[&Group]) -> Builder<ClientConfig> {
    client().groups(groups.iter().map(|group| group.info.name))
}
