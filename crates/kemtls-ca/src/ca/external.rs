//! An issuer that another CA certifies: the request for it, and taking the answer.

use std::path::{Path, PathBuf};

use kemtls_pki::{Chain, Error, ErrorKind, LoadOptions, PrivateKey};
use kemtls_traits::{Algorithms, KeyAlgorithm, SecretBytes, SignatureAlgorithm};
use kemtls_util::{
    file::{Overwrite, exists},
    text::shorten,
};
use kemtls_x509::{
    Loading,
    certificate::{Certificate, KeyUsage},
    input, text,
};

use super::{
    Ca, NewIssuer, Permitted,
    folder::{self, FORMAT, ISSUER_KEY, NEXT_KEY, REQUEST},
    former,
    issuers::{Issuers, is_same_ca},
    profile::{Draft, Profile},
    replace,
    rotate::{encode_key, passphrase_of_issuer},
};

/// # Under another CA
impl Ca {
    /// Starts a CA whose issuer another CA is to certify. It writes the issuer's key, under
    /// `passphrase` if there is one, and gives the file of its request. [`Ca::import`] takes the
    /// answer. `overwrite` replaces an earlier request, but never a working CA.
    pub fn request_issuer(
        folder: impl AsRef<Path>,
        algorithm: &'static SignatureAlgorithm,
        permitted: &Permitted,
        passphrase: Option<&[u8]>,
        overwrite: Overwrite,
    ) -> Result<PathBuf, Error> {
        let folder = folder.as_ref();
        let key = PrivateKey::generate(KeyAlgorithm::Signature(algorithm))?;
        let (key_file, request) = (encode_key(&key, passphrase)?, request(&key, &permitted.0)?);
        let _lock = replace::create(folder)?;
        if folder::has_certificates(folder) {
            return Err(ErrorKind::InvalidRequest(
                "the folder holds a CA; take another, or ask for that CA's next issuer with \
                 `kemtls ca rotate --external`",
            )
            .in_file(folder));
        }
        replace::write_first_request(folder, &key_file, &request, overwrite)?;
        Ok(folder.join(REQUEST))
    }

    /// As [`Ca::rotate`], where another CA holds the root's key. It writes the next issuer's key,
    /// and gives the file of its request. The present issuer stays in force until [`Ca::import`].
    pub fn request_next_issuer<'a>(
        folder: impl AsRef<Path>,
        issuer: &NewIssuer,
        overwrite: Overwrite,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<PathBuf, Error> {
        let (folder, options) = (folder.as_ref(), options.into());
        folder::check_complete(folder)?;
        let passphrase = passphrase_of_issuer(folder, options)?;
        let _lock = replace::lock(folder)?;
        let (key, constraints) =
            issuer.generate(&Issuers::read_locked(folder, options)?.current, options)?;
        // A link that leads nowhere is a killed run's, and no key.
        if overwrite == Overwrite::No && folder.join(NEXT_KEY).exists() {
            return Err(ErrorKind::Exists.in_file(&folder.join(NEXT_KEY)));
        }
        let key_file = encode_key(&key, passphrase.as_deref())?;
        replace::write_next_request(folder, &key_file, &request(&key, &constraints)?)?;
        Ok(folder.join(REQUEST))
    }

    /// Makes the issuer of `folder` one that another CA has certified. The files `certificate` and
    /// `roots` together hold the path from it to a root in `roots`, in any order.
    ///
    /// Its key is in the file `key`, or else is one that the folder has. A folder that holds a CA
    /// keeps its root, and is rotated to this issuer. It is refused unless peers would accept what
    /// it signs.
    pub fn import<'a>(
        folder: impl AsRef<Path>,
        certificate: impl AsRef<Path>,
        roots: impl AsRef<Path>,
        key: Option<&Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let (folder, certificate, options) =
            (folder.as_ref(), certificate.as_ref(), options.into());
        if key.is_none() || exists(&folder.join(FORMAT)) {
            folder::check_is_ca(folder)?;
        }
        let (given, roots) =
            (read_certificates(certificate, options)?, read_certificates(roots.as_ref(), options)?);
        let given = Certificate::parse_all(given.certificates())?;
        let roots = Certificate::parse_all(roots.certificates())?;
        let key_files = match key {
            Some(file) => vec![file.into()],
            None => [NEXT_KEY, ISSUER_KEY]
                .map(|name| folder.join(name))
                .into_iter()
                .filter(|it| it.exists())
                .collect(),
        };
        let in_file = |error: Error| error.in_file(certificate);
        let Found { issuer, key, key_file, mut passphrase } =
            find_issuer(&given, key_files, options).map_err(in_file)?;
        let (chain, root) =
            find_path(issuer, &given, &roots, options.algorithms()).map_err(in_file)?;

        let has_ca = folder::has_certificates(folder);
        if has_ca && key_file != folder.join(ISSUER_KEY) {
            // A running service must be able to open the new key as it did the old.
            passphrase = passphrase_of_issuer(folder, options)?.or(passphrase);
        }
        let _lock = replace::create(folder)?;
        let before = folder::has_certificates(folder)
            .then(|| Issuers::read_locked(folder, options))
            .transpose()?;
        let after = match &before {
            Some(before) => {
                check_succession(before, &root, issuer).map_err(in_file)?;
                before.with_current(root, chain)
            }
            None => {
                replace::check_room_for_import(folder, &key_file)?;
                Issuers::new(root, chain)
            }
        };
        let ca =
            Self::put_in_force(folder, before.as_ref(), after, key, passphrase.as_deref(), options);
        let ca = ca.map_err(in_file)?;
        if key_file == folder.join(NEXT_KEY) {
            former::remove(&key_file)?;
        }
        Ok(ca)
    }
}

/// The issuer's certificate among those given, with its key.
struct Found<'a, 'der> {
    issuer: &'a Certificate<'der>,
    key: PrivateKey,
    key_file: PathBuf,
    passphrase: Option<SecretBytes>,
}

/// All of a file's certificates, as they stand.
fn read_certificates(file: &Path, options: LoadOptions<'_>) -> Result<Chain, Error> {
    input::load(file, options, |bytes| {
        let contents = kemtls_pki::read_contents(bytes, options.for_file(file))?;
        let all: Vec<_> = contents.certificates().collect();
        Certificate::parse_all(all.iter().copied())?;
        if all.is_empty() {
            Err(contents.lacks("a certificate"))
        } else {
            Ok(Chain::from_der(&all))
        }
    })
}

fn request(key: &PrivateKey, constraints: &[u8]) -> Result<String, Error> {
    let profile = Profile::Issuer(constraints);
    Ok(Draft { profile, key: &key.public_key(), not_before: 0, not_after: 0 }
        .request(key)?
        .to_pem())
}

fn find_issuer<'a, 'der>(
    given: &'a [Certificate<'der>],
    key_files: Vec<PathBuf>,
    options: LoadOptions<'_>,
) -> Result<Found<'a, 'der>, Error> {
    let tried: Vec<_> = key_files.iter().map(|file| file.display().to_string()).collect();
    for key_file in key_files {
        let (key, passphrase) = PrivateKey::load_with_its_passphrase(&key_file, options)?;
        let certified = given.iter().filter(|one| one.key == key.public_key().key());
        let Some(issuer) = certified.max_by_key(|one| one.not_after) else { continue };
        let lacking = [KeyUsage::KEY_CERT_SIGN, KeyUsage::CRL_SIGN]
            .into_iter()
            .find(|&it| !issuer.allows(it));
        let lacking =
            if issuer.is_ca() { lacking.map(|usage| usage.name) } else { Some("CA:TRUE") };
        return match lacking {
            None => Ok(Found { issuer, key, key_file, passphrase }),
            Some(what) => Err(unusable(format_args!(
                "it lacks {what}\n  have it signed as a subordinate CA, with basicConstraints \
                 CA:TRUE and the key usages keyCertSign and cRLSign"
            ))),
        };
    }
    Err(match tried.is_empty() {
        true => unusable("the folder has no key for it"),
        false => unusable(format_args!("it does not certify the key in {}", tried.join(" or "))),
    })
}

/// The chain from `issuer` up, and the root above it: the highest certificate of `roots` on the way.
fn find_path<'der>(
    issuer: &Certificate<'der>,
    given: &[Certificate<'der>],
    roots: &[Certificate<'der>],
    table: &Algorithms,
) -> Result<(Chain, Chain), Error> {
    let is_root = |one: &Certificate<'_>| roots.iter().any(|root| root.der == one.der);
    let (mut path, mut top) = (vec![issuer], issuer);
    while !top.looks_self_signed() && path.len() <= 2 * LoadOptions::DEFAULT_MAX_CHAIN {
        let named = roots.iter().chain(given).filter(|ca| top.names_issuer(ca));
        let named = named.filter(|ca| !path.iter().any(|seen| seen.der == ca.der));
        // If none has signed it, one that is only named is taken, and validation says what is wrong.
        let rank =
            |ca: &&Certificate<'_>| (ca.signed(&top.envelope, table), is_root(ca), ca.not_after);
        let Some(above) = named.max_by_key(rank) else { break };
        path.push(above);
        top = above;
    }
    let Some((at, root)) = path.iter().enumerate().rfind(|(_, one)| is_root(one)) else {
        return Err(unusable(format_args!(
            "it leads to none of the roots given: \"{}\" is missing\n  give the root itself, and \
             append any CAs between it and the issuer to either file",
            shorten(text::distinguished_name(top.issuer))
        )));
    };
    let below: Vec<_> = path.iter().take(at.max(1)).map(|one| one.der).collect();
    Ok((Chain::from_der(&below), Chain::from_der(&[root.der])))
}

fn check_succession(before: &Issuers, root: &Chain, issuer: &Certificate<'_>) -> Result<(), Error> {
    if !is_same_ca(&before.root, root) {
        return Err(unusable(
            "it is below another root than the one that this CA's peers trust; import it into a new folder",
        ));
    }
    let has_its_key =
        |chain: &&Chain| Certificate::parse(chain.leaf()).is_ok_and(|it| it.key == issuer.key);
    match before.all().filter(has_its_key).any(|chain| before.revocation(chain).is_some()) {
        true => Err(unusable("its key is that of an issuer that was revoked")),
        false => Ok(()),
    }
}

pub(super) fn unusable(problem: impl std::fmt::Display) -> Error {
    ErrorKind::UnusableIssuer(problem.to_string()).into()
}
