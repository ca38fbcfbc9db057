//! Brings a client and servers together through the relay, and judges each connection.

use std::{collections::BTreeMap, fs, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kemtls::Alert;

use crate::{
    dialogue::MESSAGES,
    facts::{Fact, Facts},
    relay::Listener,
    stack::{Outcome, Role, Setup, Stack, key_log},
    wire::{self, Sent, Wire},
};

/// A stack with its settings, and how many times it connects or accepts.
pub struct Party<'a> {
    pub stack: &'a dyn Stack,
    pub setup: &'a Setup,
    pub connections: usize,
}

/// One TCP connection, as each side and the wire saw it.
pub struct Visit {
    pub client: Outcome,
    pub server: Outcome,
    pub wire: Wire,
    client_log: String,
    server_log: String,
}

/// The client's connections go to each server in turn, under one address. If it dials more often
/// than it reports, the first attempts are taken for the ones that it gave up.
pub fn meet<const N: usize>(client: Party<'_>, servers: &[Party<'_>]) -> Result<[Visit; N]> {
    let (mut running, mut ports) = (Vec::new(), Vec::new());
    for Party { stack, setup, connections } in servers {
        let folder = tempfile::tempdir()?;
        let server = stack.serve(setup, *connections, folder.path()).context("server")?;
        ports.extend([server.port].repeat(*connections));
        running.push((server, folder));
    }
    let (relay, folder) = (Listener::new()?, tempfile::tempdir()?);
    let (outcomes, recordings) = thread::scope(|scope| {
        let recordings = scope.spawn(|| relay.relay(&ports, client.setup.lag));
        let Party { stack, setup, connections } = client;
        (stack.connect(setup, connections, relay.port, folder.path()), recordings.join().unwrap())
    });
    let mut outcomes = outcomes.context("client")?;
    let said: Vec<_> = outcomes.iter().map(describe).collect();
    let mut recordings = recordings.with_context(|| format!("the client {said:?}"))?.into_iter();
    while outcomes.len() < ports.len() {
        outcomes.insert(0, Err(anyhow!("gave up, and dialled again")));
    }

    let read_log =
        |folder: &tempfile::TempDir| fs::read_to_string(key_log(folder.path())).unwrap_or_default();
    let (client_log, mut outcomes, mut visits) = (read_log(&folder), outcomes.into_iter(), vec![]);
    for (server, folder) in running {
        let served = (server.finish)().context("server")?;
        let server_log = read_log(&folder);
        for (server, (client, recording)) in
            served.into_iter().zip((&mut outcomes).zip(&mut recordings))
        {
            let wire = Wire::read(&recording, &[&*client_log, &server_log].join("\n"));
            let (client_log, server_log) = (client_log.clone(), server_log.clone());
            visits.push(Visit { client, server, wire, client_log, server_log });
        }
    }
    visits.try_into().map_err(|all: Vec<_>| anyhow!("{} connections, not {N}", all.len()))
}

impl Visit {
    /// Checks a signed or resumed TLS 1.3 connection: the data and close_notify went both ways,
    /// both key logs hold the same secrets, and the sides and the wire agree with one another and
    /// with `expected`.
    pub fn succeeded(&self, expected: &[(Fact, &str)]) -> Result<()> {
        let (Ok(client), Ok(server)) = (&self.client, &self.server) else {
            bail!("{}", self.describe());
        };
        for role in [Role::Client, Role::Server] {
            let Sent { data, alerts, .. } = self.sent(role);
            ensure!(*data == MESSAGES.concat(), "the {role} sent {} other bytes", data.len());
            ensure!(*alerts == [Alert::CLOSE_NOTIFY], "the {role} sent the alerts {alerts:?}");
        }
        self.logged_the_same_secrets()?;

        let mut agreed = BTreeMap::from([(Fact::Protocol, ("TLS 1.3", "tls13"))]);
        agreed.extend(expected.iter().map(|&(fact, value)| (fact, ("the case", value))));
        let wire = self.wire.facts()?;
        for (witness, Facts(facts)) in
            [("the wire", &wire), ("the client", client), ("the server", server)]
        {
            for (fact, value) in facts {
                let (first, known) = *agreed.entry(*fact).or_insert((witness, value));
                ensure!(
                    value == known,
                    "{fact:?} is {known} for {first}, but {value} for {witness}"
                );
            }
        }
        for (fact, _) in expected {
            let is_told = [&wire, client, server].iter().any(|facts| facts.0.contains_key(fact));
            ensure!(is_told, "nobody tells {fact:?}");
        }
        Ok(())
    }

    /// Checks a connection between two of our own.
    pub fn was_kemtls(&self, server_key: &str) -> Result<()> {
        for role in [Role::Client, Role::Server] {
            let told = (self.told(role, Fact::Protocol)?, self.told(role, Fact::ServerKey)?);
            ensure!(told == ("kemtls", server_key), "the {role} says {told:?}");
        }
        Ok(())
    }

    /// Checks that both sides failed, because `role` sent one of these alerts and no data.
    pub fn refused_by(&self, role: Role, alerts: &[Alert]) -> Result<()> {
        ensure!(self.client.is_err() && self.server.is_err(), "not refused: {}", self.describe());
        let sent = self.sent(role);
        let alerted = sent.alerts.first().is_some_and(|alert| alerts.contains(alert));
        ensure!(alerted, "the {role} sent {:?}, not {alerts:?}: {}", sent.alerts, self.describe());
        ensure!(sent.data.is_empty(), "the {role} sent data before it refused");
        Ok(())
    }

    /// Checks that a side's error names the cause.
    pub fn explained(&self, role: Role, words: &str) -> Result<()> {
        let explains = |error: &anyhow::Error| format!("{error:#}").contains(words);
        let explained = self.outcome(role).as_ref().is_err_and(explains);
        ensure!(explained, "the {role} does not say {words:?}: {}", self.describe());
        Ok(())
    }

    /// What a side says of `fact`, which it must tell.
    pub fn told(&self, role: Role, fact: Fact) -> Result<&str> {
        let value = self.outcome(role).as_ref().ok().and_then(|facts| facts.0.get(&fact));
        Ok(value.with_context(|| format!("the {role} tells no {fact:?}: {}", self.describe()))?)
    }

    pub fn sent(&self, role: Role) -> &Sent {
        role.pick(&self.wire.client, &self.wire.server)
    }

    fn outcome(&self, role: Role) -> &Outcome {
        role.pick(&self.client, &self.server)
    }

    fn logged_the_same_secrets(&self) -> Result<()> {
        let random = self.wire.client.hello(wire::CLIENT_HELLO)?.random;
        let [client, server] = [&self.client_log, &self.server_log]
            .map(|log| wire::logged(log, random).collect::<BTreeMap<_, _>>());
        for label in [
            "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
            "SERVER_HANDSHAKE_TRAFFIC_SECRET",
            "CLIENT_TRAFFIC_SECRET_0",
            "SERVER_TRAFFIC_SECRET_0",
        ] {
            ensure!(client.contains_key(label), "the client's key log lacks {label}");
            ensure!(server.contains_key(label), "the server's key log lacks {label}");
        }
        for (label, secret) in client {
            let is_equal = server.get(label).is_none_or(|other| *other == secret);
            ensure!(is_equal, "the key logs differ in {label}");
        }
        Ok(())
    }

    fn describe(&self) -> String {
        format!("the client {}\n  the server {}", describe(&self.client), describe(&self.server))
    }
}

fn describe(outcome: &Outcome) -> String {
    outcome.as_ref().map_or_else(|error| format!("says: {error:#}"), |_| "succeeded".into())
}
