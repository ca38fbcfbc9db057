//! Single measurements, as `samples` in the results and `samples.csv` hold them.

use serde::{Deserialize, Serialize};

pub(crate) const KEY: &str = "samples";

/// All the values of one quantity of one candidate. What does not apply to it is empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Series {
    /// The key in the results that has its summary.
    pub(crate) experiment: String,
    pub(crate) name: String,
    /// What tells it from others of its name, such as "PDK" or "group".
    pub(crate) kind: String,
    #[serde(flatten)]
    pub(crate) conditions: Conditions,
    pub(crate) quantity: String,
    pub(crate) unit: String,
    /// In the order of measurement; null for a failure.
    pub(crate) values: Vec<Option<f64>>,
}

/// What a sweep may vary.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conditions {
    pub(crate) rtt_ms: Option<f64>,
    /// As a share, so 0.05 for 5%.
    pub(crate) loss: Option<f64>,
    pub(crate) bits_per_second: Option<f64>,
    pub(crate) mtu: Option<u32>,
    pub(crate) initcwnd: Option<u32>,
    pub(crate) offered_rate: Option<u32>,
}

impl Series {
    pub(crate) fn new(experiment: &str, name: &str, kind: &str) -> Self {
        Self {
            experiment: experiment.into(),
            name: name.into(),
            kind: kind.into(),
            ..Self::default()
        }
    }

    /// A series of the same candidate. Its values are rounded to a thousandth.
    pub(crate) fn with<T: Into<Option<f64>>>(
        &self,
        (quantity, unit): (&str, &str),
        values: impl IntoIterator<Item = T>,
    ) -> Self {
        let values = values.into_iter().map(|value| Some((value.into()? * 1e3).round() / 1e3));
        let (quantity, unit) = (quantity.into(), unit.into());
        Self { quantity, unit, values: values.collect(), ..self.clone() }
    }
}
