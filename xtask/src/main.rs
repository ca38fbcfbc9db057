//! The project's chores.

// A chore reads only the project's own test data, and may stop on a surprise in it.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod acme;
mod archive;
mod avx512;
mod bench;
mod bogo;
mod constant_time;
mod deny;
mod emulator;
mod external_kems;
mod firmware;
mod fuzz;
mod interop;
mod limits;
mod machines;
mod manual;
mod oqs;
mod package;
mod possession;
mod proxy;
mod report;
mod tools;
mod vectors;

use clap::Parser;

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Check the published test vectors in ../shared/vectors
    Vectors,
    /// Look for timing leaks in the compiled HQC, BIKE and AVX-512 kernels
    ConstantTime(constant_time::Args),
    /// Run the AVX-512 kernels in an emulator
    Avx512(avx512::Args),
    /// Test BIKE against liboqs
    Oqs,
    /// Test signed TLS 1.3 against rustls, OpenSSL 4 and Go
    Interop(interop::Args),
    /// Run BoGo, BoringSSL's protocol tests, with a runner that was built elsewhere
    Bogo(bogo::Args),
    /// Test the archive's TLS 1.2 and draft groups against OpenSSL 4 and s2n-tls
    Archive,
    /// Build NewHope, ThreeBears and SIKE, test them, and install them for the lab
    ExternalKems,
    /// Test verifiable key generation from C and Go, with OpenSSL 4, and under valgrind
    Possession(possession::Args),
    /// Test ACME against certbot and Pebble, and on PostgreSQL
    Acme,
    /// Try each limit under caps on memory and time, and measure growth at ten times the size
    Limits(limits::Args),
    /// Try serve and tunnel with curl, Chromium, PostgreSQL and HAProxy, and at scale
    Proxy(proxy::Args),
    /// Build ML-KEM and the PDK client for a Cortex-M0+, then test and measure them in emulators
    Firmware(firmware::Args),
    /// Run the lab, and test its reports in Chromium
    Report(report::Args),
    /// Run the tests on AArch64, or on an x86-64 without AVX2, under qemu-user
    Machines(machines::Args),
    /// Check the dependencies' licences, sources and advisories
    Deny(deny::Args),
    /// Package the crates, then install and run the programs outside the checkout
    Package(package::Args),
    /// Run the commands of the README and the operators' page, and check the manual's links
    Manual(manual::Args),
    /// Fuzz the parsers and the state machines
    Fuzz(fuzz::Args),
    /// Measure kemtls against other stacks
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Vectors => vectors::run(),
        Chore::ConstantTime(args) => constant_time::run(args),
        Chore::Avx512(args) => avx512::run(args),
        Chore::Oqs => oqs::run(),
        Chore::Interop(args) => interop::run(args),
        Chore::Bogo(args) => bogo::run(args),
        Chore::Archive => archive::run(),
        Chore::ExternalKems => external_kems::run(),
        Chore::Possession(args) => possession::run(args),
        Chore::Acme => acme::run(),
        Chore::Limits(args) => limits::run(args),
        Chore::Proxy(args) => proxy::run(args),
        Chore::Firmware(args) => firmware::run(args),
        Chore::Report(args) => report::run(args),
        Chore::Machines(args) => machines::run(args),
        Chore::Deny(args) => deny::run(args),
        Chore::Package(args) => package::run(args),
        Chore::Manual(args) => manual::run(args),
        Chore::Fuzz(args) => fuzz::run(args),
        Chore::Bench(args) => bench::run(args),
    }
}
