//! Which of two set-ups is faster, and whether that hangs on a few bytes.

use super::{HEADERS, Row, difference, view::Moment};
use crate::view::number;

/// MTUs from 1280 to 1500 are all common, so a verdict that turns within this many bytes below the
/// link's is one on that link alone.
const NEARBY_MTU: usize = 220;
const USUAL_MTU: usize = 1500;
/// Above the usual MTU, only so many bytes count as near. A shorter name would save as much.
const SLIGHTLY_MORE: usize = 30;

/// Two rows of one link, by their medians.
#[derive(Clone, Copy)]
pub(crate) struct Contest<'a> {
    pub(crate) ahead: &'a Row,
    pub(crate) behind: &'a Row,
    moment: Moment,
}

impl<'a> Contest<'a> {
    pub(crate) fn new(a: &'a Row, b: &'a Row, moment: Moment) -> Self {
        let (ahead, behind) =
            if moment.of(a).0.median <= moment.of(b).0.median { (a, b) } else { (b, a) };
        Self { ahead, behind, moment }
    }

    /// The fastest of the set-ups that are alike in what each side knows, against the fastest with
    /// another protocol. Without two such, it takes in more of the rows.
    pub(crate) fn among(rows: &[&'a Row], moment: Moment) -> Option<Self> {
        let is_ours = |row: &&Row| !row.setup.classical && row.setup.server.is_none();
        let ours: Vec<&Row> = rows.iter().copied().filter(is_ours).collect();
        let knowledge = |row: &Row| (row.setup.cached, row.setup.mutual);
        let first = ours.first().map(|row| knowledge(row));
        let alike = ours.iter().copied().filter(|row| Some(knowledge(row)) == first).collect();
        let mut field = [alike, ours, rows.to_vec()].into_iter().find(|field| field.len() > 1)?;
        field.sort_by(|a, b| moment.of(a).0.median.total_cmp(&moment.of(b).0.median));
        let (fastest, rest) = field.split_first()?;
        let rival = rest.iter().find(|row| row.setup.protocol != fastest.setup.protocol);
        Some(Self::new(fastest, rival.or(rest.first())?, moment))
    }

    pub(crate) fn lead_ms(&self) -> f64 {
        self.moment.of(self.behind).0.median - self.moment.of(self.ahead).0.median
    }

    /// Whether the medians' intervals are apart, or the sign test over the rounds agrees with them.
    pub(crate) fn is_clear(&self) -> bool {
        let Self { ahead, behind, moment } = *self;
        let paired = difference(moment.samples(ahead), moment.samples(behind));
        moment.of(ahead).0.is_clearly_below(moment.of(behind).0)
            || paired.is_some_and(|paired| paired.significant && paired.low > 0.0)
    }

    /// Such as "A leads B by 49 ms: 51 against 100 ms at the median, and 52 against 101 at p95".
    pub(crate) fn words(&self) -> String {
        let (ahead, behind) = (self.moment.of(self.ahead).0, self.moment.of(self.behind).0);
        let (first, second) = (self.ahead.setup.brief(), self.behind.setup.brief());
        let verdict = match self.is_clear() {
            true => format!("{first} leads {second} by {} ms", number(self.lead_ms())),
            false => format!("{first} has no clear lead over {second}"),
        };
        let against = |(a, b)| format!("{} against {} ms", number(a), number(b));
        let tail = ahead.p95.zip(behind.p95).map(|both| format!(", and {} at p95", against(both)));
        let medians = against((ahead.median, behind.median));
        format!("{verdict}: {medians} at the median{}", tail.unwrap_or_default())
    }

    /// The nearest change of the MTU that would change the round trips between the two.
    pub(crate) fn turning_point(&self) -> Option<TurningPoint<'a>> {
        let segment = self.ahead.segment_size as usize;
        let trips = |row: &Row, segment| self.moment.round_trips(&row.with_segments_of(segment));
        let gap = |segment| {
            i64::from(trips(self.behind, segment)) - i64::from(trips(self.ahead, segment))
        };
        let nearby =
            (1..=NEARBY_MTU).flat_map(|step| [segment.saturating_sub(step), segment + step]);
        let most = (USUAL_MTU - HEADERS).max(segment + SLIGHTLY_MORE);
        // A change that only widens a clear lead turns nothing.
        let (now, is_clear) = (gap(segment), self.is_clear());
        let turns = |then: i64| then < now || then > now && !is_clear;
        let turning = nearby.filter(|other| *other <= most).find(|&other| turns(gap(other)))?;
        let row = [self.ahead, self.behind]
            .into_iter()
            .find(|row| trips(row, turning) != trips(row, segment))?;
        let pairs = row.flights.iter().zip(row.with_segments_of(turning).flights).zip(1..);
        let mut changed =
            pairs.filter(|((now, then), _)| now.extra_round_trips != then.extra_round_trips);
        let ((flight, _), number) = changed.next()?;
        let fits = turning < segment;
        let bytes = if fits { flight.spare_bytes } else { flight.excess_bytes? };
        Some(TurningPoint { row, flight: number, fits, bytes, mtu: turning + HEADERS })
    }
}

pub(crate) struct TurningPoint<'a> {
    row: &'a Row,
    flight: u32,
    /// Whether the flight just fits TCP's window, or else just passes it.
    fits: bool,
    pub(crate) bytes: usize,
    pub(crate) mtu: usize,
}

impl TurningPoint<'_> {
    pub(crate) fn sentence(&self) -> String {
        let Self { row, flight, fits, bytes, mtu } = *self;
        let (how, way, trips) =
            if fits { ("fits", "less", "more") } else { ("passes", "more", "less") };
        format!(
            "That hangs on {} bytes, by which flight {flight} of {} {how} TCP's window: at an MTU of \
             {mtu} or {way} it takes a round trip {trips}.",
            number(bytes as f64),
            row.setup.brief(),
        )
    }
}
