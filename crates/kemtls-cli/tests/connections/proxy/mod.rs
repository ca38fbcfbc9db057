//! `serve --forward` and `tunnel`.

mod config_file;
mod endings;
mod forwarding;
mod kit;
mod observing;
mod overload;
mod reloading;
mod revoking;
mod routing;
