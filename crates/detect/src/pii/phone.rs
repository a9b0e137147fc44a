//! Phone numbers: the forms that need no label, and what a labelled one may look like.

use super::chars;
use super::run::Number;

/// Whether a number that opens with `+` is a phone number.
pub fn is_international(number: &Number) -> bool {
    // A decimal fraction has a short head; `+1.4155550132` is how registrars write phones.
    let fraction = number.groups().count() == 2 && number.raw.contains('.') && number.digits != 11;
    has_length(number, 8) && !number.compact.starts_with(b"0") && !fraction
}

/// Whether a number could be the phone that a label announced; `doubtful` if the label is vague or far.
pub fn is_plausible(number: &Number, doubtful: bool) -> bool {
    number.groups().count() <= 7
        && has_length(number, if doubtful && number.is_solid() { 8 } else { 7 - usize::from(!doubtful) })
        && (!number.is_date_or_decimal() || number.raw.starts_with('+') || number.has_shape("999.9999"))
        && !(doubtful && (is_dotted_quad(number) || (number.is_solid() && digits(number) > 13)))
}

/// Whether the layout alone shows a national number. `in_row` says that other figures come just before it.
pub fn is_self_evident(number: &Number, in_row: bool) -> bool {
    const NORTH_AMERICAN: [&str; 6] = [
        "999-999-9999",
        "999.999.9999",
        "9-999-999-9999",
        "9.999.999.9999",
        "001-999-999-9999",
        "999 999-9999",
    ];
    let base = Number { raw: number.raw.split('x').next().unwrap_or_default(), ..*number };
    if NORTH_AMERICAN.iter().any(|shape| base.has_shape(shape)) {
        return true;
    }
    if in_row || !has_length(number, 8) || number.is_date_or_decimal() || is_dotted_quad(number) {
        return false;
    }
    let (count, groups) = (digits(number), number.groups().count());
    if number.raw.contains(')') {
        return count <= 13
            && number.groups().last().is_some_and(|last| last >= 2)
            && number.raw.contains('(');
    }
    if !number.whole || number.groups().skip(1).any(|len| len < 2) {
        return false;
    }
    match number.compact {
        [b'0', b'0', b'1'..=b'9', ..] => groups > 1 && count >= 11 && number.groups().any(|len| len > 2),
        [b'0', b'0', ..] => false,
        [b'0', ..] if number.groups().next() == Some(1) || number.has_shape("99-99-99-99") => false,
        [b'0', ..] if groups == 1 => {
            (10..=11).contains(&count)
                && number.compact.iter().any(|&digit| digit > b'1')
                && !number.raw.starts_with("012345")
        }
        [b'0', ..] => (8 + usize::from(groups < 3)..=13).contains(&count) && !number.has_shape("99999-9999"),
        _ => is_grouped_like_no_amount(number) && count <= 12,
    }
}

/// The end of the phone number that ends at `end`, with its extension if one follows.
pub fn with_extension(text: &str, end: usize) -> usize {
    let rest = chars::rest(text, end);
    let word = [" ext. ", " ext ", " ext.", ", ext. ", " x"].into_iter().find(|word| rest.starts_with(word));
    let digits = end + word.map_or(0, str::len);
    let extended = chars::skip(text, digits, 6, |byte| byte.is_ascii_digit());
    if extended > digits { extended } else { end }
}

/// Whether it has three or more short groups that are not thousands, years or the fours of a card.
fn is_grouped_like_no_amount(number: &Number) -> bool {
    let all_after_first = |length| number.groups().skip(1).all(|len| len == length);
    let thousands = all_after_first(3) && !number.raw.contains('-');
    let fours = all_after_first(4) && number.groups().next() == Some(4);
    let ascending =
        number.raw.split(' ').map(|group| (group.len(), group)).is_sorted() && number.raw.contains(' ');
    (3..=5).contains(&number.groups().count())
        && number.groups().all(|len| len <= 5)
        && !number.raw.contains(['/', '.'])
        && !(thousands || fours || (ascending && all_after_first(2)))
}

/// Whether it is `least` to 15 digits, with at most an extension such as `x123` beside them.
fn has_length(number: &Number, least: usize) -> bool {
    let extension = number.raw.split_once('x').is_some_and(|(base, extension)| {
        base.len() > 6 && !base.ends_with(' ') && (1..=6).contains(&extension.len())
    });
    number.compact.len() - number.digits == usize::from(extension) && (least..=15).contains(&digits(number))
}

/// How many digits it has before any extension.
fn digits(number: &Number) -> usize {
    number.compact.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn is_dotted_quad(number: &Number) -> bool {
    number.raw.bytes().filter(|&byte| byte == b'.').count() == 3 && number.groups().all(|len| len <= 3)
}
