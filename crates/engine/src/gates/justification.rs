//! Whether a call says enough for itself.

use toolbooth_detect::words;

use crate::decide::Case;
use crate::policy::JustificationNeed;
use crate::{Justification, ReasonCode};

const MIN_CHARACTERS: usize = 10;

/// Words that say nothing. A text made of these alone is a placeholder.
const FILLER: &str = "a amet an any applicable as asdf available bar be because blah determined do dolor dummy \
    enter example explain explanation fill fixme foo for given goes here i in insert ipsum is it just \
    justification justified later lorem my n na necessary need needed nil no none not nothing null of ok please \
    placeholder provide provided qwerty reason reasons required sample see above sit some something string tbd \
    test testing text the this to todo undefined unknown unspecified value whatever why x xxx your";

pub(crate) fn check(
    case: &mut Case<'_>,
    need: JustificationNeed,
    given: Option<&Justification>,
    fields_asked: &[String],
) {
    let problem = match (need, given) {
        (JustificationNeed::Optional, _) => None,
        (_, None) => Some("is missing".to_owned()),
        (JustificationNeed::Structured, Some(Justification::Text(_))) => Some("is plain text".to_owned()),
        (_, Some(Justification::Text(text))) => weakness(text).map(str::to_owned),
        (_, Some(Justification::Structured { request, fields, why })) => {
            let omitted = fields_asked.iter().find(|field| !fields.contains(field));
            let lacks_request = need == JustificationNeed::Structured && is_placeholder(request);
            weakness(why)
                .map(|weakness| format!("has a `why` that {weakness}"))
                .or_else(|| lacks_request.then(|| "does not say what the user's `request` was".to_owned()))
                .or_else(|| omitted.map(|field| format!("omits the field `{}`", crate::json::excerpt(field))))
        }
    };
    if let Some(problem) = problem {
        let form = match need {
            JustificationNeed::Structured => {
                "{request, fields, why}: what the user asked, the fields needed, and why"
            }
            _ => "a sentence on why the user's request needs this call",
        };
        let message = format!("The justification {problem}. Send the call again with {form}.");
        case.object(ReasonCode::InsufficientJustification, format!("the justification {problem}")).message =
            Some(message);
    }
}

fn weakness(text: &str) -> Option<&'static str> {
    if text.trim().chars().nth(MIN_CHARACTERS - 1).is_none() {
        return Some("is shorter than 10 characters");
    }
    is_placeholder(text).then_some("is a placeholder")
}

fn is_placeholder(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    let is_slot = matches!(
        text.as_bytes(),
        [b'<', .., b'>'] | [b'[', .., b']'] | [b'{', b'{', .., b'}'] | [b'$', b'{', .., b'}']
    );
    let mut letters: Vec<char> = text.chars().filter(|c| c.is_alphabetic()).take(256).collect();
    letters.sort_unstable();
    letters.dedup();
    let first = words::split(&text).next();
    let is_repeated =
        words::split(&text).nth(1).is_some() && words::split(&text).all(|word| Some(word) == first);
    let is_filler = words::split(&text).all(|word| words::is_one_of(word, FILLER));
    is_slot || letters.len() < 5 || is_repeated || is_filler
}
