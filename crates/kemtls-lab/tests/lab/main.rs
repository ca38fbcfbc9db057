//! The `kemtls-lab` command, run as a user would.
