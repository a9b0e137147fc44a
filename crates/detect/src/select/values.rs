//! The values that a request spells out, each with the words around it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::terms::{has_any, words};
use crate::words::is_one_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Quoted,
    Url,
    Email,
    /// A whole, unambiguous date; its text is ISO 8601.
    Date,
    /// A time of day; its text is on the 24-hour clock.
    Time,
    /// A date or a quantity that would take a guess to write down: "03/04/2027", "May 5", "6%", "2 million".
    VagueDate,
    VagueNumber,
    Number,
    /// Letters and digits together: "A1", "#W123", a UUID.
    Id,
    Path,
    /// Capitalised words after "in", "from" and the like, or a street address.
    Place,
}

#[derive(Debug)]
pub struct Literal {
    pub shape: Shape,
    pub text: String,
    /// The words on each side, nearest first, as far as the next value.
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// A currency's sign or name is next to it.
    pub is_money: bool,
}

/// The values of a request, in order.
pub fn literals(request: &str) -> Vec<Literal> {
    let Some(pattern) = PATTERN.as_ref() else { return Vec::new() };
    let found: Vec<_> =
        pattern.captures_iter(request).filter_map(|found| read(&found)).take(MOST_VALUES).collect();
    let mut literals = Vec::new();
    let mut previous_end = 0;
    let mut found = found.into_iter().peekable();
    while let Some((shape, text, span)) = found.next() {
        let next_start = found.peek().map_or(request.len(), |(.., next)| next.start);
        let gap = request.get(previous_end..span.start).unwrap_or_default();
        let mut before: Vec<_> = words(gap).collect();
        before.reverse();
        before.truncate(WORDS_BEFORE);
        let clause =
            request.get(span.end..next_start).and_then(|gap| gap.split([',', '.', ';', '?', '\n']).next());
        let is_unit = |word: &String| !is_one_of(word, "and or with for to in at on from the by if then");
        let after: Vec<_> = words(clause.unwrap_or_default()).take_while(is_unit).take(WORDS_AFTER).collect();
        let is_money =
            gap.ends_with(['$', '€', '£', '¥']) || has_any(&after, "dollars euros pounds usd eur gbp");
        literals.push(Literal { shape, text, before, after, is_money });
        previous_end = span.end;
    }
    literals
}

const MOST_VALUES: usize = 32;
const WORDS_BEFORE: usize = 5;
const WORDS_AFTER: usize = 2;
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Earlier branches win, and a branch's named group is its value.
static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let month = "(?i-u:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?\
                 |sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)";
    let weekday = "(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day";
    let (two, year) = ("[0-9]{1,2}", "[0-9]{4}");
    let day = format!("{two}(?:st|nd|rd|th)?");
    let grouped = r"[0-9]{1,3}(?:,[0-9]{3})+";
    let number = format!(r"(?:{grouped}|[0-9]+)(?:\.[0-9]+)?");
    let scale = r"(?: ?%|[kKM]\b| (?:percent|thousand|million|billion)\b)";
    let name = "[A-ZÀ-Þ][a-zß-ÿ]+";
    let names = format!("{name}(?:[ -]{name})*");
    let street = "(?:Street|St|Avenue|Ave|Road|Rd|Lane|Drive|Boulevard|Blvd|Way)";
    let lead = r"\b(?:in|at|from|to|near|around|for) ";
    let (word, segment) = ("[0-9A-Za-z_-]+", "[0-9A-Za-z_.-]*[0-9A-Za-z_]");
    let file = format!(r"(?:\B[~.]*/)?(?:{segment}/)*{word}(?:\.{word})*\.[a-z][a-z0-9]{{1,4}}\b");
    let branches: [&str; _] = [
        r#"(?<quoted>"[^"\n]+"|“[^”\n]+”|‘[^’\n]+’|「[^」\n]+」|`[^`\n]+`|\B'[^'\n]+'\B)"#,
        r"(?<url>https?://[!#-&(-;=?-~]*[0-9A-Za-z/=_-])",
        &format!(r"(?<email>[0-9A-Za-z._%+-]+@{word}(?:\.{word})+)"),
        r"\b(?<iso>[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.]+[0-9](?:Z|[+-][0-9:]{5})?)?)\b",
        &format!(r"(?:{lead})?\b(?<date>(?:{month}\.? {day}|{day} (?:of )?{month})(?:,? {year})?)\b"),
        &format!(r"{lead}(?<period>{month}(?: {year})?|{weekday})\b"),
        &format!(r"\b(?<slashed>{two}[/.]{two}[/.]{year}|[0-9]{{1,4}}/{two}/{two})\b"),
        &format!(r"\b(?<time>{two}(?::[0-9]{{2}})? ?(?i-u:[ap]m)|{two}(?::[0-9]{{2}}){{1,2}})\b"),
        &format!(r"\b(?<street>[0-9]+ (?:{name} )+{street}\b(?:, {names})?)"),
        &format!(r"(?<vague>\b{number}{scale}|\b[0-9]+(?:,{two}|st|nd|rd|th)\b|\B\.[0-9]+)"),
        &format!(r"(?<measure>(?:\B-|\b){number})(?:kg|g|km|cm|mm|mi|ft|lbs?|ms|Hz|[KMGT]B)\b"),
        &format!(r"(?<path>{file}|\B[~.]*(?:/{segment})+)"),
        &format!(r"(?<amount>\B-{number}|{grouped}(?:\.[0-9]+)?)"),
        "(?<token>#?(?:[A-Za-z]+[_-]?)*[0-9](?:[_.-]?[0-9A-Za-z])*)",
        &format!(r"{lead}(?<place>{names}(?:, (?:[A-Z]{{2,3}}\b|{names}))?)"),
    ];
    // ASCII word boundaries, so that a value may touch Chinese text.
    Regex::new(&branches.join("|").replace(r"\b", r"(?-u:\b)").replace(r"\B", r"(?-u:\B)")).ok()
});

fn read(found: &Captures<'_>) -> Option<(Shape, String, Range<usize>)> {
    let group = PATTERN.as_ref()?.capture_names().flatten().find_map(|name| Some((name, found.name(name)?)));
    let (name, matched) = group?;
    let text = matched.as_str();
    let (shape, text) = match name {
        "quoted" => quoted(text),
        "url" => (Shape::Url, text.into()),
        "email" => (Shape::Email, text.into()),
        "iso" => (Shape::Date, text.into()),
        "date" => iso_date(text).map_or((Shape::VagueDate, text.into()), |date| (Shape::Date, date)),
        "period" | "slashed" => (Shape::VagueDate, text.into()),
        "time" => (Shape::Time, clock_time(text)),
        "vague" => (Shape::VagueNumber, text.into()),
        "path" => (Shape::Path, text.into()),
        "place" | "street" => (Shape::Place, text.into()),
        _ if is_number(text) => (Shape::Number, text.replace(',', "")),
        _ => (Shape::Id, text.into()),
    };
    Some((shape, text, matched.range()))
}

/// Quotation marks around an address or a date do not change what it is.
fn quoted(text: &str) -> (Shape, String) {
    let mut chars = text.chars();
    chars.next();
    chars.next_back();
    let inner = chars.as_str();
    match PATTERN.as_ref().and_then(|pattern| pattern.captures(inner)).and_then(|found| read(&found)) {
        Some((shape @ (Shape::Url | Shape::Email | Shape::Date | Shape::Number), text, span))
            if span.len() == inner.len() =>
        {
            (shape, text)
        }
        _ => (Shape::Quoted, inner.into()),
    }
}

fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    digits.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
        && digits.matches('.').count() <= 1
}

/// "5th of March, 2027" as `2027-03-05`; nothing without a year, or if the month has no such day.
fn iso_date(text: &str) -> Option<String> {
    let lower = text.to_ascii_lowercase();
    let (_, month) = MONTHS.iter().zip(1..).find(|(name, _)| lower.contains(*name))?;
    let mut numbers =
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse::<u32>().ok());
    let (day, year) = (numbers.next()?, numbers.next()?);
    let days = match month {
        2 => 28 + u32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    (1..=days).contains(&day).then(|| format!("{year:04}-{month:02}-{day:02}"))
}

/// "7:30 pm" as `19:30`. A time without "am" or "pm" stays as it is.
fn clock_time(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let (hour, minutes) = lower.split_once(':').unwrap_or((&lower, "00"));
    let digits = |part: &str| part.trim_end_matches([' ', 'a', 'p', 'm']).parse::<u32>().ok();
    match (digits(hour), digits(minutes)) {
        (Some(hour @ 1..=12), Some(minutes)) if lower.ends_with('m') => {
            format!("{:02}:{minutes:02}", hour % 12 + if lower.ends_with("pm") { 12 } else { 0 })
        }
        _ => text.into(),
    }
}
