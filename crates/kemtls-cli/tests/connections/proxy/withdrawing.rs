//! A reload ends the connections of peers that it shuts out, and no others.

use std::io::{Read, Write};

use kemtls::{ClientConfig, blocking::Stream, pki::Usage};

use super::kit::*;
use crate::kit::{Desk, Server};

fn client(desk: &Desk, name: &str, ca: &str) -> ClientConfig {
    desk.issue_for(name, &format!("{ca} --name {name}.test --usage client"));
    desk.client().identity(desk.identity(name)).build().unwrap()
}

fn open(server: &Server, config: &ClientConfig) -> Stream {
    let mut stream = server.open(config, "localhost").unwrap();
    echoes(&mut stream);
    stream
}

fn revoke(desk: &Desk, name: &str) {
    desk.run(&format!("ca revoke ca {name}.pem"), b"").succeeded();
    desk.run("ca crl ca --out ca.crl --force", b"").succeeded();
}

#[test]
fn a_revoked_client_is_cut_whether_it_resumed_or_not_even_by_the_first_crl() {
    let desk = Desk::new();
    let [good, bad] = ["good", "bad"].map(|name| client(&desk, name, "ca"));
    desk.configure("echo = true\nclient-ca = 'ca/root.pem'");
    let mut server = desk.serve_file();
    let [mut kept, cut] = [good, bad].map(|config| [(); 2].map(|()| open(&server, &config)));
    assert!(cut[1].negotiated().resumed);
    revoke(&desk, "bad");
    desk.configure("echo = true\nclient-ca = 'ca/root.pem'\ncrl = 'ca.crl'");
    server.reload();
    for mut stream in cut {
        fails(stream.read(&mut [0]), "certificate_revoked");
        assert!(server.logs("the client's certificate has been revoked").contains("bad.test"));
    }
    kept.iter_mut().for_each(echoes);
}

#[test]
fn a_client_is_cut_when_its_root_or_its_name_goes_and_stays_through_any_other_change() {
    let desk = Desk::new();
    desk.run("ca init other", b"").succeeded();
    let roots = |cas: &[&str]| {
        desk.write(
            "roots.pem",
            cas.iter().map(|ca| desk.read(&format!("{ca}/root.pem"))).collect::<String>(),
        );
    };
    roots(&["ca", "other"]);
    desk.configure("echo = true");
    let mut server = desk.serve_file();
    let mut anonymous = open(&server, &desk.client().build().unwrap());
    let mut reload = |rest: &str| {
        desk.configure(&format!("client-ca = 'roots.pem'\n{rest}"));
        server.reload();
    };
    reload("echo = true");
    fails(anonymous.read(&mut [0]), "certificate_required");

    let [mut a, mut b, mut c] = [("a", "ca"), ("b", "ca"), ("c", "other")]
        .map(|(name, ca)| open(&server, &client(&desk, name, ca)));
    desk.configure("client-ca = 'roots.pem'\nforward = 'unix:elsewhere'\nallow = 'a.test, c.test'");
    server.reload();
    fails(b.read(&mut [0]), "access_denied");
    [&mut a, &mut c].into_iter().for_each(echoes);
    roots(&["ca"]);
    fails(c.read(&mut [0]), "unknown_ca");
    server.logs("the client's certificate is no longer trusted");
    echoes(&mut a);
}

#[test]
fn a_client_that_reads_nothing_is_cut_all_the_same_and_its_backend_is_reset() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let config = client(&desk, "bad", "ca");
    desk.run("ca crl ca --out ca.crl", b"").succeeded();
    let mut server = desk.forward(backend.address(), "--client-ca ca/root.pem --crl ca.crl");
    let (_stream, mut service) = (server.open(&config, "localhost").unwrap(), backend.accept());
    let service = std::thread::spawn(move || while service.write_all(&[0; 1 << 16]).is_ok() {});
    revoke(&desk, "bad");
    server.logs("error: ended by a reload");
    service.join().unwrap();
}

#[test]
fn a_tunnel_cuts_its_connections_to_a_revoked_or_unpinned_server() {
    let desk = Desk::new();
    desk.issue("other", "ca");
    desk.run("ca crl ca --out ca.crl", b"").succeeded();
    desk.write("pin.pem", desk.read("kem.pem"));
    let server = desk.serve("kem", "");
    let mut tunnels = [
        desk.tunnel(server.port, "--crl ca.crl"),
        desk.proxy(&format!("tunnel --to 127.0.0.1:{} --server-key pin.pem", server.port)),
    ];
    let mut clients = tunnels.each_ref().map(Server::dial);
    clients.iter_mut().for_each(echoes);
    revoke(&desk, "other");
    tunnels.iter_mut().for_each(Server::reload);
    clients.iter_mut().for_each(echoes);

    revoke(&desk, "kem");
    desk.write("pin.pem", desk.read("other.pem"));
    clients.iter_mut().for_each(|client| is_reset(read_all(client)));
    tunnels[0].logs("the server's certificate has been revoked");
    tunnels[1].logs("the server's certificate is no longer trusted");
}

#[test]
fn a_peer_whose_own_certificate_is_the_trusted_one_stays_until_that_goes() {
    let desk = Desk::new();
    let data = format!("{}/tests/connections/self-signed", env!("CARGO_MANIFEST_DIR"));
    for ending in ["pem", "key"] {
        std::fs::copy(format!("{data}.{ending}"), desk.path(&format!("own.{ending}"))).unwrap();
    }
    desk.write("trusted.pem", desk.read("own.pem"));
    let mut server = desk.serve("own", "--client-ca trusted.pem");
    let options = "--ca own.pem --cert own.pem --key own.key";
    let mut tunnel = desk.proxy(&format!("tunnel --to localhost:{} {options}", server.port));
    let mut clients = [(); 2].map(|()| {
        let mut client = tunnel.dial();
        echoes(&mut client);
        client
    });
    [&mut server, &mut tunnel].into_iter().for_each(Server::reload);
    clients.iter_mut().for_each(echoes);
    desk.write("trusted.pem", desk.read("ca/root.pem"));
    clients.iter_mut().for_each(|client| is_reset(read_all(client)));
    server.logs("no longer trusted");
}

#[test]
fn a_revoked_client_does_not_get_the_rest_of_an_answer_that_has_ended() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let config = client(&desk, "bad", "ca");
    desk.run("ca crl ca --out ca.crl", b"").succeeded();
    let mut server = desk.forward(backend.address(), "--client-ca ca/root.pem --crl ca.crl");
    let (mut stream, mut service) = (server.open(&config, "localhost").unwrap(), backend.accept());
    stream.close().unwrap();
    service.write_all(&vec![0; 1_000_000]).and_then(|()| read_all(&mut service)).unwrap();
    drop(service);
    revoke(&desk, "bad");
    server.logs("error: ended by a reload");
    // The line is written a moment before the reset.
    eventually(|| stream.transport().peer_addr().err());
    assert!(read_all(&mut stream).is_err());
}

#[test]
fn a_peer_is_cut_when_its_root_is_limited_to_the_other_side_and_stays_when_to_its_own() {
    let desk = Desk::new();
    let config = client(&desk, "client", "ca");
    for file in ["clients.pem", "servers.pem"] {
        desk.write(file, desk.read("ca/root.pem"));
    }
    let mut server = desk.serve("kem", "--client-ca clients.pem --no-watch");
    let options = "--ca servers.pem --cert client.pem --key client.key --no-watch";
    let mut tunnel = desk.proxy(&format!("tunnel --to localhost:{} {options}", server.port));
    let (mut direct, mut tunnelled) = (open(&server, &config), tunnel.dial());
    echoes(&mut tunnelled);
    let limit = |proxy: &mut Server, file: &str, side| {
        desk.write(file, desk.root_for(side));
        proxy.reload();
    };
    limit(&mut server, "clients.pem", Usage::Client);
    limit(&mut tunnel, "servers.pem", Usage::Server);
    echoes(&mut direct);
    echoes(&mut tunnelled);

    limit(&mut tunnel, "servers.pem", Usage::Client);
    is_reset(read_all(&mut tunnelled));
    tunnel.logs("the server's certificate is no longer trusted");
    limit(&mut server, "clients.pem", Usage::Server);
    fails(direct.read(&mut [0]), "unknown_ca");
}
