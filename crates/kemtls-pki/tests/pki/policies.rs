//! `requireExplicitPolicy`, and the extensions about policies that a root may mark as critical.

use kemtls_pki::VerifyError::*;

use crate::kit::*;

const POLICY_CONSTRAINTS: &str = "2.5.29.36";
const ANY: &str = "2.5.29.32.0";

fn require(draft: &mut Draft, skip: u8) {
    draft.set(POLICY_CONSTRAINTS, false, sequence(&[&[0x80, 1, skip]]));
}

fn assert_policies(draft: &mut Draft, policies: &[&str]) {
    let list: Vec<u8> = policies.iter().flat_map(|id| sequence(&[&oid(id)])).collect();
    draft.set("2.5.29.32", false, sequence(&[&list]));
}

#[test]
fn a_demand_for_a_policy_binds_once_it_has_skipped_its_certificates() {
    for skip in 0..4 {
        let paths = Path::with_each(|draft| require(draft, skip));
        for (below, (path, subject)) in (0..).zip(paths) {
            if skip > below {
                path.verify().unwrap();
            } else {
                refused!(path.verify(), PolicyRequired { certificate, .. } if certificate == subject);
            }
        }
    }
}

#[test]
fn the_demand_is_met_by_a_policy_that_the_whole_path_has() {
    let path = |issuer: &[&str], leaf: &[&str]| {
        Path::with(|path| {
            require(&mut path.issuer, 0);
            assert_policies(&mut path.issuer, issuer);
            assert_policies(&mut path.leaf, leaf);
        })
    };
    path(&["1.2.3", "1.2.4"], &["1.2.4"]).verify().unwrap();
    path(&[ANY], &["1.2.4"]).verify().unwrap();
    path(&[ANY], &[ANY]).verify().unwrap();
    refused!(path(&["1.2.3"], &["1.2.4"]).verify(), PolicyRequired { .. });
    refused!(path(&[ANY], &[]).verify(), PolicyRequired { .. });

    let mut inhibited = path(&["1.2.3"], &[ANY]);
    inhibited.issuer.set("2.5.29.54", false, vec![2, 1, 0]);
    refused!(inhibited.verify(), PolicyRequired { .. });
    let mut mapped = path(&["1.2.3"], &["1.2.3"]);
    mapped.issuer.set("2.5.29.33", false, sequence(&[&sequence(&[&oid("1.2.3"), &oid("1.2.4")])]));
    assert_says(mapped.verify().unwrap_err(), "policy mappings are not supported");
}

#[test]
fn a_constraint_that_is_critical_or_unreadable_is_refused_and_one_on_mapping_alone_is_not() {
    let with = |critical, content: &[u8]| {
        Path::with(|path| _ = path.issuer.set(POLICY_CONSTRAINTS, critical, sequence(&[content])))
    };
    refused!(with(true, &[0x80, 1, 0]).verify(), UnknownCriticalExtension { .. });
    assert_says(
        refused!(with(false, &[0x80, 1, 0xff]).verify(), Unusual { .. }),
        "(policyConstraints)",
    );
    with(false, &[0x81, 1, 0]).verify().unwrap();
}

#[test]
fn a_root_may_mark_its_policies_as_critical_and_its_demand_still_binds() {
    let mut path = Path::with(|path| {
        path.root.set("2.5.29.32", true, sequence(&[&sequence(&[&oid("1.2.3")])]));
        path.root.set("2.5.29.33", true, sequence(&[&sequence(&[&oid("1.2.3"), &oid("1.2.4")])]));
        path.root.set("2.5.29.54", true, vec![2, 1, 0]);
    });
    path.verify().unwrap();
    path.root.set(POLICY_CONSTRAINTS, true, sequence(&[&[0x80, 1, 0]]));
    refused!(path.verify(), PolicyRequired { .. });
    assert_policies(&mut path.issuer, &["1.2.3"]);
    assert_policies(&mut path.leaf, &["1.2.3"]);
    path.verify().unwrap();
}
