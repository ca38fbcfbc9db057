//! `kemtls key`: makes or converts a private key, or shows a public one.

use std::path::PathBuf;

use kemtls_ca::Summary;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{LoadOptions, PrivateKey, PublicKey};
use kemtls_util::file::{Access, AtomicFile};

use crate::{
    failure::Failure,
    options::{self, Passphrases},
    output,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a private key
    New {
        /// A KEM or a signature algorithm
        #[arg(long, default_value = options::DEFAULT_KEY)]
        alg: String,
        /// Where to write it, as PKCS#8 PEM with mode 0600; encrypted if a passphrase is given
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Replace FILE if it exists
        #[arg(long)]
        force: bool,
    },
    /// Write a private key in another form, or under another passphrase
    Convert(Convert),
    /// Print the public key of a key or a certificate, as PEM
    Public {
        /// A private key, a public key, a certificate, a chain or a request
        file: PathBuf,
    },
}

#[derive(clap::Args)]
pub(crate) struct Convert {
    /// The key, in any form that is read here, PKCS#12 too
    file: PathBuf,
    /// Where to write it; with --force, that may be the same file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How to encode it
    #[arg(long, value_enum, ignore_case = true, default_value_t = Form::Pem)]
    form: Form,
    /// Encrypt it with this file's first line [default: as it was, or with --passphrase-file]
    #[arg(long, value_name = "FILE")]
    new_passphrase_file: Option<PathBuf>,
    /// Write it without a passphrase
    #[arg(long, conflicts_with = "new_passphrase_file")]
    no_passphrase: bool,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// PKCS#8 as text
    Pem,
    /// PKCS#8 in binary
    Der,
    /// PKCS#1 for RSA or SEC1 for ECDSA, as text and never encrypted
    Traditional,
}

pub(crate) fn run(
    command: Command,
    load: LoadOptions<'_>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    match command {
        Command::New { alg, out, force } => {
            let algorithm = ALGORITHMS.key_algorithm(&alg)?;
            let encryption = passphrases.for_new_key()?;
            let file = AtomicFile::create(&out, Access::Private, options::overwrite(force))?;
            file.commit(&encryption.encode(&PrivateKey::generate(algorithm)?)?)?;
            output::print(&format!(
                "Wrote a new {algorithm} key to {}\n",
                encryption.describe(&out)
            ))
        }
        Command::Convert(args) => convert(args, load, passphrases),
        Command::Public { file } => output::print(&PublicKey::load_with(file, load)?.to_pem()),
    }
}

fn convert(args: Convert, load: LoadOptions<'_>, passphrases: &Passphrases) -> Result<(), Failure> {
    let file = AtomicFile::create(&args.out, Access::Private, options::overwrite(args.force))?;
    let (key, old) = PrivateKey::load_with_its_passphrase(&args.file, load)?;
    let chosen = match &args.new_passphrase_file {
        Some(file) => Some(passphrases.for_new_key_from(file)?),
        None if args.no_passphrase || old.is_some() => None,
        None => Some(passphrases.for_new_key()?),
    };
    let passphrase = match &chosen {
        Some(encryption) => encryption.passphrase(),
        None => old.as_deref().filter(|_| !args.no_passphrase),
    };
    let algorithm = key.algorithm();
    let content = match (args.form, passphrase) {
        (Form::Pem, None) => key.to_pem(),
        (Form::Pem, Some(passphrase)) => key.to_encrypted_pem(passphrase)?,
        (Form::Der, None) => key.to_der(),
        (Form::Der, Some(passphrase)) => key.to_encrypted_der(passphrase)?.into(),
        (Form::Traditional, None) => key.to_traditional_pem().ok_or_else(|| {
            Failure::usage(format_args!(
                "only RSA and ECDSA have a traditional form, and this is {algorithm}"
            ))
        })?,
        (Form::Traditional, Some(_)) => {
            return Err(Failure::usage(
                "the traditional form has no safe encryption; add --no-passphrase",
            ));
        }
    };
    let holds_more =
        |all: Vec<Summary>| all.iter().any(|one| !matches!(one, Summary::PrivateKey(_)));
    if args
        .out
        .canonicalize()
        .is_ok_and(|out| args.file.canonicalize().is_ok_and(|file| file == out))
        && holds_more(Summary::load_with(&args.file, load)?)
    {
        let file = args.file.display();
        return Err(Failure::usage(format_args!(
            "{file} holds more than the key; write that to another file"
        )));
    }
    file.commit(&content)?;
    let state = if passphrase.is_some() { "encrypted" } else { "not encrypted" };
    output::print(&format!("Wrote the {algorithm} key to {} ({state})\n", args.out.display()))
}
