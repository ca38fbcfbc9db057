//! `serve --forward` and `tunnel`.

mod config_file;
mod delivery;
mod endings;
mod forwarding;
mod kit;
mod observing;
mod overload;
mod reloading;
mod requiring;
mod revoking;
mod routing;
mod withdrawing;
