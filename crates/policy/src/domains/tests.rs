use super::*;

fn to(host: &str, port: u16) -> Destination {
    Destination { host: Host::parse(host).unwrap(), port }
}

fn entries(texts: &[&str]) -> Vec<DomainEntry> {
    texts.iter().map(|text| DomainEntry::parse(text).unwrap()).collect()
}

#[test]
fn an_entry_matches_each_spelling_of_its_host_and_no_other_host() {
    for (entry, host, port, expected) in [
        ("example.com", "EXAMPLE.com.", 1, true),
        ("Example.COM.", "example.com", 1, true),
        ("example.com", "www.example.com", 1, false),
        ("example.com", "example.com.example.net", 1, false),
        ("*.example.com", "a.b.example.com", 1, true),
        ("*.example.com", "example.com", 1, false),
        ("*.example.com", "badexample.com", 1, false),
        ("example.com:443", "example.com", 443, true),
        ("example.com:443", "example.com", 80, false),
        ("192.0.2.1", "192.0.2.1.", 1, true),
        ("192.0.2.1", "[::ffff:c000:201]", 1, true),
        ("192.0.2.1", "[2002:c000:201::1]", 1, false),
        ("2001:db8::1", "[2001:DB8:0::1]", 1, true),
        ("[2001:db8::1]:22", "2001:db8::1", 22, true),
        ("[2001:db8::1]:22", "2001:db8::1", 23, false),
    ] {
        let parsed = DomainEntry::parse(entry).unwrap();
        assert_eq!(parsed.matches(&to(host, port)), expected, "{entry} {host} {port}");
        assert_eq!(DomainEntry::parse(&parsed.to_string()), Ok(parsed));
    }
}

#[test]
fn odd_spellings_are_not_hosts() {
    let numbers = ["2130706433", "0x7f000001", "0X7F.1", "0177.0.0.1", "127.1", "1.2.3.4.5", "1.2.3.0x4"];
    let names = ["", ".", "a..b", "example.com..", "a b", "a\0.example.com", "bücher.example", "ex%61mple.com"];
    for text in numbers.iter().chain(&names).chain(&["[fe80::1%eth0]", "[127.0.0.1]", "[::1", &"a".repeat(64)]) {
        assert!(Host::parse(text).is_err(), "{text}");
    }
    for text in ["*", "*:443", "a.*.com", "*example.com", "*.192.0.2.1", "a:0", "a:65536", "a:", "192.0.2.0/24"] {
        assert!(DomainEntry::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_denied_address_is_denied_inside_an_ipv6_one() {
    let domains = Domains { denied: entries(&["192.0.2.1"]), ..Domains::default() };
    for host in ["::ffff:192.0.2.1", "64:ff9b::192.0.2.1", "2002:c000:201::1"] {
        assert!(domains.denial(&to(host, 80)).is_some(), "{host}");
    }
    assert!(domains.denial(&to("64:ff9b::192.0.2.2", 80)).is_none());
}

#[test]
fn special_addresses_are_told_from_public_ones() {
    let special = "0.0.0.0 10.255.0.1 100.64.0.0 100.127.255.255 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.0 \
        172.31.255.255 192.0.0.192 192.168.1.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 fe80::1 \
        fec0::1 fd00:ec2::254 ff02::1 64:ff9b::169.254.169.254 64:ff9b:1::1 2002:7f00:1:: 2001:0:1::1";
    let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.0.2.1 \
        223.255.255.255 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::192.0.2.1 2002:c000:201::";
    for (texts, expected) in [(special, true), (public, false)] {
        for text in texts.split(' ') {
            assert_eq!(is_special(text.parse().unwrap()), expected, "{text}");
        }
    }
}

#[test]
fn narrowing_keeps_only_what_both_allow() {
    let mut own = Domains { allowed: entries(&["*.example.com", "example.net"]), ask: true, ..Domains::default() };
    let allowed = entries(&["a.example.com:443", "*.example.net", "example.org"]);
    own.narrow(&Domains { allowed, denied: entries(&["b.example.com"]), ..Domains::default() });
    let expected = (entries(&["a.example.com:443"]), entries(&["b.example.com"]), false);
    assert_eq!((own.allowed.clone(), own.denied.clone(), own.ask), expected);
    own.narrow(&Domains::default());
    assert!(!own.need_a_proxy());
}
