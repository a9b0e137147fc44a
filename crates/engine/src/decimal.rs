//! Exact decimal numbers, read from their text.

use bigdecimal::BigDecimal;
use serde_json::Value;

use crate::json;

/// Past this many digits, or this exponent, a text is not read as a number: `1e999999999` would fill the
/// memory when added to.
const MAX_DIGITS: usize = 400;

/// A JSON number, or a string that spells one.
pub(crate) fn of(value: &Value) -> Option<BigDecimal> {
    parse(json::scalar_text(value)?)
}

pub(crate) fn parse(text: &str) -> Option<BigDecimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let in_range = exponent.parse::<isize>().is_ok_and(|power| power.unsigned_abs() <= MAX_DIGITS);
    (text.len() <= MAX_DIGITS && is_digits(whole) && is_digits(fraction) && in_range)
        .then(|| text.parse().ok())?
}

/// One spelling for each number.
pub(crate) fn scientific(text: &str) -> Option<String> {
    Some(parse(text)?.normalized().to_scientific_notation())
}

/// The double that stands for `text`, unless reading it as one would change the number.
pub(crate) fn as_double(text: &str) -> Option<f64> {
    let double: f64 = text.parse().ok()?;
    let always_fits = text.len() <= 15 && !text.contains(['e', 'E']);
    (always_fits || parse(text)? == parse(&format!("{double:e}"))?).then_some(double)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_decimals_are_numbers() {
        assert_eq!(parse("250.00"), parse("2.5e2"));
        for other in ["", "1,000", "1_000", " 5", "0x10", "NaN", "1e999999999", "٣", "5."] {
            assert_eq!(parse(other), None, "{other}");
        }
    }

    #[test]
    fn a_double_must_hold_the_number_as_written() {
        assert_eq!(as_double("0.30000000000000004"), Some(0.1 + 0.2));
        for inexact in ["100.000000000000000001", "9007199254740993", "1e400", "1e-400"] {
            assert_eq!(as_double(inexact), None, "{inexact}");
        }
    }
}
