//! `toolbooth scan`

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use toolbooth::scan::{Channel, Only, Scan};
use toolbooth::{MAX_EVENT_BYTES, Policy};
use toolbooth_gateway::lines::Lines;

use crate::options::{self, Options};
use crate::output::{self, Exit, Listing, Usage};

#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 nothing found, 3 something found, 2 a file or row could not be read.
A policy, where there is one, adds its own types and its level of screening.

Example:
  echo '{\"text\": \"Call me on +44 20 7946 0958\", \"channel\": \"user\"}' | toolbooth scan --jsonl")]
pub(crate) struct Arguments {
    /// Text files [default: standard input]
    files: Vec<PathBuf>,
    /// Read rows of {text, channel}, and print a row for each
    #[arg(long)]
    jsonl: bool,
    /// Run one detector: injection, pii or dsr
    #[arg(long, value_name = "DETECTOR")]
    only: Option<Only>,
    /// Where the text comes from: user, tool_result, tool_description or arguments
    /// [default: tool_result for files, user for rows]
    #[arg(long, value_parser = channel)]
    channel: Option<Channel>,
}

#[derive(Deserialize)]
struct Row {
    text: String,
    channel: Option<String>,
}

/// A finding in a file. It says where the value is, and never what it is.
#[derive(Serialize)]
struct Located<'a> {
    file: &'a str,
    line: usize,
    column: usize,
    start: usize,
    end: usize,
    finding: Only,
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f32>,
}

struct Scanner<'a> {
    arguments: &'a Arguments,
    policy: Option<Policy>,
    listing: Listing,
    has_found: bool,
    has_failed: bool,
}

pub(crate) fn run(arguments: &Arguments, options: &Options) -> Result<Exit> {
    let has_policy = options.policy.is_some() || options.policy_path().exists();
    let policy = has_policy.then(|| options.load_policy()).transpose()?;
    let listing = Listing::new(options.json || arguments.jsonl, &[])?;
    let mut scanner = Scanner { arguments, policy, listing, has_found: false, has_failed: false };
    let stdin = [PathBuf::from("-")];
    for path in if arguments.files.is_empty() { &stdin[..] } else { &arguments.files } {
        match if arguments.jsonl { scanner.rows(path) } else { scanner.file(path) } {
            Err(unreadable) if unreadable.is::<Usage>() => scanner.fail(&unreadable.to_string()),
            outcome => outcome?,
        }
        scanner.listing.flush()?;
    }
    Ok(match (scanner.has_failed, scanner.has_found) {
        (true, _) => Exit::Usage,
        (false, true) => Exit::Denied,
        (false, false) => Exit::Success,
    })
}

impl Scanner<'_> {
    fn rows(&mut self, path: &Path) -> Result<()> {
        let mut lines = Lines::new(options::open_input(Some(path))?);
        let mut number = 0;
        while let Some(line) = lines.next().transpose()? {
            number += 1;
            // The parser's own message can quote the row.
            let row = serde_json::from_slice::<Row>(&line)
                .map_err(|_| "it is not a JSON object with a `text`".to_owned());
            match row.and_then(|row| Ok((row.channel.as_deref().map(channel).transpose()?, row.text))) {
                Ok((channel, text)) => {
                    let scan =
                        self.scan(&text, channel.or(self.arguments.channel).unwrap_or(Channel::User))?;
                    self.listing.row(&scan, || [])?;
                }
                Err(cause) => {
                    self.fail(&format!("{}: row {number}: {cause}", path.display()));
                    self.listing.row(&serde_json::json!({ "error": cause }), || [])?;
                }
            }
            if !lines.is_ready() {
                self.listing.flush()?;
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let file = &path.display().to_string();
        let mut bytes = Vec::new();
        options::open_input(Some(path))?.take(MAX_EVENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_EVENT_BYTES {
            return Err(
                Usage(format!("{file} is larger than {} MiB; split it", MAX_EVENT_BYTES >> 20)).into()
            );
        }
        if is_binary(&bytes) {
            self.fail(&format!(
                "{file} is not text, so most of what it holds is not read; save it as UTF-8 text"
            ));
        }
        let text = String::from_utf8_lossy(&bytes);
        let scan = self.scan(&text, self.arguments.channel.unwrap_or(Channel::ToolResult))?;
        let injections = scan
            .injections
            .iter()
            .map(|each| (each.start, each.end, Only::Injection, each.category.name(), Some(each.confidence)));
        let personal = scan.pii.iter().map(|each| (each.start, each.end, Only::Pii, &*each.kind, None));
        let request = scan.dsr_kind.map(|kind| (0, text.chars().count(), Only::Dsr, kind.name(), None));
        let mut findings: Vec<_> = injections.chain(personal).chain(request).collect();
        findings.sort_by_key(|finding| finding.0);

        let (mut characters, mut passed, mut line, mut column) = (text.chars(), 0, 1, 1);
        for (start, end, finding, kind, confidence) in findings {
            for character in characters.by_ref().take(start - std::mem::replace(&mut passed, start)) {
                (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
            }
            let located = Located { file, line, column, start, end, finding, kind, confidence };
            let confidence = confidence.map(|confidence| format!(" ({confidence:.2})")).unwrap_or_default();
            self.listing.row(&located, || {
                [format!("{file}:{line}:{column}"), finding.to_string(), format!("{kind}{confidence}")]
            })?;
        }
        Ok(())
    }

    fn scan(&mut self, text: &str, channel: Channel) -> Result<Scan> {
        let scan = Scan::of(text, channel, self.arguments.only, self.policy.as_ref());
        let scan = scan.map_err(|cause| anyhow::anyhow!("the classifier did not answer: {cause}"))?;
        self.has_found |= !scan.is_clean();
        Ok(scan)
    }

    fn fail(&mut self, message: &str) {
        output::warn(message);
        self.has_failed = true;
    }
}

/// Such as a PDF, a workbook, an archive, or UTF-16 without its mark. A stray control character is not enough.
fn is_binary(bytes: &[u8]) -> bool {
    let controls = bytes.iter().filter(|byte| **byte < b'\x07').count();
    bytes.starts_with(b"%PDF-") || controls > 2 + bytes.len() / 100
}

fn channel(name: &str) -> Result<Channel, String> {
    let channel = serde_json::from_value(name.trim().to_lowercase().into());
    channel.map_err(|_| "the channel is not user, tool_result, tool_description or arguments".to_owned())
}
