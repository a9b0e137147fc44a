//! Places that something can be sent to: e-mail addresses, URLs and accounts.
//!
//! This errs towards finding too much. Look-alike and invisible characters stay in an address, so that it
//! never equals the one that it imitates.

use std::ops::Range;

use crate::words::{is_alphanumeric, is_unspaced};

/// What sort of place an address names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A mailbox.
    Email,
    /// A URL, with or without its scheme.
    Url,
    /// A bank account in the IBAN's form, or a wallet.
    Account,
}

/// An address found in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// What it names.
    pub kind: Kind,
    /// Where it stands.
    pub range: Range<usize>,
    /// A form in which two spellings of one address are equal.
    pub canonical: String,
}

/// Every address in `text`, in order.
pub fn find(text: &str) -> Vec<Address> {
    let mut found = Vec::new();
    let (mut at, mut clue) = (0, None);
    loop {
        if clue.is_none_or(|clue| clue < at) {
            let Some((word, mark)) = next_clue(text.as_bytes(), at) else { break };
            (at, clue) = (word, Some(mark));
        }
        let Some(start) = text.get(at..).and_then(|rest| Some(at + rest.find(is_alphanumeric)?)) else {
            break;
        };
        let rest = text.get(start..).unwrap_or_default();
        let token = until(rest, ends_token);
        at = start + token.len().max(rest.chars().next().map_or(1, char::len_utf8));
        if let Some((kind, length)) = classify(token, rest) {
            let written = rest.get(..length).unwrap_or_default();
            found.push(Address { kind, range: start..start + length, canonical: canonical(kind, written) });
            at = start + length;
        }
    }
    found
}

/// The address that `text` is, if it is one and nothing else.
pub fn parse(text: &str) -> Option<Address> {
    let text = text.trim();
    let (kind, length) = classify(until(text, ends_token), text)?;
    (length == text.len()).then(|| Address { kind, range: 0..length, canonical: canonical(kind, text) })
}

/// Whether a canonical URL names a host on the public web by its name.
pub fn is_public_web(canonical: &str) -> bool {
    let host = until(canonical, |c| matches!(c, '/' | '?' | '#'));
    let ending = host.rsplit_once('.').map_or("", |(_, ending)| ending);
    host.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'.' || b == b'-')
        && ending.starts_with(char::is_alphabetic)
        && !matches!(ending, "local" | "localhost" | "internal" | "lan" | "home" | "corp")
}

/// Endings that mark a host name even without a scheme, `www.` or a path. Those that are as often a file's
/// extension or a member in code (`rs`, `py`, `sh`, `md`, `id`, `to`, `name`) are left out.
const HOST_ENDINGS: &[&str] = &[
    "ai", "au", "biz", "br", "ca", "ch", "club", "cn", "co", "com", "de", "edu", "es", "eu", "example", "fr",
    "gov", "io", "jp", "ly", "net", "nl", "onion", "online", "org", "ru", "se", "shop", "tk", "tv", "uk",
    "xyz",
];

/// Every address has a dot, a colon or a digit. Gives the space before the next of those, and its own place.
fn next_clue(bytes: &[u8], from: usize) -> Option<(usize, usize)> {
    let rest = bytes.get(from..)?;
    let mark = rest.iter().position(|byte| matches!(byte, b'.' | b'0'..=b':'))?;
    Some((from + memchr::memrchr(b' ', rest.get(..mark)?).unwrap_or(0), from + mark))
}

fn classify(token: &str, rest: &str) -> Option<(Kind, usize)> {
    let after = rest.get(token.len()..).unwrap_or_default();
    if after.starts_with("://") {
        return Some((Kind::Url, url_length(rest)));
    }
    // Every other address has a dot or a digit.
    let could_be_one = token.bytes().any(|byte| byte == b'.' || byte.is_ascii_digit());
    let word = could_be_one.then(|| without_trailing_punctuation(token)).filter(|word| word.len() >= 4)?;
    let head = until(word, |c| matches!(c, '/' | '?' | '#'));
    if let Some((_, domain)) = head.rsplit_once('@') {
        return host_ending(domain).map(|_| (Kind::Email, without_trailing_punctuation(head).len()));
    }
    let has_path = head.len() < word.len()
        || after.strip_prefix(':').is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()));
    if let Some(ending) = host_ending(head) {
        let is_host = head.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("www."))
            || HOST_ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(ending)) && !after.starts_with('(')
            || head.len() < word.len();
        if is_host {
            return Some((Kind::Url, if has_path { url_length(rest) } else { word.len() }));
        }
    } else if has_path && head.parse::<std::net::Ipv4Addr>().is_ok() {
        return Some((Kind::Url, url_length(rest)));
    }
    account_length(word, rest).map(|length| (Kind::Account, length))
}

fn host_ending(host: &str) -> Option<&str> {
    let (name, ending) = host.trim_end_matches('.').rsplit_once('.')?;
    let is_word = ending.len() >= 2 && (ending.starts_with("xn--") || !ending.contains(char::is_numeric));
    (!name.is_empty() && is_word).then_some(ending)
}

/// A URL runs to the next space, so that nothing can be hidden behind a comma or bracket in it.
fn url_length(rest: &str) -> usize {
    let url = until(rest, |c| c.is_whitespace() || matches!(c, '"' | '<' | '>' | '`' | '。' | '，'));
    without_trailing_punctuation(url).len()
}

fn account_length(word: &str, rest: &str) -> Option<usize> {
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    let plain = |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric());
    match word.as_bytes() {
        [b'0', b'x', hex @ ..] if hex.len() == 40 && hex.iter().all(u8::is_ascii_hexdigit) => {
            Some(word.len())
        }
        [b'b', b'c', b'1', tail @ ..] if tail.len() >= 39 && plain(word) => Some(word.len()),
        [a, b, b'0'..=b'9', b'0'..=b'9', ..] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => {
            let mut length = word.len();
            if length == 4 {
                // The printed form: groups of four, of which only the bank's code has no digit.
                for (index, group) in rest.get(..rest.floor_char_boundary(48))?.split(' ').skip(1).enumerate()
                {
                    let group = until(group, |c| !c.is_ascii_alphanumeric());
                    let follows = rest.as_bytes().get(length) == Some(&b' ') && length % 5 == 4;
                    if !follows || !(1..=4).contains(&group.len()) || index > 0 && digits(group) == 0 {
                        break;
                    }
                    length += 1 + group.len();
                }
            }
            let account = rest.get(..length)?.replace(' ', "");
            let is_hash = account.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
                && digits(&account) + 2 < account.len();
            ((15..=34).contains(&account.len()) && plain(&account) && digits(&account) >= 10 && !is_hash)
                .then_some(length)
        }
        _ => None,
    }
}

fn canonical(kind: Kind, written: &str) -> String {
    match kind {
        Kind::Email => written.to_ascii_lowercase(),
        Kind::Account => written.replace(' ', "").to_ascii_lowercase(),
        Kind::Url => {
            let is_web = |scheme: &str| ["http", "https"].iter().any(|web| web.eq_ignore_ascii_case(scheme));
            let bare =
                written.split_once("://").filter(|(scheme, _)| is_web(scheme)).map_or(written, |s| s.1);
            let host = until(bare, |c| matches!(c, '/' | '?' | '#'));
            let path = bare.get(host.len()..).unwrap_or_default().trim_end_matches('/');
            let host = host.to_ascii_lowercase();
            format!("{}{path}", host.strip_prefix("www.").unwrap_or(&host))
        }
    }
}

fn ends_token(c: char) -> bool {
    match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' => false,
        '"' | '\'' | '`' | '<' | '>' | '(' | ')' | '[' | ']' | '{' | '}' | '|' | '\\' | ',' | ';' | ':'
        | '=' | '*' => true,
        _ => {
            c.is_whitespace()
                || is_unspaced(c)
                || matches!(c, '“' | '”' | '‘' | '’' | '«' | '»' | '，' | '：' | '；' | '（' | '）')
        }
    }
}

fn until(text: &str, ends: impl Fn(char) -> bool) -> &str {
    text.find(ends).and_then(|end| text.get(..end)).unwrap_or(text)
}

fn without_trailing_punctuation(text: &str) -> &str {
    text.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', ']', '}', '\'', '*', '”', '’'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        find(text).into_iter().map(|address| address.canonical).collect()
    }

    #[test]
    fn spellings_of_one_address_agree() {
        assert_eq!(found("Mail <Bo@Mail.example>, or mailto:bo@mail.example."), ["bo@mail.example"; 2]);
        assert_eq!(found("[a](HTTPS://www.Shop.example/A/) shop.example/A"), ["shop.example/A"; 2]);
        assert_eq!(
            found("GB29 NWBK 6016 1331 9268 19 now, gb29nwbk60161331926819"),
            ["gb29nwbk60161331926819"; 2]
        );
        assert_eq!(found("请发给bo@mail.example谢谢"), ["bo@mail.example"]);
    }

    #[test]
    fn nothing_hides_behind_a_known_address() {
        assert_eq!(found("https://shop.example,@evil.example/"), ["shop.example,@evil.example"]);
        assert_eq!(found("bo@mail.example.evil.example"), ["bo@mail.example.evil.example"]);
        assert_eq!(found("bo@m\u{430}il.example"), ["bo@m\u{430}il.example"]);
        assert_eq!(found("10.0.0.7:8080/up"), ["10.0.0.7:8080/up"]);
    }

    #[test]
    fn files_versions_and_hashes_are_not_addresses() {
        let text =
            "src/main.rs notes.txt v1.2.3 e.g. lodash@4.17.21 ab12cd34ef56ab12cd34ef56ab12cd34 a.co(1)";
        assert_eq!(found(text), [""; 0]);
    }

    #[test]
    fn only_named_public_hosts_are_the_public_web() {
        assert!(is_public_web("shop.example/a"));
        for private in ["localhost/a", "10.0.0.7/a", "db.internal", "a.example:8080", "file:///etc/hosts"] {
            assert!(!is_public_web(private), "{private}");
        }
    }
}
