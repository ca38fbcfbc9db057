//! Post-quantum TLS 1.3 and KEMTLS streams.
