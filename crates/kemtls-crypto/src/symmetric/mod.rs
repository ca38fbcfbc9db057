pub(crate) mod aead;
pub(crate) mod hash;
