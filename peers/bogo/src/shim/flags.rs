//! The runner's flags. One that is not listed here leaves its case out.

use std::str::FromStr;

use anyhow::{Result, anyhow};

const SWITCHES: &[&str] = &[
    super::NAME_UNKNOWN_FLAGS,
    "-async",
    "-check-close-notify",
    "-decline-alpn",
    "-expect-hrr",
    "-expect-no-hrr",
    "-expect-no-peer-cert",
    "-expect-no-server-name",
    "-expect-session-miss",
    "-export-traffic-secrets",
    "-ipv6",
    "-key-update",
    "-new-x509-credential",
    "-no-key-shares",
    "-no-server-name-ack",
    "-no-ticket",
    "-read-with-unfinished-write",
    "-reject-alpn",
    "-require-any-client-certificate",
    "-send-alert",
    "-server",
    "-shim-shuts-down",
    "-shim-writes-first",
    "-use-export-context",
    "-verify-fail",
    "-verify-peer",
];

const WITH_VALUE: &[&str] = &[
    // Our own two. The first names a flag that has no bearing on its case.
    "-ignore",
    "-max-chain",
    "-advertise-alpn",
    "-cert-file",
    "-curves",
    "-expect-alpn",
    "-expect-cipher",
    "-expect-cipher-aes",
    "-expect-cipher-no-aes",
    "-expect-curve-id",
    "-expect-peer-cert-file",
    "-expect-peer-signature-algorithm",
    "-expect-selected-credential",
    "-expect-server-name",
    "-export-context",
    "-export-keying-material",
    "-export-label",
    "-host-name",
    "-key-file",
    "-key-shares",
    "-max-cert-list",
    "-max-send-fragment",
    "-port",
    "-read-size",
    "-resume-count",
    "-resumption-delay",
    "-select-alpn",
    "-shim-id",
    "-signing-prefs",
    "-trust-cert",
    "-verify-prefs",
];

/// These choose between ways of calling BoringSSL, or ask for what always holds with us.
const MOOT_SWITCHES: &[&str] = &[
    "-expect-extended-master-secret",
    "-expect-no-session-id",
    "-expect-not-resumable-across-names",
    "-expect-secure-renegotiation",
    "-expect-verify-result",
    "-implicit-handshake",
    "-no-legacy-server-connect",
    "-no-op-extra-handshake",
    "-no-tls1",
    "-no-tls11",
    "-no-tls12",
    "-peek-then-read",
    "-renegotiate-freely",
    "-reverify-on-resume",
    "-server-preference",
    "-use-custom-verify-callback",
    "-use-early-callback",
    "-use-old-client-cert-callback",
];

/// The same, with this value only.
const MOOT_WITH_VALUE: &[[&str; 2]] = &[
    ["-expect-early-data-reason", "disabled"],
    ["-expect-version", "772"],
    ["-max-version", "772"],
    ["-min-version", "769"],
    ["-min-version", "770"],
    ["-min-version", "771"],
    ["-min-version", "772"],
    ["-use-client-ca-list", "<EMPTY>"],
];

/// The library does not tell what these ask about. Their cases run for what they check besides.
const UNCHECKED_SWITCH: &str = "-expect-no-session";
const UNCHECKED_WITH_VALUE: &str = "-expect-advertised-alpn";

/// A client's tickets stay with its configuration, whose trust cannot change between connections.
const UNCHANGEABLE: &str = "-on-resume-verify-fail";

pub(super) struct Flags {
    given: Vec<Flag>,
    pub(super) unknown: Vec<String>,
    /// Whether the first connection is over.
    pub(super) resuming: bool,
}

struct Flag {
    name: String,
    value: String,
    /// `None` if it holds for every connection.
    resuming: Option<bool>,
}

impl Flags {
    pub(super) fn parse(arguments: &[String]) -> Self {
        let (mut given, mut unknown) = (Vec::new(), Vec::new());
        let is_server = arguments.iter().any(|flag| flag == "-server");
        let mut arguments = arguments.iter().map(String::as_str).peekable();
        while let Some(flag) = arguments.next() {
            let (name, resuming) =
                match (flag.strip_prefix("-on-initial"), flag.strip_prefix("-on-resume")) {
                    (Some(name), _) => (name, Some(false)),
                    (_, Some(name)) if is_server || flag != UNCHANGEABLE => (name, Some(true)),
                    _ => (flag, None),
                };
            let mut give = |value: &str| {
                given.push(Flag { name: name.into(), value: value.into(), resuming });
            };
            if SWITCHES.contains(&name) || MOOT_SWITCHES.contains(&name) || name == UNCHECKED_SWITCH
            {
                give("");
            } else if WITH_VALUE.contains(&name) || name == UNCHECKED_WITH_VALUE {
                give(arguments.next().unwrap_or_default());
            } else if arguments.next_if(|value| MOOT_WITH_VALUE.contains(&[name, value])).is_none()
            {
                unknown.push(name.into());
                arguments.next_if(|value| !value.starts_with('-') || value.parse::<i32>().is_ok());
            }
        }
        unknown
            .retain(|name| !given.iter().any(|flag| flag.name == "-ignore" && flag.value == *name));
        Self { given, unknown, resuming: false }
    }

    /// Each flag of this connection with its value, in the order given.
    pub(super) fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        let given = self.given.iter();
        let now = given.filter(|flag| flag.resuming.is_none_or(|when| when == self.resuming));
        now.map(|flag| (flag.name.as_str(), flag.value.as_str()))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.all().filter(|(other, _)| *other == name).last().map(|(_, value)| value)
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.numbers(name)?.pop())
    }

    pub(super) fn numbers<T: FromStr>(&self, name: &str) -> Result<Vec<T>> {
        let values = self.all().filter(|(other, _)| *other == name).map(|(_, value)| value);
        values
            .map(|value| value.parse().map_err(|_| anyhow!("{name} {value}: no number")))
            .collect()
    }
}
