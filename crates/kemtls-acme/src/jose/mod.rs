//! The part of JOSE that ACME uses.

mod account_key;
mod jwk;
mod jws;

pub(crate) use account_key::AccountKey;
pub(crate) use jwk::Jwk;
pub(crate) use jws::Jws;
