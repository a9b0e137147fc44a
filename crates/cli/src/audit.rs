//! `toolbooth audit`

use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use toolbooth::policy::Age;
use toolbooth::store::{self, Filter, Kind, Outcome, PublicKey, Record, Selection};
use toolbooth::{Decision, Store};
use toolbooth_workbench::counted;
use toolbooth_workbench::replay::Range;

use crate::options::{self, Options};
use crate::output::{self, Exit, Listing, Usage, or_dash};
use crate::times::{self, Times};
use crate::workbench;

const TABLE_ROWS: usize = 100;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List records, oldest first
    #[command(after_help = "Example:\n  toolbooth audit list --tool refund --decision denied --since 7d")]
    List(Search),
    /// Show a record whole, with its reviews and outcome
    #[command(
        after_help = "Examples:\n  toolbooth audit show ID\n  toolbooth audit show ID --as-case --expect approved > fix.cases.yaml"
    )]
    Show {
        /// Its verdict's id
        id: String,
        /// Print it as a suite for `eval`, with its personal data replaced
        #[arg(long)]
        as_case: bool,
        /// The decision that it should have got [default: the one that it did]
        #[arg(long, requires = "as_case", value_name = "DECISION")]
        expect: Option<Decision>,
    },
    /// Draw denied and held decisions for a periodic review
    Sample(workbench::sample::Draw),
    /// Mark a denied or held decision as right or wrong
    Mark(workbench::sample::Mark),
    /// Show how often each rule was marked wrong, and suggest thresholds
    Rates(workbench::sample::Rates),
    /// List where a shadow policy differed from the one in force
    #[command(
        after_help = "Example:\n  toolbooth serve --shadow next.yaml\n  toolbooth audit shadow --since 24h"
    )]
    Shadow(workbench::replay::Listed),
    /// Give an auditor a period's evidence on one page
    Report(workbench::evidence::Arguments),
    /// Write the log as JSON Lines that verify with the public key alone
    #[command(
        after_help = "Examples:\n  toolbooth audit export > log.jsonl\n  toolbooth audit export --subject c7"
    )]
    Export {
        /// Include what events and verdicts said, which can be personal data
        #[arg(long)]
        reveal: bool,
        /// Only who touched this person's data, and why. It is a report, and does not verify
        #[arg(long)]
        subject: Option<String>,
        /// A table for spreadsheets, without what events said. It does not verify
        #[arg(long, conflicts_with_all = ["reveal", "subject"])]
        csv: bool,
    },
    /// Check the store, or an export, for any edit, gap, reordering, cut end or rollback
    #[command(
        after_help = "Example:\n  toolbooth audit key > log.pub; toolbooth audit export > log.jsonl\n  toolbooth audit verify log.jsonl --key log.pub"
    )]
    Verify {
        /// An export, or - for standard input [default: the store]
        export: Option<PathBuf>,
        /// The log's public key, or a file that holds it [default: the store's]
        #[arg(long, alias = "public-key")]
        key: Option<String>,
    },
    /// Print the public key that verifies the log
    #[command(after_help = "Example:\n  toolbooth audit key > log.pub")]
    Key,
    /// Erase the contents of records for good. The log still verifies
    #[command(
        after_help = "Examples:\n  toolbooth audit erase --subject c7 --as dpo --dry-run\n  toolbooth audit erase --older-than 90d --as dpo"
    )]
    Erase {
        /// Those that touch this person: a tool's `subject`, a principal, or an e-mail address
        #[arg(long, required_unless_present = "older_than")]
        subject: Option<String>,
        /// Those older than this, such as 90d
        #[arg(long, conflicts_with = "subject", value_name = "DURATION")]
        older_than: Option<Age>,
        /// Who is erasing, for the record
        #[arg(long = "as", value_name = "NAME")]
        person: Option<String>,
        /// Only count them
        #[arg(long)]
        dry_run: bool,
    },
    /// Accept a store that was restored from a backup, and record the loss
    #[command(after_help = "Example:\n  toolbooth audit recover --as alice")]
    Recover {
        /// Who accepts it
        #[arg(long = "as", value_name = "NAME")]
        person: String,
    },
}

#[derive(clap::Args)]
pub(crate) struct Search {
    /// Only this session
    #[arg(long)]
    session: Option<String>,
    /// Only this principal
    #[arg(long)]
    principal: Option<String>,
    /// Only this tool
    #[arg(long)]
    tool: Option<String>,
    /// Only approved, denied or requires_confirmation
    #[arg(long)]
    decision: Option<Decision>,
    #[command(flatten)]
    times: Times,
    /// Only the newest [default: 100 in a table, all with --json]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    record: &'a Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_erased: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    linked: &'a [Record],
}

pub(crate) fn run(command: Command, options: &Options) -> Result<Exit> {
    match command {
        Command::Verify { export, key } => verify(export.as_deref(), key.as_deref(), options),
        Command::List(search) => list(&options.open_store()?, search, options.json),
        Command::Show { id, as_case: true, expect } => workbench::case(&id, expect, options),
        Command::Sample(arguments) => workbench::sample::draw(&arguments, options),
        Command::Mark(arguments) => workbench::sample::mark(arguments, options),
        Command::Rates(arguments) => workbench::sample::rates(&arguments, options),
        Command::Shadow(listed) => workbench::replay::shadowed(&listed, options),
        Command::Report(arguments) => workbench::evidence::run(&arguments, options),
        Command::Show { id, .. } => {
            let (record, outcome, linked) = options.open_store()?.record(&id)?;
            output::show(
                options.json,
                &Shown { is_erased: record.detail.is_none(), record: &record, outcome, linked: &linked },
            )
        }
        Command::Export { csv: true, .. } => {
            let out = BufWriter::new(std::io::stdout().lock());
            toolbooth_gateway::serve::write_csv(&options.open_store()?, &Filter::default(), out)?;
            Ok(Exit::Success)
        }
        Command::Export { reveal, subject: Some(subject), .. } => {
            report_on(&options.open_store()?, &subject, reveal)
        }
        Command::Export { reveal, subject: None, .. } => {
            options.open_store()?.export(BufWriter::new(std::io::stdout().lock()), reveal)?;
            Ok(Exit::Success)
        }
        Command::Key => {
            let key = options.open_store()?.public_key()?.to_string();
            output::say(options.json, &json!({ "public_key": key }), key)
        }
        Command::Erase { subject, older_than, person, dry_run } => {
            let selection = subject.map_or_else(
                || Selection::Before(older_than.map_or(Timestamp::MIN, |Age(period)| times::ago(period))),
                Selection::Subject,
            );
            let erasure = options.open_store()?.erase(&selection, person.as_deref(), dry_run)?;
            let verb = if dry_run { "would erase" } else { "erased" };
            output::say(
                options.json,
                &erasure,
                format!("{verb} the contents of {}", counted(erasure.records, "record")),
            )
        }
        Command::Recover { person } => {
            options.open_store()?.recover(&person)?;
            output::say(
                options.json,
                &json!({ "recovered": true }),
                "the store is accepted, and the loss is on record".into(),
            )
        }
    }
}

fn list(
    store: &Store,
    Search { session, principal, tool, decision, times, limit }: Search,
    json: bool,
) -> Result<Exit> {
    let Range { since, until } = times.range()?;
    let filter = Filter {
        session,
        principal,
        tool,
        decision,
        since,
        until,
        limit: limit.or((!json).then_some(TABLE_ROWS)),
        ..Filter::default()
    };
    let mut listing = Listing::new(
        json,
        &["ID", "TIME", "WHAT", "WHO", "SESSION", "TOOL", "DECISION", "CODE", "RULE", "OUTCOME"],
    )?;
    let mut count = 0;
    output::or_empty(store.list(&filter, |record, outcome| {
        count += 1;
        listing.row(&Shown { record: &record, outcome, is_erased: false, linked: &[] }, || {
            let (header, who) = (&record.header, record.who.clone().unwrap_or_default());
            let what = if header.kind == Kind::Decision {
                or_dash(header.event_type.as_ref())
            } else {
                word(header.kind)
            };
            [
                header.id.clone(),
                output::time(header.time),
                what,
                or_dash(who.reviewer.or(who.principal.map(|principal| principal.id))),
                or_dash(who.session),
                or_dash(who.tool),
                or_dash(header.decision),
                or_dash(header.reason_code),
                or_dash(header.policy_rule_cited.as_ref()),
                or_dash(outcome.map(word)),
            ]
        })
    }))?;
    listing.flush()?;
    if limit.is_none() && filter.limit == Some(count) {
        output::warn(&format!("these are the newest {count}; --limit or --json lists any others"));
    }
    Ok(Exit::Success)
}

/// A record can hold other people's data too, so by default the report has only who, when, what and why.
fn report_on(store: &Store, subject: &str, reveal: bool) -> Result<Exit> {
    #[derive(Serialize)]
    struct Line {
        #[serde(flatten)]
        record: Record,
        #[serde(skip_serializing_if = "Option::is_none")]
        justification: Option<Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        fields: Option<Value>,
    }
    let mut listing = Listing::new(true, &[])?;
    store.records_of(subject, |mut record| {
        let justification =
            record.detail.as_ref().and_then(|detail| detail.event.as_ref()?.get("justification").cloned());
        let fields = record.detail.as_ref().and_then(|detail| detail.notes.get("fields").cloned());
        record.detail.take_if(|_| !reveal);
        listing.row(&Line { record, justification, fields }, || [])
    })?;
    Ok(listing.flush().map(|()| Exit::Success)?)
}

fn verify(export: Option<&Path>, key: Option<&str>, options: &Options) -> Result<Exit> {
    let key = key.map(read_key).transpose()?;
    let verified = match (export, key) {
        (Some(export), Some(key)) => {
            store::verify_export(BufReader::new(options::open_input(Some(export))?), &key)
        }
        (Some(export), None) => {
            let key = options.open_store()?.public_key();
            let key =
                key.map_err(|cause| Usage(format!("{cause}, so give the log's public key with --key")))?;
            store::verify_export(BufReader::new(options::open_input(Some(export))?), &key)
        }
        (None, key) => options.open_store()?.verify().and_then(|verified| match key {
            Some(key) if key.to_string() != verified.public_key => {
                Err(store::Error::Tampered(format!("the log is not signed by {key}")))
            }
            _ => Ok(verified),
        }),
    };
    let verified = verified.map_err(|cause| {
        let is_flaw = cause.is_tampering();
        anyhow::Error::from(cause).context(if is_flaw {
            "the log does not verify"
        } else {
            "the log cannot be checked"
        })
    })?;
    let verb = if verified.records == 1 { "verifies" } else { "verify" };
    let notable = [
        (verified.erasures, "erasures"),
        (verified.missed_verdicts, "denials during outages"),
        (verified.recoveries, "recoveries from a backup"),
    ];
    let notable: String = notable
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("; {what}: {count}"))
        .collect();
    output::say(
        options.json,
        &verified,
        format!("{} {verb} against {}{notable}", counted(verified.records, "record"), verified.public_key),
    )
}

/// The key itself, or the name of a file that holds it.
fn read_key(given: &str) -> Result<PublicKey> {
    if let Ok(key) = given.parse() {
        return Ok(key);
    }
    let file =
        options::open_input(Some(Path::new(given))).context("--key is neither a public key nor a file")?;
    Ok(std::io::read_to_string(file)?.parse()?)
}

fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}
