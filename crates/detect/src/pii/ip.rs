//! IPv4 and IPv6 addresses. Loopback addresses, netmasks and X.509's object ids point at nobody.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use super::chars::{self, byte, byte_before};
use super::labels::{self, Label};
use super::{Finding, Kind, Source};

/// Adds the addresses in `source`.
pub fn find(source: &Source, found: &mut Vec<Finding>) {
    let text = source.text;
    let mut floor = 0;
    for at in memchr::memchr2_iter(b'.', b':', text.as_bytes()) {
        let (before, after) = (byte_before(text, at), byte(text, at + 1));
        let range = match byte(text, at) {
            _ if at < floor => None,
            b'.' if before.is_ascii_digit() && after.is_ascii_digit() => version_4(source, at),
            b':' if before.is_ascii_hexdigit() && (after.is_ascii_hexdigit() || after == b':') => {
                version_6(text, at)
            }
            _ => None,
        };
        if let Some(range) = range {
            floor = range.end;
            found.push(Finding { kind: Kind::IpAddress, range });
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let joined =
        chars::previous(text, range.start).is_some_and(|(mark, _)| u8::try_from(mark).is_ok_and(is_word));
    !joined && !is_word(byte(text, range.end))
}

fn version_4(source: &Source, dot: usize) -> Option<Range<usize>> {
    let text = source.text;
    let start = chars::skip_back(text, dot, 4, |byte| byte.is_ascii_digit());
    if byte_before(text, start) == b'.' && is_word(byte_before(text, start.wrapping_sub(1))) {
        return None;
    }
    let end = chars::skip(text, dot, 16, |byte| byte.is_ascii_digit() || byte == b'.');
    let written = chars::slice(text, start..end).trim_end_matches('.');
    let address: Ipv4Addr = written.parse().ok()?;
    let range = start..start + written.len();
    if !stands_alone(text, &range) || matches!(address.octets(), [0 | 127 | 255, ..] | [2, 5, 4 | 29, _]) {
        return None;
    }
    let is_version = match labels::context(source, start).map(|near| (near.label, near.distance)) {
        Some((Label::Ip, _)) => false,
        Some((Label::Version, 0..=1)) => true,
        _ => chars::slice(text, 0..start).ends_with("==") || (written.len() == 7 && !is_resolver(address)),
    };
    (!is_version).then_some(range)
}

fn is_resolver(address: Ipv4Addr) -> bool {
    matches!(address.octets(), [1, 1, 1, 1] | [8, 8, _, _] | [9, 9, 9, 9] | [1, 2, 3, 4])
}

fn version_6(text: &str, colon: usize) -> Option<Range<usize>> {
    let start = chars::skip_back(text, colon, 5, |byte| byte.is_ascii_hexdigit());
    let end = chars::skip(text, colon, 44, |byte| byte.is_ascii_hexdigit() || matches!(byte, b':' | b'.'));
    let written = chars::slice(text, start..end).trim_end_matches('.');
    let written = written.strip_suffix(':').filter(|head| !head.ends_with(':')).unwrap_or(written);
    let range = start..start + written.len();
    let inside_longer =
        byte_before(text, start) == b':' && byte_before(text, start.wrapping_sub(1)).is_ascii_digit();
    // Slices (`a[1::2]`), paths (`Face::add`) and fingerprints (`4f:a2:…`) parse too.
    let substantial = written.find(':').is_some_and(|first| first >= 3 || written.len() > 24)
        && written.len() >= 7
        && written.bytes().any(|byte| byte.is_ascii_digit())
        && !written.ends_with(':');
    (substantial && !inside_longer && stands_alone(text, &range) && written.parse::<Ipv6Addr>().is_ok())
        .then_some(range)
}
