//! Whose certificates each side takes, and whose it refuses.

use anyhow::{Result, ensure};
use kemtls::Alert;

use super::{Case, List, Plan, USUAL, algorithms::Matrix, cases};
use crate::{
    facts::Fact,
    meeting::{Party, meet},
    pki::{CLIENT, Pki, SERVER},
    process::Process,
    stack::Role,
};

const P256: &str = "-algorithm EC -pkeyopt group:P-256";
const P384: &str = "-algorithm EC -pkeyopt group:P-384";
const RSA: &str = "-algorithm RSA -pkeyopt bits:2048";
const ML_DSA: &str = "-algorithm ML-DSA-65";
const PSS: &str = "-sha384 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";

/// What to call a chain; its CA's key, its signatures and its leaf's key; our name for the last.
const OPENSSL_CHAINS: &[(&str, [&str; 3], &str)] = &[
    ("P-384 with SHA-256", [P384, "-sha256", P256], "ECDSA-P256"),
    ("RSA with PKCS#1", [RSA, "-sha256", RSA], "RSA"),
    ("RSA with PSS", [RSA, PSS, P384], "ECDSA-P384"),
    ("Ed25519", ["-algorithm Ed25519", "", "-algorithm Ed25519"], "Ed25519"),
    ("ML-DSA", [ML_DSA, "", ML_DSA], "ML-DSA-65"),
];

pub(super) fn add(list: &mut List<'_, '_>) {
    cases!(
        list,
        a_required_client_certificate_is_accepted,
        a_missing_client_certificate_is_refused,
        a_client_under_another_ca_is_refused,
        a_server_under_another_ca_is_refused,
        a_server_with_another_name_is_refused,
    );
    let (stock, role) = (list.pair.stock, list.pair.role);
    let has_ml_dsa = Matrix::of(stock).schemes.contains(&"ML-DSA-65");
    for &(kind, [ca, signing, leaf], key) in OPENSSL_CHAINS {
        if ca != ML_DSA || has_ml_dsa {
            list.add(&format!("the server has a chain of {kind} from OpenSSL"), move |mut plan| {
                plan.present(Role::Server, plan.pair.pki.issue_by_openssl(ca, signing, leaf)?);
                plan.visit()?.succeeded(&[(Fact::ServerKey, key)])
            });
        }
    }
    if stock.name() == "OpenSSL" && role == Role::Server {
        cases!(
            list,
            slh_dsa_signs_a_chain_though_not_a_handshake,
            an_ml_kem_certificate_from_openssl_serves_kemtls,
        );
    }
}

pub(super) fn without_connections(pki: &Pki) -> Vec<Case<'_>> {
    let case = |(ca, leaf): (&'static str, &'static str)| Case {
        peer: "OpenSSL",
        name: format!("OpenSSL: strict verification accepts our {leaf} leaf under {ca}"),
        check: Box::new(move || strictly_verified(pki, ca, leaf)),
    };
    [("ML-DSA-44", "ML-KEM-512"), ("ML-DSA-65", "ML-KEM-768"), ("ML-DSA-87", "ML-KEM-1024")]
        .map(case)
        .into()
}

fn strictly_verified(pki: &Pki, ca: &str, leaf: &str) -> Result<()> {
    let credential = pki.issue(ca, leaf, SERVER)?;
    let verify = |name| {
        let mut command =
            pki.openssl("verify -x509_strict -purpose sslserver -no-CApath -no-CAstore");
        command.args(["-verify_hostname", name]).arg("-CAfile").arg(&credential.root);
        Process::run(command.arg("-untrusted").args([&credential.chain, &credential.chain]))
    };
    verify(SERVER)?;
    ensure!(verify("other.test").is_err(), "it accepts any name");
    Ok(())
}

fn a_required_client_certificate_is_accepted(mut plan: Plan<'_>) -> Result<()> {
    plan.certify(Role::Client, "Ed25519")?;
    let visit = plan.visit()?;
    visit.succeeded(&[(Fact::ServerKey, USUAL), (Fact::ClientKey, "Ed25519")])?;
    visit.told(Role::Server, Fact::ClientKey).map(drop)
}

fn a_missing_client_certificate_is_refused(mut plan: Plan<'_>) -> Result<()> {
    plan.certify(Role::Client, USUAL)?;
    plan.client.credentials.clear();
    let visit = plan.visit()?;
    visit.refused_by(Role::Server, &[Alert::CERTIFICATE_REQUIRED])?;
    let role = plan.pair.role;
    visit.explained(role, role.pick("requires a client certificate", "sent no certificate"))
}

fn a_client_under_another_ca_is_refused(mut plan: Plan<'_>) -> Result<()> {
    plan.certify(Role::Client, USUAL)?;
    plan.client.credentials = vec![plan.pair.pki.issue("ECDSA-P384", USUAL, CLIENT)?];
    refused_for_its_ca(&plan, Role::Server)
}

fn a_server_under_another_ca_is_refused(mut plan: Plan<'_>) -> Result<()> {
    plan.server.credentials = vec![plan.pair.pki.issue("ECDSA-P384", USUAL, SERVER)?];
    refused_for_its_ca(&plan, Role::Client)
}

fn refused_for_its_ca(plan: &Plan<'_>, verifier: Role) -> Result<()> {
    let (visit, role) = (plan.visit()?, plan.pair.role);
    if verifier == role {
        visit.refused_by(verifier, &[Alert::UNKNOWN_CA])?;
        visit.explained(role, "certificate was refused")
    } else {
        // Go's client has the one alert for every fault of a chain.
        visit.refused_by(verifier, &[Alert::UNKNOWN_CA, Alert::BAD_CERTIFICATE])?;
        visit.explained(role, "our certificate")
    }
}

fn a_server_with_another_name_is_refused(mut plan: Plan<'_>) -> Result<()> {
    plan.client.name = Some("other.test");
    let (visit, role) = (plan.visit()?, plan.pair.role);
    visit.refused_by(Role::Client, &[Alert::BAD_CERTIFICATE])?;
    visit.explained(role, role.pick("other.test", "refused our certificate"))
}

/// OpenSSL verifies such a chain. It cannot serve one to us, since it knows no number by which
/// our `signature_algorithms_cert` could allow it.
fn slh_dsa_signs_a_chain_though_not_a_handshake(mut plan: Plan<'_>) -> Result<()> {
    plan.present(Role::Server, plan.pair.pki.issue("SLH-DSA-SHA2-128f", "ML-DSA-44", SERVER)?);
    plan.visit()?.succeeded(&[(Fact::ServerKey, "ML-DSA-44")])
}

fn an_ml_kem_certificate_from_openssl_serves_kemtls(mut plan: Plan<'_>) -> Result<()> {
    plan.present(
        Role::Server,
        plan.pair.pki.issue_by_openssl(ML_DSA, "", "-algorithm ML-KEM-768")?,
    );
    let client = Party { stack: plan.pair.ours, ..plan.party(Role::Client, 1) };
    let [visit] = meet(client, &[plan.party(Role::Server, 1)])?;
    visit.was_kemtls("ML-KEM-768")
}
