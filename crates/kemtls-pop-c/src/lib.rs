//! The C interface to `kemtls-pop`. `include/kemtls_pop.h` documents it.

#![allow(unsafe_code, reason = "C's pointers")]
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments, reason = "the header is the API")]

mod keys;
mod parameters;
mod status;
