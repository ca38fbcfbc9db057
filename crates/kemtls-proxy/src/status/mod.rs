//! What a listener can do under one reading of the files, for the health check and the metrics.

mod findings;

use std::time::SystemTime;

use kemtls::{Identity, Requirement, algorithms::Info, pki::Usage};

pub(crate) use self::findings::Findings;
use crate::load::Vetted;

/// What a service can do, for the health check and the metrics.
pub(crate) struct Status {
    pub(crate) pq_key_exchange: Coverage,
    /// This holds while every certificate is valid; [`Findings`] has it for a given moment.
    pq_authentication: Coverage,
    access: Access,
    vetted: Vetted,
    /// Why a listener that gets its own certificates serves no client yet.
    pub(crate) waits_because: Option<String>,
}

/// What a listener asks of its handshakes.
pub(crate) struct Access {
    /// The side that we take in them.
    pub(crate) side: Usage,
    /// The requirements of each site of a server, or the single set of a tunnel.
    pub(crate) requirements: Vec<Vec<Requirement>>,
    /// Some peers need no root: the clients of an open route, or a pinned server.
    pub(crate) has_unchecked_peers: bool,
}

/// A listener's health, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Ok,
    /// A list is from a CA that we have not seen, so it may be forged or another CA's.
    UncheckedCrl,
    /// A classical certificate has taken over from a post-quantum one.
    Degraded,
    BadCrl,
    StaleCrl,
    BadCertificate,
    NotYetValid,
    Expired,
    /// The listener has yet to get its certificates.
    NoCertificate,
}

/// How many of a listener's connections can have some property.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Coverage {
    All,
    Some,
    None,
}

impl Status {
    /// `groups` are those that were named; the default ones are of both kinds.
    pub(crate) fn new(
        groups: &[&Info],
        pq_authentication: Coverage,
        mut access: Access,
        vetted: Vetted,
    ) -> Self {
        // Many routes have few sets of requirements between them.
        let mut distinct = Vec::new();
        for set in access.requirements {
            distinct.extend((!distinct.contains(&set)).then_some(set));
        }
        access.requirements = distinct;
        let unless_required =
            |one, share| if access.always_requires(one) { Coverage::All } else { share };
        let groups = Coverage::of(groups.iter().map(|group| group.is_post_quantum()));
        Self {
            pq_key_exchange: unless_required(Requirement::PqKeyExchange, groups),
            pq_authentication: unless_required(Requirement::PqAuthentication, pq_authentication),
            access,
            vetted,
            waits_because: None,
        }
    }

    /// When the first of the certificates that we may show expires.
    pub(crate) fn first_expiry(&self) -> Option<SystemTime> {
        self.shown().map(Identity::not_after).min()
    }

    /// The least share of its lifetime that any of those has left.
    pub(crate) fn certificate_life_left(&self, now: SystemTime) -> Option<f64> {
        self.shown().map(|one| life_left(one.not_before(), one.not_after(), now)).reduce(f64::min)
    }

    /// The same for the lists that are the first to go stale under each set of roots.
    pub(crate) fn crl_life_left(&self, now: SystemTime) -> Option<f64> {
        let shares = self.vetted.trusts.iter().filter_map(|trust| {
            let end = trust.store.first_stale_crl(now)?;
            let list =
                trust.store.crls().into_iter().find(|list| list.next_update() == Some(end))?;
            Some(life_left(list.this_update(), end, now))
        });
        shares.reduce(f64::min)
    }

    fn shown(&self) -> impl Iterator<Item = &Identity> {
        let Access { requirements, .. } = &self.access;
        let ours = self.vetted.certificates.iter().map(|own| &own.identity);
        ours.filter(|one| requirements.iter().any(|set| self.access.shows(one, set)))
    }

    pub(crate) fn first_stale_crl(&self, now: SystemTime) -> Option<SystemTime> {
        self.vetted.trusts.iter().filter_map(|trust| trust.store.first_stale_crl(now)).min()
    }

    /// Warnings about CRLs whose signatures could not be checked yet.
    fn unchecked_crls(&self) -> impl Iterator<Item = String> {
        self.vetted.trusts.iter().flat_map(|trust| {
            trust.store.crls().into_iter().filter(|list| !list.is_issuer_known()).map(|list| {
                trust.about_lists(format_args!(
                    "the CRL of {} cannot be checked until a peer shows that CA; adding the CA's \
                     certificate to the file of the roots or of the list settles it",
                    list.issuer()
                ))
            })
        })
    }
}

impl Access {
    fn always_requires(&self, one: Requirement) -> bool {
        self.requirements.iter().all(|set| set.contains(&one))
    }

    /// Whether we may present this certificate under these requirements. A client always may,
    /// since its requirements are about the server's certificate.
    fn shows(&self, ours: &Identity, required: &[Requirement]) -> bool {
        self.side != Usage::Server || required.iter().all(|one| one.allows(ours))
    }
}

impl State {
    /// Whether some client could complete a handshake.
    pub(crate) fn is_serving(self) -> bool {
        self <= Self::Degraded
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::UncheckedCrl => "unchecked_crl",
            Self::Degraded => "degraded",
            Self::BadCrl => "bad_crl",
            Self::StaleCrl => "stale_crl",
            Self::BadCertificate => "bad_certificate",
            Self::NotYetValid => "not_yet_valid",
            Self::Expired => "expired",
            Self::NoCertificate => "no_certificate",
        }
    }
}

impl Coverage {
    /// Sums up whether each of several choices has the property. With no choices listed, the peer
    /// may pick either kind.
    pub(crate) fn of(facts: impl Iterator<Item = bool> + Clone) -> Self {
        match [true, false].map(|wanted| facts.clone().any(|fact| fact == wanted)) {
            [true, false] => Self::All,
            [false, true] => Self::None,
            _ => Self::Some,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Some => "some",
            Self::None => "none",
        }
    }
}

/// From 1 at `start` and before, to 0 at `end` and after.
fn life_left(start: SystemTime, end: SystemTime, now: SystemTime) -> f64 {
    let until_end = |time| end.duration_since(time).unwrap_or_default().as_secs_f64();
    (until_end(now) / until_end(start).max(1.0)).min(1.0)
}
