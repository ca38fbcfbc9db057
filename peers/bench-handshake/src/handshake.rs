//! `bench handshake`: kemtls and rustls in memory, on one thread.

use anyhow::{Result, ensure};
use kemtls_measure::{Ratio, heap_in_use, timed};

use crate::{
    endpoint::{Endpoint, Wire},
    setup::{HYBRID, Memory, Pki, Setup, X25519},
};

const ROUNDS: usize = 61;
/// ML-DSA's signing time has a long tail, which the median of shorter rounds would leave out.
const BATCHES: usize = 4;
/// Handshakes that take each step together, so that reading the clock costs little of each.
const BATCH: usize = 8;
const RECORD: usize = 16 * 1024;
const RECORDS: usize = 8;
const IDLE_CONNECTIONS: usize = 512;

/// A figure for each round.
type Series = Vec<f64>;

const KEM: &str = "MLKEM768-X25519";
const CLIENT: usize = 0;
const SERVER: usize = 1;

pub fn run() -> Result<Vec<Ratio>> {
    let (lattice, curve) =
        (Pki::new("ML-DSA-65", "ML-DSA-65")?, Pki::new("ECDSA-P256", "ECDSA-P256")?);
    let kem = Pki::new("ML-DSA-65", KEM)?;
    // Ours, and then rustls's, which each has several ways.
    let contestants = [
        vec![kem.kemtls("kemtls", Memory::Nothing)?],
        vec![kem.kemtls("kemtls", Memory::KnownIssuer)?],
        vec![kem.kemtls("kemtls-pdk", Memory::Server)?],
        vec![Pki::new("MLDSA65-ECDSA-P256", KEM)?.kemtls("kemtls", Memory::Issuer)?],
        vec![Pki::new("ECDSA-P256", KEM)?.kemtls("kemtls", Memory::Nothing)?],
        vec![curve.kemtls("tls13", Memory::Nothing)?],
        curve.rustls(X25519, Memory::Nothing)?,
        curve.rustls(HYBRID, Memory::Nothing)?,
        lattice.rustls(HYBRID, Memory::Nothing)?,
        curve.rustls(HYBRID, Memory::Server)?,
        vec![Pki::new("ML-DSA-65", KEM)?.mutual()?.kemtls("kemtls-pdk, kept", Memory::Server)?],
        Pki::new("ML-DSA-65", "ML-DSA-65")?.mutual()?.rustls(HYBRID, Memory::Nothing)?,
    ];
    let setups: Vec<_> = contestants.iter().flatten().collect();
    let mut wires: Vec<_> = (0..BATCH).map(|_| [Wire::new(), Wire::new()]).collect();
    // This fills each client's memory.
    setups.iter().try_for_each(|setup| establish(setup, &mut wires, &mut [0.0; 2]).map(drop))?;
    let times = interleave(setups.len(), |index| handshakes(setups[index], &mut wires))?;
    let mut rest = &times[..];
    let [
        full,
        known,
        pdk,
        default,
        under_ecdsa,
        signed,
        classical,
        ecdsa,
        mldsa,
        resumed,
        kept,
        mutual,
    ] = contestants.each_ref().map(|ways| rest.split_off(..ways.len()).unwrap_or_default());
    let mut ratios = Vec::from(
        [
            ("server_vs_classical", SERVER, full, classical),
            ("known_issuer_server_vs_classical", SERVER, known, classical),
            ("pdk_server_vs_classical", SERVER, pdk, classical),
            ("server_vs_mldsa", SERVER, full, mldsa),
            ("mutual_pdk_server_vs_mldsa", SERVER, kept, mutual),
            ("server_vs_ecdsa", SERVER, under_ecdsa, ecdsa),
            ("client_vs_mldsa", CLIENT, full, mldsa),
            ("client_vs_classical", CLIENT, default, classical),
            ("pdk_client_vs_mldsa", CLIENT, pdk, mldsa),
            ("pdk_client_vs_resumed", CLIENT, pdk, resumed),
            ("tls13_server", SERVER, signed, ecdsa),
        ]
        .map(|(name, side, ours, theirs)| {
            let theirs: Vec<_> = theirs.iter().map(|way| way[side].clone()).collect();
            compare(name, &ours[0][side], &theirs, "µs")
        }),
    );
    let (ours, theirs) = (&contestants[0][0], curve.rustls(HYBRID, Memory::Nothing)?);
    ratios.extend([bulk(ours, &theirs)?, idle_memory(ours, &theirs)?]);
    Ok(ratios)
}

fn bulk(ours: &Setup, theirs: &[Setup]) -> Result<Ratio> {
    let pairs = [ours].into_iter().chain(theirs).map(Pair::connect);
    let mut pairs = pairs.collect::<Result<Vec<_>>>()?;
    let records = interleave(pairs.len(), |index| pairs[index].bulk())?;
    Ok(Ratio::worst([0, 1].map(|direction| {
        let all: Vec<_> = records.iter().map(|both| both[direction].clone()).collect();
        compare("bulk", &all[0], &all[1..], ["µs to send", "µs to receive"][direction])
    })))
}

fn idle_memory(ours: &Setup, theirs: &[Setup]) -> Result<Ratio> {
    // The unbuffered interface leaves the buffers to its caller.
    let usual = theirs.iter().step_by(2).map(|setup| Ok(vec![idle_heap(setup)?]));
    let usual = usual.collect::<Result<Vec<_>>>()?;
    Ok(compare("idle_memory", &vec![idle_heap(ours)?], &usual, "bytes"))
}

/// Measures `count` contestants in each round, starting with another one each time.
fn interleave(
    count: usize,
    mut measure: impl FnMut(usize) -> Result<[f64; 2]>,
) -> Result<Vec<[Series; 2]>> {
    let mut all: Vec<[Series; 2]> = vec![Default::default(); count];
    for round in 0..ROUNDS {
        for index in (0..count).map(|turn| (turn + round) % count) {
            all[index]
                .iter_mut()
                .zip(measure(index)?)
                .for_each(|(series, figure)| series.push(figure));
        }
    }
    Ok(all)
}

/// Ours against the best of the peer's ways.
fn compare(name: &'static str, ours: &Series, theirs: &[Series], unit: &'static str) -> Ratio {
    Ratio::worst(theirs.iter().map(|theirs| {
        Ratio::of_costs(name, unit, ours.iter().zip(theirs).map(|(&ours, &theirs)| [ours, theirs]))
    }))
}

/// The CPU time of a handshake for the client and for the server, from making a connection to
/// dropping it.
fn handshakes(setup: &Setup, wires: &mut [[Wire; 2]]) -> Result<[f64; 2]> {
    let mut times = [0.0; 2];
    let expected = Some(setup.expected.clone());
    for _ in 0..BATCHES {
        let sides = establish(setup, wires, &mut times)?;
        for (ends, time) in sides.into_iter().zip(&mut times) {
            ensure!(ends.iter().all(|end| end.describe() == expected), "another handshake ran");
            timed(time, || drop(ends));
        }
    }
    Ok(times.map(|total| total / (BATCHES * wires.len()) as f64))
}

/// One connection for each pair of wires: the clients, and the servers.
fn establish(
    setup: &Setup,
    wires: &mut [[Wire; 2]],
    times: &mut [f64; 2],
) -> Result<[Vec<Box<dyn Endpoint>>; 2]> {
    let count = wires.len();
    let clients =
        timed(&mut times[0], || (0..count).map(|_| (setup.client)()).collect::<Result<_>>())?;
    let servers =
        timed(&mut times[1], || (0..count).map(|_| (setup.server)()).collect::<Result<_>>())?;
    let mut sides: [Vec<_>; 2] = [clients, servers];
    for side in (0..2).cycle() {
        timed(&mut times[side], || {
            sides[side].iter_mut().zip(&mut *wires).try_for_each(
                |(endpoint, [to_client, to_server])| {
                    let (input, out) =
                        if side == 0 { (to_client, to_server) } else { (to_server, to_client) };
                    endpoint.receive(input.take(), out, &mut []).map(drop)
                },
            )
        })?;
        if wires.iter().flatten().all(Wire::is_empty) {
            break;
        }
    }
    ensure!(sides.iter().flatten().all(|end| end.is_established()), "a handshake stalled");
    Ok(sides)
}

struct Pair {
    client: Box<dyn Endpoint>,
    server: Box<dyn Endpoint>,
    wires: [Wire; RECORDS],
}

impl Pair {
    fn connect(setup: &Setup) -> Result<Self> {
        let [mut clients, mut servers] =
            establish(setup, &mut [[Wire::new(), Wire::new()]], &mut [0.0; 2])?;
        Ok(Self {
            client: clients.remove(0),
            server: servers.remove(0),
            wires: std::array::from_fn(|_| Wire::new()),
        })
    }

    /// The CPU time of sending a full record, and of receiving it.
    fn bulk(&mut self) -> Result<[f64; 2]> {
        const PASSES: usize = 8;
        let (data, mut received, mut back) = (vec![7; RECORD], vec![0; RECORD], Wire::new());
        let [mut sending, mut receiving] = [0.0; 2];
        for _ in 0..PASSES {
            timed(&mut sending, || {
                self.wires.iter_mut().try_for_each(|wire| self.server.send(&data, wire))
            })?;
            let len = timed(&mut receiving, || {
                let receive =
                    |wire: &mut Wire| self.client.receive(wire.take(), &mut back, &mut received);
                self.wires.iter_mut().map(receive).sum::<Result<usize>>()
            })?;
            ensure!(len == RECORDS * RECORD && received == data, "the data did not arrive");
        }
        Ok([sending, receiving].map(|total| total / (PASSES * RECORDS) as f64))
    }
}

/// The heap of a server connection that has answered one short request.
fn idle_heap(setup: &Setup) -> Result<f64> {
    let mut servers = Vec::with_capacity(IDLE_CONNECTIONS);
    let before = heap_in_use();
    for _ in 0..IDLE_CONNECTIONS {
        let Pair { mut client, mut server, wires: [mut there, mut back, ..] } =
            Pair::connect(setup)?;
        client.send(b"ping", &mut there)?;
        ensure!(
            server.receive(there.take(), &mut back, &mut [0; 16])? == 4,
            "the request was lost"
        );
        server.send(b"pong", &mut back)?;
        servers.push(server);
    }
    Ok((heap_in_use() - before) / servers.len() as f64)
}
