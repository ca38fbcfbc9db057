//! The hellos: retries, names, application protocols and versions.

use anyhow::{Result, ensure};
use kemtls::Alert;

use super::{List, Pair, Plan, USUAL, cases, groups};
use crate::{
    facts::{Fact, NONE},
    pki::SERVER,
    stack::{Feature, Role},
    wire,
};

pub(super) fn add(list: &mut List<'_, '_>) {
    cases!(
        list,
        the_defaults_agree_on_a_hybrid_group,
        a_share_that_the_server_cannot_use_costs_a_retry,
        a_classical_server_takes_the_second_share_without_a_retry,
        without_a_common_group_the_server_refuses,
        the_name_reaches_the_server,
        an_address_is_not_sent_as_a_name,
        the_one_common_application_protocol_is_chosen,
        a_server_without_application_protocols_ignores_them,
        without_a_common_application_protocol_the_server_refuses,
        a_peer_with_only_tls12_gets_a_clear_error,
    );
    let Pair { ours, stock, .. } = list.pair;
    let is_plain = ours.has(Feature::NoMiddleboxCompatibility(Role::Client));
    match list.pair.role {
        Role::Client if stock.has(Feature::Cookie) && is_plain => {
            cases!(list, a_cookie_is_sent_back)
        }
        Role::Client => {}
        Role::Server => {
            cases!(list, the_name_chooses_the_certificate);
            if stock.has(Feature::OrderGroups) {
                cases!(list, a_retry_is_spent_to_reach_a_hybrid_group);
            }
        }
    }
}

fn the_defaults_agree_on_a_hybrid_group(plan: Plan<'_>) -> Result<()> {
    plan.visit()?.succeeded(&[
        (Fact::Group, "X25519MLKEM768"),
        (Fact::ServerKey, USUAL),
        (Fact::ClientKey, NONE),
        (Fact::Retried, "false"),
        (Fact::Resumed, "false"),
    ])
}

fn a_share_that_the_server_cannot_use_costs_a_retry(mut plan: Plan<'_>) -> Result<()> {
    plan.force_retry()?;
    plan.visit()?.succeeded(&[(Fact::Group, "P-384"), (Fact::Retried, "true")])
}

fn a_classical_server_takes_the_second_share_without_a_retry(mut plan: Plan<'_>) -> Result<()> {
    plan.client.groups = groups(&["X25519MLKEM768", "X25519"])?;
    plan.server.groups = groups(&["X25519"])?;
    plan.visit()?.succeeded(&[(Fact::Group, "X25519"), (Fact::Retried, "false")])
}

fn a_retry_is_spent_to_reach_a_hybrid_group(mut plan: Plan<'_>) -> Result<()> {
    plan.client.groups = groups(&["X25519", "X25519MLKEM768"])?;
    plan.visit()?.succeeded(&[(Fact::Group, "X25519MLKEM768"), (Fact::Retried, "true")])
}

fn a_cookie_is_sent_back(mut plan: Plan<'_>) -> Result<()> {
    plan.server.cookie = true;
    // `s_server -stateless` gives up at a ChangeCipherSpec, even from OpenSSL's own client.
    plan.client.no_middlebox_compatibility = true;
    let visit = plan.visit()?;
    visit.succeeded(&[(Fact::Retried, "true")])?;
    let cookie = visit.wire.client.hello(wire::CLIENT_HELLO)?.extension(wire::COOKIE);
    ensure!(cookie.is_some(), "the second hello has no cookie");
    Ok(())
}

fn without_a_common_group_the_server_refuses(mut plan: Plan<'_>) -> Result<()> {
    plan.client.groups = groups(&["P-256"])?;
    plan.server.groups = groups(&["P-384"])?;
    let visit = plan.visit()?;
    visit.refused_by(Role::Server, &[Alert::HANDSHAKE_FAILURE])?;
    visit.explained(plan.pair.role, "group")
}

fn the_name_reaches_the_server(mut plan: Plan<'_>) -> Result<()> {
    plan.server.name = Some(SERVER);
    let visit = plan.visit()?;
    visit.succeeded(&[(Fact::ServerName, SERVER)])?;
    if plan.pair.role == Role::Client {
        visit.told(Role::Server, Fact::ServerName)?;
    }
    Ok(())
}

fn the_name_chooses_the_certificate(mut plan: Plan<'_>) -> Result<()> {
    plan.server.credentials.push(plan.pair.pki.issue(USUAL, "ECDSA-P384", "other.test")?);
    for (name, key) in [("other.test", "ECDSA-P384"), (SERVER, USUAL)] {
        plan.client.name = Some(name);
        plan.visit()?.succeeded(&[(Fact::ServerName, name), (Fact::ServerKey, key)])?;
    }
    Ok(())
}

fn an_address_is_not_sent_as_a_name(mut plan: Plan<'_>) -> Result<()> {
    plan.present(Role::Server, plan.pair.pki.issue(USUAL, USUAL, "127.0.0.1")?);
    plan.client.name = Some("127.0.0.1");
    plan.visit()?.succeeded(&[(Fact::ServerName, NONE)])
}

fn the_one_common_application_protocol_is_chosen(mut plan: Plan<'_>) -> Result<()> {
    plan.client.alpn = vec!["imap", "h2"];
    plan.server.alpn = vec!["mqtt", "h2"];
    plan.visit()?.succeeded(&[(Fact::Alpn, "h2")])
}

fn a_server_without_application_protocols_ignores_them(mut plan: Plan<'_>) -> Result<()> {
    plan.client.alpn = vec!["h2"];
    plan.visit()?.succeeded(&[(Fact::Alpn, NONE)])
}

fn without_a_common_application_protocol_the_server_refuses(mut plan: Plan<'_>) -> Result<()> {
    plan.client.alpn = vec!["imap"];
    plan.server.alpn = vec!["mqtt"];
    let visit = plan.visit()?;
    visit.refused_by(Role::Server, &[Alert::NO_APPLICATION_PROTOCOL])?;
    visit.explained(plan.pair.role, "ALPN")
}

fn a_peer_with_only_tls12_gets_a_clear_error(mut plan: Plan<'_>) -> Result<()> {
    plan.stock().only_tls12 = true;
    let visit = plan.visit()?;
    visit.refused_by(Role::Server, &[Alert::PROTOCOL_VERSION])?;
    visit.explained(plan.pair.role, "TLS 1.3")
}
