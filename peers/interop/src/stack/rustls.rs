//! rustls with aws-lc-rs, in this process.

use std::{
    fs::File,
    io::Write,
    net::{Shutdown, TcpStream},
    ops::DerefMut,
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result};
use rustls::{
    ClientConfig, ClientConnection, ConnectionCommon, HandshakeKind, KeyLog, NamedGroup,
    RootCertStore, ServerConfig, ServerConnection, SideData, SignatureAlgorithm, SignatureScheme,
    StreamOwned, SupportedProtocolVersion,
    client::{KeyShareSelection, KeyShareSelector},
    crypto::{CryptoProvider, SupportedKxGroup, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
    sign::{CertifiedKey, Signer, SigningKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};

use super::{Feature, Outcome, Server, Setup, Stack, key_log};
use crate::{
    dialogue::{self, Channel, EXPORTER_LABEL, EXPORTER_LEN, MESSAGES},
    facts::{Fact, Facts},
    relay,
};

pub struct Rustls;

impl Stack for Rustls {
    fn name(&self) -> &'static str {
        "rustls"
    }

    fn has(&self, feature: Feature) -> bool {
        use Feature::*;
        !matches!(feature, Fragment(..32) | Pad | NoMiddleboxCompatibility(_) | Cookie)
    }

    fn serve(&self, setup: &Setup, connections: usize, folder: &Path) -> Result<Server> {
        let provider = provider(setup);
        let clients = match setup.root {
            Some(_) => WebPkiClientVerifier::builder_with_provider(roots(setup)?, provider.clone())
                .build()?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions(setup))?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(credential(setup)?.context("a server needs a certificate")?);
        config.alpn_protocols = setup.alpn.iter().map(|&protocol| protocol.into()).collect();
        config.max_fragment_size = setup.fragment;
        config.max_early_data_size = if setup.early_data { 16_384 } else { 0 };
        config.key_log = Arc::new(LogFile(File::create(key_log(folder))?));

        let (config, setup) = (Arc::new(config), setup.clone());
        Server::in_process(connections, move |socket| {
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone())?, socket);
            dialogue::answer(&mut stream, &setup)?;
            let mut facts = facts(&stream.conn, Fact::ClientKey)?;
            facts.set_or_none(Fact::ServerName, stream.conn.server_name());
            Ok(facts)
        })
    }

    fn connect(
        &self,
        setup: &Setup,
        connections: usize,
        port: u16,
        folder: &Path,
    ) -> Result<Vec<Outcome>> {
        let builder = ClientConfig::builder_with_provider(provider(setup))
            .with_protocol_versions(&versions(setup))?
            .with_root_certificates(roots(setup)?);
        let mut config = match credential(setup)? {
            Some(credential) => builder.with_client_cert_resolver(credential),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = setup.alpn.iter().map(|&protocol| protocol.into()).collect();
        config.max_fragment_size = setup.fragment;
        config.enable_early_data = setup.early_data;
        if !setup.groups.is_empty() {
            config.kx_selector = &FirstGroup;
        }
        config.key_log = Arc::new(LogFile(File::create(key_log(folder))?));

        let config = Arc::new(config);
        let connect = |_| {
            let mut client =
                ClientConnection::new(config.clone(), setup.wanted_name().try_into()?)?;
            let early = client.early_data().map(|mut data| data.write_all(&MESSAGES[0]));
            let sent_early = early.transpose()?.is_some();
            let mut stream = StreamOwned::new(client, relay::dial(port)?);
            dialogue::ask(&mut stream, setup)?;
            let mut facts = facts(&stream.conn, Fact::ServerKey)?;
            facts.set(Fact::EarlyDataRejected, sent_early && !stream.conn.is_early_data_accepted());
            Ok(facts)
        };
        Ok((0..connections).map(connect).collect())
    }
}

impl<C, S> Channel for StreamOwned<C, TcpStream>
where
    C: DerefMut<Target = ConnectionCommon<S>>,
    S: SideData,
{
    fn update_keys(&mut self) -> Result<()> {
        Ok(self.conn.refresh_traffic_keys()?)
    }

    fn close(&mut self) -> Result<()> {
        self.conn.send_close_notify();
        self.flush()?;
        Ok(self.sock.shutdown(Shutdown::Write)?)
    }
}

fn versions(setup: &Setup) -> Vec<&'static SupportedProtocolVersion> {
    if setup.only_tls12 { vec![&TLS12] } else { vec![&TLS13, &TLS12] }
}

fn provider(setup: &Setup) -> Arc<CryptoProvider> {
    let mut provider = aws_lc_rs::default_provider();
    let all = aws_lc_rs::ALL_KX_GROUPS;
    if setup.everything {
        provider.kx_groups = all.to_vec();
    } else if !setup.groups.is_empty() {
        let find = |code: u16| all.iter().copied().find(|group| group.name() == code.into());
        provider.kx_groups = setup.groups.iter().filter_map(|group| find(group.code)).collect();
    }
    if let Some(wanted) = setup.suite {
        provider.cipher_suites.retain(|suite| suite.suite() == wanted.code.into());
    }
    if let Some(wanted) = setup.scheme {
        let mapping = &mut provider.signature_verification_algorithms.mapping;
        let kept = mapping.iter().find(|(scheme, _)| *scheme == wanted.into());
        *mapping = kept.map_or(&[], std::slice::from_ref);
    }
    Arc::new(provider)
}

fn roots(setup: &Setup) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(setup.root.as_ref().context("no root")?)?)?;
    Ok(Arc::new(roots))
}

fn credential(setup: &Setup) -> Result<Option<Arc<SingleCertAndKey>>> {
    let Some(files) = setup.credentials.first() else { return Ok(None) };
    let chain = CertificateDer::pem_file_iter(&files.chain)?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(&files.key)?;
    let mut credential = CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider())?;
    if let Some(scheme) = setup.scheme {
        credential.key = Arc::new(OneScheme(credential.key, scheme.into()));
    }
    Ok(Some(Arc::new(credential.into())))
}

fn facts<S>(connection: &ConnectionCommon<S>, peer_key: Fact) -> Outcome {
    use HandshakeKind::*;
    let kind = connection.handshake_kind().context("no handshake")?;
    let group = connection.negotiated_key_exchange_group().context("no group")?;
    let leaf = connection.peer_certificates().and_then(<[_]>::first);
    let exported =
        connection.export_keying_material([0; EXPORTER_LEN], EXPORTER_LABEL.as_bytes(), None)?;

    let mut facts = Facts::default();
    facts.set_group(group.name().into())?;
    facts.set_suite(connection.negotiated_cipher_suite().context("no suite")?.suite().into())?;
    facts.set_key(peer_key, leaf.map(|leaf| leaf.as_ref()))?;
    facts.set_alpn(connection.alpn_protocol());
    facts.set(Fact::Resumed, kind == Resumed);
    // Its kinds have no room for a resumption that also took a retry.
    if kind != Resumed {
        facts.set(Fact::Retried, kind == FullWithHelloRetryRequest);
    }
    facts.set(Fact::Exported, hex::encode(exported));
    Ok(facts)
}

/// Sends a share for the first group, and for X25519 as the half of a hybrid. By itself rustls
/// sends one of each kind and remembers the server's choice, and so escapes most retries.
#[derive(Debug)]
struct FirstGroup;

impl KeyShareSelector for FirstGroup {
    fn select_key_shares(
        &self,
        _: Option<usize>,
        supported: &[&'static dyn SupportedKxGroup],
    ) -> KeyShareSelection {
        let first = KeyShareSelection::new().with(0);
        let has_half = supported.get(1).is_some_and(|group| group.name() == NamedGroup::X25519);
        if has_half { first.with(1) } else { first }
    }
}

/// Keeps an RSA key from always choosing its favourite hash.
#[derive(Debug)]
struct OneScheme(Arc<dyn SigningKey>, SignatureScheme);

impl SigningKey for OneScheme {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(&[self.1]).filter(|_| offered.contains(&self.1))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}

/// rustls's own key log takes its path from the environment, which all cases share.
#[derive(Debug)]
struct LogFile(File);

impl KeyLog for LogFile {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        let (random, secret) = (hex::encode(client_random), hex::encode(secret));
        writeln!(&self.0, "{label} {random} {secret}").unwrap();
    }
}
