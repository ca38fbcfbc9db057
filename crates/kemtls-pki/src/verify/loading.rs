//! Reading a trust store from a file, a folder or the system.

use std::{
    collections::HashSet,
    env,
    path::{Path, PathBuf},
};

use kemtls_util::{file, text};
use kemtls_x509::{
    Loading,
    bundle::{self, Trust},
    certificate::Certificate,
    input::{self, Contents, Item},
    pem,
};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use rustls_pki_types::{CertificateDer, pem::PemObject};

use super::{Roots, TrustStore, completion::FileIssuers, settings::TrustSettings};
use crate::{Error, ErrorKind, LoadOptions, chain::distinct_certificates, read_contents};

/// The files of a folder that count. Others may be backups, or roots that were switched off.
const ENDINGS: [&str; 7] = ["cer", "cert", "crt", "der", "p7b", "p7c", "pem"];

impl TrustStore {
    /// Trusts the certificates in a file. A CA that another one there has issued is no root, but
    /// one of the [issuers](Self::issuers).
    ///
    /// A folder counts as one file, made of [those in it](Self::files_in).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path, LoadOptions::default())
    }

    /// As [`Self::load`], with another algorithm table, other limits or a passphrase.
    pub fn load_with<'a>(
        path: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let options = options.into().for_file(path);
        if !path.is_dir() {
            return input::load(path, options, |bytes| Self::from_bytes_with(bytes, options));
        }
        let mut all = Vec::new();
        for file in Self::files_in(path)? {
            all.extend(input::load(&file, options, |bytes| certificates_in(bytes, options))?);
        }
        if all.is_empty() {
            let found =
                format!("a folder in which no file ending in .{} holds one", ENDINGS.join(", ."));
            return Err(ErrorKind::WrongContent { expected: "a certificate", found }.in_file(path));
        }
        Self::from_contents(&Contents(all), options)
    }

    /// The files of a folder that [`Self::load`] reads: those that are not hidden, and whose name
    /// ends as a certificate's does, or in a number as after `openssl rehash`.
    pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let counts = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let Some((stem, ending)) = name.rsplit_once('.') else { return false };
            let is_hashed = stem.len() == 8
                && u32::from_str_radix(stem, 16).is_ok()
                && ending.parse::<u8>().is_ok();
            (is_hashed || ENDINGS.contains(&ending)) && !name.starts_with('.') && file.is_file()
        };
        Ok(file::list(folder)?.into_iter().filter(counts).collect())
    }

    /// As [`Self::load`], from a file's content.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_bytes_with(bytes, LoadOptions::default())
    }

    /// As [`Self::from_bytes`], with another algorithm table, other limits or a passphrase.
    pub fn from_bytes_with<'a>(
        bytes: &[u8],
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let options = options.into();
        Self::from_contents(&read_contents(bytes, options)?, options)
    }

    /// The same for DER certificates.
    pub fn from_der<'a, 'der>(
        roots: impl IntoIterator<Item = &'der [u8]>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let options = options.into();
        Ok(Self::new(roots_of_file(Certificate::parse_all(roots)?, options), options))
    }

    /// Trusts the operating system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
    pub fn system() -> Result<Self, Error> {
        Self::system_with(LoadOptions::default())
    }

    /// As [`TrustStore::system`], with another table or other limits.
    pub fn system_with<'a>(options: impl Into<LoadOptions<'a>>) -> Result<Self, Error> {
        let options = options.into();
        let (found, problem) = of_the_system(options)?;
        let mut seen = HashSet::new();
        // One odd root in the system's store must not take the others with it.
        let roots: Vec<_> = found
            .certificates()
            .filter(|der| seen.insert(*der))
            .flat_map(Certificate::parse)
            .collect();
        if roots.is_empty() {
            let why = problem.unwrap_or("its store is empty".into());
            return Err(ErrorKind::NoSystemRoots(why).into());
        }
        let (settings, roots) =
            (TrustSettings::of(&found), Roots::new(&roots, options.algorithms()));
        Ok(Self::new(Roots { is_system: true, settings, ..roots }, options))
    }

    fn from_contents(contents: &Contents, options: LoadOptions<'_>) -> Result<Self, Error> {
        let roots = roots_of_file(distinct_certificates(contents)?, options);
        Ok(Self::new(Roots { settings: TrustSettings::of(contents), ..roots }, options))
    }
}

fn roots_of_file(all: Vec<Certificate<'_>>, options: LoadOptions<'_>) -> Roots {
    let (file_issuers, roots) = FileIssuers::separate(all, options.algorithms());
    Roots { file_issuers, ..Roots::new(&roots, options.algorithms()) }
}

/// A folder's file may hold a key or a CRL instead, but what cannot be read may have been a root.
fn certificates_in(bytes: &[u8], options: LoadOptions<'_>) -> Result<Vec<Item>, Error> {
    let mut contents = Contents::parse(bytes, options)?;
    let is_other = |item: &Item| matches!(item, Item::Other(_) | Item::Pkcs12(_));
    if contents.certificates().next().is_some() || contents.0.iter().all(is_other) {
        distinct_certificates(&contents)?;
    }
    contents.0.retain(|item| matches!(item, Item::Certificate(..)));
    Ok(contents.0)
}

/// The system's roots, and what first went wrong in reading them.
fn of_the_system(options: LoadOptions<'_>) -> Result<(Contents, Option<String>), Error> {
    let item = |der: CertificateDer<'_>| Item::Certificate(der.to_vec(), Trust::FULL);
    let Some(file) = env::var_os("SSL_CERT_FILE") else {
        let found = load_native_certs();
        let problem = found.errors.first().map(ToString::to_string);
        return Ok((Contents(found.certs.into_iter().map(item).collect()), problem));
    };
    // rustls-native-certs would read a file of any size, and skip OpenSSL's own blocks.
    let parse = |bytes: &[u8]| {
        let blocks = pem::decode(text::decode(bytes).as_bytes()).unwrap_or_default();
        let trusted = blocks.iter().filter(|block| block.label == "TRUSTED CERTIFICATE");
        let trusted = trusted.filter_map(|block| bundle::trusted_certificate(block.der.as_ref()?));
        Ok(CertificateDer::pem_slice_iter(bytes).flatten().map(item).chain(trusted).collect())
    };
    let (mut roots, problem): (Vec<_>, _) = match input::load(file.as_ref(), options, parse) {
        Ok(roots) => (roots, None),
        Err(error) if matches!(error.kind(), ErrorKind::TooLarge { .. }) => return Err(error),
        Err(error) => (Vec::new(), Some(error.to_string())),
    };
    for folder in env::split_paths(&env::var_os("SSL_CERT_DIR").unwrap_or_default()) {
        roots.extend(load_certs_from_paths(None, Some(&folder)).certs.into_iter().map(item));
    }
    Ok((Contents(roots), problem))
}
