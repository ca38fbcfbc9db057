//! Which set-ups are worth the time that measuring on a slow link takes.

use anyhow::{Context, Result};
use kemtls_traits::{Algorithms, Family, Group, Info, KeyAlgorithm, SignatureAlgorithm, Status};
use serde::{Deserialize, Serialize};

use super::Needs;
use crate::{
    failure::usage,
    handshakes::{
        self, HEADERS, RoundTrips, Row, Side,
        path::{Path, Route},
        view::Moment,
    },
    interrupt,
    link::Shape,
    progress::Progress,
    setup::{self, DEFAULT_GROUP, DEFAULT_KEY, Description, Savings, Setup},
    stats::Summary,
};

const ROUNDS: usize = 3;
/// So many groups go on, and so many keys of each kind.
const BEST: usize = 2;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Screened {
    #[serde(flatten)]
    pub(super) setup: Description,
    pub(super) bytes: usize,
    pub(super) cpu: Summary,
    pub(super) estimated_ms: f64,
}

/// The algorithms that meet the needs.
pub(super) struct Candidates {
    needs: Needs,
    groups: Vec<&'static Group>,
    keys: Vec<KeyAlgorithm>,
    /// The first of each, with which the others are tried.
    usual: (&'static Group, KeyAlgorithm),
    ca: &'static SignatureAlgorithm,
}

impl Candidates {
    pub(super) fn new(needs: Needs, table: &Algorithms) -> Result<Self> {
        let is_fit = |info: &Info| {
            // A higher level is larger and slower, but the defaults are better supported.
            let is_near =
                info.level <= needs.level + 1 || [DEFAULT_GROUP, DEFAULT_KEY].contains(&info.name);
            let is_allowed =
                info.family == Family::Hybrid || needs.allow_pure && info.is_post_quantum();
            // Falcon is a candidate, but the archive's code is not fit for use.
            let is_sound = !matches!(info.status, Status::Withdrawn | Status::Broken)
                && !kemtls_archive::contains(info);
            info.level >= needs.level && is_near && is_allowed && is_sound
        };
        let groups: Vec<_> = table.groups.iter().copied().filter(|row| is_fit(&row.info)).collect();
        let keys: Vec<_> = table.key_algorithms().filter(|row| is_fit(row.info())).collect();
        let family = if needs.allow_pure { Family::PostQuantum } else { Family::Hybrid };
        let ca = setup::authority(table, family, needs.level)?;
        match groups.first().zip(keys.first()).filter(|_| ca.info.level >= needs.level) {
            Some((&group, &key)) => Ok(Self { needs, usual: (group, key), groups, keys, ca }),
            None => Err(usage(format!("the table has no set-up at level {}", needs.level))),
        }
    }

    /// What was screened, best first, and the finalists, a classical one among them.
    pub(super) fn screen(
        &self,
        path: &Path,
        table: &Algorithms,
    ) -> Result<(Vec<Screened>, Vec<Setup>)> {
        let classical = self.fit(Setup::classical(table)?);
        let (usual_group, usual_key) = self.usual;
        let pairs = self.groups.iter().map(|&group| (group, usual_key));
        let pairs = pairs.chain(self.keys.iter().skip(1).map(|&key| (usual_group, key)));
        let mut setups = vec![classical.clone()];
        for (group, key) in pairs {
            setups.push(self.setup(table, group, key)?);
        }
        let mut screened = self.measure(path, &setups, table)?;
        screened.sort_by(|(_, a), (_, b)| a.estimated_ms.total_cmp(&b.estimated_ms));

        let order = || screened.iter().map(|(setup, _)| setup);
        let best_keys = |is_kem| {
            let keys = order().filter(|setup| setup.group == usual_group).map(|setup| setup.key);
            keys.filter(move |key| matches!(key, KeyAlgorithm::Kem(_)) == is_kem).take(BEST)
        };
        let mut finalists = vec![classical, self.setup(table, usual_group, usual_key)?];
        for Setup { group, .. } in order().filter(|setup| setup.key == usual_key).take(BEST) {
            for key in best_keys(true).chain(best_keys(false)) {
                let setup = self.setup(table, group, key)?;
                finalists.extend((!finalists.contains(&setup)).then_some(setup));
            }
        }
        Ok((screened.into_iter().map(|(_, screened)| screened).collect(), finalists))
    }

    fn measure(
        &self,
        path: &Path,
        setups: &[Setup],
        table: &Algorithms,
    ) -> Result<Vec<(Setup, Screened)>> {
        let clients = handshakes::prepare(path, setups, table)?;
        let progress = Progress::new("screening", (ROUNDS + 1) * clients.len());
        let mut rounds: Vec<_> = clients.iter().map(|client| (client, Vec::new())).collect();
        // The first round warms up.
        for round in 0..=ROUNDS {
            for (client, samples) in rounds.iter_mut().take_while(|_| !interrupt::requested()) {
                progress.step(&client.setup.name);
                let sample =
                    client.measure(Route::Direct).with_context(|| client.describe().title())?;
                samples.extend((round > 0).then_some(Some(sample)));
            }
        }
        let screened = rounds.iter().filter_map(|(client, samples)| {
            let row = Row::new(client, samples)?;
            let estimated_ms = estimate(&row, path.shape.as_ref(), self.needs.by);
            let screened =
                Screened { bytes: row.bytes(), cpu: row.cpu, setup: row.setup, estimated_ms };
            Some((client.setup.clone(), screened))
        });
        Ok(screened.collect())
    }

    fn setup(&self, table: &Algorithms, group: &'static Group, key: KeyAlgorithm) -> Result<Setup> {
        let setup = Setup { issuer: self.ca, root: self.ca, ..Setup::new(table, group, key)? };
        // The commands use both. The classical row stands for other stacks, which have neither.
        Ok(self.fit(setup).saving(Savings { known_issuers: true, kept_certificate: true }))
    }

    fn fit(&self, setup: Setup) -> Setup {
        Setup { cached: self.needs.known_server, mutual: self.needs.client_auth, ..setup }
    }
}

/// The time that was measured around the link, and what the link adds for these bytes.
fn estimate(row: &Row, link: Option<&Shape>, by: Moment) -> f64 {
    let rtt_ms = link.map_or(row.rtt_ms, |link| link.rtt_ms);
    let measured = by.of(row).0.min + row.ms_waiting_for_hello(rtt_ms);
    let Some(link) = link else { return measured };
    let sizes: Vec<_> = row.flights.iter().map(|flight| (flight.from, flight.bytes)).collect();
    let needed = RoundTrips::new(&sizes, link.mtu as usize - HEADERS, [link.initcwnd; 2]);
    let round_trips = by.round_trips(&needed);
    let sending = needed.flights.iter().filter_map(|flight| {
        let rate = match flight.from {
            Side::Client => link.uplink_bits_per_second,
            Side::Server => link.bits_per_second,
        };
        Some((flight.bytes + flight.packets * HEADERS) as f64 * 8000.0 / rate?)
    });
    measured + f64::from(round_trips) * link.rtt_ms + sending.sum::<f64>()
}
