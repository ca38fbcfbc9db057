//! Probes servers of ours, behind paths that mishandle hellos in known ways.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use kemtls::{
    ALGORITHMS, Builder, OtherProtocol, Protocol, ServerConfig,
    blocking::Stream,
    pki::{Ca, Request},
};

use super::{
    hello::Hello,
    outcome::{Miss, is_unanswered},
    survey::{Error, Findings, Probe},
};

const PATIENT: Duration = Duration::from_secs(60);

fn new_ca(algorithm: &str) -> Ca {
    let algorithm = ALGORITHMS.signature(algorithm).unwrap();
    Ca::new(algorithm, algorithm).unwrap()
}

fn holding(ca: &Ca, algorithms: &[&str]) -> Builder<ServerConfig> {
    algorithms.iter().fold(ServerConfig::builder(), |builder, algorithm| {
        let algorithm = ALGORITHMS.key_algorithm(algorithm).unwrap();
        builder.identity(ca.issue(&Request::new(&["127.0.0.1"], algorithm)).unwrap())
    })
}

fn listen(handle: impl Fn(TcpStream) + Clone + Send + 'static) -> Probe {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address: kemtls::Address = listener.local_addr().unwrap().to_string().parse().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten().take(200) {
            let handle = handle.clone();
            thread::spawn(move || handle(socket));
        }
    });
    Probe { name: address.host().clone(), address, timeout: PATIENT }
}

fn drain(mut from: impl Read) {
    let _ = std::io::copy(&mut from, &mut std::io::sink());
}

/// `passes` sees the lengths of the first record and of the hello, and may deal with the socket.
fn behind(server: Builder<ServerConfig>, passes: fn(usize, usize, &TcpStream) -> bool) -> Probe {
    let config = server.build().unwrap();
    listen(move |socket| {
        let mut head = [0; 9];
        if socket.peek(&mut head).unwrap_or(0) == head.len() {
            let length = |at: usize| usize::from(u16::from_be_bytes([head[at], head[at + 1]]));
            if passes(length(3), 4 + length(7), &socket) {
                let _ = Stream::accept(&config, socket).map(drain);
            }
        }
    })
}

fn accepted_groups(findings: &Findings) -> Vec<&str> {
    let accepted = findings.groups.iter().filter(|(_, outcome)| outcome.is_ok());
    accepted.map(|(group, _)| group.info.name).collect()
}

fn keys(findings: &Findings) -> Vec<(&str, bool)> {
    let keys = findings.authentication.iter();
    keys.map(|key| (key.algorithm.info().name, key.post_quantum)).collect()
}

fn failed_hellos(findings: &Findings) -> Vec<Hello> {
    let failed = findings.hellos.iter().filter(|(_, outcome)| outcome.is_err());
    failed.map(|(shape, _)| *shape).collect()
}

#[test]
fn it_finds_exactly_what_a_server_was_given() {
    let server = holding(&new_ca("ML-DSA-44"), &["ECDSA-P256", "ML-DSA-44", "MLKEM768-X25519"])
        .groups(["X25519MLKEM768", "P256-HQC-1", "P-384"])
        .cipher_suites(["TLS_AES_256_GCM_SHA384"]);
    let findings = behind(server, |_, _, _| true).run().unwrap();
    assert_eq!(accepted_groups(&findings), ["X25519MLKEM768", "P-384", "P256-HQC-1"]);
    assert_eq!(
        keys(&findings),
        [("MLKEM768-X25519", true), ("ML-DSA-44", true), ("ECDSA-P256", false)]
    );
    assert_eq!(findings.cipher_suites.iter().map(|suite| suite.code).collect::<Vec<_>>(), [0x1302]);
    assert_eq!(failed_hellos(&findings), []);
    assert!(findings.pdk && findings.authentication_is_complete);
    assert_eq!(findings.default.unwrap().protocol, Protocol::Kemtls);
}

#[test]
fn it_sees_through_client_authentication_a_classical_chain_and_unusual_groups() {
    let ca = new_ca("ECDSA-P256");
    let server = holding(&ca, &["ML-KEM-768", "Ed25519"]).groups(["P256-BIKE-L1"]);
    let findings = behind(server.require_client_auth(ca.trust_store()), |_, _, _| true).run();
    let findings = findings.unwrap();
    assert_eq!(accepted_groups(&findings), ["P256-BIKE-L1"]);
    assert_eq!(keys(&findings), [("ML-KEM-768", false), ("Ed25519", false)]);
    assert_eq!(failed_hellos(&findings), []);
    assert!(!findings.pdk && findings.default.is_err_and(|miss| miss.is_refusal()));
}

#[test]
fn it_tells_a_path_that_stalls_on_large_hellos() {
    let server = holding(&new_ca("ECDSA-P256"), &["ECDSA-P256"]);
    let probe = behind(server, |_, hello, socket| {
        hello <= 16_000 || {
            drain(socket);
            false
        }
    });
    let findings = Probe { timeout: Duration::from_secs(5), ..probe }.run().unwrap();
    assert_eq!(failed_hellos(&findings), [Hello::Padded(20_000)]);
    let silent = findings.groups.iter().filter(|(_, outcome)| is_unanswered(outcome));
    let silent: Vec<_> = silent.map(|(group, outcome)| (group.info.level, outcome)).collect();
    assert!(matches!(&silent[..], [(5, Err(Miss::NotTried(20_000)))]), "{silent:?}");
}

#[test]
fn it_tells_a_path_that_wants_a_hello_in_one_record_and_one_packet() {
    let server = holding(&new_ca("ECDSA-P256"), &["ECDSA-P256"]);
    let findings =
        behind(server, |record, hello, _| record == hello && hello <= 1_200).run().unwrap();
    let large = [2_000, 8_000, 20_000].map(Hello::Padded);
    assert_eq!(failed_hellos(&findings), [&large[..], &[Hello::SplitRecords]].concat());
    assert!(findings.default.is_err() && accepted_groups(&findings).contains(&"X25519"));
}

#[test]
fn a_server_that_is_not_tls_is_an_error_that_says_so() {
    let probe = listen(|mut socket| {
        let _ = socket.write_all(b"SSH-2.0-OpenSSH\r\n");
        drain(socket);
    });
    let error = probe.run().unwrap_err();
    assert!(
        matches!(
            &error,
            Error::NoHandshake(Miss::Refused(kemtls::Error::NotTls(OtherProtocol::Ssh)))
        ),
        "{error}"
    );
}
