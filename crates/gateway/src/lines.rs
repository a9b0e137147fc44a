//! Reading lines from a peer that may send one without end.

use std::io::{self, BufRead, BufReader, Read};

use toolbooth::MAX_EVENT_BYTES;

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

fn end_of_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    const KEPT: usize = 4 << 10;
    let mut end = Vec::new();
    while end.last() != Some(&b'\n') && reader.take(KEPT as u64).read_until(b'\n', &mut end)? > 0 {
        end.drain(..end.len().saturating_sub(KEPT));
    }
    Ok(end)
}
