//! Turns key files into the part of flash that `firmware/pdk-client/src/keys.rs` reads.

use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use kemtls_micro::{ML_KEM_512, ML_KEM_768};
use kemtls_pki::{Identity, LoadOptions, PublicKey, ServerName, Usage};
use kemtls_traits::SecretBytes;
use kemtls_util::file::{Access, AtomicFile, Overwrite};
use xtask::product::FirmwareKeys;

/// Where the keys lie in flash, as `firmware/pdk-client/memory.x` says.
pub(super) const ADDRESS: usize = 0x18000;
pub(super) const ROOM: usize = 32 * 1024;

const MAGIC: &[u8] = b"kemtls-keys";
/// The latest version. It is written only for a kept certificate, so that a program which knows
/// only the first can have new keys.
pub(super) const VERSION: u8 = 2;

/// A key of ML-KEM-1024, on either side, can need more heap than the device has.
const SERVER_ALGORITHMS: [&str; 3] = ["ML-KEM-512", "ML-KEM-768", "MLKEM768-X25519"];

pub(super) fn run(args: FirmwareKeys) -> Result<()> {
    let server = PublicKey::load(&args.server_key)?;
    let algorithm = server.algorithm().info().name;
    ensure!(
        SERVER_ALGORITHMS.contains(&algorithm),
        "{} holds a key of {algorithm}; the device takes {}",
        args.server_key.display(),
        SERVER_ALGORITHMS.join(", ")
    );
    let name = args.name.as_deref().map(ServerName::parse).transpose()?;
    // TLS has no way to ask for an address.
    let name = name.as_ref().and_then(ServerName::dns_name).unwrap_or_default();
    let passphrase = env::var_os("KEMTLS_PASSPHRASE");
    let options = passphrase.iter().fold(LoadOptions::default(), |options, passphrase| {
        options.passphrase(passphrase.as_encoded_bytes())
    });
    let (certificate_message, private_key) = match args.cert.zip(args.key) {
        Some((chain, key)) => expand(&Identity::load_with(&chain, key, options)?)
            .with_context(|| format!("{} cannot serve the device", chain.display()))?,
        None => (Vec::new(), SecretBytes::zeroed(0)),
    };

    let fields = [server.spki(), name.as_bytes(), &certificate_message, &private_key];
    let lens = fields.map(|field| (field.len() as u16).to_le_bytes());
    let fields = lens.iter().zip(fields).flat_map(|(len, field)| [len, field]);
    let version = [if args.kept { VERSION } else { 1 }];
    let page = SecretBytes::concat(&Vec::from_iter([MAGIC, &version].into_iter().chain(fields)));
    ensure!(page.len() <= ROOM, "the keys take {} bytes; flash has room for {ROOM}", page.len());
    if args.out.is_file() {
        let old = SecretBytes::from(fs::read(&args.out)?);
        let is_newer = matches!(old.strip_prefix(MAGIC), Some([version, ..]) if *version > VERSION);
        ensure!(!is_newer, "{} is of a newer release, and stays", args.out.display());
    }
    let overwrite = if args.force { Overwrite::Yes } else { Overwrite::No };
    Ok(AtomicFile::create(args.out, Access::Private, overwrite)?.commit(&page)?)
}

/// Returns the Certificate message, and the key in FIPS 203's expanded form.
fn expand(identity: &Identity) -> Result<(Vec<u8>, SecretBytes)> {
    let kem = match identity.key().algorithm().info().name {
        "ML-KEM-512" => ML_KEM_512,
        "ML-KEM-768" => ML_KEM_768,
        other => bail!("it holds a key of {other}; issue one with --alg ML-KEM-512 or ML-KEM-768"),
    };
    ensure!(
        identity.allows(Usage::Client),
        "it is not for a client; issue one with --usage client"
    );
    let stored = identity.key().decapsulation_key().context("its key is no KEM's")?.private_key();
    let mut expanded = SecretBytes::zeroed(kem.private_key_len());
    // RFC 9935: the seed, or else a form that ends with the expanded key.
    match &*stored {
        [0x80, 64, seed @ ..] => _ = kem.generate_from_seed(seed.try_into()?, &mut expanded)?,
        other => expanded.copy_from_slice(&other[other.len() - kem.private_key_len()..]),
    }
    Ok((kemtls_proto::certificate_message(identity.chain().certificates())?, expanded))
}
