//! Check digits. Each function takes ASCII digits and capitals without separators.

use super::run::Number;

/// The Luhn check of cards and several national ids.
pub fn luhn(digits: &[u8]) -> bool {
    let doubled = |value: u32| if value > 4 { value * 2 - 9 } else { value * 2 };
    let values = digits.iter().rev().map(|&digit| value(digit)).enumerate();
    values.map(|(place, value)| if place % 2 == 1 { doubled(value) } else { value }).sum::<u32>() % 10 == 0
}

/// The sum of each digit times its weight.
pub fn weighted(digits: &[u8], weights: impl IntoIterator<Item = u32>) -> u32 {
    digits.iter().zip(weights).map(|(&digit, weight)| value(digit) * weight).sum()
}

/// The remainder of the number that the characters spell, with A as 10 and Z as 35.
pub fn remainder<'a>(characters: impl IntoIterator<Item = &'a u8>, modulus: u32) -> u32 {
    let values = characters.into_iter().map(|&character| value(character));
    values.fold(0, |sum, value| (sum * if value > 9 { 100 } else { 10 } + value) % modulus)
}

/// The value of a digit or letter in base 36.
pub fn value(character: u8) -> u32 {
    char::from(character).to_digit(36).unwrap_or(0)
}

/// Whether a number is an IBAN. A mistyped one still gives the account away, so a country's exact length will do.
pub fn is_iban(number: &Number) -> bool {
    let Some((head @ [first @ b'A'..=b'Z', second @ b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9'], account)) =
        number.compact.split_first_chunk::<4>()
    else {
        return false;
    };
    if !(15..=34).contains(&number.compact.len()) || number.raw.contains('.') {
        return false;
    }
    let length = iban_length([*first, *second]);
    let has_length = length == Some(number.compact.len());
    let could_be_hash = number.is_solid() && number.compact.iter().all(u8::is_ascii_hexdigit);
    let looks_right = number.digits >= 10
        && !number.raw.bytes().any(|byte| byte.is_ascii_lowercase())
        && (number.is_solid() || number.groups().next() == Some(4))
        && (!could_be_hash || (has_length && number.digits + 2 == number.compact.len()));
    let checks_out = remainder(account.iter().chain(head), 97) == 1;
    (has_length && (checks_out || looks_right)) || (checks_out && looks_right && number.is_solid())
}

fn iban_length(country: [u8; 2]) -> Option<usize> {
    const COUNTRIES: [(usize, &str); 18] = [
        (15, "NO"),
        (16, "BE"),
        (18, "DK FI FO GL NL SD FK"),
        (19, "MK SI"),
        (20, "AT BA EE KZ LT LU XK MN"),
        (21, "CH HR LI LV"),
        (22, "BG BH CR DE GB GE IE ME RS VA"),
        (23, "AE GI IL IQ TL OM SO"),
        (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
        (25, "PT ST LY"),
        (26, "IS TR IR"),
        (27, "FR GR IT MC MR SM BI DJ"),
        (28, "AL AZ BY CY DO GT HU LB PL SV NI HN"),
        (29, "BR EG PS QA UA"),
        (30, "JO KW MU YE"),
        (31, "MT SC"),
        (32, "LC"),
        (33, "RU"),
    ];
    let lists = |codes: &str| codes.as_bytes().chunks(3).any(|code| code.starts_with(&country));

    COUNTRIES.iter().find(|(_, codes)| lists(codes)).map(|&(length, _)| length)
}
