//! `kemtls key`: makes a private key, or shows a public one.

use std::path::PathBuf;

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
    /// Print the public key of a key or a certificate, as PEM
    Public {
        /// A private key, a public key, a certificate, a chain or a request
        file: PathBuf,
    },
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
        Command::Public { file } => output::print(&PublicKey::load_with(file, load)?.to_pem()),
    }
}
