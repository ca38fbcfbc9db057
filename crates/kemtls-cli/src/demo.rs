//! `kemtls demo`: throw-away CAs, and a real connection in every mode.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use kemtls::{
    ALGORITHMS, Builder, ClientConfig, Error, HandshakeStats, Identity, Negotiated, ServerConfig,
    ServerName, blocking::Stream,
};
use kemtls_ca::{Ca, Request};
use kemtls_pki::Usage;

use crate::{
    failure::Failure,
    options::{DEFAULT_CA, DEFAULT_GROUP, DEFAULT_KEY},
    output, report,
};

/// Connections for each mode, after one that warms it up and fills its cache.
const RUNS: usize = 15;

const HQC: &str = "P256-HQC-1";
const BIKE: &str = "P256-BIKE-L1";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print a JSON list of the objects that `connect --report` writes
    #[arg(long)]
    json: bool,
}

struct Mode {
    label: &'static str,
    client: ClientConfig,
    server: ServerConfig,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let modes = modes()?;
    let listener = TcpListener::bind("127.0.0.1:0")
        .map_err(|error| Failure::new(format_args!("cannot listen on loopback: {error}")))?;
    let mut samples = vec![Vec::new(); modes.len()];
    // The modes take turns, so that a busy moment falls on all of them.
    for _ in 0..=RUNS {
        for (mode, samples) in modes.iter().zip(&mut samples) {
            let sample = echo_once(&listener, mode);
            samples.push(
                sample.map_err(|error| Failure::new(format_args!("{}: {error}", mode.label)))?,
            );
        }
    }
    let medians: Vec<_> = samples.into_iter().filter_map(median).collect();
    if args.json {
        let reports = medians.iter().map(|(negotiated, stats)| report::json(negotiated, *stats));
        return output::print_json(&reports.collect());
    }

    let heading = [
        "mode",
        "protocol",
        "key exchange",
        "server",
        "client",
        "sent",
        "received",
        "ms by default",
        "ms if early",
    ];
    let mut rows = vec![heading.map(String::from)];
    rows.extend(modes.iter().zip(&medians).map(|(mode, (negotiated, stats))| {
        [
            mode.label.into(),
            negotiated.protocol.to_string(),
            negotiated.group.to_string(),
            negotiated.server_auth.algorithm.to_string(),
            negotiated.client_auth.map_or("-".into(), |auth| auth.algorithm.to_string()),
            format!("{:>5}", stats.bytes_sent),
            format!("{:>8}", stats.bytes_received),
            format!("{:>13.2}", stats.time_to_authenticated.map_or(f64::NAN, report::milliseconds)),
            format!("{:>11.2}", stats.time_to_send.map_or(f64::NAN, report::milliseconds)),
        ]
    }));
    output::print(&format!(
        "{}\nHandshake bytes as the client sees them, and the median of {RUNS} loopback connections from the\n\
         ClientHello until it may send data. By default it waits for the server's Finished; with --early,\n\
         a KEMTLS client sends a round trip before that. Each chain is a leaf and an issuer, signed with\n\
         {DEFAULT_CA}, or in the ECDSA and ML-DSA rows with that algorithm.\n",
        output::table(&rows)
    ))
}

fn modes() -> Result<Vec<Mode>, Error> {
    let classical = Peers::new(&ca("ECDSA-P256")?, "ECDSA-P256")?;
    let lattice = Peers::new(&ca("ML-DSA-65")?, "ML-DSA-65")?;
    let hybrid_ca = ca(DEFAULT_CA)?;
    let (composite, kem) =
        (Peers::new(&hybrid_ca, DEFAULT_CA)?, Peers::new(&hybrid_ca, DEFAULT_KEY)?);
    let (key, stale_key) = (kem.server.public_key(), Peers::new(&hybrid_ca, DEFAULT_KEY)?.server);
    let (hqc, bike) = (Peers::new(&hybrid_ca, HQC)?, Peers::new(&hybrid_ca, BIKE)?);
    // Only a server, since this key takes longer to make than all the others.
    let mceliece = ALGORITHMS.key_algorithm("P256-McEliece348864")?;
    let mceliece =
        ServerConfig::builder().identity(hybrid_ca.issue(&Request::new(&["localhost"], mceliece))?);

    let modes = [
        ("classical TLS", classical.client().groups(["X25519"]), classical.server()),
        ("hybrid key exchange", classical.client(), classical.server()),
        ("signed", lattice.client(), lattice.server()),
        ("signed, hybrid", composite.client(), composite.server()),
        ("signed, mutual", composite.known_client(), composite.strict_server()),
        ("signed, cached", composite.client().cache_in_memory(), composite.server()),
        ("KEMTLS", kem.client(), kem.server()),
        ("KEMTLS, mutual", kem.known_client(), kem.strict_server()),
        ("KEMTLS, hello retry", kem.client().groups(["X25519", DEFAULT_GROUP]), kem.server()),
        ("PDK", kem.client().cache_in_memory(), kem.server()),
        ("PDK, mutual", kem.known_client().pin(key.clone()), kem.strict_server()),
        ("PDK, stale key", kem.client().pin(stale_key.public_key().clone()), kem.server()),
        ("resumed", kem.client().resumption(true), kem.server()),
        ("KEMTLS, HQC", hqc.client().groups([HQC]), hqc.server().groups([HQC])),
        ("KEMTLS, BIKE", bike.client().groups([BIKE]), bike.server().groups([BIKE])),
        ("PDK, McEliece", hqc.client().groups([HQC]).cache_in_memory(), mceliece.groups([HQC])),
    ];
    let build = |(label, client, server): (_, Builder<ClientConfig>, Builder<ServerConfig>)| {
        // So that both moments can be timed.
        let client = client.send_before_server_finished(true);
        Ok(Mode { label, client: client.build()?, server: server.build()? })
    };
    modes.into_iter().map(build).collect()
}

fn ca(algorithm: &str) -> Result<Ca, Error> {
    let algorithm = ALGORITHMS.signature(algorithm)?;
    Ok(Ca::new(algorithm, algorithm)?)
}

/// A server and a client with keys of one algorithm, under one CA.
struct Peers {
    roots: kemtls::TrustStore,
    server: Identity,
    client: Identity,
}

impl Peers {
    fn new(ca: &Ca, algorithm: &str) -> Result<Self, Error> {
        let algorithm = ALGORITHMS.key_algorithm(algorithm)?;
        Ok(Self {
            roots: ca.trust_store(),
            server: ca.issue(&Request::new(&["localhost"], algorithm))?,
            client: ca.issue(&Request::new(&["client.test"], algorithm).usage(Usage::Client))?,
        })
    }

    fn client(&self) -> Builder<ClientConfig> {
        ClientConfig::builder().trust(self.roots.clone()).resumption(false)
    }

    fn known_client(&self) -> Builder<ClientConfig> {
        self.client().identity(self.client.clone())
    }

    fn server(&self) -> Builder<ServerConfig> {
        ServerConfig::builder().identity(self.server.clone())
    }

    fn strict_server(&self) -> Builder<ServerConfig> {
        self.server().require_client_auth(self.roots.clone())
    }
}

/// One connection, which must carry a message there and back.
fn echo_once(listener: &TcpListener, mode: &Mode) -> Result<(Negotiated, HandshakeStats), Error> {
    const MESSAGE: &[u8] = b"hello";
    let client_socket = TcpStream::connect(listener.local_addr()?)?;
    // Something else on this machine may have found the port.
    let server_socket = loop {
        let (socket, from) = listener.accept()?;
        if from == client_socket.local_addr()? {
            break socket;
        }
    };
    client_socket.set_nodelay(true).and(server_socket.set_nodelay(true))?;
    thread::scope(|scope| {
        // Should the server fail, the client is told why.
        scope.spawn(|| -> io::Result<()> {
            let (mut stream, mut message) =
                (Stream::accept(&mode.server, server_socket)?, Vec::new());
            stream.read_to_end(&mut message)?;
            stream.write_all(&message).and_then(|()| stream.close())
        });
        let mut stream =
            Stream::client(&mode.client, &ServerName::parse("localhost")?, client_socket)?;
        let mut echoed = Vec::new();
        stream.write_all(MESSAGE).and_then(|()| stream.close())?;
        stream.read_to_end(&mut echoed)?;
        if echoed != MESSAGE {
            return Err(io::Error::other("the echo differs from the message").into());
        }
        Ok((stream.negotiated().clone(), stream.connection().stats()))
    })
}

fn median(mut samples: Vec<(Negotiated, HandshakeStats)>) -> Option<(Negotiated, HandshakeStats)> {
    let measured = samples.get_mut(1..)?;
    measured.sort_by_key(|(_, stats)| stats.time_to_send);
    measured.get(measured.len() / 2).cloned()
}
