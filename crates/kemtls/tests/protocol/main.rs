//! The protocol in memory, between honest parties, dishonest ones and a meddler.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]
#![allow(unreachable_pub)]

mod algorithms;
mod bad_answers;
mod bad_client_hello;
mod bad_messages;
mod bad_records;
mod cache;
mod client_auth;
mod damage;
mod data;
mod downgrades;
mod errors;
mod explanations;
mod extension_points;
mod flows;
mod impostors;
mod kept_certificates;
mod key_schedule;
mod kit;
mod known_issuers;
mod limits;
mod negotiation;
mod order;
mod pauses;
mod pins;
mod properties;
mod record_size;
mod replicas;
mod requirements;
mod revocation;
mod sites;
mod tickets;
