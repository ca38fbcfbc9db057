//! Every group, signature scheme and cipher suite that a stock stack shares with us.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use kemtls::{
    ALGORITHMS,
    algorithms::{CipherSuite, SignatureAlgorithm, SignatureScheme},
};

use super::{List, Plan, cases, groups};
use crate::{
    facts::Fact,
    stack::{Feature, Role, Stack},
    wire,
};

const HYBRID_GROUPS: &[&str] = &["X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024"];
const CURVES: &[&str] = &["X25519", "P-256", "P-384"];
const ML_DSA: &[&str] = &["ML-DSA-44", "ML-DSA-65", "ML-DSA-87"];
const CLASSICAL_SCHEMES: &[&str] = &[
    "ECDSA-P256",
    "ECDSA-P384",
    "ECDSA-P521",
    "Ed25519",
    "RSA-PSS-SHA256",
    "RSA-PSS-SHA384",
    "RSA-PSS-SHA512",
];

/// Written out, and not taken from what a peer lists, so that it cannot shrink unseen.
pub(super) struct Matrix {
    groups: Vec<&'static str>,
    pub(super) schemes: Vec<&'static str>,
}

impl Matrix {
    pub(super) fn of(stock: &dyn Stack) -> Self {
        let (groups, schemes): (&[_], &[_]) = match stock.name() {
            "rustls" => (&["MLKEM768", "MLKEM1024"], ML_DSA),
            "OpenSSL" => (&["MLKEM512", "MLKEM768", "MLKEM1024", "P-521"], ML_DSA),
            "Go" => (&["P-521"], &[]),
            other => panic!("{other} has no matrix"),
        };
        Self {
            groups: [HYBRID_GROUPS, CURVES, groups].concat(),
            schemes: [CLASSICAL_SCHEMES, schemes].concat(),
        }
    }
}

pub(super) fn add(list: &mut List<'_, '_>) {
    let matrix = Matrix::of(list.pair.stock);
    if list.pair.role == Role::Server {
        cases!(list, the_matrix_is_all_that_the_peer_offers_and_we_have);
    }
    for name in matrix.groups {
        list.add(&format!("keys are exchanged with {name}"), move |plan| group(plan, name));
    }
    for name in matrix.schemes {
        list.add(&format!("both sides sign with {name}"), move |plan| signature(plan, name));
    }
    for &row in ALGORITHMS.cipher_suites.iter() {
        list.add(&format!("records are protected with {row}"), move |plan| suite(plan, row));
    }
}

/// The ClientHello gives numbers, so nothing hangs on how a peer spells a name.
fn the_matrix_is_all_that_the_peer_offers_and_we_have(mut plan: Plan<'_>) -> Result<()> {
    plan.client.everything = true;
    let visit = plan.visit()?;
    visit.succeeded(&[])?;
    let hello = visit.wire.client.hello(wire::CLIENT_HELLO)?;
    let matrix = Matrix::of(plan.pair.stock);

    let offered = hello.list(wire::SUPPORTED_GROUPS);
    let shared = ALGORITHMS.groups.iter().filter(|group| offered.contains(&group.code));
    same_names(shared.map(|group| group.info.name).collect(), matrix.groups)?;

    let offered = hello.list(wire::SIGNATURE_ALGORITHMS);
    let shared = schemes().filter(|(_, scheme)| offered.contains(&scheme.code));
    same_names(shared.map(|(_, scheme)| scheme.name).collect(), matrix.schemes)
}

fn group(mut plan: Plan<'_>, name: &str) -> Result<()> {
    plan.client.groups = groups(&[name])?;
    plan.server.groups = groups(&[name])?;
    let visit = plan.visit()?;
    visit.succeeded(&[(Fact::Group, name), (Fact::Retried, "false")])?;
    visit.told(Role::Client, Fact::Group).and(visit.told(Role::Server, Fact::Group)).map(drop)
}

fn signature(mut plan: Plan<'_>, name: &str) -> Result<()> {
    let (row, scheme) = schemes().find(|(_, scheme)| scheme.name == name).context("no scheme")?;
    let key = row.info.name;
    plan.certify(Role::Server, key)?;
    plan.certify(Role::Client, key)?;
    plan.stock().scheme = Some(scheme.code);
    let visit = plan.visit()?;
    visit.succeeded(&[(Fact::ServerKey, key), (Fact::ClientKey, key)])?;

    // Offered all of a key's schemes, we take the first.
    let is_limited = plan.pair.stock.has(Feature::LimitOfferedSchemes);
    let ours = if is_limited { scheme } else { &row.schemes[0] };
    for (role, scheme) in [(plan.pair.role, ours), (plan.pair.role.other(), scheme)] {
        let used = visit.sent(role).signed_with();
        ensure!(used == Some(scheme.code), "the {role} signed with {used:04x?}, not {scheme}");
    }
    Ok(())
}

fn suite(mut plan: Plan<'_>, suite: &'static CipherSuite) -> Result<()> {
    let can_choose = plan.pair.stock.has(Feature::ChooseSuite);
    if can_choose { plan.stock() } else { plan.ours() }.suite = Some(suite);
    plan.visit()?.succeeded(&[(Fact::Suite, suite.name)])
}

/// Our schemes for CertificateVerify.
fn schemes() -> impl Iterator<Item = (&'static SignatureAlgorithm, &'static SignatureScheme)> {
    let rows = ALGORITHMS.signatures.iter();
    let all = rows.flat_map(|&row| row.schemes.iter().map(move |scheme| (row, scheme)));
    all.filter(|(_, scheme)| scheme.signs_handshakes)
}

fn same_names(shared: BTreeSet<&str>, tested: Vec<&str>) -> Result<()> {
    let tested = BTreeSet::from_iter(tested);
    let (untested, gone) = (&shared - &tested, &tested - &shared);
    ensure!(untested.is_empty(), "both sides have {untested:?}, which the matrix lacks");
    ensure!(gone.is_empty(), "the matrix has {gone:?}, which the peer does not offer");
    Ok(())
}
