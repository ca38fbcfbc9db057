#!/usr/bin/env bash
# Stands in for sudo, and gains no rights. /etc and /usr/local are folders of the run's own, and
# starting or upgrading a service is checking what its unit would run.
set -euo pipefail
root=$MANUAL/root
mkdir -p "$root/etc/systemd/system" "$root/usr/local/bin"

# Runs a command on those folders. An owner has only to be a user there.
inside() {
    local words=()
    while (($#)); do
        case $1 in
        /etc/* | /usr/local/*) words+=("$root$1") ;;
        "$MANUAL"/*) words+=("$1") ;;
        /*) echo "$1 is outside the run's folders" >&2 && exit 2 ;;
        -o) grep --quiet "^$2:" "$root/etc/passwd" && shift || exit 2 ;;
        *) words+=("$1") ;;
        esac
        shift
    done
    "${words[@]}"
}

case "$*" in
"install "* | "$MANUAL/bin/kemtls "*" --check") inside "$@" ;;
systemd-sysusers) systemd-sysusers --root="$root" ;;
"systemctl enable --now "*@* | "systemctl kill --kill-who=main --signal=USR2 "*@*)
    unit=${*: -1}
    start=$(sed -n 's/^ExecStart=//p' "$root/etc/systemd/system/${unit%@*}@.service")
    read -ra command <<< "${start//%i/${unit#*@}}"
    inside "${command[@]}" --check
    ;;
*) echo "there is no stand-in for: sudo $*" >&2 && exit 2 ;;
esac
