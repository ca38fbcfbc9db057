//! CRLs, in the handshakes that carry no chain too.

use std::time::{Duration, SystemTime};

use kemtls::{
    Identity, TicketKeys, TrustStore,
    pki::{CertificateSummary, Reason, Revocation},
};

use crate::kit::*;

/// [`CA`]'s root, with a CRL that holds for an hour.
pub fn revoking(identities: &[&Identity]) -> TrustStore {
    let revocation = |identity: &&Identity| {
        let leaf = identity.chain().certificates().next().unwrap();
        let serial = CertificateSummary::from_der(leaf).unwrap().serial;
        Revocation::new(&serial, SystemTime::now(), Reason::KeyCompromise).unwrap()
    };
    let revoked: Vec<_> = identities.iter().map(revocation).collect();
    let crl = CA.crl(&revoked, Duration::from_secs(HOUR)).unwrap();
    let roots = CA.trust_store().with_crls([crl]).unwrap();
    roots.check_crls(CA.issuer().certificates()).unwrap();
    roots
}

#[test]
fn a_revoked_client_can_neither_resume_nor_use_pdk() {
    for (builder, shortcut) in [(client(), PRE_SHARED_KEY), (pinning(&KEM), STORED_AUTH_KEY)] {
        let client = builder.identity(CLIENT_KEM.clone()).build().unwrap();
        let keys = TicketKeys::new();
        let connect = |roots| {
            let server = server(&KEM).ticket_keys(keys.clone()).require_client_auth(roots);
            Link::new(&client, &server.build().unwrap())
        };
        connect(CA.trust_store()).complete();
        let agreed = connect(revoking(&[&CLIENT_SIGNING])).complete();
        assert!(agreed.resumed || agreed.protocol == Protocol::KemtlsPdk);

        let mut link = connect(revoking(&[&CLIENT_KEM]));
        link.run().assert_refused(Server, Alert::CERTIFICATE_REVOKED, "revoked");
        assert!(link.offered(shortcut));
    }
}

#[test]
fn a_cached_chain_that_was_revoked_is_not_used() {
    for identity in [&*KEM, &*SIGNING] {
        let folder = tempfile::tempdir().unwrap();
        let connect =
            |roots| link(client().trust(roots).cache_in_folder(folder.path()), server(identity));
        connect(CA.trust_store()).complete();
        let agreed = connect(revoking(&[&OLD_KEM])).complete();
        assert!(agreed.cached_certificate || agreed.protocol == Protocol::KemtlsPdk);

        let mut link = connect(revoking(&[identity]));
        link.run().assert_refused(Client, Alert::CERTIFICATE_REVOKED, "revoked");
        assert!(!link.offered(STORED_AUTH_KEY) && !link.offered(CACHED_INFO));
    }
}

#[test]
fn neither_a_ticket_nor_a_key_in_memory_outlives_the_crl_that_cleared_it() {
    for builder in [client(), client().cache_in_memory()] {
        let clock = Clock::new();
        clock.advance(60);
        let client = builder.trust(revoking(&[])).clock(clock.reader()).build().unwrap();
        let server = server(&KEM).build().unwrap();
        Link::new(&client, &server).complete();
        assert_ne!(Link::new(&client, &server).complete().protocol, Protocol::Kemtls);

        clock.advance(2 * HOUR);
        let mut link = Link::new(&client, &server);
        link.run().assert_refused(Client, Alert::CERTIFICATE_UNKNOWN, "CRL");
        assert!(!link.offered(STORED_AUTH_KEY) && !link.offered(PRE_SHARED_KEY));
    }
}
