//! Whether a client could complete a handshake at a given moment. `--check`, `/health` and the
//! log's warnings all come from here, so they cannot disagree.

use std::{
    collections::{BTreeMap, HashSet},
    time::SystemTime,
};

use kemtls::{
    Requirement,
    pki::{NamePattern, Usage, VerifyError},
};

use super::{Coverage, State, Status};
use crate::load::{OwnCertificate, Trust};

/// A listener's health at one moment.
pub(crate) struct Findings {
    pub(crate) state: State,
    pub(crate) pq_authentication: Coverage,
    /// Which peers are refused because their issuer's lists are out of date.
    pub(crate) stale_crl: Coverage,
    /// Each problem, and whether it makes `--check` fail by shutting out a name, a route or a CA.
    pub(crate) problems: BTreeMap<String, bool>,
}

/// Certificates that can be shown in the place of one that peers refuse.
struct Substitutes<'a> {
    are_none: bool,
    /// `None` for a client's, which are not chosen by name.
    names: Option<HashSet<&'a str>>,
}

impl Status {
    pub(crate) fn at(&self, now: SystemTime) -> Findings {
        let mut findings = Findings {
            state: State::Ok,
            pq_authentication: self.pq_authentication,
            stale_crl: Coverage::None,
            problems: BTreeMap::new(),
        };
        let states = self.access.requirements.iter();
        let states = states.map(|required| self.judge_certificates(required, now, &mut findings));
        // While any site works, the listener's state is the worst among the working sites.
        let state = states.max_by_key(|&state| (state.is_serving(), state)).unwrap_or(State::Ok);
        findings.state = state.max(self.judge_trust(now, &mut findings));
        let unchecked = self.unchecked_crls().map(|problem| (State::UncheckedCrl, problem));
        let waiting = self.waits_because.clone().map(|problem| (State::NoCertificate, problem));
        for (state, problem) in unchecked.chain(waiting) {
            findings.state = findings.state.max(state);
            findings.add(problem, false);
        }

        let mut post_quantum = self.vetted.certificates.iter().filter(is_post_quantum);
        if state == State::Degraded
            && self.access.side == Usage::Server
            && post_quantum.all(|own| own.fault(now).is_some())
        {
            findings.pq_authentication = Coverage::None;
        }
        findings
    }

    fn judge_certificates(
        &self,
        required: &[Requirement],
        now: SystemTime,
        findings: &mut Findings,
    ) -> State {
        let (mut usable, mut faulty) = (Vec::new(), Vec::new());
        let ours = self.vetted.certificates.iter();
        for own in ours.filter(|own| self.access.shows(&own.identity, required)) {
            match own.fault(now) {
                Some((state, problem)) => faulty.push((own, state, problem)),
                None => usable.push(own),
            }
        }
        let Some(gravest) = faulty.iter().map(|(_, state, _)| *state).max() else {
            return State::Ok;
        };
        let mut state = if usable.is_empty() { gravest } else { State::Ok };
        let post_quantum: Vec<_> = usable.iter().copied().filter(is_post_quantum).collect();
        let [any, post_quantum] =
            [usable, post_quantum].map(|it| Substitutes::new(&it, self.access.side));
        for (own, fault, problem) in faulty {
            let is_replaced = any.replace(own);
            let was_the_last = post_quantum.are_none || is_replaced && !post_quantum.replace(own);
            if is_post_quantum(&own) && was_the_last && !any.are_none {
                state = State::Degraded;
                let loss =
                    format!("degraded: only a classical certificate is left, since {problem}");
                findings.add(loss, false);
            }
            // A server skips an expired certificate, but would still present one with a flaw.
            findings.add(problem, !is_replaced || fault == State::BadCertificate);
        }
        state
    }

    fn judge_trust(&self, now: SystemTime, findings: &mut Findings) -> State {
        let peers = if self.access.side == Usage::Server { Usage::Client } else { Usage::Server };
        let needs_post_quantum = self.access.always_requires(Requirement::PqAuthentication);
        let (mut is_open, mut gravest) = (self.access.has_unchecked_peers, State::Ok);
        let mut stale: Vec<_> = is_open.then_some(false).into_iter().collect();
        for trust in &self.vetted.trusts {
            let verdicts = trust.store.issuer_verdicts(peers, now);
            let is_shut = verdicts.iter().all(Result::is_err);
            if needs_post_quantum && !trust.has_post_quantum_root {
                let problem = "pq-auth is required, and every trusted root has a classical key";
                findings.add(problem.into(), true);
                gravest = gravest.max(State::BadCertificate);
            } else {
                is_open |= !is_shut;
            }
            stale.extend(verdicts.iter().map(|it| matches!(it, Err(VerifyError::StaleCrl { .. }))));
            for refusal in verdicts.into_iter().filter_map(Result::err) {
                let (state, problem) = describe(&refusal, trust);
                gravest = gravest.max(state);
                let is_out_of_date =
                    matches!(refusal, VerifyError::StaleCrl { .. } | VerifyError::FutureCrl { .. });
                // If another issuer works, one without a CRL may be retired, or issue only for us.
                if is_shut || is_out_of_date {
                    findings.add(problem, true);
                }
            }
        }
        findings.stale_crl = Coverage::of(stale.into_iter());
        if is_open { State::Ok } else { gravest }
    }
}

impl Findings {
    fn add(&mut self, problem: String, is_fatal: bool) {
        *self.problems.entry(problem).or_default() |= is_fatal;
    }
}

fn is_post_quantum(own: &&OwnCertificate) -> bool {
    own.identity.is_post_quantum()
}

fn describe(refusal: &VerifyError, trust: &Trust) -> (State, String) {
    let no_peer = format!("no peer can be trusted: {refusal}");
    match refusal {
        VerifyError::StaleCrl { issuer, next_update, .. } => {
            (State::StaleCrl, trust.stale_list(issuer, *next_update))
        }
        VerifyError::NoCrl { issuer, .. } => {
            let problem = format!(
                "no CRL is from {issuer}, nor from another CA that is known to issue peers' \
                 certificates under the roots\n  \
                 if a list is from such a CA, add that CA's certificate to the list's file"
            );
            (State::BadCrl, trust.about_lists(problem))
        }
        VerifyError::FutureCrl { .. } | VerifyError::BadCrl { .. } => {
            (State::BadCrl, trust.about_lists(refusal))
        }
        VerifyError::Expired { .. } => (State::Expired, no_peer),
        VerifyError::NotYetValid { .. } => (State::NotYetValid, no_peer),
        _ => (State::BadCertificate, no_peer),
    }
}

impl<'a> Substitutes<'a> {
    fn new(usable: &[&'a OwnCertificate], side: Usage) -> Self {
        let names = usable.iter().flat_map(|own| own.identity.names()).map(String::as_str);
        Self {
            are_none: usable.is_empty(),
            names: (side == Usage::Server).then(|| names.collect()),
        }
    }

    /// Whether one of them has a name of `own`.
    fn replace(&self, own: &OwnCertificate) -> bool {
        let Some(names) = &self.names else { return !self.are_none };
        own.identity.names().iter().any(|name| {
            let wildcard = NamePattern::wildcard_for(name);
            names.contains(name.as_str()) || wildcard.is_some_and(|it| names.contains(&*it))
        })
    }
}
