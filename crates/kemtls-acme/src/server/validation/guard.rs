//! Which addresses validation may dial. A client chooses them, through its names and redirects.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> IpNet {
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix))
}

const fn v6(a: u16, b: u16, prefix: u8) -> IpNet {
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix))
}

/// From IANA's registries of special-purpose addresses.
const SPECIAL: [IpNet; 17] = [
    v4(0, 0, 0, 8),        // this network
    v4(10, 0, 0, 8),       // private
    v4(100, 64, 0, 10),    // carrier-grade NAT
    v4(127, 0, 0, 8),      // loopback
    v4(169, 254, 0, 16),   // link-local
    v4(172, 16, 0, 12),    // private
    v4(192, 0, 0, 24),     // protocol assignments
    v4(192, 0, 2, 24),     // documentation
    v4(192, 88, 99, 24),   // 6to4 relays
    v4(192, 168, 0, 16),   // private
    v4(198, 18, 0, 15),    // benchmarks
    v4(198, 51, 100, 24),  // documentation
    v4(203, 0, 113, 24),   // documentation
    v4(240, 0, 0, 4),      // reserved
    v6(0x2001, 0, 23),     // protocol assignments, Teredo among them
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x3fff, 0, 20),     // documentation
];

/// No other IPv6 address is public.
const GLOBAL_UNICAST: IpNet = v6(0x2000, 0, 3);
const NAT64: IpNet = v6(0x64, 0xff9b, 96);
const SIX_TO_FOUR: IpNet = v6(0x2002, 0, 16);

pub(super) fn permits(address: IpAddr, allowed: &[IpNet]) -> bool {
    let address = destination(address);
    // These are no host's. The unspecified address would reach this machine.
    if address.is_unspecified() || address.is_multicast() || address == Ipv4Addr::BROADCAST {
        return false;
    }
    let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
    is_in(allowed) || !is_in(&SPECIAL) && (address.is_ipv4() || is_in(&[GLOBAL_UNICAST]))
}

/// The IPv4 address that an IPv6 one leads to, where it does.
fn destination(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    let embedded = |shift: u32| Ipv4Addr::from_bits((v6.to_bits() >> shift) as u32).into();
    match address {
        _ if NAT64.contains(&address) => embedded(0),
        _ if SIX_TO_FOUR.contains(&address) => embedded(80),
        _ => address.to_canonical(),
    }
}

/// These tests dial nothing.
#[cfg(test)]
mod tests {
    use super::*;

    fn check(addresses: &str, allowed: &[&str], expected: bool) {
        let allowed: Vec<IpNet> = allowed.iter().map(|network| network.parse().unwrap()).collect();
        for address in addresses.split_whitespace() {
            assert_eq!(permits(address.parse().unwrap(), &allowed), expected, "{address}");
        }
    }

    #[test]
    fn special_addresses_are_refused() {
        let addresses = "0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 \
            127.255.0.9 169.254.0.1 169.254.255.254 172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1 \
            192.88.99.1 192.168.0.1 198.19.255.255 198.51.100.1 203.0.113.1 240.0.0.1 \
            ::1 fe80::1 fec0::1 fc00::1 fd12::1 100::1 2001:db8::1 3fff::1 5f00::1";
        check(addresses, &[], false);
    }

    #[test]
    fn their_neighbours_are_public() {
        let addresses = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 \
            128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.169.0.0 \
            223.255.255.255 2001:200::1 2a00::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::1";
        check(addresses, &[], true);
    }

    #[test]
    fn an_ipv6_spelling_does_not_hide_an_ipv4_address() {
        let hidden = "::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::1";
        check(hidden, &[], false);
        check(hidden, &["::/0"], false);
        check(hidden, &["10.0.0.0/24"], true);
        check(
            "::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::10.0.0.1 2001:0:b00:1::f5ff:fffe",
            &[],
            false,
        );
    }

    #[test]
    fn an_allowed_network_opens_only_itself() {
        let allowed = ["10.1.0.0/16", "fd00:1::/32"];
        check("10.1.0.0 10.1.255.255 fd00:1::5 11.0.0.1", &allowed, true);
        check("10.0.255.255 10.2.0.0 127.0.0.1 fd00:2::5 ::1", &allowed, false);
    }

    #[test]
    fn what_is_no_host_cannot_be_allowed() {
        let addresses =
            "0.0.0.0 :: ::ffff:0.0.0.0 224.0.0.1 239.255.255.255 ff02::1 255.255.255.255";
        check(addresses, &["0.0.0.0/0", "::/0"], false);
    }
}
