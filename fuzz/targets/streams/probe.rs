//! A client that takes any certificate, as the probe's does, so that keys which no CA has checked
//! reach the handshake.

use kemtls::{
    Builder, ClientConfig, Connection, ServerConfig,
    danger::{Approval, Presented, Refusal},
    pki::CertificateSummary,
};
use kemtls_fuzz::{pki::*, told};

use crate::library::{NAME, TABLE};

fn believe(server: &Presented<'_>) -> Result<Approval, Refusal> {
    server.chain.iter().for_each(|der| drop(told(CertificateSummary::from_der(der))));
    Ok(Approval::default())
}

fn client() -> Builder<ClientConfig> {
    let builder = ClientConfig::builder().algorithms(TABLE.clone()).danger_verifier(believe);
    builder.groups(["X25519"]).resumption(false).middlebox_compatibility(false)
}

pub fn run(wire: &[u8]) -> bool {
    let mut connection = Connection::client(&client().build().unwrap(), &NAME).unwrap();
    told(connection.receive(wire));
    let key = connection.peer().and_then(|server| server.public_key());
    // The probe goes on to pin the key that it was shown.
    key.map(|key| told(client().pin(key.clone()).build())).is_some()
}

pub fn record(flow: u8) -> Vec<u8> {
    let identity = if flow == 0 { &*KEM } else { &*SIGNING }.clone();
    let config = ServerConfig::builder().algorithms(TABLE.clone()).identity(identity).build();
    let mut server = Connection::server(&config.unwrap());
    let mut client = Connection::client(&client().build().unwrap(), &NAME).unwrap();
    let mut wire = Vec::new();
    while !client.is_established() {
        server.receive(client.outgoing()).unwrap();
        client.sent(client.outgoing().len());
        client.receive(server.outgoing()).unwrap();
        wire.extend(server.outgoing());
        server.sent(server.outgoing().len());
    }
    wire
}
