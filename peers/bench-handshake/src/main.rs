//! Handshakes, bulk transfer and idle memory, against rustls.

mod endpoint;
mod handshake;
mod setup;

fn main() -> anyhow::Result<()> {
    kemtls_measure::main(handshake::run)
}
