//! Which handshakes are tried, and what is concluded from them.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
};

use kemtls_crypto::SystemRandom;
use kemtls_proto::{Alert, Connection, Negotiated, Protocol, Settings};
use kemtls_traits::{Group, KeyAlgorithm, Status};

use crate::{
    Error, Findings, Hello, Outcome, Probe,
    context::{Claim, Credulous, Stored},
    hello,
    socket::Socket,
};

const CERTIFICATE_REQUIRED: kemtls_proto::Error =
    kemtls_proto::Error::AlertReceived(Alert::CERTIFICATE_REQUIRED);

struct Survey<'a> {
    probe: &'a Probe,
    address: SocketAddr,
}

type Attempt = Result<(Negotiated, Claim), Outcome>;

pub(crate) fn run(probe: &Probe) -> Result<Findings, Error> {
    let survey = Survey { probe, address: reachable(probe).map_err(Error::Unreachable)? };
    let table = &probe.algorithms;

    // Classical groups come first, so that a path which drops large hellos spoils nothing else.
    let (large, small): (Vec<_>, Vec<_>) =
        table.groups.iter().copied().partition(|group| group.info.is_post_quantum());
    let first = survey.handshake(survey.offering(small), None);
    let first = first.or_else(|classical| match classical {
        Outcome::Refused(_) => survey.handshake(survey.offering(large), None),
        silence => Err(silence),
    });
    let base = survey.offering(vec![first.map_err(Error::NoHandshake)?.0.group]);

    let standard = table.groups.iter().filter(|group| group.info.status == Status::Standard);
    let default = survey.handshake(survey.offering(standard.copied().collect()), None);
    let (keys, end) = survey.keys(&base);
    let stored = keys.iter().find_map(|(_, claim)| claim.store());
    let pdk = stored.and_then(|stored| survey.handshake(base.clone(), Some(&stored)).ok());
    let takes = |suite: &_| {
        let mut settings = base.clone();
        settings.algorithms.cipher_suites = vec![*suite].into();
        survey.handshake(settings, None).is_ok()
    };
    let cipher_suites = table.cipher_suites.iter().copied().filter(takes).collect();
    let hellos: Vec<_> = hello::SHAPES.map(|shape| (shape, survey.shape(&base, shape))).into();
    Ok(Findings {
        default: default.map(|(negotiated, _)| negotiated),
        groups: table.groups.iter().map(|group| (*group, survey.group(group, &hellos))).collect(),
        cipher_suites,
        authentication: keys.iter().map(|(negotiated, _)| negotiated.server_auth).collect(),
        authentication_is_complete: matches!(end, Outcome::Refused(_)),
        pdk: pdk.is_some_and(|(negotiated, _)| negotiated.protocol == Protocol::KemtlsPdk),
        hellos,
    })
}

/// All attempts go to one address, since others of the same name may be other servers.
fn reachable(probe: &Probe) -> io::Result<SocketAddr> {
    let mut last = io::Error::other("the name has no address");
    for address in (probe.host.as_str(), probe.port).to_socket_addrs()? {
        match Socket::connect(address, probe.timeout) {
            Ok(_) => return Ok(address),
            Err(error) => last = error,
        }
    }
    Err(last)
}

impl<'a> Survey<'a> {
    fn offering(&self, groups: Vec<&'static Group>) -> Settings {
        let mut algorithms = self.probe.algorithms.clone();
        algorithms.groups = groups.into();
        Settings::new(algorithms)
    }

    fn group(&self, group: &'static Group, hellos: &[(Hello, Outcome)]) -> Outcome {
        // Each would cost a whole time-out, and tell nothing about the group.
        let stalled = hellos.iter().find_map(|hello| match hello {
            (Hello::Padded(len), Outcome::NoAnswer(_)) => Some(*len),
            _ => None,
        });
        match stalled.filter(|len| group.kem.sizes().public_key >= *len) {
            Some(len) => {
                Outcome::NoAnswer(format!("not tried, since a hello of {len} bytes stalls"))
            }
            None => outcome(self.handshake(self.offering(vec![group]), None)),
        }
    }

    /// Offers all, then all but what the server chose, until a handshake fails. Also tells how.
    fn keys(&self, base: &Settings) -> (Vec<(Negotiated, Claim)>, Outcome) {
        let (mut settings, mut found) = (base.clone(), Vec::new());
        loop {
            let (negotiated, claim) = match self.handshake(settings.clone(), None) {
                Ok(agreed) => agreed,
                Err(end) => return (found, end),
            };
            // The engine takes only what was offered, so each round offers less.
            let (chosen, table) = (negotiated.server_auth.algorithm, &mut settings.algorithms);
            table.kems.to_mut().retain(|row| KeyAlgorithm::Kem(row) != chosen);
            table.signatures.to_mut().retain(|row| KeyAlgorithm::Signature(row) != chosen);
            found.push((negotiated, claim));
        }
    }

    fn shape(&self, base: &Settings, shape: Hello) -> Outcome {
        let mut settings = base.clone();
        // Without a share the hello is small, and a HelloRetryRequest is answer enough.
        settings.key_shares.retain(|group| !group.info.is_post_quantum());
        let started = self.start(settings, None);
        outcome(
            started.and_then(|(_, mut socket, first)| hello::try_shape(&mut socket, &first, shape)),
        )
    }

    fn handshake(&self, settings: Settings, stored: Option<&'a Stored>) -> Attempt {
        let (mut connection, mut socket, mut outgoing) = self.start(settings, stored)?;
        let (mut incoming, mut agreed) = (Vec::new(), None);
        while !connection.is_established() {
            let received = connection.receive(&mut incoming, &mut outgoing);
            socket.send(&outgoing);
            outgoing.clear();
            match received {
                Ok(received) if received.consumed == 0 => {
                    socket.fill(&mut incoming, received.needed)?
                }
                Ok(received) => drop(incoming.drain(..received.consumed)),
                // In KEMTLS this refusal comes before the server's Finished, when all is agreed.
                Err(error) if error == CERTIFICATE_REQUIRED && agreed.is_some() => break,
                Err(error) => return Err(refused(error)),
            }
            agreed = connection.negotiated().cloned().zip(connection.peer().cloned());
        }
        if connection.close(&mut outgoing).is_ok() {
            socket.send(&outgoing);
        }
        agreed.ok_or(Outcome::Refused("the handshake settled nothing".into()))
    }

    fn start(
        &self,
        settings: Settings,
        stored: Option<&'a Stored>,
    ) -> Result<(Connection<Credulous<'a>>, Socket, Vec<u8>), Outcome> {
        let Probe { name, algorithms, timeout, .. } = self.probe;
        let (context, mut hello) = (Credulous { settings, name, algorithms, stored }, Vec::new());
        let connection = Connection::client(context, SystemRandom, &mut hello).map_err(refused)?;
        let socket = Socket::connect(self.address, *timeout)
            .map_err(|error| Outcome::NoAnswer(format!("cannot connect: {error}")))?;
        Ok((connection, socket, hello))
    }
}

fn refused(error: kemtls_proto::Error) -> Outcome {
    Outcome::Refused(error.to_string())
}

fn outcome<T>(attempt: Result<T, Outcome>) -> Outcome {
    attempt.err().unwrap_or(Outcome::Accepted)
}
