//! The private parsers, for the targets in `fuzz/`. Each function says whether its input was taken.

use std::path::Path;

use kemtls_pki::LoadOptions;
use kemtls_proxy::{Error, plan::Plan};

use crate::{
    config,
    options::values::{Size, Time},
    serve::ServeOptions,
    tunnel::TunnelOptions,
};

/// A configuration file of either command, but none of the files that it names.
pub fn configuration(file: &Path) -> Result<Plan, Error> {
    let (flags, load) = (&config::Flags::default(), LoadOptions::default());
    let read = config::read::<ServeOptions>(file, flags, load);
    let read =
        read.or_else(|why| config::read::<TunnelOptions>(file, flags, load).map_err(|_| why));
    read.map(|(plan, _)| plan)
}

/// A time or a size, each of which reads back from what it is written as.
pub fn value(text: &str) -> bool {
    let time = text.parse::<Time>().ok().filter(|Time(time)| time.subsec_nanos() % 1000 == 0);
    let time = time.inspect(|time| assert!(time.to_string().parse() == Ok(*time)));
    let size = text.parse::<Size>().inspect(|size| assert!(size.to_string().parse() == Ok(*size)));
    time.is_some() || size.is_ok()
}

#[test]
fn each_parser_is_reached() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/v1");
    let listeners = |file| configuration(&samples.join(file)).map(|plan| plan.listeners.len()).ok();
    assert_eq!(
        ["serve.toml", "tunnel.toml", "report.json"].map(listeners),
        [Some(2), Some(3), None]
    );
    assert!(value("1h30m") && value("16MiB") && value("0") && !value("1h30"));
}
