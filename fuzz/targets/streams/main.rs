//! Everything else that reads records: the library's streams with real groups, certificates and
//! tickets, the microcontroller's client, a client that takes any certificate, and the archive's TLS 1.2.

#![no_main]

mod device;
mod library;
mod old;
mod probe;

use kemtls_fuzz::{Seeds, give, write_seeds};
use kemtls_fuzz_engine::{Script, cross, mutate};
use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};

// A set-up's first byte picks the reader, its second a flow, and its third how the bytes are cut.
const CLIENT: u8 = 0;
const SERVER: u8 = 1;
const DEVICE: u8 = 2;
const PROBE: u8 = 3;
const OLD_CLIENT: u8 = 4;
const OLD_SERVER: u8 = 5;

fuzz_target!(init: write_seeds(seeds), |input| {
    run(&Script::read(input));
});

fuzz_mutator!(|buffer: &mut [u8], len: usize, max: usize, seed: u32| {
    give(&mutate(&buffer[..len], seed, &mut fuzzer_mutate), &mut buffer[..max])
});

fuzz_crossover!(|first: &[u8], second: &[u8], out: &mut [u8], seed: u32| {
    give(&cross(first, second, seed), out)
});

/// Runs one reader, and returns whether it got as far as an honest recording takes it.
fn run(script: &Script) -> bool {
    let ([reader, flow, cut, _], wire) = (script.setup.to_le_bytes(), script.wire());
    let cut = 1 + usize::from(cut).pow(2);
    match reader % 6 {
        CLIENT => library::run(true, flow, &wire, cut),
        SERVER => library::run(false, flow, &wire, cut),
        DEVICE => device::run(flow, &wire, cut),
        PROBE => probe::run(&wire),
        reader => old::run(reader == OLD_CLIENT, flow, &wire, cut),
    }
}

fn seeds() -> Seeds {
    let mut recordings = Vec::new();
    for flow in 0..library::FLOWS {
        let [to_client, to_server] = library::record(flow);
        recordings.extend([(CLIENT, flow, to_client), (SERVER, flow, to_server)]);
    }
    for flow in 0..2 {
        let [to_client, to_server] = old::record(flow);
        recordings.extend([(OLD_CLIENT, flow, to_client), (OLD_SERVER, flow, to_server)]);
        recordings
            .extend([(DEVICE, flow, device::record(flow)), (PROBE, flow, probe::record(flow))]);
    }
    let seed = |(reader, flow, wire): (u8, u8, Vec<u8>)| {
        let script = Script::from_wire(u32::from_le_bytes([reader, flow, 9, 0]), &wire);
        assert!(run(&script), "reader {reader}, flow {flow}");
        (format!("{reader}-{flow}"), script.write())
    };
    recordings.into_iter().map(seed).collect()
}
