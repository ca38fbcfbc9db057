//! What hooks are given and when they run, and that whatever a run publishes is withdrawn.

use std::{fs, os::unix::process::ExitStatusExt};

use serde_json::Value;

use crate::kit::{
    OPEN, World, eventually,
    proxy::{Proxy, problem},
    succeeded,
    user::text,
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_kemtls");

fn lines(world: &World, name: &str) -> Vec<String> {
    fs::read_to_string(world.path(name)).unwrap_or_default().lines().map(String::from).collect()
}

#[test]
fn an_interrupted_order_removes_its_records_and_then_dies_of_the_signal() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    world.script("quick", "echo $2 $3 >> $1");
    world.script("slow", "echo $2 $3 >> $1; [ $1 = remove ] || exec sleep 600");
    // The run then waits out the pause.
    proxy.fail("/challenge", problem(503, "serverInternal", "Retry-After: 500\r\n"));
    let cases =
        [("TERM", 15, "quick"), ("INT", 2, "slow"), ("HUP", 1, "quick"), ("TERM", 15, "slow")];
    for (round, (signal, number, hook)) in cases.into_iter().enumerate() {
        let line = proxy.order_line(&format!("--dns-hook ./{hook} --timeout 10m"));
        // Whoever runs the tests may have had a signal ignored.
        let mut order =
            world.start(&mut world.program("env", &format!("--default-signal {PROGRAM} {line}")));
        eventually(|| lines(&world, "add").len() > round);
        if hook == "quick" {
            order.wait_for("trying again");
        }
        order.signal(signal);
        assert_eq!(order.exit().signal(), Some(number));
        assert_eq!(lines(&world, "remove"), lines(&world, "add"));
    }
}

#[test]
fn under_nohup_a_hangup_interrupts_nothing() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    world.script("hook", "kill -HUP $PPID; echo $2 $3 >> txt");
    let line = world.order_line("--name a.test --dns-hook ./hook --out a");
    succeeded(world.program("nohup", &format!("{PROGRAM} {line}")).output().unwrap());
}

#[test]
fn the_next_run_withdraws_what_a_killed_one_published() {
    let world = World::new();
    let proxy = Proxy::start(&world);
    world.script("hook", "echo $2 $3 >> $1");
    let files =
        || fs::read_dir(world.path("www/.well-known/acme-challenge")).map_or(0, Iterator::count);
    let published = || lines(&world, "add").len() - lines(&world, "remove").len() + files();
    for solver in ["--dns-hook ./hook", "--webroot www"] {
        proxy.fail("/challenge", problem(503, "serverInternal", "Retry-After: 500\r\n"));
        let order =
            world.start(&mut world.command(&proxy.order_line(&format!("{solver} --timeout 10m"))));
        order.wait_for("trying again");
        drop(order);
        assert_eq!(published(), 1);
        proxy.fail("/new-order", problem(400, "rejectedIdentifier", ""));
        world.fails(&proxy.order_line(solver), 1, "rejectedIdentifier");
        assert!(published() == 0 && !world.path(".a.answers.json").exists());
    }
}

#[test]
fn a_hook_that_runs_out_of_time_is_stopped_with_what_it_started() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    world.script("hook", "[ $1 = remove ] || { sleep 600 & wait; }");
    let line = world.order_line("--name a.test --dns-hook ./hook --hook-timeout 1s --out a");
    // Without a terminal, as under a timer. The output ends only once `sleep` has let go of it.
    let output = world.program("setsid", &format!("--wait {PROGRAM} {line}")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("(set by --hook-timeout)"));
}

#[test]
fn a_hook_gets_the_variables_of_its_user_and_none_of_our_secrets() {
    let world = World::new();
    let binding: Value = world
        .ok(&format!("acme bind {} --allow a.test --json", world.storage("ca")))
        .parse()
        .unwrap();
    let _ca = world.serve("--require-binding");
    let (kid, key) = (text(&binding["kid"]), text(&binding["hmac_key"]));
    world.script("hook", "echo $2 $3 >> txt; env >> seen; cat /dev/fd/7 - >> seen; true");
    fs::write(world.path("passphrase"), "secret from a file\n").unwrap();
    let line = world.order_line(&format!(
        "--name a.test --dns-hook ./hook --out a --passphrase-file /dev/fd/7 --eab-kid {kid} --eab-hmac-key $MINE"
    ));
    let mut shell = world.program("sh", "-c");
    shell.arg(format!("exec {PROGRAM} {line} 7<passphrase <passphrase")).envs([
        ("KEMTLS_PASSPHRASE", "secret 1"),
        ("KEMTLS_KEY_PASSPHRASE", "secret 2"),
        ("KEMTLS_EAB_HMAC_KEY", "secret 3"),
        ("PGPASSWORD", "secret 4"),
        ("A_COPY", "secret from a file"),
        ("MINE", key),
        ("DNS_TOKEN", "for the hook"),
    ]);
    succeeded(shell.output().unwrap());
    let seen = world.read("seen");
    assert_eq!(seen.matches("DNS_TOKEN=for the hook\n").count(), 2);
    assert!(!seen.contains("secret ") && !seen.contains(key));
}

#[test]
fn the_hook_runs_once_for_a_renewal_and_again_until_it_succeeds() {
    let world = World::new();
    let _ca = world.serve(OPEN);
    world.ok(&world.order_line("--name a.test b.test --webroot www --out a"));
    let hook = r#"echo "$KEMTLS_NAMES $KEMTLS_KEY $PGPASSWORD" >> ran; cp "$KEMTLS_CERT" used/"#;
    let renew = |options: &str| {
        let mut command = world.command(&format!("acme renew a {options} --hook"));
        command.arg(hook).env("PGPASSWORD", "secret").output().unwrap()
    };
    succeeded(renew(""));
    assert_eq!(lines(&world, "ran").len(), 0);

    let failed = renew("--force");
    assert!(String::from_utf8_lossy(&failed.stdout).contains("Renewed a certificate"));
    assert!(String::from_utf8_lossy(&failed.stderr).contains("cannot run the hook for a.pem"));
    assert_eq!(failed.status.code(), Some(1));
    fs::create_dir(world.path("used")).unwrap();
    (0..2).for_each(|_| assert!(succeeded(renew("")).contains("not due")));
    assert_eq!(world.read("used/a.pem"), world.read("a.pem"));
    let given = format!("a.test b.test {} ", world.path("a.key").display());
    assert_eq!(lines(&world, "ran"), [given.clone(), given]);
}
