//! The algorithm table, the limits and the passphrase under which files are read.

use std::{fmt, io, path::Path};

use kemtls_traits::{Algorithms, SecretBytes};
use kemtls_util::{file, text};
use zeroize::Zeroizing;

use crate::{Error, ErrorKind, Setting, error::too_large};

type Ask<'a> = dyn Fn(Option<&Path>) -> io::Result<SecretBytes> + Sync + 'a;

/// The table, the limits and the passphrase under which input is read. Every `_with` function
/// takes these, or just an `&Algorithms`.
#[derive(Clone, Copy)]
pub struct LoadOptions<'a> {
    algorithms: &'a Algorithms,
    max_file_size: u64,
    /// The setting that `max_file_size` came from.
    size_setting: Setting,
    max_request_size: u64,
    max_chain: usize,
    /// Where the input came from.
    file: Option<&'a Path>,
    passphrase: Passphrase<'a>,
}

#[derive(Clone, Copy)]
enum Passphrase<'a> {
    None,
    Given(&'a [u8]),
    Ask(&'a Ask<'a>),
}

impl<'a> LoadOptions<'a> {
    /// The default of [`LoadOptions::max_file_size`]: 16 MiB.
    pub const DEFAULT_MAX_FILE_SIZE: u64 = 16 << 20;

    /// The default of [`LoadOptions::max_request_size`]: 4 MiB.
    pub const DEFAULT_MAX_REQUEST_SIZE: u64 = 4 << 20;

    /// The default of [`LoadOptions::max_chain`].
    pub const DEFAULT_MAX_CHAIN: usize = 8;

    /// Sets how many bytes a file may have.
    pub fn max_file_size(mut self, bytes: u64) -> Self {
        self.max_file_size = bytes;
        self
    }

    /// Sets how many bytes a certificate request may have, in whichever encoding it comes.
    pub fn max_request_size(mut self, bytes: u64) -> Self {
        self.max_request_size = bytes;
        self
    }

    /// Sets how many certificates a chain may have: one that is loaded, or one that a
    /// trust store loaded with these options is asked to verify.
    pub fn max_chain(mut self, certificates: usize) -> Self {
        self.max_chain = certificates;
        self
    }

    /// Sets the passphrase of encrypted private keys.
    pub fn passphrase(mut self, passphrase: &'a [u8]) -> Self {
        self.passphrase = Passphrase::Given(passphrase);
        self
    }

    /// Sets what gives that passphrase. It is called only for a key that needs one, with the
    /// key's file if there is one.
    pub fn ask_passphrase(
        mut self,
        ask: &'a (dyn Fn(Option<&Path>) -> io::Result<SecretBytes> + Sync),
    ) -> Self {
        self.passphrase = Passphrase::Ask(ask);
        self
    }

    /// The algorithm table.
    pub fn algorithms(&self) -> &'a Algorithms {
        self.algorithms
    }

    /// Reads a text file of at most [`LoadOptions::max_file_size`], into memory that is wiped.
    ///
    /// The file is UTF-8, or UTF-16 with a byte-order mark. In the result, `\n` ends each line, and
    /// U+FFFD stands for any invalid bytes.
    pub fn read_text(&self, path: impl AsRef<Path>) -> Result<Zeroizing<String>, Error> {
        let text = text::decode(&self.read(path.as_ref())?);
        if text.contains('\0') {
            let expected = "text in UTF-8, or in UTF-16 with a byte-order mark";
            let found = "zero bytes".into();
            return Err(ErrorKind::WrongContent { expected, found }.in_file(path.as_ref()));
        }
        Ok(text)
    }

    fn too_large(&self, size: Option<u64>) -> Error {
        too_large(size, self.max_file_size, self.size_setting)
    }
}

/// What the code that loads a file asks of its [`LoadOptions`]. As a trait of this internal crate,
/// it stays out of the interface that `kemtls-pki` exports.
pub trait Loading<'a> {
    /// These options, noting which file is being read.
    fn for_file(self, file: &'a Path) -> Self;

    /// These options, with the lower of the two limits that a certificate request is under.
    fn for_request(self) -> Self;

    /// These options, under which an encrypted key is refused as [`ErrorKind::Encrypted`].
    fn without_passphrase(self) -> Self;

    /// The file that is being read, if there is one.
    fn file(&self) -> Option<&'a Path>;

    /// How many certificates a chain may have.
    fn chain_limit(&self) -> usize;

    /// How many bytes a file may have.
    fn size_limit(&self) -> u64;

    /// Reads a file that is within the limit on size.
    fn read(&self, path: &Path) -> Result<Zeroizing<Vec<u8>>, Error>;

    /// Refuses input that is over the limit on size.
    fn check_size(&self, size: u64) -> Result<(), Error>;

    /// The passphrase that was given, or else the one that is asked for.
    fn get_passphrase(&self) -> Result<SecretBytes, Error>;
}

impl<'a> Loading<'a> for LoadOptions<'a> {
    fn for_file(self, file: &'a Path) -> Self {
        Self { file: Some(file), ..self }
    }

    fn for_request(self) -> Self {
        if self.max_file_size < self.max_request_size {
            return self;
        }
        Self { max_file_size: self.max_request_size, size_setting: Setting::MaxRequestSize, ..self }
    }

    fn without_passphrase(self) -> Self {
        Self { passphrase: Passphrase::None, ..self }
    }

    fn file(&self) -> Option<&'a Path> {
        self.file
    }

    fn size_limit(&self) -> u64 {
        self.max_file_size
    }

    fn chain_limit(&self) -> usize {
        self.max_chain
    }

    fn read(&self, path: &Path) -> Result<Zeroizing<Vec<u8>>, Error> {
        file::read(path, self.max_file_size).map_err(|error| match error {
            file::Error::TooLarge { size, .. } => self.too_large(size).in_file(path),
            other => other.into(),
        })
    }

    fn check_size(&self, size: u64) -> Result<(), Error> {
        if size > self.max_file_size { Err(self.too_large(Some(size))) } else { Ok(()) }
    }

    fn get_passphrase(&self) -> Result<SecretBytes, Error> {
        match self.passphrase {
            Passphrase::None => Err(ErrorKind::Encrypted.into()),
            Passphrase::Given(passphrase) => Ok(passphrase.into()),
            Passphrase::Ask(ask) => ask(self.file).map_err(|cause| {
                let action = "get the passphrase of the encrypted private key";
                ErrorKind::Io { action, cause: cause.into() }.into()
            }),
        }
    }
}

impl Default for LoadOptions<'_> {
    fn default() -> Self {
        Self::from(&kemtls_crypto::ALGORITHMS)
    }
}

impl<'a> From<&'a Algorithms> for LoadOptions<'a> {
    fn from(algorithms: &'a Algorithms) -> Self {
        Self {
            algorithms,
            max_file_size: Self::DEFAULT_MAX_FILE_SIZE,
            size_setting: Setting::MaxFileSize,
            max_request_size: Self::DEFAULT_MAX_REQUEST_SIZE,
            max_chain: Self::DEFAULT_MAX_CHAIN,
            file: None,
            passphrase: Passphrase::None,
        }
    }
}

impl fmt::Debug for LoadOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadOptions")
            .field("max_file_size", &self.max_file_size)
            .field("max_request_size", &self.max_request_size)
            .field("max_chain", &self.max_chain)
            .finish_non_exhaustive()
    }
}
