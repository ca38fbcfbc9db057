//! Where one side has KEMTLS or cached information, and the other has never heard of them.

use std::{fs, time::Duration};

use anyhow::{Result, ensure};
use kemtls::Alert;
use tempfile::TempDir;

use super::{List, Plan, USUAL, cases};
use crate::{
    facts::Fact,
    meeting::{Party, Visit, meet},
    pki::{CLIENT, SERVER},
    stack::{Role, Setup},
    wire,
};

const KEM: &str = "MLKEM768-X25519";

pub(super) fn add(list: &mut List<'_, '_>) {
    match list.pair.role {
        Role::Server => cases!(
            list,
            one_listener_serves_kemtls_and_a_stock_client,
            a_listener_with_only_a_kem_certificate_says_what_it_lacks,
        ),
        Role::Client => cases!(
            list,
            cached_information_is_ignored_and_the_chain_comes,
            a_stored_key_is_ignored_and_the_server_signs,
            a_stored_key_is_ignored_across_a_retry,
            an_early_certificate_is_fatal_so_the_next_try_goes_without_the_key,
            the_next_try_also_comes_when_the_abort_follows_the_servers_finished,
        ),
    }
}

fn one_listener_serves_kemtls_and_a_stock_client(mut plan: Plan<'_>) -> Result<()> {
    plan.server.credentials.insert(0, plan.pair.pki.issue(USUAL, KEM, SERVER)?);
    plan.visit()?.succeeded(&[(Fact::ServerKey, USUAL)])?;
    let ours = Party { stack: plan.pair.ours, ..plan.party(Role::Client, 1) };
    let [visit] = meet(ours, &[plan.party(Role::Server, 1)])?;
    visit.was_kemtls(KEM)
}

fn a_listener_with_only_a_kem_certificate_says_what_it_lacks(mut plan: Plan<'_>) -> Result<()> {
    plan.present(Role::Server, plan.pair.pki.issue(USUAL, KEM, SERVER)?);
    let visit = plan.visit()?;
    visit.refused_by(Role::Server, &[Alert::HANDSHAKE_FAILURE])?;
    visit.explained(Role::Server, "needs a signing certificate")
}

fn cached_information_is_ignored_and_the_chain_comes(mut plan: Plan<'_>) -> Result<()> {
    let cache = tempfile::tempdir()?;
    plan.client.cache = Some(cache.path().into());
    let [_, second] = plan.visits()?;
    second.succeeded(&[(Fact::CachedCertificate, "false"), (Fact::Resumed, "false")])?;
    ensure!(offered(&second, wire::CACHED_INFO)?, "cached_info was not offered");
    Ok(())
}

fn a_stored_key_is_ignored_and_the_server_signs(mut plan: Plan<'_>) -> Result<()> {
    let _cache = store_a_key(&mut plan)?;
    let [first, second] = plan.visits()?;
    first.succeeded(&[(Fact::StoredKeyDeclined, "true"), (Fact::ServerKey, USUAL)])?;
    second.succeeded(&[(Fact::StoredKeyDeclined, "false")])?;
    ensure!(offered(&first, wire::STORED_AUTH_KEY)?, "the key was not offered");
    ensure!(!offered(&second, wire::STORED_AUTH_KEY)?, "the new chain did not replace the key");
    Ok(())
}

fn a_stored_key_is_ignored_across_a_retry(mut plan: Plan<'_>) -> Result<()> {
    let _cache = store_a_key(&mut plan)?;
    plan.force_retry()?;
    let visit = plan.visit()?;
    visit.succeeded(&[(Fact::StoredKeyDeclined, "true"), (Fact::Retried, "true")])?;
    ensure!(offered(&visit, wire::STORED_AUTH_KEY)?, "the second hello lacks the key");
    Ok(())
}

fn an_early_certificate_is_fatal_so_the_next_try_goes_without_the_key(
    mut plan: Plan<'_>,
) -> Result<()> {
    let cache = store_a_key(&mut plan)?;
    let entry = cache.path().join(format!("{SERVER}.pem"));
    let stale = fs::read(&entry)?;
    plan.certify(Role::Client, USUAL)?;
    plan.client.credentials.push(plan.pair.pki.issue(USUAL, KEM, CLIENT)?);

    let [first, second] = meet(plan.party(Role::Client, 1), &[plan.party(Role::Server, 2)])?;
    ensure!(offered(&first, wire::EARLY_AUTH)?, "no early Certificate was announced");
    first.refused_by(Role::Server, &[Alert::BAD_RECORD_MAC, Alert::UNEXPECTED_MESSAGE])?;
    second.succeeded(&[(Fact::StoredKeyDeclined, "true"), (Fact::ClientKey, USUAL)])?;
    ensure!(!offered(&second, wire::STORED_AUTH_KEY)?, "the key was offered again");
    ensure!(fs::read(&entry)? != stale, "the cache still holds the key");
    Ok(())
}

/// A stock server answers the hello before it reads on. So over a real network the client's
/// handshake is complete by the time that the alert comes.
fn the_next_try_also_comes_when_the_abort_follows_the_servers_finished(
    mut plan: Plan<'_>,
) -> Result<()> {
    plan.client.lag = Duration::from_millis(250);
    an_early_certificate_is_fatal_so_the_next_try_goes_without_the_key(plan)
}

/// Lets our client first meet a KEMTLS server under the name that the stock server has.
fn store_a_key(plan: &mut Plan<'_>) -> Result<TempDir> {
    let cache = tempfile::tempdir()?;
    plan.client.cache = Some(cache.path().into());
    let credentials = vec![plan.pair.pki.issue(USUAL, KEM, SERVER)?];
    let setup = Setup { credentials, ..Setup::default() };
    let predecessor = Party { stack: plan.pair.ours, setup: &setup, connections: 1 };
    let [visit] = meet(plan.party(Role::Client, 1), &[predecessor])?;
    visit.was_kemtls(KEM)?;
    Ok(cache)
}

fn offered(visit: &Visit, extension: u16) -> Result<bool> {
    Ok(visit.wire.client.hello(wire::CLIENT_HELLO)?.extension(extension).is_some())
}
