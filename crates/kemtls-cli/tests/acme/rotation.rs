//! A running server whose CA changes its issuer.

use kemtls_pki::Chain;

use crate::{
    kit::{OPEN, World, user::new_key},
    revocation::is_revoked,
};

#[test]
fn a_running_server_follows_a_rotation_and_the_revocation_of_the_former_issuer() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (api, owner) = (&server.api, server.api.user());
    let order = || owner.certificate(&world, &["a.test"], &new_key("ECDSA-P256"));
    let (kept, lost) = (order(), order());
    assert!(!is_revoked(&world, api, &kept));
    std::fs::copy(world.path("ca/issuer.pem"), world.path("former.pem")).unwrap();

    world.ok("ca rotate ca");
    let (new, issuer) = (order(), Chain::load(world.path("ca/issuer.pem")).unwrap());
    assert_eq!(new.certificates().nth(1), Some(issuer.leaf()));
    owner.revoke(&lost, 4).expect(200);
    assert_eq!([&kept, &lost, &new].map(|it| is_revoked(&world, api, it)), [false, true, false]);
    server.process.wait_for("HTTPS has a new certificate");

    world.ok("ca revoke ca former.pem");
    assert_eq!([&kept, &new].map(|it| is_revoked(&world, api, it)), [true, false]);
    // Its database was made under the former issuer.
    drop(server);
    assert!(!is_revoked(&world, &world.serve(OPEN).api, &new));
}

#[test]
fn an_order_for_a_name_that_the_issuer_may_not_certify_is_refused_at_once() {
    let world = World::with_ca("--alg ECDSA-P256 --permit a.test 127.0.0.0/8");
    let _server = world.serve(OPEN);
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    world.fails(
        &world.order_line("--name b.test --webroot www --out b"),
        1,
        "do not permit b.test",
    );
}
