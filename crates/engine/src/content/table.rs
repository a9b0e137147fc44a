//! CSV and its kin, with the place of each cell in the text.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder};
use serde_json::Value;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// How many lines of title may stand above the header.
const MAX_TITLE_LINES: usize = 5;
const MAX_NAME_BYTES: usize = 48;
const MAX_HEADER_BYTES: usize = 64 << 10;

pub(crate) struct Table<'a> {
    text: &'a str,
    pub(crate) delimiter: char,
    pub(crate) header: Vec<Range<usize>>,
    /// Each cell as written, with its quotes.
    pub(crate) rows: Vec<Vec<Range<usize>>>,
}

impl<'a> Table<'a> {
    /// The table in `text`, if one of its first lines has a cell that `is_known` as a column's name.
    pub(crate) fn find(text: &'a str, is_known: &dyn Fn(&str) -> bool) -> Option<Self> {
        let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
        // Where lines end in LF, a lone CR is a progress bar's.
        let (end, mut titles) = (if text.contains('\n') { '\n' } else { '\r' }, 0);
        for line in ended_lines(text.get(start..)?) {
            if titles == MAX_TITLE_LINES || start + line.len() > (titles + 1) * MAX_HEADER_BYTES {
                break;
            }
            titles += usize::from(line.ends_with(end));
            // Building a reader costs more than this first look.
            if !line
                .split(|c| c == '"' || u8::try_from(c).is_ok_and(|byte| DELIMITERS.contains(&byte)))
                .any(|name| is_known(name.trim()))
            {
                start += line.len();
                continue;
            }
            let known_cells = |delimiter| {
                let header = split(line, 0, delimiter).next().unwrap_or_default();
                header
                    .into_iter()
                    .map(|cell| content(line, cell).1)
                    .filter(|name| !name.contains(':') && is_known(name))
                    .count()
            };
            let best = DELIMITERS
                .into_iter()
                .rev()
                .map(|delimiter| (known_cells(delimiter), delimiter))
                .max_by_key(|(count, _)| *count);
            if let Some((1.., delimiter)) = best {
                return Self::read(text, start, delimiter);
            }
            start += line.len();
        }
        None
    }

    /// The first table below any amount of text: a line that names such a column, above one with as many cells.
    pub(crate) fn anywhere(text: &'a str, is_known: &dyn Fn(&str) -> bool) -> Option<Self> {
        let mut end = 0;
        ended_lines(text).find_map(|line| {
            end += line.len();
            let next = text.get(end..)?.split(['\r', '\n']).next()?;
            let is_header = |&delimiter: &u8| {
                let count = |line: &str| memchr::memchr_iter(delimiter, line.as_bytes()).count();
                (1..=count(next)).contains(&count(line))
                    && line.split(char::from(delimiter)).any(|name| is_known(name.trim().trim_matches('"')))
            };
            Self::read(text, end - line.len(), DELIMITERS.into_iter().find(is_header)?)
        })
    }

    /// The table that `text` is, going by its shape alone: short names above rows of as many cells.
    pub(crate) fn regular(text: &'a str) -> Option<Self> {
        let start = text.len() - text.trim_start_matches('\u{feff}').len();
        let first_line = ended_lines(text).next()?.trim_end_matches(['\r', '\n']);
        if first_line.len() > MAX_HEADER_BYTES {
            return None;
        }
        let delimiter = DELIMITERS
            .into_iter()
            .max_by_key(|&delimiter| first_line.bytes().filter(|&b| b == delimiter).count())?;
        let mut names = first_line.split(char::from(delimiter));
        if names.clone().nth(1).is_none() || names.any(|name| name.len() > MAX_NAME_BYTES) {
            return None;
        }
        let mut rows = split(text, start, delimiter);
        let header = rows.next()?;
        let lengths: Vec<usize> = rows.take(8).map(|row| row.len()).collect();
        let is_regular = !lengths.is_empty() && lengths.iter().all(|&length| length == header.len());
        is_regular.then(|| Self::read(text, start, delimiter))?
    }

    /// The names of the columns.
    pub(crate) fn names(&self) -> Vec<&'a str> {
        self.header.iter().map(|cell| self.content(cell.clone()).1).collect()
    }

    /// A cell without its quotes and outer spaces, and where that stands.
    pub(crate) fn content(&self, cell: Range<usize>) -> (Range<usize>, &'a str) {
        content(self.text, cell)
    }

    pub(crate) fn to_json(&self) -> Value {
        let names = self.names();
        let record = |row: &Vec<Range<usize>>| {
            let cells =
                row.iter().map(|cell| Value::from(self.content(cell.clone()).1.replace("\"\"", "\"")));
            // No name can be trusted for the cells of a row that has too many or too few.
            if row.len() == names.len() {
                names.iter().map(|&name| name.to_owned()).zip(cells).collect::<Value>()
            } else {
                cells.collect()
            }
        };
        self.rows.iter().map(record).collect()
    }

    fn read(text: &'a str, start: usize, delimiter: u8) -> Option<Self> {
        let mut rows = split(text, start, delimiter);
        Some(Self { text, delimiter: delimiter.into(), header: rows.next()?, rows: rows.collect() })
    }
}

/// The lines that end in LF, CRLF or CR, each with its end.
fn ended_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\n', b'\r', text.as_bytes())?;
        let line;
        (line, text) =
            text.split_at_checked(end + if text.get(end..end + 2) == Some("\r\n") { 2 } else { 1 })?;
        Some(line)
    })
}

fn content(text: &str, cell: Range<usize>) -> (Range<usize>, &str) {
    let written = text.get(cell.clone()).unwrap_or_default();
    let (mut start, mut inner) = (cell.start + written.len() - written.trim_start().len(), written.trim());
    if let Some(unquoted) = inner.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        (start, inner) = (start + 1, unquoted);
    }
    (start..start + inner.len(), inner)
}

/// The rows from `at` on, but for lines that hold only spaces.
fn split(text: &str, mut at: usize, delimiter: u8) -> impl Iterator<Item = Vec<Range<usize>>> {
    let mut reader = ReaderBuilder::new().delimiter(delimiter).build();
    let mut scratch = [0; 1024];
    let is_blank = move |cell: &Range<usize>| text.get(cell.clone()).unwrap_or_default().trim().is_empty();
    std::iter::from_fn(move || {
        let mut row = Vec::new();
        let mut start = at;
        loop {
            let (outcome, read, _) = reader.read_field(text.as_bytes().get(at..)?, &mut scratch);
            at += read;
            match outcome {
                ReadFieldResult::End => return None,
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { record_end } => {
                    let written = text.get(start..if record_end { at } else { at - 1 })?;
                    let cell = written.trim_start_matches(['\r', '\n']);
                    let cell_start = start + written.len() - cell.len();
                    row.push(cell_start..cell_start + cell.trim_end_matches(['\r', '\n']).len());
                    start = at;
                    if record_end {
                        return Some(row);
                    }
                }
            }
        }
    })
    .filter(move |row| !matches!(row.as_slice(), [only] if is_blank(only)))
}
