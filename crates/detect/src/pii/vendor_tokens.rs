//! Credentials that show what they are: vendors' prefixes, JSON Web Tokens and passwords in URLs.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::chars;
use super::{Finding, Kind, credentials};

/// Adds the tokens in `text`.
pub fn find(text: &str, found: &mut Vec<Finding>) {
    let Some(searcher) = SEARCHER.as_ref().filter(|_| text.len() >= 10) else { return };
    let mut at = 0;
    while let Some(hit) = searcher.find(chars::rest(text, at)) {
        let (start, body) = (at + hit.start(), at + hit.end());
        at = body;
        let range = match PREFIXES.get(hit.pattern().as_usize()) {
            Some(("://", _)) => url_password(text, body),
            _ if chars::previous(text, start).is_some_and(|(mark, _)| mark.is_ascii_alphanumeric()) => None,
            Some(&(prefix, least)) => {
                at = token_end(text, prefix, body);
                is_token(prefix, chars::slice(text, body..at), least).then_some(start..at)
            }
            None => None,
        };
        found.extend(range.map(|range| Finding { kind: Kind::Credential, range }));
    }
}

/// Each prefix, with the least number of characters that follow it.
const PREFIXES: [(&str, usize); 44] = [
    ("://", 0),
    ("eyJ", 30),
    ("sk-", 20),
    ("sk_live_", 10),
    ("sk_test_", 10),
    ("rk_live_", 10),
    ("rk_test_", 10),
    ("whsec_", 20),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 30),
    ("ya29.", 20),
    ("GOCSPX-", 20),
    ("ghp_", 20),
    ("gho_", 20),
    ("ghu_", 20),
    ("ghs_", 20),
    ("ghr_", 20),
    ("github_pat_", 20),
    ("glpat-", 16),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xoxa-", 10),
    ("xoxs-", 10),
    ("xapp-", 20),
    ("hooks.slack.com/services/", 30),
    ("npm_", 36),
    ("pypi-", 50),
    ("hf_", 30),
    ("gsk_", 40),
    ("xai-", 40),
    ("pplx-", 40),
    ("SG.", 40),
    ("shpat_", 32),
    ("shpss_", 32),
    ("dop_v1_", 40),
    ("dckr_pat_", 20),
    ("hvs.", 24),
    ("lin_api_", 30),
    ("ntn_", 40),
    ("sq0atp-", 20),
    ("sq0csp-", 20),
    ("ATATT", 40),
    ("AGE-SECRET-KEY-", 40),
];

static SEARCHER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(PREFIXES.map(|(prefix, _)| prefix)).ok()
});

fn token_end(text: &str, prefix: &str, body: usize) -> usize {
    let joint = match prefix {
        "eyJ" | "SG." | "ya29." => b'.',
        "hooks.slack.com/services/" => b'/',
        _ => b'_',
    };
    let end = chars::skip(text, body, usize::MAX, |byte| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-') || byte == joint
    });
    body + chars::slice(text, body..end).trim_end_matches('.').len()
}

fn is_token(prefix: &str, body: &str, least: usize) -> bool {
    body.len() >= least
        && match prefix {
            "eyJ" => body.bytes().filter(|&byte| byte == b'.').count() >= 2,
            "AKIA" | "ASIA" => {
                body.len() == least
                    && body.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            }
            _ => credentials::looks_random(body),
        }
}

/// The password in `scheme://user:password@host`.
fn url_password(text: &str, authority: usize) -> Option<Range<usize>> {
    let allowed = |byte: u8| byte.is_ascii_graphic() && !b"/\"'\\<>[],`".contains(&byte);
    let end = chars::skip(text, authority, 256, allowed);
    let (user_and_password, _) = chars::slice(text, authority..end).rsplit_once('@')?;
    let (user, password) = user_and_password.split_once(':')?;
    let start = authority + user.len() + 1;
    (!credentials::is_stand_in(password)).then_some(start..start + password.len())
}
