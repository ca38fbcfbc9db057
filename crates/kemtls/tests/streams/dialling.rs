//! Addresses, and the second try after a cached key.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::net::UnixStream,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use kemtls::{
    Address, Alert, ClientConfig, Connection, Error, Negotiated, Protocol, ServerConfig, blocking,
};

use crate::kit::{CA, KEM, KINDS, Kind, Socket, builders, configs, issue, run};

/// Connects to a server that hangs up on its first `failures` callers, and counts the calls.
fn dial(
    kind: Kind,
    (client, server): &(ClientConfig, ServerConfig),
    failures: usize,
) -> (Result<Negotiated, Error>, usize) {
    let mut calls = 0;
    let connected = kind.connect(client, || {
        let ((near, far), server) = (UnixStream::connected(), server.clone());
        calls += 1;
        if calls > failures {
            thread::spawn(move || {
                Kind::Blocking.accept(&server, far)?.close().map_err(Error::from)
            });
        }
        near
    });
    let negotiated = connected.map(|mut client| {
        client.rest().unwrap();
        client.negotiated().clone()
    });
    (negotiated, calls)
}

fn with_a_cached_key(kind: Kind) -> (ClientConfig, ServerConfig) {
    let (client, server) = builders(Protocol::Kemtls);
    let client = client.cache_in_memory().resumption(false).build().unwrap();
    let configs = (client, server.build().unwrap());
    let protocols = [(); 2].map(|()| dial(kind, &configs, 0).0.unwrap().protocol);
    assert_eq!(protocols, [Protocol::Kemtls, Protocol::KemtlsPdk]);
    configs
}

#[test]
fn a_failed_pdk_handshake_is_tried_once_more_without_the_key() {
    for kind in KINDS {
        let (negotiated, calls) = dial(kind, &with_a_cached_key(kind), 1);
        let negotiated = negotiated.unwrap();
        assert_eq!((negotiated.protocol, calls), (Protocol::Kemtls, 2));
        assert!(negotiated.stored_key_declined);
    }
}

#[test]
fn a_second_failure_is_final_and_the_key_is_gone() {
    for kind in KINDS {
        let configs = with_a_cached_key(kind);
        assert!(matches!(dial(kind, &configs, 9), (Err(Error::Truncated { .. }), 2)));
        assert_eq!(dial(kind, &configs, 0).0.unwrap().protocol, Protocol::Kemtls);
    }
}

#[test]
fn a_pin_is_neither_retried_nor_dropped() {
    for kind in KINDS {
        let configs = configs(Protocol::KemtlsPdk);
        assert!(matches!(dial(kind, &configs, 1), (Err(Error::Truncated { .. }), 1)));
        assert_eq!(dial(kind, &configs, 0).0.unwrap().protocol, Protocol::KemtlsPdk);
    }
}

#[test]
fn a_failure_without_a_cached_key_is_not_retried() {
    for kind in KINDS {
        assert!(matches!(dial(kind, &configs(Protocol::Kemtls), 1), (Err(_), 1)));
    }
}

/// A client with a certificate and a cache, and what starts its server with an empty store.
fn mutual() -> (ClientConfig, impl Fn() -> ServerConfig) {
    let client = builders(Protocol::Kemtls).0.cache_in_memory().identity(issue(&CA, KEM));
    let identity = issue(&CA, KEM);
    let start = move || {
        let server =
            ServerConfig::builder().identity(identity.clone()).handshake_timeout(crate::kit::HANG);
        server.require_client_auth(CA.trust_store()).build().unwrap()
    };
    (client.build().unwrap(), start)
}

#[test]
fn a_lost_certificate_is_sent_in_a_second_dial_that_still_uses_the_key() {
    for kind in KINDS {
        let (client, start) = mutual();
        dial(kind, &(client.clone(), start()), 0).0.unwrap();
        let restarted = (client, start());
        let (negotiated, calls) = dial(kind, &restarted, 0);
        let negotiated = negotiated.unwrap();
        assert_eq!((negotiated.protocol, calls), (Protocol::KemtlsPdk, 2));
        assert!(negotiated.kept_certificate_declined && !negotiated.stored_key_declined);
        assert!(matches!(dial(kind, &restarted, 0), (Ok(agreed), 1) if agreed.kept_certificate));
    }
}

/// Answers a hello as a signing server does. If it `aborts` on the early Certificate, its alert goes
/// in one piece with its Finished.
fn stock_server(config: &ServerConfig, mut socket: UnixStream, aborts: bool) -> io::Result<u64> {
    let (mut server, mut bytes) = (Connection::server(config), vec![0; 1 << 16]);
    while server.outgoing().is_empty() {
        let len = socket.read(&mut bytes)?;
        assert!(len > 0);
        server.receive(&bytes[..len]).unwrap();
    }
    if aborts {
        server.abort(Alert::BAD_RECORD_MAC);
    }
    socket.write_all(server.outgoing())?;
    io::copy(&mut socket, &mut io::sink())
}

#[test]
fn a_stock_server_is_dialled_again_whether_its_abort_has_come_with_its_finished_or_not() {
    for (kind, aborts) in KINDS.into_iter().flat_map(|kind| [(kind, true), (kind, false)]) {
        let (client, start) = mutual();
        dial(kind, &(client.clone(), start()), 0).0.unwrap();
        let (signing, mut calls) = (configs(Protocol::Tls13).1, 0);
        let connected = kind.connect(&client, || {
            let ((near, far), server) = (UnixStream::connected(), signing.clone());
            calls += 1;
            thread::spawn(move || match calls {
                1 => drop(stock_server(&server, far, aborts)),
                _ => Kind::Blocking.accept(&server, far).unwrap().send_and_close(b"hi").unwrap(),
            });
            near
        });
        let mut stream = connected.unwrap();
        assert_eq!((calls, stream.negotiated().protocol), (2, Protocol::Tls13));
        assert!(stream.negotiated().stored_key_declined);
        assert_eq!(stream.rest().unwrap(), b"hi");
    }
}

#[test]
fn a_client_stops_dialling_twice_where_replicas_take_turns() {
    for kind in KINDS {
        let (client, start) = mutual();
        let (replicas, dials) = ([start(), start()], AtomicUsize::new(0));
        let connect = |_| {
            let stream = kind.connect(&client, || {
                let (near, far) = UnixStream::connected();
                let server = replicas[dials.fetch_add(1, Relaxed) % 2].clone();
                thread::spawn(move || kind.accept(&server, far)?.close().map_err(Error::from));
                near
            });
            let mut stream = stream.unwrap();
            stream.rest().unwrap();
            stream.negotiated().kept_certificate
        };
        let named: Vec<_> = (0..22).map(connect).collect();
        assert_eq!((dials.into_inner(), &named[18..]), (24, &[true; 4][..]));
    }
}

#[test]
fn no_connection_fails_while_the_server_restarts_under_load() {
    for kind in KINDS {
        let (client, start) = mutual();
        // Every seventh dial is the first to reach a new server.
        let servers: Vec<_> = (0..32).map(|_| start()).collect();
        let [dials, named, fallen_back] = [(); 3].map(|()| AtomicUsize::new(0));
        let connect = || {
            let mut stream = kind
                .connect(&client, || {
                    let (near, far) = UnixStream::connected();
                    let server = servers[dials.fetch_add(1, Relaxed) / 7].clone();
                    thread::spawn(move || kind.accept(&server, far)?.close().map_err(Error::from));
                    near
                })
                .unwrap();
            stream.rest().unwrap();
            named.fetch_add(stream.negotiated().kept_certificate.into(), Relaxed);
            fallen_back.fetch_add(stream.negotiated().kept_certificate_declined.into(), Relaxed);
        };
        thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| (0..25).for_each(|_| connect())))
        });
        assert!(named.into_inner() > 0 && fallen_back.into_inner() > 0);
    }
}

#[test]
fn a_server_takes_any_end_after_its_decoy_for_the_fall_back() {
    for kind in KINDS {
        let (client, start) = mutual();
        dial(kind, &(client.clone(), start()), 0).0.unwrap();
        let (mut near, far) = UnixStream::connected();
        let hello = kemtls::Dials::new(&client, &crate::kit::name()).connection().unwrap();
        near.write_all(hello.outgoing()).unwrap();
        near.shutdown(std::net::Shutdown::Write).unwrap();
        let Err(Error::KeptCertificateDeclined(ending)) = kind.accept(&start(), far) else {
            panic!()
        };
        assert!(matches!(*ending, Error::Truncated { .. }));
    }
}

#[test]
fn connect_takes_a_name_or_an_address_and_turns_delays_off() {
    let (client, server) = configs(Protocol::Kemtls);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for socket in listener.incoming().take(4) {
            // The client may be gone by the end, and what it saw is what counts.
            let _ = Kind::Blocking.accept(&server, socket.unwrap());
        }
    });
    for (host, name) in [("localhost", Some("localhost")), ("127.0.0.1", None)] {
        let address = format!("{host}:{port}");
        let blocking = blocking::Stream::connect(&client, &address).unwrap();
        let tokio = run(kemtls::tokio::Stream::connect(&client, &address)).unwrap();
        for negotiated in [blocking.negotiated(), tokio.negotiated()] {
            assert_eq!(negotiated.server_name.as_deref(), name);
        }
        assert!(blocking.transport().nodelay().unwrap() && tokio.transport().nodelay().unwrap());
    }
}

#[test]
fn a_port_without_a_listener_is_named_in_the_error() {
    // A connected socket holds its port, so no other test can come to listen there.
    let ((client, _), (held, _peer)) = (configs(Protocol::Kemtls), TcpStream::connected());
    let address = held.local_addr().unwrap().to_string();
    for error in [
        blocking::Stream::connect(&client, &address).unwrap_err(),
        run(kemtls::tokio::Stream::connect(&client, &address)).unwrap_err(),
    ] {
        assert!(
            error.to_string().starts_with(&format!("cannot connect to {address}: ")),
            "{error}"
        );
    }
}

#[test]
fn addresses_are_read_into_their_canonical_form() {
    for (text, host, port, shown) in [
        ("Example.TEST.:443", "example.test", 443, "example.test:443"),
        ("127.0.0.1:0", "127.0.0.1", 0, "127.0.0.1:0"),
        ("[0:0::1]:65535", "::1", 65535, "[::1]:65535"),
        ("bücher.test:1", "xn--bcher-kva.test", 1, "xn--bcher-kva.test:1"),
    ] {
        let address: Address = text.parse().unwrap();
        assert_eq!((address.host().as_str(), address.port()), (host, port));
        assert_eq!(address.to_string(), shown);
    }
}

#[test]
fn what_is_not_a_host_and_a_port_is_refused() {
    let wrong = [
        "",
        ":",
        "443",
        ":443",
        "a.test",
        "a.test:",
        "a.test:65536",
        "a.test:https",
        "::1",
        "::1:443",
        "[::1]",
        "[::1:443",
        "[a.test]:443",
        "https://a.test:443",
        "a b:443",
        "*.test:1",
    ];
    for text in wrong {
        assert!(text.parse::<Address>().is_err(), "{text:?}");
    }
}
