//! `kemtls_micro.h`, over `kemtls_micro::pdk::Connection`. The header has each function's contract,
//! on which all `unsafe` here rests.

#![no_std]

mod arguments;
mod board;
mod client;
mod connection;
mod header;
mod runtime;
mod status;
