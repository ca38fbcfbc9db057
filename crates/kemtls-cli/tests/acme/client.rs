use std::{
    fs,
    os::unix::fs::PermissionsExt,
    thread,
    time::{Duration, Instant},
};

use kemtls_acme::client::{Client, Files};

use crate::kit::{OPEN, World, dns::Record, eventually, succeeded, user::summary};

#[test]
fn one_command_gets_a_kem_certificate_and_a_running_server_takes_up_the_next() {
    let world = World::with_ca("");
    let _ca = world.serve("--allow db.test --allow-network 127.0.0.2");
    world.dns.add("db.test", Record::Address(2));
    let order = world
        .order_line(&format!("--name DB.test --http-listen {} --out db.test", world.address(2)));
    world.ok(&order);
    for key in ["db.test.key", "db.test.account.key"] {
        assert_eq!(world.path(key).symlink_metadata().unwrap().permissions().mode(), 0o100600);
    }
    let _server = world.serve_echo("db.test.pem", "db.test.key");
    let report = world.handshake("db.test");
    assert_eq!(
        (&report["server_auth"], &report["pq_authentication"]),
        (&"MLKEM768-X25519".into(), &true.into())
    );

    let issued = world.listed("ca").len();
    world.fails(&order, 1, "--force");
    world.fails(&order.replace("--out db.test", "--out ca/issuer --force"), 2, "a CA's own");
    assert_eq!(world.listed("ca").len(), issued);
    world.ok(&format!("{order} --force --alg ML-KEM-1024"));
    eventually(|| world.handshake("db.test")["server_auth"] == "ML-KEM-1024");
}

#[test]
fn every_method_gets_a_certificate_and_renews_it_with_a_new_key() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    for (out, algorithm, options) in [
        ("signer", "ECDSA-P256", ""),
        ("proof", "MLKEM768-X25519", "--method proof --parties 32"),
        (
            "statement",
            "P256-HQC-1",
            "--method statement --signer-cert signer.pem --signer-key signer.key",
        ),
        ("challenge", "P256-BIKE-L1", ""),
    ] {
        let options = format!(
            "--name a.test --webroot www --account-key shared.key --out {out} --alg {algorithm} {options}"
        );
        world.ok(&world.order_line(&options));
        let first = world.identity(out);
        succeeded(
            world
                .command("acme renew --force")
                .arg(world.path(out))
                .current_dir("/")
                .output()
                .unwrap(),
        );
        assert_eq!(world.identity(out).key().algorithm().info().name, algorithm);
        assert_ne!(world.identity(out).public_key(), first.public_key());
    }
    assert_eq!(fs::read_dir(world.path("www/.well-known/acme-challenge")).unwrap().count(), 0);
}

#[test]
fn an_existing_mceliece_key_is_certified_where_it_lies() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    world.ok("key new --alg P256-McEliece348864 --out a.key");
    let key = world.read("a.key");
    world.fails(
        &world.order_line("--name a.test --webroot www --out a --key a.key --method proof"),
        2,
        "together with its key",
    );
    world.ok(&world.order_line("--name a.test --webroot www --out a --key a.key"));
    world.ok("acme renew a --force");
    assert!(world.read("a.key") == key && world.identity("a").is_for("a.test"));
}

#[test]
fn a_hook_publishes_a_name_and_its_wildcard() {
    let world = World::new();
    let _ca = world.serve("--allow a.test *.a.test");
    world.script("hook.sh", "[ $1 = add ] && echo $2 $3 >> txt || echo $2 $3 >> removed");
    world.fails(&world.order_line("--name *.a.test --webroot www --out a"), 2, "dns-01");
    world.fails(
        &world.order_line("--name a.test --dns-hook false --out a"),
        1,
        "cannot add _acme-challenge.a.test with false",
    );
    world.script("stuck.sh", "[ $1 = remove ] || exec sleep 600");
    world.fails(
        &world.order_line("--name a.test --dns-hook stuck.sh --hook-timeout 300ms --out a"),
        1,
        "more than 300ms (set by --hook-timeout)",
    );
    world.ok(&world.order_line("--name a.test *.a.test --dns-hook hook.sh --out a"));
    assert_eq!(world.identity("a").names(), ["a.test", "*.a.test"]);
    assert_eq!((world.read("txt").lines().count(), world.read("removed")), (2, world.read("txt")));
}

#[test]
fn renew_waits_until_the_ca_advises_it_and_keeps_the_files_when_it_fails() {
    let world = World::new();
    let ca = world.serve(OPEN);
    for name in ["a", "b", "c"] {
        world.ok(&world.order_line(&format!("--name {name}.test --webroot www --out {name}")));
    }
    let serials = || ["a", "b", "c"].map(|name| summary(world.identity(name).chain()).serial);
    let before = serials();
    assert_eq!(world.ok("acme renew .").matches("is not due before").count(), 3);
    assert_eq!(serials(), before);

    world.ok("acme revoke a.pem --reason key-compromise");
    fs::remove_file(world.path("c.key")).unwrap();
    world.ok("acme renew .");
    let after = serials();
    assert_eq!([0, 1, 2].map(|i| after[i] == before[i]), [false, true, false]);

    world.dns.add("a.test", Record::Address(4));
    world.fails("acme renew a b --force", 1, "a.pem was not renewed: the CA refused (connection)");
    assert!(serials()[0] == after[0] && serials()[1] != after[1]);
    drop(ca);
    assert!(world.ok("acme renew a").contains("not due"));
    world.fails("acme renew www", 1, "acme order");
}

#[test]
fn a_plan_opens_as_an_editor_saves_it_and_a_newer_one_is_left_alone() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    let order = world.order_line("--name a.test --webroot www --out a --force");
    world.ok(&order);
    // The first format, which must open for ever.
    let plan = format!(
        "\u{feff}{{\"version\": 1, \"directory\": \"https://{}/directory\", \"ca\": \"ca/root.pem\",\r\n\"names\": [\"B.test\"], \
         \"algorithm\": \"ML-KEM-512\", \"key\": null, \"method\": \"challenge\", \"solver\": {{\"webroot\": \"www\"}}, \"account_key\": null}}",
        world.address(10)
    );
    fs::write(world.path("a.acme.json"), &plan).unwrap();
    world.ok("acme renew a");
    assert_eq!(world.identity("a").names(), ["b.test"]);

    let newer = plan.replace("\"version\": 1", "\"version\": 2");
    fs::write(world.path("a.acme.json"), &newer).unwrap();
    fs::create_dir(world.path(".a.stage")).unwrap();
    world.fails("acme renew a", 1, "upgrade kemtls");
    world.fails(&order, 1, "upgrade kemtls");
    assert_eq!(world.read("a.acme.json"), newer);
    assert!(world.path(".a.stage").exists());
}

#[test]
fn renewing_a_prefix_without_a_plan_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let files = Files::new(folder.path().join("mistyped"));
    let error = Client::default().renew(&files, false).unwrap_err();
    assert!(error.to_string().contains("mistyped.acme.json"), "{error}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_renewal_that_is_killed_leaves_a_pair_and_does_not_hinder_the_next() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    let unfinished = || {
        let names = fs::read_dir(world.path("")).unwrap().map(|entry| entry.unwrap().file_name());
        let is_ours = |name: &str| name.starts_with(".kemtls-") || name == "a.pending.json";
        names.filter(|name| is_ours(name.to_str().unwrap())).count()
    };
    for round in 0..6 {
        let (renewal, start) =
            (world.start(&mut world.command("acme renew a --force")), Instant::now());
        // Until the pair is being replaced.
        while (!world.path("a.pending.json").exists() || unfinished() < 2)
            && !renewal.log().contains("Renewed")
        {
            assert!(
                start.elapsed() < crate::kit::HANG && !renewal.log().contains("error"),
                "{}",
                renewal.log()
            );
            thread::sleep(Duration::from_micros(200));
        }
        thread::sleep(Duration::from_millis(round * round));
        drop(renewal);
        world.identity("a");
        world.ok("acme renew a");
        assert!(unfinished() == 0 && !world.path("a.key").is_symlink());
    }
}

#[test]
fn a_renewal_follows_the_links_of_its_user_and_clears_those_of_a_killed_first_release() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    let first = world.read("a.key");
    world.script(
        "killed",
        "mkdir -p .a.stage/old .a.stage/new; ln -s old .a.stage/current; cp a.key .a.stage/new/key
        for end in key pem; do mv a.$end .a.stage/old/$end; ln -s .a.stage/current/$end a.$end; done",
    );
    succeeded(world.program("sh", "-e killed").output().unwrap());
    assert!(world.ok("acme renew a").contains("not due") && world.read("a.key") == first);
    assert!(!world.path(".a.stage").exists() && !world.path("a.key").is_symlink());

    fs::create_dir(world.path("private")).unwrap();
    fs::rename(world.path("a.key"), world.path("private/a.key")).unwrap();
    std::os::unix::fs::symlink("private/a.key", world.path("a.key")).unwrap();
    world.ok("acme renew a --force");
    assert!(world.path("a.key").is_symlink() && world.read("private/a.key") != first);
    world.identity("a");
}

#[test]
fn an_order_never_replaces_what_its_renewal_needs() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    let order =
        |options: &str| world.order_line(&format!("--name a.test --webroot www --force {options}"));
    world.ok(&order("--out a --alg ECDSA-P256"));
    let both = world.read("a.key") + &world.read("a.pem");
    fs::write(world.path("both.pem"), &both).unwrap();
    for options in [
        "--out new --account-key www/../new.key",
        "--out a --account-key a.key",
        "--out a --method statement --signer-cert a.pem --signer-key a.key",
        "--out both --key both.pem",
    ] {
        world.fails(&order(options), 2, "needed at each renewal");
    }
    assert!(world.read("a.key") + &world.read("a.pem") == both && world.read("both.pem") == both);
}

#[test]
fn a_damaged_certificate_is_reported_and_a_forced_renewal_replaces_it() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    fs::write(world.path("a.pem"), "").unwrap();
    world.fails("acme renew a", 1, "empty file");
    world.ok("acme renew a --force");
    assert!(world.identity("a").is_for("a.test"));
}

#[test]
fn the_client_asks_for_nothing_that_the_protocol_forbids() {
    let world = World::new();
    let ca = world.serve(OPEN);
    world.ok("key new --alg ECDSA-P256 --out one.key");
    for (options, saying) in [
        ("--key one.key --account-key one.key", "the account's own key"),
        ("--email a@b.test,c@d.test", "not one mail address"),
        ("--email a@b.test?subject=x", "not one mail address"),
    ] {
        let line = world.order_line(&format!("--name a.test --webroot www --out a {options}"));
        world.fails(&line, 2, saying);
    }
    assert!(!ca.process.log().contains("new account"));
}
