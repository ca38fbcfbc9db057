//! Key files, certificates, path validation and the CA of kemtls.
