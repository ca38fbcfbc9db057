#!/bin/sh
# A RUSTC_WRAPPER that turns on the `fuzzing` modules of our crates. See .cargo/hooks.toml.
case ${CARGO_PKG_NAME:-} in
    kemtls*) exec "$@" --cfg fuzzing ;;
    *) exec "$@" ;;
esac
