//! The configuration file, `--check`, and flags that do not fit together.

use std::fs;

use super::kit::*;
use crate::kit::{Desk, Process, Server, files};

const CHECK: &str = "serve --check --config proxy.toml";

#[test]
fn each_mistake_is_reported_with_its_line() {
    let desk = Desk::new();
    let two_routes =
        "[[serve.route]]\necho = true\nnames = 'a'\n[[serve.route]]\necho = true\nnames = 'A.'";
    // The listener's own keys take the first five lines.
    for (rest, line, words) in [
        ("foward = 'a:1'", 6, "unknown key \"foward\"; did you mean `forward`?"),
        ("echo = true\n[[serve.route]]\nzzz = 1", 8, "this table takes allow, alpn,"),
        ("echo = true\nthreads = 2", 7, "unknown key \"threads\""),
        ("echo = 'yes'", 6, "`echo` takes true or false"),
        ("echo = 1", 6, "`echo` takes true or false, and not this integer"),
        ("forward = true", 6, "`forward` takes a string or a decimal number, and not this boolean"),
        (
            "idle-timeout = ['1s']",
            6,
            "`idle-timeout` takes a string or a decimal number, and not this array",
        ),
        ("echo = true\nalpn = [\n'h2',\nfalse]", 9, "and not this boolean\n  line 9: false]"),
        ("echo = true\nroute = 'a'", 7, "`route` takes a table"),
        ("echo = true\nidle-timeout = '1h30'", 7, "invalid `idle-timeout`: each part needs"),
        ("echo = true\nmax-message-size = 100", 7, "`max-message-size` is 100 bytes"),
        ("echo = true\n\nforward = 'a:1", 8, "string"),
        ("echo = true\necho = true", 7, "duplicate key"),
        ("forward = 8080", 6, "is not HOST:PORT"),
        ("echo = true\ngroups = [\n'X25519',\n'X25519MLKEM786']", 9, "X25519MLKEM768"),
        ("echo = true\nidle-timeout = '5 weeks'", 7, "the unit must be"),
        ("echo = true\nproxy-protocol = 3", 7, "expected v1 or v2"),
        ("echo = true\nclient-ca = 'absent.pem'", 7, "absent.pem: cannot read"),
        ("echo = true\nclient-ca = 'ca/root.pem'\ncrl = 'kem.key'", 8, "kem.key"),
        ("echo = true\nclient-ca = 'ca/root.pem'\nallow = []", 8, "`allow` is empty"),
        ("echo = true\nallow = 'admin'", 7, "`allow` needs `client-ca`"),
        ("echo = true\nprevious-cert = 'kem.pem'", 7, "needs its `previous-key`"),
        ("echo = true\nticket-keys = 'kem.key'", 7, "kem.key"),
        ("", 2, "give either `forward` or `echo`"),
        ("[[serve.route]]\necho = true\nnames = '10.0.0.1'", 8, "no name (SNI) for an address"),
        (two_routes, 9, "have a route already"),
        (
            &format!("{two_routes}\nalpn = 'x'\nclient-ca = 'ca/root.pem'"),
            13,
            "the same `client-ca`",
        ),
        ("echo = true\n[[tunnel]]", 7, "is for `kemtls tunnel --config`"),
    ] {
        desk.configure(rest);
        let outcome = desk.run(CHECK, b"");
        outcome.failed(1, &format!("proxy.toml:{line}: "));
        outcome.failed(1, words);
    }
    for (text, words) in [
        ("", "must begin with version = 1"),
        ("version\u{a0}= 1", "U+00A0 here is not ASCII"),
        ("version =\u{a0}1", "U+00A0 here is not ASCII"),
        ("version = 1\n\u{a0}\u{a0}threads = 1", "U+00A0 here is not ASCII"),
        ("version = 1\nmetrics = “a:1”", "U+201C here is not ASCII"),
        ("version = 1\nmax–connections = 1", "U+2013 here is not ASCII"),
        ("version = 1", "there is no [[serve]] table"),
        ("version = 1\n[[serve]]\necho = true", "proxy.toml:2: `listen` is missing"),
        ("version = 2\nnew-key = 1", "proxy.toml:1: invalid `version`: this file is for a newer"),
        (
            "version = 1\nmetrics = 'a:1'\n[[serve]]\nlisten = 'A:1'",
            "proxy.toml:4: a:1 is used twice",
        ),
    ] {
        desk.write("proxy.toml", text);
        desk.run(CHECK, b"").failed(1, words);
    }
}

#[test]
fn a_secret_that_was_put_in_the_file_is_not_repeated() {
    let desk = Desk::new();
    let key = desk.read("kem.key");
    let secret = key.lines().nth(1).unwrap();
    for (rest, words) in [
        (format!("previous-key = '''{key}'''"), "proxy.toml:6: a private key does not belong"),
        (format!("passphrase = '{secret}'"), "proxy.toml:6: unknown key \"passphrase\""),
        (secret.into(), "proxy.toml:6: "),
    ] {
        desk.configure(&rest);
        let outcome = desk.run(CHECK, b"");
        outcome.failed(1, words);
        assert!(!outcome.stderr.contains(secret), "{}", outcome.stderr);
    }
}

#[test]
fn a_check_makes_no_file_and_no_folder() {
    let desk = Desk::new();
    let before = desk.list("");
    let check = format!("tunnel --check --listen 127.0.0.1:0 --to localhost:1 {TRUST} --cache");
    let mut command = desk.command(&format!("{check} new/cache --report report.json"));
    Process::start(command.env("SSLKEYLOGFILE", "secrets")).finish().succeeded();
    assert_eq!(desk.list(""), before);
    desk.run(&format!("{check} kem.pem/cache"), b"").failed(1, "kem.pem is not a folder");
}

#[test]
fn a_file_from_windows_reads_the_same_and_keeps_its_line_numbers() {
    let desk = Desk::new();
    for (rest, is_valid) in [("echo = true # für alle", true), ("eho = true", false)] {
        desk.configure(rest);
        let text = desk.read("proxy.toml").replace('\n', "\r\n");
        let marked = format!("\u{feff}{text}");
        let utf_16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin_1 = text.chars().map(|character| character as u8).collect();
        for bytes in [marked.into_bytes(), utf_16, latin_1] {
            desk.write("proxy.toml", bytes);
            let outcome = desk.run(CHECK, b"");
            match is_valid {
                true => assert!(outcome.succeeded().starts_with(b"ok")),
                false => outcome.failed(1, "proxy.toml:6: unknown key"),
            }
        }
    }
}

#[test]
fn a_file_holds_several_listeners_and_its_paths_start_beside_it() {
    let desk = Desk::new();
    let servers = ["one", "two"].map(|name| desk.forward(Backend::named(name), ""));
    let tunnels = servers.iter().map(|Server { port, .. }| {
        format!("[[tunnel]]\nlisten = '127.0.0.1:0'\nto = '127.0.0.1:{port}'\nca = 'root.pem'\n")
    });
    desk.write("ca/tunnel.toml", "version = 1\n".to_owned() + &tunnels.collect::<String>());
    let mut tunnel = Server::start(&mut desk.command("tunnel --config ca/tunnel.toml"));
    assert_eq!(tunnel.ask_plainly().unwrap(), "one");
    tunnel.port = crate::kit::port_in(&tunnel.logs("listening on"));
    assert_eq!(tunnel.ask_plainly().unwrap(), "two");
}

#[test]
fn every_flag_is_a_key_of_the_file() {
    let desk = Desk::new();
    for command in ["serve", "tunnel"] {
        let mut keys = String::new();
        for table in ["".into(), format!("[[{command}]]")] {
            desk.write("proxy.toml", format!("version = 1\n{table}\nzzz = 1"));
            keys += &desk.run(&format!("{command} --config proxy.toml"), b"").stderr;
        }
        let keys: Vec<_> = keys.split([' ', ',', '\n']).collect();
        let help = desk.run(&format!("{command} -h"), b"").stdout;
        let lines = str::from_utf8(&help).unwrap().lines();
        let flags = lines.filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
        let flags: Vec<_> = flags.filter(|flag| !keys.contains(flag)).collect();
        assert_eq!(flags, ["config", "check"]);
    }
}

#[test]
fn flags_that_do_not_fit_together_are_a_wrong_call() {
    let desk = Desk::new();
    let serve = format!("serve --check --listen 127.0.0.1:0 {}", files("kem"));
    for (line, words) in [
        (format!("{serve} --echo --forward a:1"), "give either --forward or --echo"),
        (format!("{serve} --echo --allow admin"), "--allow needs --client-ca"),
        (format!("{serve} --echo --crl x"), "--crl needs --client-ca"),
        (format!("{serve} --echo --max-connections 0"), "above zero"),
        (format!("{serve} --forward a:1,:2"), "this machine is localhost:2"),
        ("tunnel --listen 127.0.0.1:0".into(), "--to"),
        ("tunnel --listen 127.0.0.1:0 --to unix:x".into(), "needs --name"),
        ("connect a:1 --server-key kem.pem --crl x".into(), "no list can revoke a pinned key"),
    ] {
        desk.run(&line, b"").failed(2, words);
    }
}

#[test]
fn there_is_a_manual_page_for_each_command_and_completions_for_each_shell() {
    let desk = Desk::new();
    desk.run("man --out man", b"").succeeded();
    assert!(desk.read("man/kemtls-serve.1").contains(r"\-\-forward"));
    assert!(desk.read("man/kemtls-ca-revoke.1").contains(".TH"));
    fs::write(desk.path("man/kemtls.1"), "mine").unwrap();
    desk.run("man --out man", b"").failed(1, "--force");
    assert_eq!(desk.read("man/kemtls.1"), "mine");
    for shell in ["bash", "zsh", "fish"] {
        let script = desk.run(&format!("completions {shell}"), b"").stdout;
        assert!(String::from_utf8(script).unwrap().contains("keep-previous-key"));
    }
}

#[test]
fn a_check_refuses_values_that_cannot_work() {
    let desk = Desk::new();
    let serve = "serve --check --cert kem.pem --key kem.key --listen 127.0.0.1:4433";
    let tunnel = "tunnel --check --ca ca/root.pem --listen 127.0.0.1:4433";
    for (line, words) in [
        (format!("{serve} --forward 127.0.0.1:0"), "port 0 is only for listening"),
        (format!("{tunnel} --to localhost:0"), "port 0 is only for listening"),
        (format!("{tunnel} --to 127.0.0.1:4433"), "this listener's own address"),
        (format!("{serve} --forward localhost:4433"), "leads back to this listener's own address"),
        (format!("{tunnel} --to localhost:4433"), "leads back to this listener's own address"),
        (format!("{serve} --forward unix:{}", "x".repeat(200)), "too long for a Unix socket"),
        (format!("{serve} --echo --metrics 127.0.0.1:4433"), "is used twice"),
        (format!("{serve} --echo --max-message-size 0"), "fewer than 64 bytes"),
        (format!("{serve} --echo --max-message-size 100"), "with X25519, has at least 108"),
        (format!("{tunnel} --to a:1 --max-message-size 100"), "no handshake can work"),
        (format!("{serve} --echo --max-message-size 1K --groups X25519MLKEM768"), "at least 1292"),
        (
            format!("{serve} --echo --max-message-size 800 --require pq-kex"),
            "no handshake can work",
        ),
    ] {
        desk.run(&line, b"").failed(2, words);
    }
}

#[test]
fn a_small_limit_on_messages_is_taken_if_a_hello_can_fit() {
    let desk = Desk::new();
    let server = desk.serve("kem", "--max-message-size 1200");
    desk.echo(&server, &format!("{TRUST} --groups X25519"));
}

#[test]
fn a_fault_is_blamed_on_its_own_file_even_if_one_name_is_part_of_the_other() {
    let desk = Desk::new();
    let listener = "version = 1\n[[serve]]\nlisten = 'a:1'\necho = true";
    desk.write("proxy.toml", format!("{listener}\ncert = 'db.pem'\nkey = 'db'"));
    desk.issue("other", "ca");
    for (cert, key, quote) in [
        ("kem.key", "kem.key", "line 5: cert = 'db.pem'"),
        ("kem.pem", "kem.pem", "line 6: key = 'db'"),
        ("kem.pem", "other.key", "line 6: key = 'db'"),
    ] {
        desk.write("db.pem", desk.read(cert));
        desk.write("db", desk.read(key));
        desk.run(CHECK, b"").failed(1, quote);
    }
}

#[test]
fn the_log_names_a_limit_as_the_file_does() {
    let desk = Desk::new();
    desk.configure("echo = true\nhandshake-timeout = '0s200ms'");
    let mut server = desk.serve_file();
    let _silent = server.dial();
    server.logs("200ms (set by handshake-timeout)");
}

#[test]
fn lists_ignore_spaces_after_commas() {
    let desk = Desk::new();
    let mut command = desk.serve_command("127.0.0.1:0", "kem", "");
    command.args(["--alpn", "h2, http/1.1", "--groups", "P-256, X25519MLKEM768"]);
    command.args(["--cipher-suites", "TLS_AES_256_GCM_SHA384, TLS_AES_128_GCM_SHA256"]);
    let server = crate::kit::Server::start(command.args(["--require", "kemtls, pq-kex"]));
    let (_, agreed) =
        server.ask(&desk.client().alpn(["http/1.1"]).build().unwrap(), "localhost").unwrap();
    assert_eq!(agreed.alpn.unwrap(), b"http/1.1");
}

#[test]
fn a_flag_replaces_its_key_also_after_a_reload_and_its_paths_start_where_it_was_typed() {
    let desk = Desk::new();
    let [one, two] = ["one", "two"].map(Backend::named);
    let listener = format!("listen = 'absent.invalid:1'\nforward = '{one}'\nkey = '../kem.key'");
    let file = format!("version = 1\nlog-format = 'text'\n[[serve]]\n{listener}\ncert = 'absent'");
    desk.write("ca/proxy.toml", &file);
    let flags = format!("--forward {two} --cert kem.pem --log-format json");
    let mut server = desk.proxy(&format!("serve --config ca/proxy.toml {flags}"));
    desk.write("ca/proxy.toml", file + "\nalpn = 'h2'");
    server.reload();
    let (answer, agreed) =
        server.ask(&desk.client().alpn(["h2"]).build().unwrap(), "localhost").unwrap();
    assert_eq!((answer.as_str(), agreed.alpn.unwrap().as_slice()), ("two", &b"h2"[..]));
    server.logs_connection();
}

#[test]
fn a_switch_that_is_not_given_leaves_its_key_and_a_flags_mistake_is_not_blamed_on_the_file() {
    let desk = Desk::new();
    desk.configure("echo = true");
    desk.run(&format!("{CHECK} --threads 1"), b"").succeeded();
    let outcome = desk.run(&format!("{CHECK} --allow admin"), b"");
    outcome.failed(2, "--allow needs `client-ca`");
    assert!(!outcome.stderr.contains("proxy.toml"), "{}", outcome.stderr);
}

#[test]
fn the_passphrase_the_limit_on_files_and_the_report_come_from_the_file_too() {
    let desk = Desk::new();
    desk.write("ca/secret", "open sesame");
    desk.issue("app", "ca --usage client --leaf-passphrase-file ca/secret");
    let server = desk.serve("kem", "--client-ca ca/root.pem");
    let head = "version = 1\npassphrase-file = 'secret'\nreport = 'report.json'";
    let table = format!("[[tunnel]]\nto = '127.0.0.1:{}'\nca = 'root.pem'", server.port);
    desk.write("ca/tunnel.toml", format!("{head}\n{table}"));
    let line = format!("tunnel --config ca/tunnel.toml {}", files("app"));
    let mut tunnel = desk.proxy(&line);
    echoes(&mut tunnel.dial());
    assert!(desk.read("ca/report.json").contains("kemtls"));

    desk.write("ca/tunnel.toml", format!("{head}\nmax-file-size = '1K'\n{table}"));
    tunnel.signal("HUP");
    tunnel.logs("needs a restart");
    desk.run(&format!("{line} --listen 127.0.0.1:0 --check"), b"").failed(1, "limit 1024 bytes");
}

#[test]
fn a_tunnel_with_a_certificate_listens_beyond_loopback_only_if_told_to() {
    let desk = Desk::new();
    desk.issue("app", "ca --usage client");
    let check =
        |options: String| desk.run(&format!("tunnel --check --to a:1 {TRUST} {options}"), b"");
    for listen in [":2", "0.0.0.0:2", "[::]:2", "192.0.2.1:2", "gateway.test:2"] {
        check(format!("--listen {listen} {}", files("app"))).failed(2, "allow this with --expose");
        check(format!("--listen {listen} {} --expose", files("app"))).succeeded();
        check(format!("--listen {listen}")).succeeded();
    }
    for listen in ["127.0.0.2:2", "[::1]:2", "localhost:2", "unix:app.sock"] {
        check(format!("--listen {listen} {}", files("app"))).succeeded();
    }
}
