#!/bin/sh
# Runs as root in the guest of `cargo xtask systemd`, and treats the units as an operator would.
set -eu
trap '[ $? = 0 ] || { systemctl status --no-pager "kemtls@*"; tail -n 30 /run/log.*; }' EXIT

eventually() {
    for _ in $(seq 600); do
        "$@" && return
        sleep 0.1
    done
    echo "it never happened: $*" && return 1
}
ok() { echo "ok after $(cut -d . -f 1 /proc/uptime) s: $1"; }
echoes() { [ "$(echo ping | kemtls connect 127.0.0.1:443 --ca ca/root.pem --report /run/report 2> /dev/null)" = ping ]; }
property() { systemctl show --value --property "$1" kemtls@serve; }
is_replaced() { [ "$(property MainPID)" != "$1" ] && [ "$(property SubState)" = running ]; }
has_logged() { [ "$(grep -c "$1" /run/log.serve)" -ge "${2:-1}" ]; }
upgrade() { systemctl kill --kill-who=main --signal=USR2 kemtls@serve; }
install_again() { cp /usr/local/bin/kemtls /usr/local/bin/new && mv /usr/local/bin/new /usr/local/bin/kemtls; }

mkdir /etc/kemtls && cd /etc/kemtls
kemtls ca init ca > /dev/null
kemtls ca issue ca --name 127.0.0.1 --out kem > /dev/null
chown kemtls kem.key
cp ca/root.pem .
cat > serve.toml << END
version = 1
metrics = "unix:/run/kemtls-serve/metrics"
drain-timeout = "1h"
[[serve]]
listen = ":443"
cert = "kem.pem"
key = "kem.key"
echo = true
END
cat > tunnel.toml << END
version = 1
[[tunnel]]
listen = "127.0.0.1:80"
to = "127.0.0.1:443"
ca = "root.pem"
cache = "/var/cache/kemtls-tunnel"
END

systemctl start kemtls@serve
echoes
ok "it is ready on port 443 when its start returns"

systemctl start kemtls@tunnel
[ "$(echo ping | nc 127.0.0.1 80)" = ping ]
eventually test -s /var/cache/kemtls-tunnel/127.0.0.1.pem
systemctl stop kemtls@tunnel
ok "a tunnel carries data, and writes its cache"

systemctl reload kemtls@serve
eventually has_logged ^reloaded
kemtls ca issue ca --name 127.0.0.1 --out kem --force > /dev/null
eventually has_logged ^reloaded 2
ok "it reloads when told to, and when a file changes"

first=$(property MainPID)
echo 'mistake = 1' >> serve.toml
if systemctl reload kemtls@serve 2> /dev/null; then exit 1; fi
upgrade
eventually has_logged "upgrade failed"
[ "$(property MainPID)" = "$first" ]
echoes
sed -i '$d' serve.toml
ok "a broken file fails a reload and an upgrade, and the service goes on"

for _ in 1 2; do
    old=$(property MainPID)
    install_again
    upgrade
    eventually is_replaced "$old"
    eventually test ! -e "/proc/$old"
    [ "$(readlink "/proc/$(property MainPID)/exe")" = /usr/local/bin/kemtls ]
    echoes
done
[ "$(property NRestarts)" = 0 ]
[ -S /run/kemtls-serve/metrics ]
ok "each upgrade makes the new program the main process"

(echo ping && sleep 600) | kemtls connect 127.0.0.1:443 --ca root.pem > /run/held 2>&1 &
eventually grep -q ^ping /run/held
old=$(property MainPID)
upgrade
eventually is_replaced "$old"
new=$(property MainPID)
[ -e "/proc/$old" ]
kill -KILL "$new"
eventually is_replaced "$new"
echoes
ok "a new process that dies during the old one's drain is restarted"

systemctl stop kemtls@serve
[ "$(property Result)" = success ]
systemctl start kemtls@serve.socket
echoes
old=$(property MainPID)
upgrade
eventually is_replaced "$old"
systemctl stop kemtls@serve 2> /dev/null
echoes
ok "a client of the socket unit starts the service, which upgrades and stops cleanly"

echo "all checks passed"
