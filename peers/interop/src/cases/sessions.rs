//! Resumption, and the 0-RTT data that our server must skip.

use anyhow::{Result, ensure};
use kemtls::{ALGORITHMS, algorithms::Group};

use super::{List, Plan, USUAL, cases, groups};
use crate::{
    facts::Fact,
    meeting::{Party, meet},
    stack::{Feature, Role, Setup},
    wire,
};

pub(super) fn add(list: &mut List<'_, '_>) {
    let pair = list.pair;
    if !pair.both_have(Feature::Resume) {
        return;
    }
    for &suite in ALGORITHMS.cipher_suites.iter() {
        list.add(&format!("a session is resumed twice under {suite}"), move |mut plan| {
            plan.ours().suite = Some(suite);
            resumed(&plan, &[(Fact::Suite, suite.name)])
        });
    }
    cases!(
        list,
        a_session_is_resumed_after_a_retry,
        a_resumed_session_keeps_its_client_certificate,
        a_ticket_from_another_server_leads_to_a_full_handshake,
    );
    if pair.role == Role::Server && pair.stock.has(Feature::EarlyData) {
        cases!(list, early_data_is_skipped, early_data_is_skipped_before_a_retry);
    }
}

fn a_session_is_resumed_after_a_retry(mut plan: Plan<'_>) -> Result<()> {
    plan.force_retry()?;
    resumed(&plan, &[(Fact::Retried, "true")])
}

fn a_resumed_session_keeps_its_client_certificate(mut plan: Plan<'_>) -> Result<()> {
    plan.certify(Role::Client, "Ed25519")?;
    resumed(&plan, &[(Fact::ServerKey, USUAL), (Fact::ClientKey, "Ed25519")])
}

/// The third connection uses a ticket that a resumed session gave.
fn resumed(plan: &Plan<'_>, expected: &[(Fact, &str)]) -> Result<()> {
    let [first, later @ ..] = plan.visits::<3>()?;
    first.succeeded(&[expected, &[(Fact::Resumed, "false")]].concat())?;
    for visit in later {
        visit.succeeded(&[expected, &[(Fact::Resumed, "true")]].concat())?;
        for role in [Role::Client, Role::Server] {
            let certificates = visit.sent(role).messages(wire::CERTIFICATE).count();
            ensure!(certificates == 0, "the {role} sent its certificate again");
        }
    }
    Ok(())
}

fn a_ticket_from_another_server_leads_to_a_full_handshake(plan: Plan<'_>) -> Result<()> {
    let servers = [plan.party(Role::Server, 1), plan.party(Role::Server, 1)];
    let [_, second] = meet(plan.party(Role::Client, 2), &servers)?;
    second.succeeded(&[(Fact::Resumed, "false")])?;
    let hello = second.wire.client.hello(wire::CLIENT_HELLO)?;
    ensure!(hello.extension(wire::PRE_SHARED_KEY).is_some(), "no ticket was offered");
    Ok(())
}

fn early_data_is_skipped(plan: Plan<'_>) -> Result<()> {
    skipped(plan, Vec::new(), "false")
}

fn early_data_is_skipped_before_a_retry(mut plan: Plan<'_>) -> Result<()> {
    plan.force_retry()?;
    skipped(plan, groups(&["X25519"])?, "true")
}

/// Our tickets allow no early data, so the client first gets one from a server of its own kind.
fn skipped(mut plan: Plan<'_>, groups: Vec<&'static Group>, retried: &str) -> Result<()> {
    plan.client.early_data = true;
    let setup = Setup { early_data: true, groups, ..plan.server.clone() };
    let predecessor = Party { stack: plan.pair.stock, setup: &setup, connections: 1 };
    let [_, visit] =
        meet(plan.party(Role::Client, 2), &[predecessor, plan.party(Role::Server, 1)])?;
    visit.succeeded(&[(Fact::EarlyDataRejected, "true"), (Fact::Retried, retried)])?;
    let sent = &visit.wire.client;
    let announced =
        sent.hellos(wire::CLIENT_HELLO).any(|hello| hello.extension(wire::EARLY_DATA).is_some());
    ensure!(announced && sent.unreadable_records > 0, "no early data was sent");
    Ok(())
}
