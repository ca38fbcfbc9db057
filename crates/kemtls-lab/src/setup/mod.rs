//! A set-up: the algorithms of a connection, and what each side knows of the other.

mod file;
mod flags;

use anyhow::{Result, bail, ensure};
use kemtls::{Negotiated, Protocol};
use kemtls_traits::{Algorithms, Family, Group, Info, KeyAlgorithm, SignatureAlgorithm, Status};
use serde::{Deserialize, Serialize};

pub(crate) use flags::{Flags, Switch, client_keys, or_default};

use crate::{
    failure::usage,
    samples::Conditions,
    status::{self, AlgorithmStatus},
    view::PDK,
};

pub(crate) const DEFAULT_GROUP: &str = "X25519MLKEM768";
pub(crate) const DEFAULT_KEY: &str = "MLKEM768-X25519";
pub(crate) const CLASSICAL_GROUP: &str = "X25519";
/// A lab server holds no more than this.
pub(crate) const MAX_SETUPS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Setup {
    pub(crate) name: String,
    pub(crate) group: &'static Group,
    /// Of the server's certificate, and of a client's unless `client_key` says otherwise.
    pub(crate) key: KeyAlgorithm,
    pub(crate) client_key: Option<KeyAlgorithm>,
    pub(crate) issuer: &'static SignatureAlgorithm,
    pub(crate) root: &'static SignatureAlgorithm,
    /// The client has the server's chain from an earlier connection.
    pub(crate) cached: bool,
    pub(crate) mutual: bool,
    pub(crate) savings: Savings,
}

/// The extensions that keep certificates off the wire. The first results had neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Savings {
    /// Each side has the issuer beforehand.
    pub(crate) known_issuers: bool,
    /// The server has the client's chain from an earlier connection.
    pub(crate) kept_certificate: bool,
}

/// A set-up as results store it, and as a lab server is asked for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) protocol: String,
    pub(crate) cached: bool,
    pub(crate) mutual: bool,
    #[serde(flatten)]
    pub(crate) savings: Savings,
    pub(crate) group: String,
    pub(crate) server_auth: String,
    /// The algorithm of the client's key, where that is not the server's.
    pub(crate) client_alg: Option<String>,
    /// The user's name for the server, where it is not ours.
    pub(crate) server: Option<String>,
    /// These two are empty where they are not known, as are the rest in the first results of `load`.
    #[serde(default)]
    pub(crate) issuer: String,
    #[serde(default)]
    pub(crate) root: String,
    /// That of its least settled algorithm.
    #[serde(default)]
    pub(crate) status: String,
    /// Each of its algorithms. The first results had none.
    #[serde(default)]
    algorithms: Vec<AlgorithmStatus>,
    /// Whether one of them has neither a standard's numbers nor a draft's.
    #[serde(default)]
    pub(crate) experimental: bool,
    #[serde(default)]
    pub(crate) classical: bool,
}

impl Setup {
    /// With no cache and no client certificate, under a CA that suits the key.
    pub(crate) fn new(
        table: &Algorithms,
        group: &'static Group,
        key: KeyAlgorithm,
    ) -> Result<Self> {
        let ca = match key {
            KeyAlgorithm::Signature(row) => row,
            KeyAlgorithm::Kem(row) => authority(table, row.info.family, row.info.level)?,
        };
        let name = format!("{group} + {key}");
        Ok(Self {
            name,
            group,
            key,
            client_key: None,
            issuer: ca,
            root: ca,
            cached: false,
            mutual: false,
            savings: Savings::default(),
        })
    }

    /// Gives a client that has a certificate the first of `keys` that its handshake can use, and
    /// adds that to the name. Both sides must have KEM keys, or both signing keys.
    pub(crate) fn with_client(mut self, keys: &[KeyAlgorithm]) -> Self {
        let is_kem = |key: &KeyAlgorithm| matches!(key, KeyAlgorithm::Kem(_));
        let fitting = keys.iter().copied().find(|key| is_kem(key) == is_kem(&self.key));
        self.client_key = fitting.filter(|key| self.mutual && *key != self.key);
        self.name.extend(self.client_key.map(|key| format!(", client {key}")));
        self
    }

    /// Turns on those of `wanted` that its handshake has a use for, and adds them to its name.
    pub(crate) fn saving(mut self, wanted: Savings) -> Self {
        let is_pdk = self.protocol() == Protocol::KemtlsPdk;
        self.savings = Savings {
            known_issuers: wanted.known_issuers && !is_pdk && (self.mutual || !self.cached),
            kept_certificate: wanted.kept_certificate && is_pdk && self.mutual,
        };
        self.name.extend(self.savings.known_issuers.then_some(", known issuer"));
        self.name.extend(self.savings.kept_certificate.then_some(", kept"));
        self
    }

    /// Today's TLS, which every table has beside the rest.
    pub(crate) fn classical(table: &Algorithms) -> Result<Self> {
        let setup =
            Self::new(table, table.group(CLASSICAL_GROUP)?, table.key_algorithm("ECDSA-P256")?)?;
        Ok(Self { name: "classical".into(), ..setup })
    }

    pub(crate) fn protocol(&self) -> Protocol {
        match (self.key, self.cached) {
            (KeyAlgorithm::Signature(_), _) => Protocol::Tls13,
            (KeyAlgorithm::Kem(_), false) => Protocol::Kemtls,
            (KeyAlgorithm::Kem(_), true) => Protocol::KemtlsPdk,
        }
    }

    pub(crate) fn algorithms(&self) -> [&'static Info; 5] {
        let client = self.client_key.unwrap_or(self.key).info();
        [&self.group.info, self.key.info(), &self.issuer.info, &self.root.info, client]
    }

    pub(crate) fn is_classical(&self) -> bool {
        !self.algorithms().iter().any(|info| info.is_post_quantum())
    }

    pub(crate) fn describe(&self) -> Description {
        let algorithms = status::distinct(self.algorithms().map(AlgorithmStatus::of));
        let is_agreed = |info: &Info| matches!(info.status, Status::Standard | Status::Draft);
        Description {
            name: self.name.clone(),
            protocol: self.protocol().to_string(),
            cached: self.cached,
            mutual: self.mutual,
            savings: self.savings,
            group: self.group.to_string(),
            server_auth: self.key.to_string(),
            client_alg: self.client_key.map(|key| key.to_string()),
            server: None,
            issuer: self.issuer.to_string(),
            root: self.root.to_string(),
            status: status::least_settled(&algorithms).into(),
            algorithms,
            experimental: !self.algorithms().into_iter().all(is_agreed),
            classical: self.is_classical(),
        }
    }

    pub(crate) fn expectation(&self) -> Expectation {
        Expectation {
            group: self.group,
            key: Some(self.key),
            client_key: self.client_key,
            savings: self.savings,
            cached: self.cached,
            mutual: self.mutual,
        }
    }
}

impl Description {
    /// Of a server whose CA is not known.
    pub(crate) fn found(asked: &Expectation, key: KeyAlgorithm, protocol: Protocol) -> Self {
        let infos = [&asked.group.info, key.info()];
        let algorithms = status::distinct(infos.map(AlgorithmStatus::of));
        Self {
            name: format!("{} + {key}", asked.group),
            protocol: protocol.to_string(),
            cached: asked.cached,
            mutual: asked.mutual,
            group: asked.group.to_string(),
            server_auth: key.to_string(),
            status: status::least_settled(&algorithms).into(),
            algorithms,
            classical: !infos.iter().any(|info| info.is_post_quantum()),
            ..Self::default()
        }
    }

    pub(crate) fn resolve(&self, table: &Algorithms) -> Result<Setup> {
        Ok(Setup {
            name: self.name.clone(),
            group: table.group(&self.group)?,
            key: table.key_algorithm(&self.server_auth)?,
            client_key: self
                .client_alg
                .as_ref()
                .map(|name| table.key_algorithm(name))
                .transpose()?,
            issuer: table.signature(&self.issuer)?,
            root: table.signature(&self.root)?,
            savings: self.savings,
            cached: self.cached,
            mutual: self.mutual,
        })
    }

    pub(crate) fn about(&self) -> Vec<AlgorithmStatus> {
        match self.algorithms.is_empty() && !self.status.is_empty() {
            true => vec![AlgorithmStatus::new(&self.name, &self.status, None)],
            false => self.algorithms.clone(),
        }
    }

    /// Without a word of the client's certificate.
    pub(crate) fn handshake(&self) -> String {
        mode(&self.protocol, self.cached, false)
    }

    pub(crate) fn mode(&self) -> String {
        mode(&self.protocol, self.cached, self.mutual)
    }

    pub(crate) fn title(&self) -> String {
        format!("{} ({})", self.name, self.mode())
    }

    /// For a sentence or a legend: the title, but without the group if that is the default one.
    pub(crate) fn brief(&self) -> String {
        match self.name.strip_prefix(DEFAULT_GROUP).and_then(|rest| rest.strip_prefix(" + ")) {
            Some(key) => format!("{key} ({})", self.mode()),
            None => self.title(),
        }
    }

    /// The same, with another stack as its server.
    pub(crate) fn on(self, server: &str) -> Self {
        Self { name: format!("{}, {server}", self.name), server: Some(server.into()), ..self }
    }

    /// What it is under these conditions, for [`crate::view::Table::identify`].
    pub(crate) fn identity(&self, conditions: Conditions) -> Vec<String> {
        let Self { group, server_auth, client_alg, savings, server, issuer, root, .. } = self;
        let handshake = format!("{group} {server_auth} {client_alg:?} {} {savings:?}", self.mode());
        let around = format!("{server:?} {issuer} {root}");
        let conditions = format!("{conditions:?}");
        [[&*around, &*conditions], ["", &conditions], [&around, ""], ["", ""]]
            .map(|[around, conditions]| format!("{handshake} {around} {conditions}"))
            .into()
    }
}

/// The note that explains PDK, if one of these uses it.
pub(crate) fn note<'a>(mut setups: impl Iterator<Item = &'a Description>) -> Option<&'static str> {
    setups.any(|setup| setup.protocol != "tls13").then_some(PDK)
}

/// The series of a chart.
pub(crate) const HANDSHAKES: &[&str] = &["TLS", "KEMTLS", "PDK", "TLS, cached"];

/// A handshake, as tables and legends call it. With the name, it tells one row from another.
pub(crate) fn mode(protocol: &str, cached: bool, mutual: bool) -> String {
    let handshake = match (protocol, cached) {
        ("tls13", false) => "TLS",
        ("tls13", true) => "TLS, cached",
        (_, false) => "KEMTLS",
        (_, true) => "PDK",
    };
    format!("{handshake}{}", if mutual { ", mutual" } else { "" })
}

/// The two groups of a chart.
pub(crate) fn who_authenticates(mutual: bool) -> String {
    if mutual { "Both sides authenticate" } else { "The server authenticates" }.into()
}

/// What a handshake must have used, or its figures are those of something else.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Expectation {
    pub(crate) group: &'static Group,
    /// `None` takes any.
    pub(crate) key: Option<KeyAlgorithm>,
    pub(crate) client_key: Option<KeyAlgorithm>,
    pub(crate) cached: bool,
    pub(crate) mutual: bool,
    pub(crate) savings: Savings,
}

impl Expectation {
    pub(crate) fn check(&self, agreed: &Negotiated) -> Result<()> {
        let (group, key) = (agreed.group, agreed.server_auth.algorithm);
        ensure!(group == self.group, "the key exchange was {group}, not {}", self.group);
        if let Some(asked) = self.key.filter(|asked| *asked != key) {
            bail!("the server's key was {key}, not {asked}");
        }
        ensure!(!agreed.hello_retry, "the server asked for a second ClientHello");
        let used_cache = agreed.cached_certificate || agreed.protocol == Protocol::KemtlsPdk;
        ensure!(used_cache == self.cached, "the server sent its chain, though the client had it");
        let showed_certificate = agreed.client_auth.is_some();
        ensure!(showed_certificate == self.mutual, "the server did not take a client certificate");
        let shown = agreed.client_auth.map(|client| client.algorithm);
        if let Some((asked, shown)) = self.client_key.zip(shown) {
            ensure!(asked == shown, "the client's key was {shown}, not {asked}");
        }
        let Savings { known_issuers, kept_certificate } = self.savings;
        ensure!(
            agreed.issuers_omitted || !known_issuers,
            "an issuer was sent, though its receiver had it"
        );
        ensure!(
            agreed.kept_certificate || !kept_certificate,
            "the server did not keep the client's certificate"
        );
        Ok(())
    }
}

/// The table's first signature of this family at this level, outside the archive. Levels 1 and 2
/// count as one.
pub(crate) fn authority(
    table: &Algorithms,
    family: Family,
    level: u8,
) -> Result<&'static SignatureAlgorithm> {
    let rows = table.signatures.iter().copied().filter(|row| !kemtls_archive::contains(&row.info));
    let unfit = |row: &&SignatureAlgorithm| {
        (
            row.info.level < level,
            row.info.family != family,
            row.info.level > level.saturating_add(1),
        )
    };
    rows.min_by_key(unfit).ok_or_else(|| usage("the table has no signature to make a CA with"))
}

#[cfg(test)]
mod tests {
    use kemtls::ALGORITHMS;

    use super::*;

    #[test]
    fn a_kem_gets_a_ca_of_its_own_family_and_level() {
        let expected = [
            ("X25519", "ECDSA-P256"),
            ("ML-KEM-512", "ML-DSA-44"),
            ("ML-KEM-768", "ML-DSA-65"),
            ("P256-HQC-1", "MLDSA44-ECDSA-P256"),
            (DEFAULT_KEY, "MLDSA65-ECDSA-P256"),
            ("P521-BIKE-L5", "MLDSA87-ECDSA-P384"),
        ];
        for (key, ca) in expected {
            let key = ALGORITHMS.key_algorithm(key).unwrap();
            let setup = Setup::new(&ALGORITHMS, ALGORITHMS.groups[0], key).unwrap();
            assert_eq!([setup.root.info.name, setup.issuer.info.name], [ca; 2]);
        }
    }
}
