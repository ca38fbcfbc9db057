//! The record layer, and what follows the handshake.

use anyhow::{Result, ensure};

use super::{List, Plan, USUAL, cases};
use crate::{
    facts::Fact,
    stack::{Feature, Role},
    wire,
};

pub(super) fn add(list: &mut List<'_, '_>) {
    let pair = list.pair;
    cases!(list, we_send_one_change_cipher_spec_with_or_without_a_retry);
    if pair.both_have(|_| Feature::Export) {
        cases!(list, both_sides_export_the_same_keying_material);
    }
    if pair.both_have(Feature::HalfClose) {
        cases!(list, the_server_answers_after_the_client_has_closed);
    }
    for role in [Role::Client, Role::Server] {
        let stack = pair.stack(role);
        if stack.has(Feature::UpdateKeys) {
            let sentence = format!("the {role} updates its keys and the other side follows");
            list.add(&sentence, move |plan| key_update(plan, role));
        }
        if let Some(size) =
            [1, 32, 512].into_iter().find(|&size| stack.has(Feature::Fragment(size)))
        {
            let sentence = format!("the {role} sends fragments of at most {size} bytes");
            list.add(&sentence, move |plan| fragments(plan, role, size));
        }
        if stack.has(Feature::Pad) {
            list.add(&format!("the {role} pads its records"), move |plan| padding(plan, role));
        }
        if stack.has(Feature::NoMiddleboxCompatibility(role)) {
            let sentence = format!("the {role} does without middlebox compatibility");
            list.add(&sentence, move |plan| no_middlebox_compatibility(plan, role));
        }
    }
}

fn both_sides_export_the_same_keying_material(plan: Plan<'_>) -> Result<()> {
    let visit = plan.visit()?;
    visit.told(Role::Server, Fact::Exported)?;
    visit.succeeded(&[(Fact::Exported, visit.told(Role::Client, Fact::Exported)?)])
}

fn the_server_answers_after_the_client_has_closed(mut plan: Plan<'_>) -> Result<()> {
    plan.client.half_close = true;
    plan.server.half_close = true;
    plan.visit()?.succeeded(&[])
}

fn key_update(mut plan: Plan<'_>, role: Role) -> Result<()> {
    plan.setup(role).update_keys = true;
    let visit = plan.visit()?;
    visit.succeeded(&[])?;
    let count = |role, requested| {
        visit.sent(role).messages(wire::KEY_UPDATE).filter(|body| *body == [requested]).count()
    };
    // The last request needs no answer from a client that has no more data to send.
    let (requests, answers) = (count(role, 1), count(role.other(), 0));
    ensure!(requests == 2 && answers >= role.pick(2, 1), "{requests} requests, {answers} answers");
    Ok(())
}

fn fragments(mut plan: Plan<'_>, role: Role, size: usize) -> Result<()> {
    plan.certify(Role::Client, USUAL)?;
    plan.setup(role).fragment = Some(size);
    let visit = plan.visit()?;
    visit.succeeded(&[])?;
    let longest = visit.sent(role).longest_fragment;
    ensure!(longest <= size, "a fragment had {longest} bytes");
    Ok(())
}

fn padding(mut plan: Plan<'_>, role: Role) -> Result<()> {
    plan.setup(role).padding = Some(4096);
    let visit = plan.visit()?;
    visit.succeeded(&[])?;
    let padding = visit.sent(role).padding;
    ensure!(padding > 4096, "there were only {padding} bytes of padding");
    Ok(())
}

fn we_send_one_change_cipher_spec_with_or_without_a_retry(mut plan: Plan<'_>) -> Result<()> {
    for retried in ["false", "true"] {
        let visit = plan.visit()?;
        visit.succeeded(&[(Fact::Retried, retried)])?;
        let count = visit.sent(plan.pair.role).change_cipher_specs;
        ensure!(count == 1, "we sent {count}");
        plan.force_retry()?;
    }
    Ok(())
}

fn no_middlebox_compatibility(mut plan: Plan<'_>, role: Role) -> Result<()> {
    plan.setup(role).no_middlebox_compatibility = true;
    for retried in ["false", "true"] {
        let visit = plan.visit()?;
        visit.succeeded(&[(Fact::Retried, retried)])?;
        ensure!(visit.sent(role).change_cipher_specs == 0, "the {role} sent a ChangeCipherSpec");
        if role == Role::Client {
            let hello = visit.wire.client.hello(wire::CLIENT_HELLO)?;
            ensure!(hello.session_id.is_empty(), "the client sent a session id");
            ensure!(visit.sent(plan.pair.role).change_cipher_specs == 0, "we sent one unasked");
        }
        plan.force_retry()?;
    }
    Ok(())
}
