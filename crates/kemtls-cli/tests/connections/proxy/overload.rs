//! Too many connections, too few descriptors, and peers or keys that are slow.

use std::{
    io::{ErrorKind, Write},
    process::{Command, Stdio},
    time::Duration,
};

use kemtls::{ClientConfig, Connection};

use super::kit::*;
use crate::kit::{Desk, Server};

#[test]
fn past_the_limit_a_connection_is_refused_until_another_ends() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    let mut tunnel = desk.tunnel(server.port, "--max-connections 2");
    let mut open = [tunnel.dial(), tunnel.dial()];
    open.iter_mut().for_each(echoes);
    is_reset(tunnel.ask_plainly());
    tunnel.logs("the limit is 2 (set by --max-connections)");
    let [mut kept, ended] = open;
    drop(ended);
    eventually(|| tunnel.ask_plainly().ok());
    echoes(&mut kept);
}

#[test]
fn silent_peers_give_way_to_a_client_and_an_open_connection_never_does() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "--max-connections 4 --handshake-timeout 10m");
    let config = desk.client().build().unwrap();
    let open = || {
        let mut stream = server.open(&config, "localhost").unwrap();
        echoes(&mut stream);
        stream
    };
    let mut streams = vec![open()];
    let _silent: Vec<_> = (0..20).map(|_| server.dial()).collect();
    streams.extend([open(), open(), open()]);
    let _refused = server.try_dial();
    server.logs("made room for a newer connection");
    server.logs("refused: too many connections are open; the limit is 4");
    streams.iter_mut().for_each(echoes);
}

#[test]
fn running_out_of_descriptors_does_not_end_the_process() {
    let desk = Desk::new();
    let options = "--max-connections 1000 --handshake-timeout 10m";
    let serve = desk.serve_command("127.0.0.1:0", "kem", options);
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 40 && exec \"$@\"", "sh"]).arg(serve.get_program());
    limited.args(serve.get_args()).current_dir(desk.path("")).stderr(Stdio::piped());
    let mut server = Server::start(&mut limited);
    server.logs("warning: 40 descriptors are enough for only");
    let _silent: Vec<_> = (0..45).map(|_| server.dial()).collect();
    server.logs("warning: cannot accept a connection");
    desk.echo(&server, TRUST);
}

#[test]
fn a_client_that_does_not_read_holds_up_nobody() {
    let desk = Desk::new();
    let server = desk.serve("kem", "--threads 1");
    let mut stuck = server.open(&desk.client().build().unwrap(), "localhost").unwrap();
    stuck.transport().set_write_timeout(Some(Duration::from_millis(300))).unwrap();
    assert!((0..1024).any(|_| stuck.write_all(&[0; 1 << 20]).is_err()), "it buffered a gigabyte");
    desk.echo(&server, TRUST);
}

#[test]
fn slow_signatures_do_not_stall_an_open_connection() {
    let desk = Desk::new();
    desk.issue("slow", "ca --alg SLH-DSA-SHA2-128s");
    let server = desk.serve("kem slow", "--threads 1 --handshake-timeout 10m");
    let mut open = server.open(&desk.client().build().unwrap(), "localhost").unwrap();
    let signed = ClientConfig::builder().pin(desk.identity("slow").public_key().clone());
    let signed = signed.build().unwrap();
    let hello = Connection::client(&signed, &"localhost".parse().unwrap()).unwrap();
    let waiting: Vec<_> = (0..40).map(|_| server.dial()).collect();
    waiting.iter().for_each(|mut socket| socket.write_all(hello.outgoing()).unwrap());

    // On the one forwarding thread, each echo would wait for several signatures.
    (0..40).for_each(|_| echoes(&mut open));
    let unanswered = waiting.iter().filter(|socket| {
        socket.set_nonblocking(true).unwrap();
        socket.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    });
    assert!(unanswered.count() >= 10);
}

#[test]
fn slow_handshakes_let_quick_ones_pass_and_are_dropped_once_their_clients_have_left() {
    let desk = Desk::new();
    desk.issue("slow", "ca --alg SLH-DSA-SHA2-128s");
    desk.issue("middling", "ca --alg P256-HQC-1");
    let mut server = desk.serve("kem slow middling", "--threads 1 --handshake-timeout 10m");
    let signed = ClientConfig::builder().pin(desk.identity("slow").public_key().clone());
    let hello =
        Connection::client(&signed.build().unwrap(), &"localhost".parse().unwrap()).unwrap();
    let waiting: Vec<_> = (0..200).map(|_| server.dial()).collect();
    waiting.iter().for_each(|mut socket| socket.write_all(hello.outgoing()).unwrap());

    desk.echo(&server, TRUST);
    desk.echo(&server, "--server-key middling.pem");
    drop(waiting);
    (0..100).for_each(|_| drop(server.logs("the client left before its hello was answered")));
}
