//! The `kemtls` commands that put a set-up to work.

use crate::setup::Description;

/// They run as they stand, in an empty folder. There are none for algorithms from another table.
pub(super) fn for_setup(setup: &Description) -> Vec<String> {
    if setup.resolve(&kemtls::ALGORITHMS).is_err() {
        return Vec::new();
    }
    let Description { group, server_auth: key, issuer, root, .. } = setup;
    let mut commands = vec![
        format!("kemtls ca init ca --alg {root} --issuer-alg {issuer}"),
        format!("kemtls ca issue ca --name localhost --alg {key} --out server"),
    ];
    let mut serve = format!(
        "kemtls serve --listen 127.0.0.1:4433 --cert server.pem --key server.key --groups {group}"
    );
    let mut connect = format!("echo hello | kemtls connect localhost:4433 --groups {group}");
    connect += match (setup.cached, setup.protocol.as_str()) {
        (false, _) => " --ca ca/trust.pem",
        (true, "kemtls-pdk") if !setup.savings.kept_certificate => " --server-key server.pem",
        // Only the second connection is shorter. A pin would not spare a signing server's chain,
        // nor remember that the server has kept ours.
        (true, _) => " --ca ca/trust.pem --cache known-servers",
    };
    if setup.mutual {
        commands.push(format!(
            "kemtls ca issue ca --name client.example --alg {key} --usage client --out client"
        ));
        serve += " --client-ca ca/trust.pem";
        connect += " --cert client.pem --key client.key";
    }
    commands.extend([serve + " --echo &", "sleep 1".into(), connect]);
    commands
}
