//! Names as people type them, as leaves hold them, and as CAs constrain them.

use kemtls_pki::{Chain, Identity, NamePattern, Purpose, ServerName, VerifyError::*};

use crate::kit::*;

fn holding(names: &[&[u8]]) -> Path {
    Path::with(|path| _ = path.leaf.names(names))
}

#[test]
fn a_name_has_one_canonical_form() {
    let names = [
        ("DB.Example.COM.", "db.example.com", true),
        (" localhost\n", "localhost", true),
        ("my_service.internal", "my_service.internal", true),
        ("0x1.0xg", "0x1.0xg", true),
        ("Bücher.example", "xn--bcher-kva.example", true),
        ("例え。テスト。", "xn--r8jz45g.xn--zckzah", true),
        ("192.0.2.1", "192.0.2.1", false),
        ("[2001:DB8:0::1]", "2001:db8::1", false),
        ("::1", "::1", false),
    ];
    for (typed, canonical, is_dns) in names {
        let name = ServerName::parse(typed).unwrap();
        assert_eq!(name.as_str(), canonical);
        assert_eq!(name.dns_name(), is_dns.then_some(canonical));
        assert_eq!(name, canonical.parse().unwrap());
    }
}

#[test]
fn what_is_no_host_is_refused() {
    let (long_label, long_name) = ("a".repeat(64), "a.".repeat(127) + "a");
    let names =
        ["", ".", "a..b", "a.b..", "-a", "a b", "a\0b", "*.a.b", "1.2.3", "256.1.1.1", "[a]"];
    let addresses_to_others = ["10.0.0.0x1", "0X7f000001", "a.0x"];
    let bad_punycode = ["xn--a.test", "xn--.test", "xn--abc-.test"];
    let names = [&names[..], &addresses_to_others, &bad_punycode].concat();
    for name in names.into_iter().chain([long_label.as_str(), &long_name]) {
        assert!(ServerName::parse(name).is_err(), "{name:?}");
    }
    assert_says(ServerName::parse("example.com:443").unwrap_err(), "without scheme, port or path");
}

#[test]
fn a_name_of_more_than_a_kilobyte_is_refused_before_it_is_converted() {
    // Conversion would drop the soft hyphens, and leave a valid name.
    let padded = |count| format!("a{}.test", "\u{ad}".repeat(count));
    assert_eq!(ServerName::parse(&padded(500)).unwrap().as_str(), "a.test");
    assert_says(ServerName::parse(&padded(600)).unwrap_err(), "longer than a DNS name");
}

#[test]
fn the_wrong_name_is_refused_with_both_sides_of_the_story() {
    let path = holding(&[&dns("A.example.com"), &ip(&[192, 0, 2, 1])]);
    let error = refused!(path.verify_for("b.example.com"), WrongName { .. });
    assert_eq!(error.alert(), 42);
    assert_says(error, "not valid for b.example.com: it holds a.example.com, 192.0.2.1");
}

#[test]
fn a_common_name_is_no_host_name() {
    let path = Path::with(|path| path.leaf.remove(ALT_NAMES).name = HOST.into());
    assert_says(refused!(path.verify(), WrongName { .. }), "a common name does not count");
}

#[test]
fn a_client_and_a_server_agree_on_what_a_leaf_covers() {
    let cases = [
        ("DB.example.com", "db.EXAMPLE.com.", true),
        ("db.example.com", "xdb.example.com", false),
        ("db.example.com", "db.example.com.evil.test", false),
        ("*.example.com", "Db.Example.com", true),
        ("*.example.com", "example.com", false),
        ("*.example.com", "a.b.example.com", false),
        ("*.com", "example.com", false),
        ("d*.example.com", "db.example.com", false),
        ("db.*.com", "db.example.com", false),
        ("db.example.com\0.evil.test", "db.example.com", false),
        ("192.0.2.1", "192.0.2.1", false),
    ];
    for (held, asked, covers) in cases {
        let path = holding(&[&dns(held)]);
        assert_eq!(path.verify_for(asked).is_ok(), covers, "{held} for {asked}");
        let identity = Identity::new(Chain::from_der(&slices(&path.chain())), path.leaf.key);
        assert_eq!(identity.unwrap().is_for(asked), covers, "{held} for {asked}");
    }
}

#[test]
fn an_address_must_be_held_exactly() {
    let loopback = std::net::Ipv6Addr::LOCALHOST.octets();
    let path = holding(&[&ip(&[192, 0, 2, 1]), &ip(&loopback)]);
    path.verify_for("192.0.2.1").unwrap();
    path.verify_for("[::1]").unwrap();
    for other in ["192.0.2.2", "::2", "::ffff:192.0.2.1"] {
        refused!(path.verify_for(other), WrongName { .. });
    }
}

#[test]
fn a_dns_name_that_poses_as_an_address_or_a_log_line_is_not_listed() {
    let path = holding(&[&dns("192.0.2.1"), &dns("a\nb"), &dns(HOST)]);
    assert_eq!(path.verify_as(Purpose::Any).unwrap().names(), [HOST]);
}

#[test]
fn an_issuers_and_a_roots_name_constraints_are_kept() {
    let check = |constrain: &dyn Fn(&mut Draft), names: &[&[u8]], allowed: bool| {
        for (mut path, _) in Path::with_each(constrain).into_iter().skip(1) {
            path.leaf.names(names);
            match path.verify_as(Purpose::Any) {
                Ok(peer) => assert!(allowed, "{peer:?}"),
                Err(error) => {
                    assert!(!allowed && matches!(error, NameConstraints { .. }), "{error}")
                }
            }
        }
    };
    let permit = |ca: &mut Draft| _ = ca.permit(&dns("example.com"));
    check(&permit, &[&dns(HOST), &dns("*.example.com")], true);
    check(&permit, &[&dns("notexample.com")], false);
    check(&permit, &[&dns(HOST), &dns("example.org")], false);

    let exclude = |ca: &mut Draft| _ = ca.exclude(&dns(HOST));
    check(&exclude, &[&dns("www.example.com")], true);
    check(&exclude, &[&dns(HOST)], false);
    check(&exclude, &[&dns("*.example.com")], false);

    let network = |ca: &mut Draft| _ = ca.permit(&ip(&[10, 0, 0, 0, 255, 0, 0, 0]));
    check(&network, &[&ip(&[10, 1, 2, 3])], true);
    check(&network, &[&ip(&[11, 1, 2, 3])], false);
}

#[test]
fn a_wildcard_cannot_reach_past_the_one_permitted_host() {
    let mut path = holding(&[&dns("*.example.com")]);
    path.issuer.permit(&dns(HOST));
    refused!(path.verify_for("www.example.com"), NameConstraints { .. });
}

#[test]
fn a_patterns_wildcard_stands_for_one_label_and_a_names_for_none() {
    for (pattern, name, matches) in [
        ("DB.Example.", "db.example", true),
        ("bücher.example", "xn--bcher-kva.example", true),
        ("[0::1]", "::1", true),
        ("*.example.com", "a.example.com", true),
        ("*.example.com", "*.example.com", true),
        ("*.example.com", "example.com", false),
        ("*.example.com", ".example.com", false),
        ("*.internal", "db.internal", true),
        ("*.example.com", "a.b.example.com", false),
        ("*.example.com", "a.badexample.com", false),
        ("admin.example.com", "*.example.com", false),
    ] {
        assert_eq!(pattern.parse::<NamePattern>().unwrap().matches(name), matches, "{name}");
    }
    for refused in ["*", "a.*.com", "*.10.0.0.1", ""] {
        assert!(refused.parse::<NamePattern>().is_err(), "{refused}");
    }
}
