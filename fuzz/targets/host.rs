//! A host that a sandboxed command names has one spelling, which no resolver can take for another host.

#![no_main]

use meanwhile_policy::Host;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(host) = Host::parse(text) else { return };
    assert_eq!(Host::parse(&host.to_string()).as_ref(), Ok(&host));
    assert_eq!(Host::parse(&text.to_ascii_uppercase()).as_ref(), Ok(&host));
    if let Host::Name(name) = &host {
        // It goes into a request's line and headers, and into the audit trail.
        assert!(name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.')), "{name:?}");
        assert!(!name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'), "{name:?}");
    }
});
