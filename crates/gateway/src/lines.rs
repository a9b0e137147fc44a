//! Reading lines from a peer that may send one without end.

use std::io::{self, BufRead, BufReader, Read};

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use toolbooth::MAX_EVENT_BYTES;

/// How much of the end of a line that is too long is kept.
const KEPT: usize = 4 << 10;

/// The lines of a stream that are not blank.
pub struct Lines<R> {
    reader: BufReader<R>,
}

impl<R: Read> Lines<R> {
    /// Reads from `stream`.
    pub fn new(stream: R) -> Self {
        Self { reader: BufReader::with_capacity(256 << 10, stream) }
    }

    /// Whether the next line can be had without waiting.
    pub fn is_ready(&self) -> bool {
        memchr::memchr(b'\n', self.reader.buffer().trim_ascii_start()).is_some()
    }

    /// What has arrived and has not been read.
    pub(crate) fn buffered(&self) -> &[u8] {
        self.reader.buffer()
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = io::Result<Vec<u8>>;

    /// A line longer than [`MAX_EVENT_BYTES`] comes with its middle left out, still too long to be taken.
    fn next(&mut self) -> Option<Self::Item> {
        let mut read = || loop {
            let mut line = Vec::new();
            if (&mut self.reader).take(MAX_EVENT_BYTES as u64 + 2).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            if line.pop_if(|last| *last == b'\n').is_none() && line.len() > MAX_EVENT_BYTES {
                line.extend(end_of_line(&mut self.reader)?);
            }
            if !line.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
        };
        read().transpose()
    }
}

/// The next line as [`Lines`] gives it, of a stream that is read without blocking.
pub(crate) async fn next_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    const MOST: usize = MAX_EVENT_BYTES + 2;
    let mut line = Vec::new();
    loop {
        let room = MOST.saturating_sub(line.len()).max(KEPT) as u64;
        let has_ended = (&mut *reader).take(room).read_until(b'\n', &mut line).await? == 0;
        if line.len() > MOST + KEPT {
            line.drain(MOST..line.len() - KEPT);
        }
        if has_ended || line.pop_if(|last| *last == b'\n').is_some() {
            match line.trim_ascii() {
                [] if has_ended => return Ok(None),
                [] => line.clear(),
                _ => return Ok(Some(line)),
            }
        }
    }
}

fn end_of_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut end = Vec::new();
    while end.last() != Some(&b'\n') && reader.take(KEPT as u64).read_until(b'\n', &mut end)? > 0 {
        end.drain(..end.len().saturating_sub(KEPT));
    }
    Ok(end)
}
