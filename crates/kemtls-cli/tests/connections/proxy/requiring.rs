//! `serve --require`, and a tunnel's memory of a post-quantum server.

use kemtls::ClientConfig;

use super::kit::*;
use crate::kit::Desk;

#[test]
fn serve_refuses_a_client_that_falls_short_and_says_of_what() {
    let desk = Desk::new();
    desk.issue_classical();
    let mut server = desk.serve("kem ecdsa", "--require pq-kex,pq-auth");
    desk.echo(&server, TRUST);
    for (options, unmet) in
        [("--ca ca/root.pem --groups X25519", "pq-kex"), ("--server-key ecdsa.pem", "pq-auth")]
    {
        desk.connect(&server, options).failed(1, "handshake_failure");
        server.logs(&format!("the client falls short of {unmet} (set by --require)"));
    }
    let line = "serve --echo --listen 127.0.0.1:0 --cert ecdsa.pem --key ecdsa.key --check";
    desk.run(&format!("{line} --require kemtls"), b"").failed(1, "no certificate meets");
}

#[test]
fn a_route_adds_requirements_of_its_own_and_a_reload_applies_them_to_open_connections() {
    let desk = Desk::new();
    let routes = |require: &str| {
        let route = "[[serve.route]]\nnames = 'localhost'\necho = true";
        desk.configure(&format!("{route}\nalpn = 'old'\n{route}\nalpn = 'new, newer'\n{require}"));
    };
    routes("");
    let mut server = desk.serve_file();
    let client = |protocol: &str, group: &str| -> ClientConfig {
        desk.client().alpn([protocol]).groups([group]).build().unwrap()
    };
    let mut earlier = server.open(&client("newer", "X25519"), "localhost").unwrap();
    echoes(&mut earlier);
    routes("require = ['pq-kex', 'kemtls']");
    server.reload();
    fails(read_all(&mut earlier), "insufficient_security");

    server.ask(&client("old", "X25519"), "localhost").unwrap();
    fails(server.ask(&client("new", "X25519"), "localhost"), "insufficient_security");
    let capable = client("new", "X25519MLKEM768");
    (0..2).for_each(|_| assert!(!server.ask(&capable, "localhost").unwrap().1.resumed));
}

#[test]
fn a_tunnel_refuses_a_downgrade_after_a_reload_too() {
    let desk = Desk::new();
    desk.issue("classical", "ca --alg ECDSA-P256");
    let _servers = ["kem", "classical"].map(|name| {
        let mut command = desk.serve_command(&format!("unix:{name}.sock"), name, "");
        let mut process = crate::kit::Process::start(&mut command);
        process.says("listening on");
        process
    });
    let line = format!("tunnel --to unix:kem.sock --name localhost {TRUST}");
    let [mut strict, mut lenient] =
        ["", "--allow-downgrade"].map(|option| desk.proxy(&format!("{line} {option}")));
    for tunnel in [&mut strict, &mut lenient] {
        echoes(&mut tunnel.dial());
        tunnel.reload();
    }
    std::fs::rename(desk.path("classical.sock"), desk.path("kem.sock")).unwrap();
    is_reset(strict.ask_plainly());
    strict.logs("(set by --allow-downgrade)");
    echoes(&mut lenient.dial());
    lenient.logs("warning: allowed a downgrade");
}
