use std::{fs, time::SystemTime};

use kemtls::{ALGORITHMS, Identity};
use kemtls_ca::{Ca, Csr};
use kemtls_pki::{Chain, Reason};
use kemtls_util::{text::from_hex, time::format_time};
use serde_json::json;

use crate::kit::{
    OPEN, World, eventually, succeeded,
    user::{Api, base64, identifiers, new_key, summary, text},
};

const NAMES: &[&str] = &["a.test", "b.test"];

/// By the CRL that a replica serves.
pub(crate) fn is_revoked(world: &World, api: &Api, chain: &Chain) -> bool {
    let crl = api.get("/crl");
    assert_eq!(crl.header("content-type"), "application/pkix-crl");
    fs::write(world.path("served.crl"), crl.body).unwrap();
    fs::write(world.path("checked.pem"), chain.to_pem()).unwrap();
    let output =
        world.command("verify checked.pem --ca ca/root.pem --crl served.crl").output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() || complaint.contains("revoked"), "{complaint}");
    !output.status.success()
}

#[test]
fn its_account_its_key_and_the_holder_of_all_its_names_may_revoke_and_nobody_else() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (api, owner, heir) = (&server.api, server.api.user(), server.api.user());
    let keys = [(); 3].map(|()| new_key("ECDSA-P256"));
    let [first, second, third] = keys.each_ref().map(|key| owner.certificate(&world, NAMES, key));
    heir.ready_order(&world, &["a.test"]);
    heir.order(&["b.test"]);
    for stranger in [&heir, &api.with_key(&keys[1])] {
        stranger.revoke(&first, 0).problem(403, "unauthorized", "only its key");
    }
    // The first certificate's serial, around another key.
    let (der, [true_key, own_key]) =
        (first.certificates().next().unwrap(), [0, 1].map(|i| keys[i].public_key()));
    let mut forged = der.to_vec();
    forged[der.windows(65).position(|at| at == true_key.key()).unwrap()..][..65]
        .copy_from_slice(own_key.key());
    api.with_key(&keys[1]).revoke(&Chain::from_der(&[&forged]), 0).problem(
        404,
        "malformed",
        "no such certificate",
    );
    for reason in [2, 6, 7, -1, 256] {
        owner.revoke(&first, reason).problem(400, "badRevocationReason", "0, 1, 3");
    }
    assert!(!is_revoked(&world, api, &first));

    owner.revoke(&first, 4).expect(200);
    owner.revoke(&first, 1).problem(400, "alreadyRevoked", "");
    api.with_key(&keys[1]).revoke(&second, 1).expect(200);
    heir.ready_order(&world, &["b.test"]);
    heir.revoke(&third, 1).expect(200);
    for chain in [&first, &second, &third] {
        assert!(is_revoked(&world, api, chain));
        assert!(world.listed("ca").contains(&[summary(chain).serial, "revoked".into()]));
    }

    // Only whoever had a key can have it blocked.
    let again = Csr::new(NAMES, &keys[1]).unwrap();
    owner.finalize(&owner.ready_order(&world, NAMES), again.der()).problem(
        400,
        "badCSR",
        "compromised",
    );
    api.with_key(&keys[1]).post("/new-account", json!({})).problem(
        400,
        "badPublicKey",
        "compromised",
    );
    owner.certificate(&world, NAMES, &keys[2]);
}

#[test]
fn renewal_is_advised_before_two_thirds_and_at_once_after_ca_revoke() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (api, user) = (&server.api, server.api.user());
    let chain = user.certificate(&world, NAMES, &new_key("Ed25519"));
    let leaf = summary(&chain);
    let serial = base64(from_hex(&leaf.serial).unwrap());
    let id = format!("{}.{serial}", base64(leaf.authority_key_id.unwrap()));
    let window = || {
        let reply = api.get(&format!("/renewal-info/{id}"));
        assert_eq!(reply.header("retry-after"), "21600");
        ["start", "end"].map(|edge| text(&reply.expect(200)["suggestedWindow"][edge]).to_owned())
    };
    let in_days =
        |days: u64| format_time(SystemTime::now() + std::time::Duration::from_secs(days * 86400));
    let [start, end] = window();
    assert!([in_days(50), start, in_days(52), in_days(59), end, in_days(61)].is_sorted());
    api.get(&format!("/renewal-info/AAAA.{serial}")).problem(404, "malformed", "");
    api.get("/renewal-info/nonsense").problem(400, "malformed", "dot");

    let replacing = |names| json!({"identifiers": identifiers(names), "replaces": id});
    api.user().post("/new-order", replacing(NAMES)).problem(403, "unauthorized", "another");
    user.post("/new-order", replacing(&["c.test"])).problem(400, "malformed", "no name");
    let successor = user.post("/new-order", replacing(&["a.test"])).expect(201);
    assert_eq!(successor["replaces"], id);
    user.post("/new-order", replacing(NAMES)).problem(409, "alreadyReplaced", "");
    user.post(text(&successor["authorizations"][0]), json!({"status": "deactivated"})).expect(200);
    user.post("/new-order", replacing(NAMES)).expect(201);

    assert!(!is_revoked(&world, api, &chain));
    world.ok(&format!("ca revoke ca {}", leaf.serial));
    let [start, end] = window();
    assert!(start < end && end < in_days(0));
    assert!(is_revoked(&world, api, &chain));
}

#[test]
fn a_statement_about_the_key_of_another_cannot_have_it_blocked() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (holder, rival) = (server.api.user(), server.api.user());
    let (key, csr) =
        Csr::generate(NAMES, ALGORITHMS.key_algorithm("ML-KEM-512").unwrap(), 32).unwrap();
    let (own, signing) = (&["rival.test"], new_key("ECDSA-P256"));
    let signer = Identity::new(rival.certificate(&world, own, &signing), signing).unwrap();
    let stated = Csr::with_statement(own, &key.public_key(), &signer).unwrap();
    let chain = rival.download(rival.finalize(&rival.ready_order(&world, own), stated.der()));
    rival.revoke(&chain, 1).expect(200);
    assert!(is_revoked(&world, &server.api, &chain));

    fs::write(world.path("holder.csr"), csr.der()).unwrap();
    world.ok("ca sign ca --csr holder.csr --out holder.pem");
    let order = || holder.finalize_holding(&holder.ready_order(&world, NAMES), csr.der(), &key);
    holder.revoke(&holder.download(order()), 1).expect(200);
    order().problem(400, "badCSR", "compromised");
    world.fails("ca sign ca --csr holder.csr --out again.pem", 1, "compromised");
}

#[test]
fn a_key_that_ca_revoke_blocks_is_refused_at_once() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (user, key) = (server.api.user(), new_key("Ed25519"));
    let serial = summary(&user.certificate(&world, NAMES, &key)).serial;
    let order = user.ready_order(&world, NAMES);
    world.ok(&format!("ca revoke ca {serial} --reason key-compromise"));
    let again = Csr::new(NAMES, &key).unwrap();
    user.finalize(&order, again.der()).problem(400, "badCSR", "compromised");
}

#[test]
fn a_thief_who_revokes_first_cannot_keep_the_key_from_being_blocked_on_every_replica() {
    let world = World::new();
    succeeded(world.program("cp", "-a ca copy").output().unwrap());
    let servers = [("ca", 10), ("copy", 11)]
        .map(|(folder, last)| world.replica(&world.storage(folder), last, OPEN));
    let (api, owner) = (&servers[0].api, servers[0].api.user());
    for (is_reported_by_acme, has_account) in [(true, true), (false, true), (true, false)] {
        let key = new_key("ECDSA-P256");
        let chain = owner.certificate(&world, NAMES, &key);
        let thief = has_account.then(|| api.with_key(&key).register(json!({})));
        api.with_key(&key).revoke(&chain, 4).expect(200);
        assert!(servers.iter().all(|server| is_revoked(&world, &server.api, &chain)));
        thief.iter().for_each(|thief| _ = thief.order(NAMES));

        let serial = summary(&chain).serial;
        match is_reported_by_acme {
            true => drop(owner.revoke(&chain, 1).problem(400, "alreadyRevoked", "")),
            false => drop(world.ok(&format!("ca revoke copy {serial} --reason key-compromise"))),
        }
        for folder in ["ca", "copy"] {
            let ca = Ca::open(world.path(folder)).unwrap();
            eventually(|| ca.compromise(&key.public_key()).unwrap().is_some());
            let stands = ca.find(&serial).unwrap().unwrap().revocation.unwrap();
            assert_eq!(stands.reason, Reason::Superseded);
        }
        let again = Csr::new(NAMES, &key).unwrap();
        let finalize = || owner.finalize(&owner.ready_order(&world, NAMES), again.der());
        match thief {
            Some(thief) => thief.try_order(NAMES).problem(401, "unauthorized", "revoked"),
            None => finalize().problem(400, "badCSR", "compromised"),
        };
    }
    servers[0].process.wait_for("blocked the key of");
}

#[test]
fn a_block_that_only_the_folder_has_reaches_the_database_and_a_damaged_one_stops_no_crl() {
    let world = World::new();
    succeeded(world.program("cp", "-a ca copy").output().unwrap());
    let server = world.serve(OPEN);
    let (user, key) = (server.api.user(), new_key("ECDSA-P256"));
    let chain = user.certificate(&world, NAMES, &key);
    user.revoke(&chain, 0).expect(200);
    fs::write(world.path("stolen.pem"), chain.to_pem()).unwrap();
    world.ok("ca revoke copy stolen.pem --reason key-compromise");
    let report = format!("{}.compromised", summary(&chain).serial);
    fs::write(world.path(&format!("ca/revoked.index/{report}")), "").unwrap();
    fs::write(world.path(&format!("ca/issued/{report}")), "damaged").unwrap();
    server.process.wait_for("cannot share blocked keys");
    assert!(is_revoked(&world, &server.api, &chain));

    let thief = server.api.with_key(&key).register(json!({}));
    let _copy = world.replica(&world.storage("copy"), 11, OPEN);
    eventually(|| thief.post(thief.kid.as_ref().unwrap(), json!(null)).status == 401);
}

#[test]
fn the_crl_keeps_a_revocation_that_the_folder_has_lost() {
    let world = World::new();
    let server = world.serve(OPEN);
    let user = server.api.user();
    let chains = [(); 2].map(|()| user.certificate(&world, NAMES, &new_key("Ed25519")));
    user.revoke(&chains[0], 0).expect(200);
    assert!(is_revoked(&world, &server.api, &chains[0]));
    let record = format!("ca/issued/{}.revoked", summary(&chains[0]).serial);
    fs::remove_file(world.path(&record)).unwrap();
    user.revoke(&chains[1], 0).expect(200);
    assert!(chains.iter().all(|chain| is_revoked(&world, &server.api, chain)));
}

#[test]
fn the_url_of_the_crl_is_trusted_under_the_roots_that_the_list_is_for() {
    let world = World::new();
    let _server = world.serve(OPEN);
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    let url = format!("https://{}/crl", world.address(10));
    let verify =
        |roots: &str| format!("verify a.pem --ca {roots}/root.pem --crl {url} --crl-cache {roots}");
    world.ok(&verify("ca"));
    world.ok("acme revoke a");
    world.fails(&verify("ca"), 1, "revoked");
    world.ok("ca init other --alg ECDSA-P256");
    world.fails(&verify("other"), 1, "cannot get a CRL");
}
