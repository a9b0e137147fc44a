//! Gives the cells of CSV, TSV and Markdown tables the labels of their column headers.

use std::ops::Range;

use super::Field;
use super::chars::{self, byte};
use super::labels::{self, Label};

/// The labelled cells of every table in `text`, in order.
pub fn labelled_cells(text: &str) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut table: Option<Table> = None;
    let mut cells = Vec::new();
    let mut lines = lines(text).peekable();
    while let Some(line) = lines.next() {
        if let Some(Table { delimiter, columns }) = &table {
            split(text, line.clone(), *delimiter, &mut cells);
            if cells.len() == columns.len() {
                let labelled = columns.iter().zip(cells.drain(..)).filter(|(_, range)| !range.is_empty());
                fields.extend(labelled.filter_map(|(label, range)| Some(Field { label: (*label)?, range })));
                continue;
            }
            if cells.len() > 1 {
                continue;
            }
        }
        table = lines.peek().and_then(|next| Table::under(text, line, next.clone(), &mut cells));
    }
    fields
}

const MAX_HEADER_BYTES: usize = 2048;
const MAX_TITLE_BYTES: usize = 40;

struct Table {
    delimiter: u8,
    columns: Vec<Option<Label>>,
}

impl Table {
    /// The table that `header` opens, if it is a row of short titles and `next` has as many cells.
    fn under(
        text: &str,
        header: Range<usize>,
        next: Range<usize>,
        cells: &mut Vec<Range<usize>>,
    ) -> Option<Table> {
        let line = chars::slice(text, header.clone());
        if line.ends_with([',', ';', '.', '?', '!', '{', '}', '(', '[', ']', ':'])
            || line.len() > MAX_HEADER_BYTES
        {
            return None;
        }
        // A table inside a JSON string starts in the middle of a line.
        let colon =
            (byte(text, header.end) == b'\\').then(|| memchr::memrchr(b':', line.as_bytes())).flatten();
        let start = colon.map_or(header.start, |colon| {
            chars::skip(text, header.start + colon + 1, 8, |byte| b" \\\"".contains(&byte))
        });
        let line = chars::slice(text, start..header.end).as_bytes();
        let first_title = line.get(..MAX_TITLE_BYTES).unwrap_or(line);
        let delimiter = *first_title.iter().find(|byte| matches!(byte, b'\t' | b'|' | b';' | b','))?;
        if line.starts_with(b"  ") || memchr::memchr3(b'=', b':', b'@', line).is_some() {
            return None;
        }
        split(text, start..header.end, delimiter, cells);
        let titles: Vec<&str> = cells.iter().map(|cell| chars::slice(text, cell.clone())).collect();
        let is_title = |title: &&str| title.len() <= MAX_TITLE_BYTES && title.matches(' ').count() < 4;
        if !titles.iter().all(is_title) {
            return None;
        }
        split(text, next, delimiter, cells);
        if titles.len() != cells.len() {
            return None;
        }
        let columns: Vec<_> = titles.into_iter().map(labels::of_key).collect();
        columns.iter().any(Option::is_some).then_some(Table { delimiter, columns })
    }
}

/// Lines end at a line feed, real or escaped.
fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let breaks = memchr::memchr2_iter(b'\n', b'\\', text.as_bytes()).filter_map(|at| match byte(text, at) {
        b'\n' => Some((at, at + 1)),
        _ if byte(text, at + 1) == b'n' => chars::previous(text, at + 2).map(|(_, escape)| (escape, at + 2)),
        _ => None,
    });
    breaks.chain([(text.len(), text.len())]).map(move |(end, next)| {
        let end =
            chars::previous(text, end).filter(|&(mark, _)| mark == '\r').map_or(end, |(_, before)| before);
        let line = start..end.max(start);
        start = next;
        line
    })
}

/// Fills `cells` with the values in `line`, without their quotes.
fn split(text: &str, line: Range<usize>, delimiter: u8, cells: &mut Vec<Range<usize>>) {
    cells.clear();
    let (mut start, mut in_quotes) = (line.start, false);
    let mut push = |cell: Range<usize>| {
        let cell = chars::trim(text, cell);
        let from = chars::next(text, cell.start)
            .filter(|&(mark, _)| mark == '"')
            .map_or(cell.start, |(_, next)| next);
        let from = from.min(cell.end);
        let inner = chars::slice(text, from..cell.end);
        let to = inner.find('"').and_then(|quote| chars::previous(text, from + quote + 1));
        cells.push(from..to.map_or(cell.end, |(_, before)| before.max(from)));
    };
    for (offset, byte) in chars::slice(text, line.clone()).bytes().enumerate() {
        let at = line.start + offset;
        if byte == b'"' && (in_quotes || at - start < 4) {
            in_quotes = !in_quotes;
        } else if byte == delimiter && !in_quotes {
            push(start..at);
            start = at + 1;
        }
    }
    push(start..line.end);
}
