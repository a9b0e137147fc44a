//! Reads one backslash escape, HTML entity, percent escape or styling tag.

const ENTITIES: [(&str, char); 12] = [
    ("amp;", '&'),
    ("lt;", '<'),
    ("gt;", '>'),
    ("quot;", '"'),
    ("apos;", '\''),
    ("nbsp;", ' '),
    ("lsquo;", '\''),
    ("rsquo;", '\''),
    ("ldquo;", '"'),
    ("rdquo;", '"'),
    ("shy;", '\u{ad}'),
    ("zwnj;", '\u{200c}'),
];
/// Tags that a reader does not see, and that can split a word. Each reads as a space of no width.
const STYLE_TAGS: [&str; 12] = [
    "<b>",
    "</b>",
    "<i>",
    "</i>",
    "<u>",
    "</u>",
    "<em>",
    "</em>",
    "<strong>",
    "</strong>",
    "<wbr>",
    "<span></span>",
];

/// The character that `text` opens with in escaped form, and the length of that form.
pub fn leading(text: &str) -> Option<(char, usize)> {
    match text.bytes().next()? {
        b'\\' => backslash(text),
        b'&' => entity(text),
        b'%' => percent(text),
        b'<' => STYLE_TAGS.iter().find(|tag| text.starts_with(*tag)).map(|tag| ('\u{200b}', tag.len())),
        _ => None,
    }
}

fn backslash(text: &str) -> Option<(char, usize)> {
    // JSON inside JSON doubles the backslashes.
    let slashes = text.bytes().take(4).take_while(|&byte| byte == b'\\').count();
    let rest = text.get(slashes + 1..)?;
    let (c, digits) = match *text.as_bytes().get(slashes)? {
        b'n' => ('\n', 0),
        b'r' => ('\r', 0),
        b't' => ('\t', 0),
        quote @ (b'"' | b'\'' | b'/') => (char::from(quote), 0),
        b'x' => (char::from_u32(hex(rest, 2)?)?, 2),
        b'U' => (char::from_u32(hex(rest, 8)?)?, 8),
        b'u' => utf16(rest)?,
        _ => return None,
    };
    Some((c, slashes + 1 + digits))
}

fn utf16(text: &str) -> Option<(char, usize)> {
    let first = hex(text, 4)?;
    if let Some(c) = char::from_u32(first) {
        return Some((c, 4));
    }
    let second = hex(text.get(4..)?.strip_prefix("\\u")?, 4)?;
    let units = [u16::try_from(first).ok()?, u16::try_from(second).ok()?];
    Some((char::decode_utf16(units).next()?.ok()?, 10))
}

fn entity(text: &str) -> Option<(char, usize)> {
    let Some(number) = text.strip_prefix("&#") else {
        let name = text.get(1..)?;
        return ENTITIES
            .iter()
            .find(|entity| name.starts_with(entity.0))
            .map(|&(name, c)| (c, name.len() + 1));
    };
    let end = number.bytes().take(10).position(|byte| byte == b';')?;
    let digits = number.get(..end)?;
    let code = match digits.strip_prefix(['x', 'X']) {
        Some(digits) => hex(digits, digits.len())?,
        None => digits.parse().ok()?,
    };
    Some((char::from_u32(code)?, end + 3))
}

fn percent(text: &str) -> Option<(char, usize)> {
    let mut bytes = [0; 4];
    for count in 1..=bytes.len() {
        let digits = text.get((count - 1) * 3..)?.strip_prefix('%')?;
        *bytes.get_mut(count - 1)? = u8::try_from(hex(digits, 2)?).ok()?;
        if let Ok(decoded) = str::from_utf8(bytes.get(..count)?) {
            return Some((decoded.chars().next()?, count * 3));
        }
    }
    None
}

fn hex(text: &str, digits: usize) -> Option<u32> {
    text.get(..digits)?.chars().try_fold(0_u32, |value, c| Some(value.checked_mul(16)? + c.to_digit(16)?))
}
