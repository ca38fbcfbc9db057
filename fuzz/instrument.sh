#!/usr/bin/env bash
# A RUSTC_WRAPPER. cargo-fuzz instruments every crate; this leaves that to ours and to the parsers
# that they call. In a hash or a lattice library, counting edges guides nothing and slows each run.
set -euo pipefail

case ${CARGO_PKG_NAME:-} in
    kemtls-kernels | kemtls-simd) ;;
    kemtls* | base64ct | der | ipnet | rustls-webpki | serde_json | toml*) exec "$@" ;;
esac

arguments=()
for argument; do
    case $argument in
        -Cpasses=sancov-module | -Cllvm-args=* | -Cdebug-assertions) ;;
        *) arguments+=("$argument") ;;
    esac
done
exec "${arguments[@]}"
