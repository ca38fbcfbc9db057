//! The TLS 1.3, KEMTLS and KEMTLS-PDK engine, without I/O.
