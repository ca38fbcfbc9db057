#!/usr/bin/env bash
# Stands in for the manual's cargo commands, with the programs of the test profile.
set -euo pipefail

case "$*" in
"install --locked --path "*)
    case $(grep --max-count=1 '^name = ' "$4/Cargo.toml") in
    *'"kemtls-cli"') ln -sf "$BUILT_KEMTLS" "$MANUAL/bin/kemtls" ;;
    *'"kemtls-lab"') ln -sf "$BUILT_LAB" "$MANUAL/bin/kemtls-lab" ;;
    *) echo "$4 has no program to install" >&2 && exit 2 ;;
    esac
    ;;
"run --release -- "*)
    grep --quiet '^\[workspace\]' Cargo.toml
    exec "$BUILT_KEMTLS" "${@:4}"
    ;;
# CI runs this as a step of its own.
"test --workspace") grep --quiet '^\[workspace\]' Cargo.toml ;;
*) echo "there is no stand-in for: cargo $*" >&2 && exit 2 ;;
esac
