//! Private keys, and the files that hold them: PKCS#8, SEC1 and PKCS#1.

use std::{fmt, path::Path, sync::Arc};

use kemtls_crypto::SystemRandom;
use kemtls_der::{self as asn1, Reader};
use kemtls_traits::{
    Algorithms, CryptoError, DecapsulationKey, KemAlgorithm, KeyAlgorithm, KeyRef, SecretBytes,
    SignatureAlgorithm, SigningKey,
};
use kemtls_x509::{
    Loading,
    algorithm::{EC_PUBLIC_KEY, Identifier, NULL, RSA_ENCRYPTION},
    input::{self, Contents, Item, KeyFormat},
    loaders, pem,
    spki::split_spki,
};

use crate::{Error, ErrorKind, LoadOptions, PublicKey, encrypted};

/// A private key that decapsulates or signs, checked and ready for use.
#[derive(Clone)]
pub struct PrivateKey(Arc<Inner>);

struct Inner {
    key: Key,
    public: PublicKey,
}

enum Key {
    Kem(&'static KemAlgorithm, Box<dyn DecapsulationKey>),
    Signing(&'static SignatureAlgorithm, Box<dyn SigningKey>),
}

impl PrivateKey {
    /// Makes a key from the system's randomness.
    pub fn generate(algorithm: KeyAlgorithm) -> Result<Self, Error> {
        let stored = match algorithm {
            KeyAlgorithm::Kem(row) => row.kem.generate(&mut SystemRandom),
            KeyAlgorithm::Signature(row) => row.signer.generate(&mut SystemRandom),
        };
        Self::from_stored(
            algorithm,
            &stored.map_err(|cause| ErrorKind::Crypto { algorithm, cause })?,
        )
    }

    loaders! {
        /// Reads the one private key of a file: PKCS#8, PKCS#12, SEC1 or PKCS#1, in PEM or DER. An encrypted
        /// one needs [`LoadOptions::passphrase`], and the feature `encrypted-keys`.
        Self, crate::read_contents
    }

    /// As [`PrivateKey::load_with`], and gives the passphrase too if the file has one, so that the
    /// key or its successor can be stored as this one was.
    pub fn load_with_its_passphrase(
        path: impl AsRef<Path>,
        options: LoadOptions<'_>,
    ) -> Result<(Self, Option<SecretBytes>), Error> {
        let options = options.for_file(path.as_ref());
        input::load(path.as_ref(), options, |bytes| {
            match Self::from_bytes_with(bytes, options.without_passphrase()) {
                Err(error) if matches!(error.kind(), ErrorKind::Encrypted) => {
                    let passphrase = options.get_passphrase()?;
                    let key = Self::from_bytes_with(bytes, options.passphrase(&passphrase))?;
                    Ok((key, Some(passphrase)))
                }
                plain => Ok((plain?, None)),
            }
        })
    }

    /// The key's row in the table.
    pub fn algorithm(&self) -> KeyAlgorithm {
        self.0.public.algorithm()
    }

    /// The public half, under the row's own OID.
    pub fn public_key(&self) -> PublicKey {
        self.0.public.clone()
    }

    /// The key with its row, as the engine takes it.
    pub fn as_key_ref(&self) -> KeyRef<'_> {
        match &self.0.key {
            Key::Kem(row, key) => KeyRef::Kem(row, key.as_ref()),
            Key::Signing(row, key) => KeyRef::Signing(row, key.as_ref()),
        }
    }

    /// The key, if it is a KEM's.
    pub fn decapsulation_key(&self) -> Option<&dyn DecapsulationKey> {
        match &self.0.key {
            Key::Kem(_, key) => Some(key.as_ref()),
            Key::Signing(..) => None,
        }
    }

    /// The key, if it signs.
    pub fn signing_key(&self) -> Option<&dyn SigningKey> {
        match &self.0.key {
            Key::Kem(..) => None,
            Key::Signing(_, key) => Some(key.as_ref()),
        }
    }

    /// The key as a PKCS#8 `PRIVATE KEY` block, holding the seed where that is known.
    pub fn to_pem(&self) -> SecretBytes {
        pem::encode("PRIVATE KEY", &self.to_der()).into()
    }

    /// The same as an `ENCRYPTED PRIVATE KEY` block (PBES2), which [`LoadOptions::passphrase`] and
    /// OpenSSL open. The passphrase must not be empty. It needs the feature `encrypted-keys`.
    pub fn to_encrypted_pem(&self, passphrase: &[u8]) -> Result<SecretBytes, Error> {
        Ok(pem::encode("ENCRYPTED PRIVATE KEY", &self.to_encrypted_der(passphrase)?).into())
    }

    /// The DER inside [`PrivateKey::to_encrypted_pem`].
    pub fn to_encrypted_der(&self, passphrase: &[u8]) -> Result<Vec<u8>, Error> {
        encrypted::encrypt(&self.to_der(), passphrase)
    }

    /// An `RSA PRIVATE KEY` block (PKCS#1) or an `EC PRIVATE KEY` block (SEC1), for programs that
    /// read no PKCS#8. Other algorithms have no such form.
    pub fn to_traditional_pem(&self) -> Option<SecretBytes> {
        let Key::Signing(row, key) = &self.0.key else { return None };
        let stored = key.private_key();
        let pem = match row.oid {
            RSA_ENCRYPTION => pem::encode("RSA PRIVATE KEY", &stored),
            EC_PUBLIC_KEY => {
                let mut fields = Reader::new(asn1::only(asn1::SEQUENCE, &stored)?);
                let (version, scalar) = (fields.next()?.encoded, fields.next()?.encoded);
                let curve = asn1::encode(asn1::constructed(0), &[row.parameters]);
                let point = asn1::bit_string(key.public_key());
                let point = asn1::encode(asn1::constructed(1), &[&point]);
                let der = SecretBytes::from(asn1::sequence(&[version, scalar, &curve, &point]));
                pem::encode("EC PRIVATE KEY", &der)
            }
            _ => return None,
        };
        Some(pem.into())
    }

    /// The DER inside [`PrivateKey::to_pem`].
    pub fn to_der(&self) -> SecretBytes {
        let stored = match &self.0.key {
            Key::Kem(_, key) => key.private_key(),
            Key::Signing(_, key) => key.private_key(),
        };
        let (identifier, _) = split_spki(self.0.public.spki()).unwrap_or_default();
        let own_oid = match &self.0.key {
            Key::Kem(row, _) => asn1::encode_oid(row.private_key_oid(&stored)),
            Key::Signing(..) => None,
        };
        let identifier = own_oid.as_deref().unwrap_or(identifier);
        let version = asn1::encode(asn1::INTEGER, &[&[0]]);
        let key = SecretBytes::from(asn1::encode(asn1::OCTET_STRING, &[&stored]));
        asn1::sequence(&[&version, &asn1::sequence(&[identifier]), &key]).into()
    }

    pub(crate) fn from_contents(
        contents: &Contents,
        options: LoadOptions<'_>,
    ) -> Result<Self, Error> {
        Self::find(contents, options, "a private key")
    }

    /// The one private key among `contents`. If there is none, the error says what was `expected`.
    pub(crate) fn find(
        contents: &Contents,
        options: LoadOptions<'_>,
        expected: &'static str,
    ) -> Result<Self, Error> {
        let mut keys = contents.0.iter().filter_map(|item| match item {
            Item::PrivateKey(format, der) => Some(Self::decode(*format, der, options.algorithms())),
            Item::EncryptedKey(der) => Some(Self::decrypt(der.as_deref(), options)),
            _ => None,
        });
        let key = keys.next().ok_or_else(|| contents.lacks(expected))??;
        for other in keys {
            if other?.0.public != key.0.public {
                let found = "several".into();
                return Err(ErrorKind::WrongContent { expected: "one private key", found }.into());
            }
        }
        Ok(key)
    }

    fn decrypt(der: Option<&[u8]>, options: LoadOptions<'_>) -> Result<Self, Error> {
        Self::decode(KeyFormat::Pkcs8, &encrypted::decrypt(der, options)?, options.algorithms())
    }

    fn decode(format: KeyFormat, der: &[u8], table: &Algorithms) -> Result<Self, Error> {
        let (identifier, stored, public) = match format {
            KeyFormat::Pkcs8 => {
                let fields = Pkcs8::parse(der).ok_or(ErrorKind::Malformed("PKCS#8 private key"))?;
                (Identifier::parse(fields.identifier)?, fields.private_key, fields.public_key)
            }
            KeyFormat::Sec1 => {
                let parameters = sec1_curve(der).ok_or_else(|| ErrorKind::WrongContent {
                    expected: "a private key that names its curve",
                    found: "a SEC1 key that does not".into(),
                })?;
                (Identifier { oid: EC_PUBLIC_KEY.into(), parameters }, der, None)
            }
            KeyFormat::Pkcs1 => {
                (Identifier { oid: RSA_ENCRYPTION.into(), parameters: NULL }, der, None)
            }
        };
        let (algorithm, form) = identifier.private_key_algorithm(table.key_algorithms())?;
        let refused = |cause| ErrorKind::Crypto { algorithm, cause };
        let version =
            asn1::only(asn1::SEQUENCE, stored).filter(|_| identifier.oid == RSA_ENCRYPTION);
        if version.and_then(|fields| Reader::new(fields).number()) == Some(1) {
            let what = "RSA with more than two primes; make a new key with two";
            return Err(ErrorKind::UnsupportedAlgorithm(what.into()).into());
        }
        let key = match form {
            Some(form) => Self::from_stored(algorithm, &(form.import)(stored).map_err(refused)?)?,
            None => Self::from_stored(algorithm, stored)?,
        };
        if public.is_some_and(|public| public != key.0.public.key()) {
            let cause = CryptoError::InvalidPrivateKey("the public key beside it is another key's");
            return Err(refused(cause).into());
        }
        Ok(key)
    }

    /// A key from the bytes that its algorithm stores, as `Kem::generate` and `Signer::generate`
    /// give them: what a PKCS#8 file has in its `privateKey`.
    pub fn from_stored(algorithm: KeyAlgorithm, stored: &[u8]) -> Result<Self, Error> {
        let key = match algorithm {
            KeyAlgorithm::Kem(row) => row.kem.load_private(stored).map(|key| Key::Kem(row, key)),
            KeyAlgorithm::Signature(row) => {
                row.signer.load_private(stored).map(|key| Key::Signing(row, key))
            }
        };
        let key = key.map_err(|cause| ErrorKind::Crypto { algorithm, cause })?;
        let public = match &key {
            Key::Kem(_, key) => key.public_key(),
            Key::Signing(_, key) => key.public_key(),
        };
        let public = PublicKey::new(algorithm, public)?;
        Ok(Self(Arc::new(Inner { key, public })))
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrivateKey({})", self.algorithm())
    }
}

/// RFC 5958's OneAsymmetricKey, of either version.
struct Pkcs8<'a> {
    identifier: &'a [u8],
    private_key: &'a [u8],
    public_key: Option<&'a [u8]>,
}

impl<'a> Pkcs8<'a> {
    fn parse(der: &'a [u8]) -> Option<Self> {
        let mut reader = Reader::new(asn1::only(asn1::SEQUENCE, der)?);
        let [0 | 1] = reader.content(asn1::INTEGER)? else { return None };
        let identifier = reader.content(asn1::SEQUENCE)?;
        let private_key = reader.content(asn1::OCTET_STRING)?;
        let _attributes = reader.element(asn1::constructed(0));
        let public_key = match reader.content(asn1::primitive(1)) {
            Some(bits) => Some(bits.strip_prefix(&[0])?),
            None => None,
        };
        reader.end().map(|()| Self { identifier, private_key, public_key })
    }
}

fn sec1_curve(der: &[u8]) -> Option<&[u8]> {
    let mut fields = Reader::new(asn1::only(asn1::SEQUENCE, der)?);
    fields.find(|field| field.tag == asn1::constructed(0)).map(|field| field.content)
}
