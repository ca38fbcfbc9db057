//! `kemtls._native`, the compiled half of the Python package. The classes that programs see are in
//! `python/kemtls`, and `python/kemtls/_native.pyi` gives the types of what is here.

mod buffer;
mod channel;
mod config;
mod describe;
mod errors;
mod kem;
mod transport;

#[pyo3::pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::{
        channel::{Channel, note_fork},
        config::{Config, Crls, Identity, Pin, Roots},
        describe::Peer,
        kem::{Kem, PrivateKey, kem, kems},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
