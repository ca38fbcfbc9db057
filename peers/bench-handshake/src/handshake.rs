//! `bench handshake`: kemtls and rustls in memory, on one thread.

use anyhow::{Result, ensure};
use kemtls_measure::{Ratio, heap_in_use, median, timed};

use crate::{
    endpoint::{Endpoint, Wire},
    setup::{self, CIPHER_SUITE, GROUP, Setup},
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

pub fn run() -> Result<Vec<Ratio>> {
    let (lattice_ca, curve_ca) = (setup::ca("ML-DSA-65")?, setup::ca("ECDSA-P256")?);
    let kem_leaf = setup::identity(&lattice_ca, "MLKEM768-X25519")?;
    let curve_leaf = setup::identity(&curve_ca, "ECDSA-P256")?;
    let [mldsa, mldsa_unbuffered] =
        setup::rustls(&lattice_ca, &setup::identity(&lattice_ca, "ML-DSA-65")?)?;
    let [ecdsa, ecdsa_unbuffered] = setup::rustls(&curve_ca, &curve_leaf)?;
    let kem = setup::kemtls(&lattice_ca, &kem_leaf, "kemtls")?;
    let kem_under_ecdsa =
        setup::kemtls(&curve_ca, &setup::identity(&curve_ca, "MLKEM768-X25519")?, "kemtls")?;
    let pdk = setup::kemtls(&lattice_ca, &kem_leaf, "kemtls-pdk")?;
    let signed = setup::kemtls(&curve_ca, &curve_leaf, "tls13")?;

    let mut pairs =
        [Pair::connect(&kem)?, Pair::connect(&ecdsa)?, Pair::connect(&ecdsa_unbuffered)?];
    let records: [_; 3] = interleave(|index| pairs[index].bulk())?;
    let bulk = worst([0, 1].map(|direction| {
        let [ours, theirs @ ..] = records.each_ref().map(|both| both[direction].clone());
        compare("bulk", 0.95, &ours, &theirs, ["µs to send", "µs to receive"][direction])
    }));
    let idle = [idle_heap(&kem)?, idle_heap(&ecdsa)?];

    let setups =
        [kem, kem_under_ecdsa, pdk, signed, mldsa, mldsa_unbuffered, ecdsa, ecdsa_unbuffered];
    let mut wires: Vec<_> = (0..BATCH).map(|_| [Wire::new(), Wire::new()]).collect();
    // The first connection teaches the PDK client its key.
    setups.iter().try_for_each(|setup| Pair::connect(setup).map(drop))?;
    let times: [_; 8] = interleave(|index| handshakes(&setups[index], &mut wires))?;
    let [kem_client, _, pdk_client, _, mldsa_client @ .., _, _] =
        times.clone().map(|[client, _]| client);
    let [kem, kem_under_ecdsa, _, signed, signing @ ..] = times.map(|[_, server]| server);
    let (mldsa, ecdsa) = signing.split_at(2);

    Ok(vec![
        compare("server_vs_mldsa", 2.4, &kem, mldsa, "µs"),
        compare("server_vs_ecdsa", 0.95, &kem_under_ecdsa, ecdsa, "µs"),
        compare("client_vs_mldsa", 1.1, &kem_client, &mldsa_client, "µs"),
        compare("pdk_client_vs_mldsa", 2.2, &pdk_client, &mldsa_client, "µs"),
        compare("tls13_server", 1.0, &signed, ecdsa, "µs"),
        bulk,
        compare("idle_memory", 2.0, &vec![idle[0]], &[vec![idle[1]]], "bytes"),
    ])
}

/// Measures `N` contestants in each round, starting with another one each time.
fn interleave<const N: usize>(
    mut measure: impl FnMut(usize) -> Result<[f64; 2]>,
) -> Result<[[Series; 2]; N]> {
    let mut all: [[Series; 2]; N] = std::array::from_fn(|_| Default::default());
    for round in 0..ROUNDS {
        for index in (0..N).map(|turn| (turn + round) % N) {
            all[index]
                .iter_mut()
                .zip(measure(index)?)
                .for_each(|(series, figure)| series.push(figure));
        }
    }
    Ok(all)
}

/// Ours against the best of the peer's ways.
fn compare(
    name: &'static str,
    target: f64,
    ours: &Series,
    theirs: &[Series],
    unit: &'static str,
) -> Ratio {
    let against = |theirs: &Series| Ratio {
        name,
        value: median(theirs.iter().zip(ours).map(|(theirs, ours)| theirs / ours)),
        target,
        ours: median(ours.clone()),
        theirs: median(theirs.clone()),
        unit,
    };
    worst(theirs.iter().map(against))
}

fn worst(ratios: impl IntoIterator<Item = Ratio>) -> Ratio {
    ratios.into_iter().min_by(|a, b| a.value.total_cmp(&b.value)).expect("there is a ratio")
}

/// The CPU time of a handshake for the client and for the server, from making a connection to
/// dropping it.
fn handshakes(setup: &Setup, wires: &mut [[Wire; 2]]) -> Result<[f64; 2]> {
    let mut times = [0.0; 2];
    let expected = Some((setup.protocol.into(), GROUP, CIPHER_SUITE, true));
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
