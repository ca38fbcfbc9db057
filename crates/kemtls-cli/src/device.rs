//! `kemtls device`: prepares the keys that `kemtls-micro` reads from a device's flash.

mod c_array;
mod inputs;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use kemtls_crypto::ALGORITHMS;
use kemtls_micro::pdk::{Config, Keys, PreparedIdentity};
use kemtls_pki::{Identity, LoadOptions, ServerName};
use kemtls_traits::SecretBytes;
use kemtls_util::{
    file::{Access, AtomicFile},
    time::format_time,
};

use self::inputs::{Pin, Use};
use crate::{failure::Failure, options, output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write the server's keys, and the device's own, in the form that a device reads from flash
    Keys(Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server's public key or certificate, of ML-KEM or MLKEM768-X25519
    #[arg(long, value_name = "FILE")]
    server_key: PathBuf,
    /// The server's next key, which the device tries when the first is declined
    #[arg(long, value_name = "FILE")]
    spare_key: Option<PathBuf>,
    /// The host name to ask the server for
    #[arg(long)]
    name: Option<String>,
    /// The device's certificate chain, with a key of ML-KEM or MLKEM768-X25519
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The device's private key, which is written unencrypted, with mode 0600
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// The server has that chain beforehand (`kemtls serve --client-certs`), so name it at once
    #[arg(long, requires = "cert")]
    kept: bool,
    /// Where to write the keys
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How to write them [default: c for a FILE that ends in .c or .h, or else bytes]
    #[arg(long, value_enum, ignore_case = true)]
    form: Option<Form>,
    /// The name of the C array
    #[arg(long, value_name = "NAME", default_value = "kemtls_keys", value_parser = c_array::symbol)]
    symbol: String,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// The bytes themselves, for a page of flash or `include_bytes!`
    Bytes,
    /// C source that defines them as an array
    C,
}

pub(crate) fn run(Command::Keys(args): Command, load: LoadOptions<'_>) -> Result<(), Failure> {
    let name = args.name.as_deref().map(ServerName::parse).transpose()?;
    // TLS has no way to ask for an address.
    let name = name.as_ref().and_then(ServerName::dns_name);
    let access = if args.key.is_some() { Access::Private } else { Access::Public };
    let file = AtomicFile::create(&args.out, access, options::overwrite(args.force))?;
    check_replaceable(&args)?;

    let server = Pin::load(&args.server_key, Use::Now, name, load)?;
    let spare = args.spare_key.as_ref().map(|path| Pin::load(path, Use::Later, name, load));
    let spare = spare.transpose()?;
    if spare.as_ref().is_some_and(|spare| spare.key == server.key) {
        return Err(Failure::new("the spare key is the server's key itself; give its next key"));
    }
    let identity = args.cert.as_ref().zip(args.key.as_ref());
    let identity = identity.map(|(chain, key)| inputs::identity(chain, key, load)).transpose()?;

    let mut keys = Keys::default();
    (keys.server, keys.spare) = (server.prepared(), spare.as_ref().map(Pin::prepared));
    (keys.server_name, keys.is_kept) = (name, args.kept);
    let bytes = match &identity {
        Some(identity) => encode_with(keys, identity)?,
        None => keys.encode().map_err(Failure::new)?,
    };
    let memory = Config::from_keys(&bytes).map_err(Failure::new)?.memory_size_on_32_bits();

    let is_source = args.out.extension().is_some_and(|ending| ending == "c" || ending == "h");
    match args.form.unwrap_or(if is_source { Form::C } else { Form::Bytes }) {
        Form::Bytes => file.commit(&bytes)?,
        Form::C => file.commit(&c_array::source(&args.symbol, &bytes, memory))?,
    }
    let own = identity.map(|identity| {
        let (algorithm, end) = (identity.key().algorithm(), format_time(identity.not_after()));
        format!("{algorithm}, not encrypted; its certificate is valid until {end}")
    });
    let fields = [
        ("server key", server.describe()),
        ("spare key", spare.as_ref().map_or("none".into(), Pin::describe)),
        ("name", name.unwrap_or_default().into()),
        ("device's key", own.unwrap_or_default()),
        ("flash", format!("{} bytes", bytes.len())),
        ("memory", format!("{memory} bytes a connection, on 32 bits with records of 512 bytes")),
    ];
    let heading = format!("Wrote a device's keys to {}", args.out.display());
    output::print_beside(&args.out, &output::fields(&heading, &fields))
}

fn encode_with(keys: Keys<'_>, identity: &Identity) -> Result<SecretBytes, Failure> {
    let message = kemtls_proto::certificate_message(identity.chain().certificates());
    let (message, private_key) = (message.map_err(Failure::new)?, inputs::expand(identity.key())?);
    let leaf_hash = ALGORITHMS.sha256.hash(&[identity.chain().leaf()]);

    let (mut keys, mut ours) = (keys, PreparedIdentity::default());
    (ours.certificate_message, ours.private_key) = (&message, &private_key);
    ours.leaf_hash = leaf_hash.first_chunk();
    keys.identity = Some(ours);
    keys.encode().map_err(Failure::new)
}

/// Even `--force` replaces neither an input nor the keys of a later release.
fn check_replaceable(args: &Args) -> Result<(), Failure> {
    let (Ok(real), true) = (args.out.canonicalize(), args.out.is_file()) else { return Ok(()) };
    let out = args.out.display();
    let inputs = [&args.spare_key, &args.cert, &args.key].into_iter().flatten();
    if inputs.chain([&args.server_key]).any(|input| input.canonicalize().is_ok_and(|it| it == real))
    {
        return Err(Failure::usage(format_args!("{out} is an input; write to another file")));
    }
    if is_newer(&real) {
        return Err(Failure::new(format_args!("{out} is of a newer release, and stays")));
    }
    Ok(())
}

fn is_newer(path: &Path) -> bool {
    // In either form, this much holds the version and ends before any private key.
    let mut head = Vec::new();
    let is_newer = |keys: &[u8]| matches!(Keys::parse(keys), Err(kemtls_micro::Error::NewerKeys));
    File::open(path).and_then(|file| file.take(768).read_to_end(&mut head)).is_ok()
        && (is_newer(&head) || is_newer(&c_array::bytes_in(&head)))
}
