//! Measures how costs grow with ten times the chain, the roots, the revocations or the connections.

use std::{
    io::{Read, Write},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use kemtls::{ClientConfig, Identity, blocking::Stream};
use kemtls_ca::Ca;
use kemtls_pki::{Reason, Revocation};

use super::{
    certificates::Issuer,
    desk::{Cost, Desk, Server},
    growth::{
        Growth::{Flat, Linear},
        compare, of_command, of_request,
    },
    messages::{LONG_TIMEOUT, OWN},
};

pub(super) fn trust(desk: &Desk) -> Result<()> {
    let (issuer, ca) = (Issuer::new()?, Ca::open(desk.path("ca"))?);
    compare("verify: chain of 8, 80", [Linear; 2], |size| {
        issuer.chain(desk, [8, 80][size])?;
        of_command(desk, || "verify chain.pem --ca chain-root.pem --max-chain 80".into())
    })?;

    for (size, scale) in [1, 10].into_iter().enumerate() {
        // Our root comes last, which is the worst case for a linear search.
        desk.write(&format!("roots{size}"), issuer.roots(1500 * scale)? + &ca.root().to_pem())?;
        let revoke =
            |serial| Revocation::new(&format!("{serial:x}"), SystemTime::now(), Reason::Superseded);
        let revoked = (0..5000 * scale as u128).map(|number| revoke(number | 1 << 126));
        let crl = ca.crl(&revoked.collect::<Result<Vec<_>, _>>()?, Duration::from_secs(86_400))?;
        desk.write(&format!("crl{size}"), crl.to_pem())?;
    }
    let identity = Identity::load(desk.path("server.pem"), desk.path("server.key"))?;
    let client = desk.client()?.identity(identity).build()?;
    for (what, files) in
        [("1,500, 15,000 roots", "roots"), ("CRL of 5,000, 50,000", "ca/root.pem --crl crl")]
    {
        compare(&format!("verify: {what}"), [Linear; 2], |size| {
            of_command(desk, || format!("verify server.pem --ca {files}{size}"))
        })?;
        compare(&format!("serve, one handshake: {what}"), [Flat, Linear], |size| {
            let server = desk.echo(&format!("{OWN} {LONG_TIMEOUT} --client-ca {files}{size}"))?;
            of_request(&server, || echo(&server, &client).map(drop))
        })?;
    }
    Ok(())
}

/// Holds 90 and then 900 connections, which fits the usual limit of 1,024 descriptors.
pub(super) fn connections(desk: &Desk) -> Result<()> {
    let client = desk.client()?.build()?;
    compare("serve: 90, 900 connections, all held open", [Linear; 2], |size| {
        let server = desk.echo(&format!("{OWN} {LONG_TIMEOUT}"))?;
        let before = server.cost()?.cpu;
        let open = (0..[90, 900][size]).map(|_| echo(&server, &client));
        let _open = open.collect::<Result<Vec<_>>>()?;
        let Cost { cpu, memory } = server.cost()?;
        // A release build may be done within one tick.
        Ok(Cost { cpu: (cpu - before).max(Duration::from_millis(10)), memory })
    })
}

fn echo(server: &Server, client: &ClientConfig) -> Result<Stream> {
    let (mut stream, mut answer) = (server.connect(client)?, [0; 5]);
    stream.write_all(b"hello")?;
    stream.read_exact(&mut answer)?;
    ensure!(answer == *b"hello", "the echo is wrong");
    Ok(stream)
}
