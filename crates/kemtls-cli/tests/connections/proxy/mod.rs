//! `serve --forward` and `tunnel`.

mod altered;
mod config_file;
mod delivery;
mod endings;
mod fetching;
mod forwarding;
mod health;
mod kept;
mod kit;
mod observing;
mod overload;
mod reloading;
mod requiring;
mod revoking;
mod routing;
mod spreading;
mod upgrading;
mod uris;
mod withdrawing;
