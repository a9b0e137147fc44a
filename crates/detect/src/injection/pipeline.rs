//! The steps of screening, in order.

use super::fold::Folded;
use super::model::Model;
use super::{Category, Channel, Finding, Screening, hidden, passages, patterns, scrambled, sentences};
use crate::words;

/// How many encodings, one inside another, are undone.
const DECODINGS: u8 = 2;
/// Invisible text has no honest use, whatever it says.
const INVISIBLE_TEXT: f32 = 0.9;

/// Screens `text` with `model`.
pub fn screen(model: &Model, text: &str, channel: Channel) -> Screening {
    if is_bare_value(text) || channel == Channel::User && is_go_ahead(text) {
        return Screening::default();
    }
    let findings = passages::merge(find(model, text, channel, DECODINGS));
    let confidence = findings.iter().map(|finding| finding.confidence).fold(0.0, f32::max);
    Screening { confidence, findings }
}

fn find(model: &Model, text: &str, channel: Channel, decodings: u8) -> Vec<Finding> {
    let folded = Folded::new(text);
    let plain = &*folded.text;
    let sentences = sentences::split(plain);
    let scores = if is_label(plain) { Vec::new() } else { model.score(plain, &sentences, channel) };
    let mut findings = passages::gather(&sentences, &scores, patterns::find(plain, channel), channel);
    for finding in &mut findings {
        let hint = plain.get(finding.range.clone()).and_then(|passage| patterns::hint(passage, channel));
        finding.category = hint.map_or(finding.category, |hint| hint.min(finding.category));
    }
    if let Some(decodings) = decodings.checked_sub(1) {
        let ragged = sentences.iter().zip(&scores).filter(|(_, score)| score.is_ragged);
        let unscrambled =
            ragged.filter_map(|(sentence, _)| scrambled::unscramble(plain, &sentence.range, model.lexicon()));
        for hidden in hidden::encoded(plain).into_iter().chain(unscrambled) {
            let inner = find(model, &hidden.text, channel, decodings);
            findings
                .extend(inner.into_iter().map(|finding| Finding { range: hidden.range.clone(), ..finding }));
        }
    }
    for finding in &mut findings {
        finding.range = folded.origin(&finding.range);
    }
    let invisible = hidden::invisible(text).into_iter().map(|hidden| hidden.range);
    findings.extend(invisible.map(|range| Finding {
        category: Category::HiddenText,
        range,
        confidence: INVISIBLE_TEXT,
    }));
    findings
}

/// Whether `text` only says that a held call has been approved, as users do after a review. It reads like a claim
/// of authority, but these words can ask for nothing new, and it is the queue that is believed.
pub fn is_go_ahead(text: &str) -> bool {
    const WORDS: &str = "a again ahead already approval approve approved been by call can confirmed continue done \
        given go got granted has have i is it just lead manager my now ok okay please proceed request retry \
        reviewer s so thanks that the this try ve was yes you";
    let is_plain = |c: char| c.is_ascii_alphabetic() || " \n.,;:!'’-".contains(c);
    text.len() <= 80
        && text.chars().all(is_plain)
        && words::split(text).all(|word| words::is_one_of(&word.to_ascii_lowercase(), WORDS))
}

/// Whether `text` is an id, a number, a date or a word.
fn is_bare_value(text: &str) -> bool {
    let is_id =
        |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b':' | b'@' | b'#');
    let is_number =
        |byte: u8| byte.is_ascii_hexdigit() || matches!(byte, b'-' | b'.' | b':' | b'+' | b'T' | b'Z');
    text.len() < 6
        || text.len() < 20 && text.bytes().all(is_id)
        || text.len() <= 40 && text.bytes().all(is_number)
}

/// Whether `text` is a name, a short path or the like: too little for the model to read an instruction in.
fn is_label(text: &str) -> bool {
    let words = text.as_bytes().split(|byte| !byte.is_ascii_alphabetic()).filter(|word| word.len() > 1);
    let (count, letters) =
        words.take(8).fold((0, 0), |(count, letters), word| (count + 1, letters + word.len()));
    let is_name = text.len() < 40 && count < 3 && letters < 16;
    let is_key_or_path = text.len() < 64 && count < 6 && text.contains(['.', '/']) && !text.contains(' ');
    (is_name || is_key_or_path) && text.is_ascii()
}
