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
        if let Some(open) = &table {
            let row = open.row(text, line.clone());
            split(text, row.clone(), open.delimiter, &mut cells);
            let goes_on = cells.len() > 1 && row.end == line.end;
            if cells.len() == open.columns.len() {
                let labelled =
                    open.columns.iter().zip(cells.drain(..)).filter(|(_, range)| !range.is_empty());
                fields.extend(labelled.filter_map(|(label, range)| Some(Field { label: (*label)?, range })));
            }
            if goes_on {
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
    /// How many backslashes its line feeds are written with: none, unless it lies in a JSON string.
    escaping: usize,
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
        let escaping = chars::skip(text, header.end, 8, |byte| byte == b'\\') - header.end;
        // A table inside a JSON string starts in the middle of a line.
        let start =
            string_bounds(text, header.clone(), escaping).next_back().map_or(header.start, |quote| quote + 1);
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

        let table = Table { delimiter, escaping, columns: titles.into_iter().map(labels::of_key).collect() };
        split(text, table.row(text, next), delimiter, cells);
        (cells.len() == table.columns.len() && table.columns.iter().any(Option::is_some)).then_some(table)
    }

    /// The part of `line` that lies in the same JSON string as the table.
    fn row(&self, text: &str, line: Range<usize>) -> Range<usize> {
        line.start..string_bounds(text, line.clone(), self.escaping).next().unwrap_or(line.end)
    }
}

/// The quotes in `line` that open or close a string whose line feeds have `escaping` backslashes.
fn string_bounds(text: &str, line: Range<usize>, escaping: usize) -> impl DoubleEndedIterator<Item = usize> {
    let bytes = if escaping == 0 { &[] } else { chars::slice(text, line.clone()).as_bytes() };
    memchr::memchr_iter(b'"', bytes).map(move |quote| line.start + quote).filter(move |&quote| {
        let backslashes = chars::count_back(text, quote, usize::MAX, |byte| byte == b'\\');
        !(backslashes + 1).is_multiple_of(2 * escaping)
    })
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
        let inner = chars::slice(text, from..cell.end).split('"').next().unwrap_or_default();
        cells.push(from..from + inner.trim_end_matches('\\').len());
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
