//! The input's form. Any bytes are a script.

use kemtls_traits::TAG_LEN;

use crate::crypto::epoch;

pub(crate) const ALERT: u8 = 21;
pub(crate) const HANDSHAKE: u8 = 22;
pub(crate) const DATA: u8 = 23;

/// Three bytes of set-up, then steps: an action, a byte for it, two of length, and that many more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    pub setup: u32,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    /// Up to `epoch::APPLICATION`, the peer sends a record under that key.
    pub(crate) action: u8,
    /// A record's content type.
    pub(crate) detail: u8,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) mod action {
    /// The peer sends these bytes as they are.
    pub(crate) const RAW: u8 = 6;
    /// The peer sends its last record `detail` times more.
    pub(crate) const REPEAT: u8 = 7;
    /// The peer sends a protected record of zeros, `detail` times 65.
    pub(crate) const ZEROS: u8 = 8;
    pub(crate) const SEND: u8 = 9;
    pub(crate) const UPDATE_KEYS: u8 = 10;
    pub(crate) const CLOSE: u8 = 11;
    pub(crate) const ABORT: u8 = 12;
    pub(crate) const COUNT: u8 = 13;
}

impl Script {
    pub fn read(bytes: &[u8]) -> Self {
        let (&[a, b, c], mut rest) = bytes.split_first_chunk().unwrap_or((&[0; 3], &[]));
        let mut steps = Vec::new();
        while let Some((&[action, detail, high, low], after)) = rest.split_first_chunk() {
            let len = usize::from(u16::from_be_bytes([high, low])).min(after.len());
            steps.push(Step { action: action % action::COUNT, detail, bytes: after[..len].into() });
            rest = &after[len..];
        }
        Self { setup: u32::from_le_bytes([a, b, c, 0]), steps }
    }

    /// From whole records. Those under another suite than [`SUITES`](crate::SUITES) stay as they are.
    pub fn from_wire(setup: u32, wire: &[u8]) -> Self {
        let step = |record: &[u8]| match record[0] {
            DATA if !record.ends_with(&[0; TAG_LEN - 1]) => {
                Step { action: epoch::PLAIN, detail: DATA, bytes: record[5..].into() }
            }
            _ => Step::from_record(record),
        };
        Self { setup, steps: records(wire).map(step).collect() }
    }

    /// What the peer sends, without the program's steps.
    pub fn wire(&self) -> Vec<u8> {
        let sent = self.steps.iter().map(|step| match step.action {
            ..action::RAW => step.to_record(),
            action::RAW => step.bytes.clone(),
            _ => Vec::new(),
        });
        sent.collect::<Vec<_>>().concat()
    }

    pub fn write(&self) -> Vec<u8> {
        let mut bytes = self.setup.to_le_bytes()[..3].to_vec();
        for step in &self.steps {
            bytes.extend([step.action, step.detail]);
            bytes.extend((step.bytes.len() as u16).to_be_bytes());
            bytes.extend(&step.bytes);
        }
        bytes
    }
}

impl Step {
    /// Reads a whole record, as the engine writes it.
    pub(crate) fn from_record(record: &[u8]) -> Self {
        let body = &record[5..];
        match body.len().checked_sub(TAG_LEN + 1).filter(|_| record[0] == DATA) {
            Some(len) => {
                Self { action: body[len + 1], detail: body[len], bytes: body[..len].into() }
            }
            None => Self { action: epoch::PLAIN, detail: record[0], bytes: body.into() },
        }
    }

    pub(crate) fn to_record(&self) -> Vec<u8> {
        let mut record = [&[self.detail, 3, 3, 0, 0], &self.bytes[..]].concat();
        if self.action != epoch::PLAIN {
            record[0] = DATA;
            record.extend([self.detail, self.action]);
            record.extend([0; TAG_LEN - 1]);
        }
        let len = (record.len() - 5) as u16;
        record[3..5].copy_from_slice(&len.to_be_bytes());
        record
    }
}

/// Cuts what the engine wrote into records, each of which must be whole.
pub(crate) fn records(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        bytes.first()?;
        bytes.split_off(..5 + usize::from(u16::from_be_bytes([bytes[3], bytes[4]])))
    })
}
