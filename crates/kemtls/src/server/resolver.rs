//! Choosing a configuration by what a client offers.

use crate::{Alert, ClientHello, ServerConfig};

/// Chooses how to serve each client, for what a fixed list of [names](crate::Builder::for_name)
/// cannot do: certificates that come and go, or a choice by application protocol. A function with
/// the signature of [`resolve`](Self::resolve) is one.
///
/// ```
/// use std::{collections::HashMap, sync::{Arc, RwLock}};
///
/// use kemtls::{Alert, ClientHello, Resolution, ServerConfig};
///
/// // Other threads may add and replace tenants at any time.
/// let tenants = Arc::new(RwLock::new(HashMap::<String, ServerConfig>::new()));
/// let resolver = move |hello: &ClientHello<'_>| {
///     match hello.server_name().and_then(|name| tenants.read().ok()?.get(name).cloned()) {
///         Some(tenant) => Resolution::Use(tenant),
///         None => Resolution::Refuse(Alert::UNRECOGNIZED_NAME),
///     }
/// };
/// let config = ServerConfig::builder().resolver(resolver).build()?;
/// # Ok::<(), kemtls::Error>(())
/// ```
pub trait Resolver: Send + Sync + 'static {
    /// It is asked once for each connection, before any key is used. It runs on the thread that
    /// drives the handshake, under tokio too, so it should not wait.
    fn resolve(&self, hello: &ClientHello<'_>) -> Resolution;
}

impl<F: Fn(&ClientHello<'_>) -> Resolution + Send + Sync + 'static> Resolver for F {
    fn resolve(&self, hello: &ClientHello<'_>) -> Resolution {
        self(hello)
    }
}

/// A [`Resolver`]'s choice.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Resolution {
    /// Go on as if there were no resolver.
    Default,
    /// Serve the client under this configuration, as [`for_name`](crate::Builder::for_name) would.
    /// Its own names apply, and its own resolver does not. It holds the keys of its tickets, so
    /// build it once and clone it.
    Use(ServerConfig),
    /// End the handshake with this alert.
    Refuse(Alert),
}
