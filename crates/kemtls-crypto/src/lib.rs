//! The algorithms of kemtls.
