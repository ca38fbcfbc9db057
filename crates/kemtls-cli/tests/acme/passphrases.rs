//! Encrypted keys, on both sides.

use std::fs;

use crate::kit::{
    OPEN, World,
    proxy::{Call, Proxy, problem},
    succeeded,
};

const RIGHT: &str = "--passphrase-file right";

fn is_encrypted(world: &World, name: &str) -> bool {
    let text = world.read(name);
    text.contains("BEGIN ENCRYPTED PRIVATE KEY") && !text.contains("BEGIN PRIVATE KEY")
}

fn with_passphrases() -> World {
    let world = World::new();
    fs::write(world.path("right"), "right\n").unwrap();
    fs::write(world.path("wrong"), "wrong\n").unwrap();
    world
}

#[test]
fn a_key_that_was_ordered_with_a_passphrase_is_never_stored_or_replaced_in_the_clear() {
    let world = with_passphrases();
    let proxy = Proxy::start(&world);
    // A plain account key opens whatever the passphrase, so it alone stops nothing below.
    world.ok("key new --alg ECDSA-P256 --out account.key");
    let order = proxy.order_line("--webroot www --account-key account.key");
    proxy.fail("/certificate", problem(503, "serverInternal", "Retry-After: 3600\r\n"));
    world.fails(&format!("{order} {RIGHT}"), 1, "a.pending.json keeps");
    assert!(is_encrypted(&world, "a.pending.json"));
    proxy.set(Call::forward);
    world.fails(&order, 1, "--passphrase-file");
    world.ok(&format!("{order} {RIGHT}"));
    assert!(is_encrypted(&world, "a.key") && proxy.calls("/new-order").is_empty());

    let key = world.read("a.key");
    world.fails("acme renew a --force", 1, "--passphrase-file");
    world.fails(&format!("{order} --force"), 1, "--passphrase-file");
    world.fails("acme renew a --force --passphrase-file wrong", 1, "passphrase");
    assert!(world.read("a.key") == key && proxy.calls("/new-order").is_empty());
    succeeded(
        world.command("acme renew a --force").env("KEMTLS_PASSPHRASE", "right").output().unwrap(),
    );
    assert!(is_encrypted(&world, "a.key") && world.read("a.key") != key);
    assert!(world.ok(&format!("acme renew a {RIGHT}")).contains("not due"));
}

#[test]
fn a_renewal_leaves_a_plain_key_readable_and_says_so() {
    let world = with_passphrases();
    let _ca = world.serve(OPEN);
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    let renewal = world.command(&format!("acme renew a --force {RIGHT}")).output().unwrap();
    assert!(String::from_utf8_lossy(&renewal.stderr).contains("a.key is not encrypted"));
    assert!(succeeded(renewal).contains("Renewed") && world.identity("a").is_for("a.test"));
}

#[test]
fn a_ca_with_encrypted_keys_serves_a_client_with_encrypted_keys() {
    let world = with_passphrases();
    fs::remove_dir_all(world.path("ca")).unwrap();
    world.ok(&format!("ca init ca --alg ECDSA-P256 {RIGHT}"));
    assert!(is_encrypted(&world, "ca/issuer.key"));
    world.fails(&world.serve_line(&world.storage("ca"), 10, OPEN), 1, "--passphrase-file");
    let ca = world.serve(&format!("{OPEN} {RIGHT}"));
    world.ok(&world.order_line(&format!("--name a.test --webroot www --out a {RIGHT}")));
    assert!(is_encrypted(&world, "a.key") && is_encrypted(&world, "a.account.key"));
    world.ok(&format!("acme revoke a {RIGHT}"));
    assert_eq!(ca.api.get("/crl").status, 200);
}
