//! `cargo xtask`: the project's chores. A chore is a module, a variant of [`Chore`], and a line in
//! [`main`]. One that calls the product's crates belongs in `xtask/product`.

// A chore reads only the project's own test data, and may stop on a surprise in it.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod acme;
mod archive;
mod bench;
mod bindings;
mod bogo;
mod check;
mod constant_time;
mod deny;
mod external_kems;
mod extra_tests;
mod fuzz;
mod instructions;
mod interop;
mod kernels;
mod machines;
mod manual;
mod model;
mod oqs;
mod package;
mod proxy;
mod release;
mod report;
mod systemd;

use xtask::{emulator, install, product, tools, valgrind};

#[derive(clap::Subcommand)]
enum Chore {
    /// Run `lint` and the tests; this needs only Rust and a C compiler
    Check,
    /// Check the format, clippy, the API's documentation, and what the library depends on
    Lint,
    /// Run the slow checks that come before a release
    Release(release::Args),
    /// Run the tests that `cargo test` leaves out, such as the search of freed memory for secrets
    ExtraTests,
    /// Look for timing leaks in the compiled HQC, BIKE and AVX-512 kernels
    ConstantTime(constant_time::Args),
    /// Compare the AVX-512 kernels with the libraries on millions of cases
    Kernels(kernels::Args),
    /// Test BIKE against liboqs
    Oqs,
    /// Test signed TLS 1.3 against rustls, OpenSSL 4 and Go
    Interop(interop::Args),
    /// Run BoGo, BoringSSL's protocol tests, with a runner that was built elsewhere
    Bogo(bogo::Args),
    /// Check the formal models of the protocol, with a ProVerif that was built elsewhere
    Model(model::Args),
    /// Test the archive's TLS 1.2 and draft groups against OpenSSL 4 and s2n-tls
    Archive,
    /// Build NewHope, ThreeBears and SIKE, test them, and install them for the lab
    ExternalKems,
    /// Test ACME against certbot and Pebble, and on PostgreSQL
    Acme,
    /// Lint and test the bindings, and run every language against every other
    Bindings(bindings::Args),
    /// Try serve and tunnel with curl, Chromium, PostgreSQL and HAProxy, and at scale
    Proxy(proxy::Args),
    /// Start, reload, upgrade and stop the units under systemd, in a virtual machine
    Systemd,
    /// Run the lab, and test its reports in Chromium
    Report(report::Args),
    #[command(flatten)]
    Product(product::Chore),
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
    /// Count a handshake's instructions, and fail if they have risen
    Instructions(instructions::Args),
    /// Measure kemtls against other stacks
    Bench(bench::Args),
}

fn main() -> anyhow::Result<()> {
    match xtask::chosen_chore() {
        Chore::Check => check::run(),
        Chore::Lint => check::lint(),
        Chore::Release(args) => release::run(args),
        Chore::ExtraTests => extra_tests::run(),
        Chore::ConstantTime(args) => constant_time::run(args),
        Chore::Kernels(args) => kernels::run(args),
        Chore::Oqs => oqs::run(),
        Chore::Interop(args) => interop::run(args),
        Chore::Bogo(args) => bogo::run(args),
        Chore::Model(args) => model::run(args),
        Chore::Archive => archive::run(),
        Chore::ExternalKems => external_kems::run(),
        Chore::Acme => acme::run(),
        Chore::Bindings(args) => bindings::run(args),
        Chore::Proxy(args) => proxy::run(args),
        Chore::Systemd => systemd::run(),
        Chore::Report(args) => report::run(args),
        Chore::Product(_) => product::hand_over(),
        Chore::Machines(args) => machines::run(args),
        Chore::Deny(args) => deny::run(args),
        Chore::Package(args) => package::run(args),
        Chore::Manual(args) => manual::run(args),
        Chore::Fuzz(args) => fuzz::run(args),
        Chore::Instructions(args) => instructions::run(args),
        Chore::Bench(args) => bench::run(args),
    }
}
