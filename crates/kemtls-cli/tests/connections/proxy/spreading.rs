//! Several backends or servers take turns, and one that is down is passed over.

use std::{io::Write, net::TcpListener, os::unix::net::UnixListener, thread};

use kemtls::Alert;

use super::kit::*;
use crate::kit::{Desk, Server, closed_port, files};

fn answers(count: usize, mut ask: impl FnMut() -> String) -> String {
    let mut answers: Vec<_> = (0..count).map(|_| ask()).collect();
    answers.sort();
    answers.concat()
}

fn ask(desk: &Desk, server: &Server) -> String {
    server.ask(&desk.client().build().unwrap(), "localhost").unwrap().0
}

#[test]
fn backends_take_equal_turns_around_one_that_is_down() {
    let (desk, (closed, _held)) = (Desk::new(), closed_port());
    let [a, b, c] = ["a", "b", "c"].map(Backend::named);
    let server = desk.forward(a, &format!("--forward {b},{c}"));
    assert_eq!(answers(6, || ask(&desk, &server)), "aabbcc");

    desk.configure(&format!("forward = ['127.0.0.1:{closed}', '{a}, {b}']"));
    let mut server =
        Server::start(&mut desk.command("serve --config proxy.toml --metrics 127.0.0.1:0"));
    assert_eq!(answers(6, || ask(&desk, &server)), "aaabbb");
    server.logs(&format!("warning: passing over 127.0.0.1:{closed}: cannot connect"));
    assert!(server.monitor().metric(&["passed_over"]) > 0);
}

#[test]
fn a_backend_that_comes_back_gets_its_turns_again_and_its_path_may_hold_a_comma() {
    let desk = Desk::new();
    let mut server = desk.proxy(&format!("serve {} --forward unix:a,b,unix:c", files("kem")));
    fails(server.ask(&desk.client().build().unwrap(), "localhost"), "internal_error");
    server.logs("all 2 addresses are down: cannot connect to unix:c");
    for name in ["c", "a,b"] {
        let backend = UnixListener::bind(desk.path(name)).unwrap();
        thread::spawn(move || {
            for mut socket in backend.incoming().flatten() {
                let _ = read_all(&mut socket).and_then(|_| socket.write_all(name.as_bytes()));
            }
        });
        eventually(|| (ask(&desk, &server) == name).then_some(()));
        server.logs(&format!("unix:{name} answers again"));
    }
}

#[test]
fn a_tunnel_passes_over_a_server_that_hangs_up_and_checks_each_under_its_own_name() {
    let desk = Desk::new();
    let rude = TcpListener::bind("127.0.0.1:0").unwrap();
    let rude_port = rude.local_addr().unwrap().port();
    thread::spawn(move || rude.incoming().for_each(drop));
    desk.issue_for("named", "ca --name localhost");
    desk.issue_for("numbered", "ca --name 127.0.0.1");
    let [named, numbered] = [("named", "a"), ("numbered", "b")].map(|(name, answer)| {
        desk.proxy(&format!("serve {} --forward {}", files(name), Backend::named(answer)))
    });
    let others = format!("--to localhost:{},127.0.0.1:{}", named.port, numbered.port);
    let mut tunnel = desk.tunnel(rude_port, &others);
    let answers = answers(8, || tunnel.ask_plainly().unwrap());
    assert!(answers.contains("ab") && answers.len() == 8, "{answers}");
    tunnel.logs(&format!("passing over 127.0.0.1:{rude_port}"));
}

#[test]
fn a_tunnel_passes_over_a_server_that_answers_internal_error_but_not_one_that_refuses() {
    let desk = Desk::new();
    let server = desk.forward(Backend::named("a"), "");
    for (alert, answered) in [(Alert::INTERNAL_ERROR, "aa"), (Alert::HANDSHAKE_FAILURE, "a")] {
        let failing = Backend::new();
        let port = failing.address().port();
        thread::spawn(move || {
            for mut socket in failing.0.incoming().flatten() {
                let record = [21, 3, 3, 0, 2, 2, alert.0];
                let _ = socket.write_all(&record).and_then(|()| read_all(&mut socket));
            }
        });
        let mut tunnel = desk.tunnel(port, &format!("--to 127.0.0.1:{}", server.port));
        assert_eq!(answers(2, || tunnel.ask_plainly().unwrap_or_default()), answered);
        tunnel.logs(&format!("passing over 127.0.0.1:{port}"));
    }
}
