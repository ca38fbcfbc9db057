//! The settings that an error about keys, certificates or requests can point at.

/// A setting whose limit an error reports. The error's text does not name it, so that each program
/// can use its own word: a flag, a key of its file, or an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Setting {
    /// [`LoadOptions::max_file_size`](crate::LoadOptions::max_file_size).
    MaxFileSize,
    /// [`LoadOptions::max_request_size`](crate::LoadOptions::max_request_size).
    MaxRequestSize,
    /// [`LoadOptions::max_chain`](crate::LoadOptions::max_chain), or a trust store's own limit.
    MaxChain,
    /// The numbers of parties that a CA allows in a proof of possession.
    AllowParties,
}

impl Setting {
    /// Its name in lower case with hyphens, such as `max-chain`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::MaxFileSize => "max-file-size",
            Self::MaxRequestSize => "max-request-size",
            Self::MaxChain => "max-chain",
            Self::AllowParties => "allow-parties",
        }
    }
}
