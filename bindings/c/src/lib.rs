//! The C interface to `kemtls`. `include/kemtls.h` documents it, and states what every function
//! may assume of its pointers.

#![allow(unsafe_code, reason = "C's pointers")]

mod arguments;
mod config;
mod connection;
mod describe;
mod request;
mod socket;
mod status;
