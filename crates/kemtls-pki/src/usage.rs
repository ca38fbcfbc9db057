//! The two sides of a connection, as a certificate's extended key usage names them.

/// The side of a connection that a certificate is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// A server.
    #[default]
    Server,
    /// A client.
    Client,
    /// Either.
    Both,
}
