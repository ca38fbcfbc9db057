//! What operators and researchers write: the proxy's configuration, values of flags, the PROXY
//! protocol, and the lab's set-ups, links and results. Also what the lab's plain-text ports read.

#![no_main]
// The crates have their hooks only in the fuzzer's build.
#![cfg_attr(not(fuzzing), allow(dead_code))]

use kemtls::{ALGORITHMS, Address, Requirement, ServerName, pki::canonical_name};
use kemtls_fuzz::{FOLDER, Seeds, as_file, files_in, seed, told};
#[cfg(fuzzing)]
use {kemtls_cli::fuzzing as command, kemtls_lab::fuzzing as lab, kemtls_proxy::fuzzing as proxy};

kemtls_fuzz::target!(seeds, run);

const CONFIGURATION: u8 = 0;
const PROXY_HEADER: u8 = 1;
const VALUE: u8 = 2;
const ALGORITHM: u8 = 3;
const SETUPS: u8 = 4;
const LINK: u8 = 5;
const RESULTS: u8 = 6;
const EXTERNAL: u8 = 7;
const LAB_SERVER: u8 = 8;
const LAB_CLIENT: u8 = 9;

/// Runs one parser, and returns whether it accepted the input.
fn run(parser: u8, bytes: &[u8]) -> bool {
    let text = &*String::from_utf8_lossy(bytes);
    match parser % 10 {
        #[cfg(fuzzing)]
        CONFIGURATION => {
            let plan = command::configuration(&as_file("serve.toml", bytes));
            told(plan.and_then(|plan| proxy::plan(&plan))).is_some()
        }
        #[cfg(fuzzing)]
        PROXY_HEADER => proxy::proxy_header(bytes),
        #[cfg(fuzzing)]
        VALUE => command::value(text) | proxy::value(text) | value(text),
        #[cfg(fuzzing)]
        SETUPS => lab::setups(&as_file("setups.toml", bytes)).is_ok(),
        #[cfg(fuzzing)]
        LINK => lab::link(text),
        #[cfg(fuzzing)]
        RESULTS => results(bytes, |file, out| lab::report(file, out).is_ok()),
        #[cfg(fuzzing)]
        EXTERNAL => lab::external_line(text),
        #[cfg(fuzzing)]
        LAB_SERVER => lab::server_opening(bytes),
        #[cfg(fuzzing)]
        LAB_CLIENT => lab::server_answer(bytes),
        _ if text.len() > 100 => false,
        _ => {
            told(ALGORITHMS.group(text)).is_some() | told(ALGORITHMS.key_algorithm(text)).is_some()
        }
    }
}

fn value(text: &str) -> bool {
    if let Some(name) = told(ServerName::parse(text)) {
        assert_eq!(ServerName::parse(name.as_str()).unwrap(), name);
        // A host's name becomes a file name in the key cache, and goes into a hello.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
        let is_host = name.as_str().bytes().all(is_plain) && !name.as_str().starts_with('.');
        assert!(is_host != name.is_uri() || name.as_str().starts_with("urn:"), "{name}");
    }
    if let Some(name) = told(canonical_name(text)) {
        assert_eq!(canonical_name(&name).unwrap(), name);
    }
    if let Some(address) = told(text.parse::<Address>()) {
        assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
    }
    told(text.parse::<Requirement>()).is_some()
}

/// Stored text stays text in the page, and names no file outside its folder.
fn results(bytes: &[u8], report: fn(&std::path::Path, &std::path::Path) -> bool) -> bool {
    let (outer, out) = (FOLDER.join("lab"), FOLDER.join("lab/out"));
    std::fs::create_dir_all(&out).unwrap();
    let is_taken = report(&as_file("results.json", bytes), &out);
    let page = std::fs::read_to_string(out.join("report.html")).unwrap_or_default();
    assert!(!page.contains("<marked"));
    assert_eq!(std::fs::read_dir(&outer).unwrap().count(), 1);
    std::fs::remove_dir_all(outer).unwrap();
    is_taken
}

const EVERY_KEY: &str = r#"version = 1
log-format = "json"
max-connections = 9
drain-timeout = "1.5s"
threads = 2
no-watch = true
[[serve]]
listen = "unix:a.sock"
echo = true
groups = ["X25519", "p256_hqc128"]
cipher-suites = "TLS_AES_128_GCM_SHA256"
alpn = ["h2"]
max-message-size = "64KiB"
max-chain = 3
idle-timeout = 2.5
accept-proxy-protocol = ["10.0.0.0/8", "unix"]
ticket-keys = "t"
keep-previous-key = "1d"
route = [
  { names = ["a.test", "*.b.test"], alpn = "x", forward = "[::1]:1", proxy-protocol = "v2" },
  { names = "a.test", echo = true },
]
"#;

fn seeds() -> Seeds {
    let mut seeds = Seeds::new();
    let mut add = |parser, all: &[&[u8]]| {
        for bytes in all {
            assert!(run(parser, bytes), "{}", String::from_utf8_lossy(bytes));
            seeds.push(seed(seeds.len(), parser, bytes));
        }
    };
    add(CONFIGURATION, &[EVERY_KEY.as_bytes()]);
    for (folder, ending, parser) in [
        ("packaging", ".toml", CONFIGURATION),
        ("crates/kemtls-lab/tests/lab", ".json", RESULTS),
        ("fuzz/samples", ".json", RESULTS),
    ] {
        let files = files_in(folder).into_iter().filter(|(name, _)| name.ends_with(ending));
        files.for_each(|(_, bytes)| add(parser, &[&bytes]));
    }
    let studies = ["hybrid-cpu", "kem-comparison", "reproduce"];
    for experiment in ["choose", "cpu", "handshakes", "load", "possession"].iter().chain(&studies) {
        let files = files_in(&format!("crates/kemtls-lab/tests/lab/v1/{experiment}"));
        let (_, bytes) = files.iter().find(|(name, _)| name == "results.json").unwrap();
        add(RESULTS, &[bytes]);
    }
    let binary = |rest: &[u8]| [b"\r\n\r\n\0\r\nQUIT\n", rest].concat();
    add(
        PROXY_HEADER,
        &[b"PROXY TCP4 192.0.2.1 192.0.2.2 1 443\r\n", b"PROXY TCP6 ::1 ::2 1 2\r\n"],
    );
    add(PROXY_HEADER, &[&binary(b"\x21\x11\0\x0caaaabbbbccdd"), &binary(b"\x20\0\0\0")]);
    add(PROXY_HEADER, &[&binary(&[&b"\x21\x21\0\x24"[..], &[1; 36]].concat())]);
    add(VALUE, &[b"[::1]:443", b"unix:/a", b"10.0.0.0/8", b"1.5h", b"1h30m", b"16MiB", b"pq-kex"]);
    add(VALUE, &["*.bücher.Example.".as_bytes(), b"xn--bcher-kva.test:1"]);
    add(EXTERNAL, &[b"kem A 1 standard hybrid 8 8 8 32 round 3", b"ok 5 00ff 01"]);
    add(EXTERNAL, &[b"kemtls-kem 1"]);
    let hello = [&[22; 43][..], b"\0\0\x02\x13\x01\x01\0\0\x0e\0\x17\0\0\0\0\0\x06\0\x04\0\0\x01a"];
    let prepare = br#"{"kemtls_lab":1,"question":{"prepare":{"name":"a","protocol":"kemtls",
        "cached":true,"mutual":false,"group":"X25519","server_auth":"X-Wing","issuer":"Ed25519",
        "root":"Ed25519","status":"candidate","experimental":false,"classical":false}}}"#;
    add(LAB_SERVER, &[&hello.concat(), prepare]);
    add(LAB_CLIENT, &[b"HTTP/1.1 200 OK\r\n\r\n5 10\n"]);
    add(ALGORITHM, &[b"secp256r1_hqc128", b"X-Wing", b"mldsa44"]);
    let setup = "[[setup]]\nname = 'a'\ngroup = 'X25519'\nauth = 'X-Wing'\ncache = true\n";
    add(SETUPS, &[format!("version = 1\n{setup}mutual = true\nissuer-alg = 'Ed25519'").as_bytes()]);
    add(LINK, &[b"--link=mobile\n--rtt=1.5s\n--jitter=200us\n--loss=0.5%\n--duration=2m"]);
    add(LINK, &[b"--rate=20 Mbit/s\n--uplink-rate=unlimited\n--mtu=1280\n--initcwnd=4"]);
    seeds
}
