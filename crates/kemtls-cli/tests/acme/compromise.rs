//! A report of a compromised key reaches every certificate for that key.

use std::fs;

use kemtls::{ALGORITHMS, Identity};
use kemtls_ca::{Ca, Csr};
use kemtls_pki::{Chain, Reason};
use serde_json::{Value, json};

use crate::{
    kit::{
        OPEN, World, eventually, succeeded,
        user::{base64, new_key, summary, text},
    },
    revocation::is_revoked,
};

fn listed(answer: &Value) -> Vec<String> {
    let list = answer["kemtlsRevoked"].as_array().unwrap();
    let mut serials: Vec<_> = list.iter().map(|one| text(&one["serial"]).to_owned()).collect();
    serials[1..].sort();
    serials
}

fn serials(named: &Chain, others: &[&Chain]) -> Vec<String> {
    let mut serials: Vec<_> =
        [&named].into_iter().chain(others).map(|one| summary(one).serial).collect();
    serials[1..].sort();
    serials
}

#[test]
fn a_report_revokes_and_lists_the_certificates_of_every_account_and_replica() {
    let world = World::new();
    succeeded(world.program("cp", "-a ca copy").output().unwrap());
    let [here, there] = [("ca", 10), ("copy", 11)]
        .map(|(folder, last)| world.replica(&world.storage(folder), last, OPEN));
    let (owner, other, key) = (here.api.user(), there.api.user(), new_key("Ed25519"));
    fs::write(world.path("by-hand.csr"), Csr::new(&["c.test"], &key).unwrap().der()).unwrap();
    world.ok("ca sign copy --csr by-hand.csr --out by-hand.pem");
    let innocent = owner.certificate(&world, &["a.test"], &new_key("Ed25519"));
    let named = owner.certificate(&world, &["a.test"], &key);
    let foreign = other.certificate(&world, &["b.test"], &key);

    let all = serials(&named, &[&foreign]);
    // Only the other replica's folder has this one, so it is revoked in that replica's own time.
    let by_hand = Chain::load(world.path("by-hand.pem")).unwrap();
    let mut at_once = listed(&owner.revoke(&named, 1).expect(200));
    at_once.retain(|serial| *serial != summary(&by_hand).serial);
    assert_eq!(at_once, all);
    for api in [&here.api, &there.api] {
        assert!(is_revoked(&world, api, &foreign) && !is_revoked(&world, api, &innocent));
    }
    let line = format!("revoked {} for b.test", all[1]);
    eventually(|| [&here, &there].iter().any(|server| server.process.log().contains(&line)));
    eventually(|| is_revoked(&world, &here.api, &by_hand));
    let again = owner.revoke(&named, 1).problem(400, "alreadyRevoked", "");
    assert_eq!(listed(&again), serials(&named, &[&foreign, &by_hand]));
}

#[test]
fn whoever_has_not_shown_the_key_revokes_only_their_own_certificates_for_it() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (holder, rival) = (server.api.user(), server.api.user());
    let (key, csr) =
        Csr::generate(&["a.test"], ALGORITHMS.key_algorithm("ML-KEM-512").unwrap(), 32).unwrap();
    let held =
        holder.download(holder.finalize(&holder.ready_order(&world, &["a.test"]), csr.der()));
    let (own, signing) = (&["rival.test"], new_key("ECDSA-P256"));
    let signer = Identity::new(rival.certificate(&world, own, &signing), signing).unwrap();
    let stated = Csr::with_statement(own, &key.public_key(), &signer).unwrap();
    let [first, second] = [(); 2]
        .map(|()| rival.download(rival.finalize(&rival.ready_order(&world, own), stated.der())));

    assert_eq!(listed(&rival.revoke(&first, 1).expect(200)), serials(&first, &[&second]));
    assert!(is_revoked(&world, &server.api, &second) && !is_revoked(&world, &server.api, &held));
}

#[test]
fn acme_revoke_lists_the_other_certificates_of_the_key_and_only_for_a_compromise() {
    for algorithm in ["MLKEM768-X25519", "ML-DSA-44", "ECDSA-P256"] {
        let world = World::new();
        let server = world.serve(OPEN);
        world.ok(&format!("key new --alg {algorithm} --out shared.key"));
        let [_, second, third] = ["a", "b", "c"].map(|name| {
            let options = format!("--name {name}.test --webroot www --key shared.key --out {name}");
            world.ok(&world.order_line(&options));
            Chain::load(world.path(&format!("{name}.pem"))).unwrap()
        });
        assert!(!world.ok("acme revoke a --reason superseded").contains("b.test"));
        assert!(!is_revoked(&world, &server.api, &second));
        if algorithm == "ECDSA-P256" {
            // The certificate's own key signs the report.
            fs::remove_file(world.path("a.account.key")).unwrap();
        }
        let shown = world.ok("acme revoke a --reason key-compromise");
        for chain in [&second, &third] {
            assert!(
                shown.contains(&summary(chain).serial) && is_revoked(&world, &server.api, chain)
            );
        }
    }
}

#[test]
fn a_start_revokes_what_is_left_of_a_key_that_was_blocked_without_a_search() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (user, key) = (server.api.user(), new_key("Ed25519"));
    let [named, left] = [(); 2].map(|()| user.certificate(&world, &["a.test"], &key));
    drop(server);
    let (leaf, now) = (named.certificates().next().unwrap(), std::time::SystemTime::now());
    Ca::open(world.path("ca")).unwrap().revoke_alone(leaf, Reason::KeyCompromise, now).unwrap();
    let server = world.serve(OPEN);
    eventually(|| is_revoked(&world, &server.api, &left));
}

#[test]
fn a_key_may_revoke_a_certificate_that_was_issued_by_hand() {
    let world = World::new();
    let server = world.serve(OPEN);
    world.ok("ca issue ca --name a.test --alg ECDSA-P256 --out a");
    let (identity, api) = (world.identity("a"), &server.api);
    api.stranger().revoke(identity.chain(), 1).problem(403, "unauthorized", "only its key");
    let heir = api.user();
    heir.ready_order(&world, &["a.test"]);
    heir.revoke(identity.chain(), 1).problem(404, "malformed", "by ACME");
    api.with_key(identity.key()).revoke(identity.chain(), 1).expect(200);
    assert!(is_revoked(&world, api, identity.chain()));
}

#[test]
fn a_copied_request_gives_no_power_over_the_other_certificates_of_its_key() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (api, names) = (&server.api, &["a.test"]);
    let (victim, thief, signing) = (api.user(), api.user(), new_key("ML-DSA-44"));
    let proved = Csr::generate(names, ALGORITHMS.key_algorithm("ML-KEM-512").unwrap(), 32).unwrap();
    let signed = Csr::new(names, &signing).unwrap();

    let copied =
        json!({"csr": base64(signed.der()), "kemtlsEndorsement": victim.endorsement(&signing)});
    let order = thief.ready_order(&world, names);
    thief.post(text(&order.object["finalize"]), copied).problem(400, "badCSR", "kemtlsEndorsement");

    for (key, csr) in [(signing, signed), proved] {
        let holding =
            || victim.finalize_holding(&victim.ready_order(&world, names), csr.der(), &key);
        let own = victim.download(holding());
        let stolen = thief.download(thief.finalize(&thief.ready_order(&world, names), csr.der()));
        assert_eq!(listed(&thief.revoke(&stolen, 1).expect(200)), serials(&stolen, &[]));
        assert!(!is_revoked(&world, api, &own));

        let again = victim.download(holding());
        victim.revoke(&again, 1).expect(200);
        assert!(is_revoked(&world, api, &own));
    }
}

#[test]
fn what_release_0_1_stored_as_proved_may_have_been_a_copy_and_does_not_count() {
    let world = World::new();
    let server = world.serve(OPEN);
    let key = new_key("Ed25519");
    let [(_, own), (thief, stolen)] = [(); 2].map(|()| {
        let user = server.api.user();
        (user.clone(), user.certificate(&world, &["a.test"], &key))
    });
    world.sql("UPDATE acme_certificates SET proved = 1");
    thief.revoke(&stolen, 1).expect(200);
    assert!(!is_revoked(&world, &server.api, &own));
}
