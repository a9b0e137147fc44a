//! A session's earlier calls: matching results to them, and reading them back for conditions.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Row, State};
use crate::{Decision, RiskLevel, json};

/// How many calls, and how many bytes of them, one condition reads. Older ones cannot be evaluated.
const MAX_CALLS_READ: usize = 1_000;
const MAX_BYTES_READ: usize = 8 << 20;
/// How many a search tries first. It usually looks for something that has just happened.
const NEWEST_CALLS: usize = 8;
/// The largest arguments or result that is kept.
const MAX_KEPT_BYTES: usize = 1 << 20;
/// How many calls of one tool can wait for a result that has no `call_id`.
const MAX_OPEN_CALLS: usize = 64;
const MAX_TOOLS: usize = 10_000;
/// How many earlier inputs screening and the judge see, and how much of each.
const RECENT_INPUTS: usize = 3;
const RECENT_INPUT_BYTES: usize = 2_000;

/// What is known of a call. It holds no personal value, so an erasure leaves it standing.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CallNote {
    pub(crate) tool: String,
    /// The id of its record.
    pub(crate) record: String,
    pub(crate) decision: Decision,
    /// Whether it succeeded, once its result has come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ok: Option<bool>,
    /// The number of this tool's call before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) previous: Option<u64>,
    /// The fields that it asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) fields: Vec<String>,
    /// The tags of the subjects that its `subject` argument names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) subjects: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_trusted: bool,
    /// Whether its sender runs it and reports its result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_self_reported: bool,
    /// Whether it was approved before anything untrusted was read, and so grounds its values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_early: bool,
    /// The risk at which its result was first screened, so that a repeat is cut alike.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) screened_at: Option<RiskLevel>,
    /// Roughly the bytes kept of its arguments and result.
    pub(crate) size: usize,
}

impl CallNote {
    pub(crate) fn new(tool: &str, record: &str) -> Self {
        Self {
            tool: tool.to_owned(),
            record: record.to_owned(),
            decision: Decision::Denied,
            ok: None,
            previous: None,
            fields: Vec::new(),
            subjects: Vec::new(),
            is_trusted: false,
            is_self_reported: false,
            is_early: false,
            screened_at: None,
            size: 0,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ToolNote {
    calls: u64,
    last_call: Option<u64>,
    /// Approved calls that are not known to have failed.
    standing: u64,
    /// The calls that wait for a result, oldest first.
    approved: VecDeque<u64>,
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    held: VecDeque<u64>,
    /// How many approved calls fell off the front of that list.
    overflow: u64,
    /// Whether it is in the session's list of tools.
    is_listed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_result: bool,
}

/// A part of the history that a condition reads. `None` stands for every tool.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Need {
    Calls(Option<Vec<String>>),
    LastResult(Option<String>),
    ApprovedTools,
    LastInput,
}

pub(crate) enum Kept {
    Value(Value),
    /// There was a value, but it was too large, erased, or of no use to the policy of the time.
    Dropped,
}

pub(crate) struct PastCall {
    pub(crate) tool: String,
    pub(crate) arguments: Kept,
    pub(crate) decision: Decision,
    pub(crate) ok: Option<bool>,
    pub(crate) result: Kept,
}

pub(crate) struct PastCalls {
    /// Oldest first.
    pub(crate) recent: Vec<PastCall>,
    pub(crate) dropped: u64,
}

/// The parts of the history that this event's conditions have read so far.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) calls: HashMap<Option<Vec<String>>, PastCalls>,
    pub(crate) last_result: BTreeMap<String, Kept>,
    pub(crate) approved_tools: Option<Kept>,
    pub(crate) last_input: Option<Kept>,
    pub(crate) lost_tools: bool,
    loaded: Vec<Need>,
}

impl History {
    /// Reads just the newest calls of some tools, and returns whether older ones are yet to be read.
    pub(crate) fn load_newest(&mut self, need: &Need, state: &mut State<'_>, calls_so_far: u64) -> bool {
        let Need::Calls(tools @ Some(_)) = need else {
            self.load(need, state, calls_so_far);
            return false;
        };
        let newest = || past_calls(state, tools.as_deref(), calls_so_far, NEWEST_CALLS);
        let is_partial = self.calls.entry(tools.clone()).or_insert_with(newest).dropped > 0;
        is_partial && !self.loaded.contains(need)
    }

    pub(crate) fn load(&mut self, need: &Need, state: &mut State<'_>, calls_so_far: u64) {
        if self.loaded.contains(need) {
            return;
        }
        self.loaded.push(need.clone());
        match need {
            Need::Calls(tools) => drop(
                self.calls
                    .insert(tools.clone(), past_calls(state, tools.as_deref(), calls_so_far, MAX_CALLS_READ)),
            ),
            Need::LastResult(only) => {
                let tools = only.clone().map_or_else(|| listed_tools(state), |tool| vec![tool]);
                self.lost_tools |= tools.len() >= MAX_TOOLS;
                for tool in tools {
                    if tool_note(state, &tool).has_result {
                        self.last_result.insert(tool.clone(), kept(state, &last_result_row(&tool)));
                    }
                }
            }
            Need::ApprovedTools => {
                let mut tools = listed_tools(state);
                let is_whole = tools.len() < MAX_TOOLS;
                tools.retain(|tool| tool_note(state, tool).standing > 0);
                self.approved_tools = Some(if is_whole { Kept::Value(tools.into()) } else { Kept::Dropped });
            }
            Need::LastInput => {
                self.last_input = Some(match state.get_unless_erased(&Row::personal("last-input")) {
                    Some(None) => Kept::Value("".into()),
                    None | Some(Some(Value::Null)) => Kept::Dropped,
                    Some(Some(text)) => Kept::Value(text),
                });
            }
        }
    }
}

pub(crate) fn note_input(state: &mut State<'_>, text: &str) {
    state.put(Row::personal("last-input"), &Some(text).filter(|text| text.len() <= MAX_KEPT_BYTES));
}

/// The ends of the last few inputs that were approved, oldest first.
pub(crate) fn recent_inputs(state: &mut State<'_>) -> Vec<String> {
    state.get(&Row::personal("recent-inputs")).unwrap_or_default()
}

pub(crate) fn note_approved_input(state: &mut State<'_>, text: &str) {
    let mut recent = recent_inputs(state);
    recent.push(
        text.get(text.ceil_char_boundary(text.len().saturating_sub(RECENT_INPUT_BYTES))..)
            .unwrap_or_default()
            .to_owned(),
    );
    state.put(
        Row::personal("recent-inputs"),
        recent.get(recent.len().saturating_sub(RECENT_INPUTS)..).unwrap_or_default(),
    );
}

pub(crate) fn forget_recent_inputs(state: &mut State<'_>) {
    state.remove(Row::personal("recent-inputs"));
}

pub(crate) fn last_calls(state: &mut State<'_>, calls_so_far: u64, most: usize) -> Vec<PastCall> {
    past_calls(state, None, calls_so_far, most).recent
}

/// The arguments of the early calls among the newest.
pub(crate) fn early_arguments(state: &mut State<'_>, calls_so_far: u64) -> Vec<Value> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    for number in (0..calls_so_far).rev().take(MAX_CALLS_READ) {
        if state.get::<CallNote>(&call_row(number)).is_some_and(|call| call.is_early) {
            found.extend(arguments_of(state, number).inspect(|arguments| bytes += json::size(arguments)));
        }
        if bytes >= MAX_BYTES_READ {
            break;
        }
    }
    found
}

/// The call that last had this id.
pub(crate) fn call_with_id(state: &mut State<'_>, call_id: &str) -> Option<(u64, CallNote)> {
    let number = state.get(&Row::session(format!("call-id/{call_id}")))?;
    Some((number, state.get(&call_row(number))?))
}

/// The call that a result with no id belongs to: the oldest approved one, else the oldest held one, else a
/// denied one if that was the tool's last.
pub(crate) fn open_call(state: &mut State<'_>, tool: &str) -> Option<(u64, CallNote)> {
    let mut note = tool_note(state, tool);
    if note.overflow > 0 {
        note.overflow -= 1;
        state.put(tool_row(tool), &note);
        return None;
    }
    let waiting = note.approved.front().or(note.held.front()).copied();
    let number = waiting.or(note.last_call)?;
    let call: CallNote = state.get(&call_row(number))?;
    (waiting.is_some() || call.decision == Decision::Denied).then_some((number, call))
}

pub(crate) fn arguments_of(state: &mut State<'_>, number: u64) -> Option<Value> {
    state.get(&arguments_row(number))
}

pub(crate) fn note_call(
    state: &mut State<'_>,
    number: u64,
    mut call: CallNote,
    call_id: Option<&str>,
    arguments: &Value,
) {
    let mut tool = tool_note(state, &call.tool);
    call.previous = tool.last_call.replace(number);
    tool.calls += 1;
    match call.decision {
        Decision::Approved => {
            tool.standing += 1;
            // Held calls before this one were sent again, or given up.
            tool.held.clear();
            tool.approved.push_back(number);
            if tool.overflow >= MAX_OPEN_CALLS as u64 {
                // Nobody sends this tool's results, so the list is not worth rewriting for each call.
                tool.overflow += std::mem::take(&mut tool.approved).len() as u64;
            } else if tool.approved.len() > MAX_OPEN_CALLS {
                tool.approved.pop_front();
                tool.overflow += 1;
            }
            list(state, &call.tool, &mut tool);
        }
        Decision::RequiresConfirmation if tool.held.len() < MAX_OPEN_CALLS => tool.held.push_back(number),
        Decision::RequiresConfirmation | Decision::Denied => {}
    }
    call.size = keep(state, arguments_row(number), arguments);
    if let Some(call_id) = call_id {
        state.put(Row::session(format!("call-id/{call_id}")), &number);
    }
    state.put(tool_row(&call.tool), &tool);
    state.put(call_row(number), &call);
}

/// `result` is absent where nothing reads results, or this one was withheld.
pub(crate) fn note_result(
    state: &mut State<'_>,
    name: &str,
    call: Option<(u64, CallNote)>,
    ok: bool,
    result: Option<&Value>,
) {
    // A resent result must not take the place of a later one.
    if call.as_ref().is_some_and(|(_, call)| call.ok.is_some()) {
        return;
    }
    let mut tool = tool_note(state, name);
    if let Some((number, mut call)) = call {
        tool.approved.retain(|open| *open != number);
        tool.held.retain(|open| *open != number);
        tool.standing = tool.standing.saturating_sub(u64::from(!ok && call.decision == Decision::Approved));
        call.ok = Some(ok);
        call.size += result.map_or(0, |result| keep(state, result_row(number), result));
        state.put(call_row(number), &call);
    }
    match result {
        Some(result) => drop(keep(state, last_result_row(name), result)),
        None => state.remove(last_result_row(name)),
    }
    tool.has_result = true;
    list(state, name, &mut tool);
    state.put(tool_row(name), &tool);
}

fn past_calls(state: &mut State<'_>, tools: Option<&[String]>, calls_so_far: u64, most: usize) -> PastCalls {
    let mut names = tools.unwrap_or_default().to_vec();
    names.sort_unstable();
    names.dedup();
    let notes: Vec<ToolNote> = names.iter().map(|tool| tool_note(state, tool)).collect();
    let (total, mut newest): (u64, std::collections::BinaryHeap<u64>) = match tools {
        None => (calls_so_far, calls_so_far.checked_sub(1).into_iter().collect()),
        Some(_) => (
            notes.iter().map(|note| note.calls).sum(),
            notes.iter().filter_map(|note| note.last_call).collect(),
        ),
    };
    let (mut recent, mut bytes) = (Vec::new(), 0);
    while let Some(number) = newest.pop().filter(|_| recent.len() < most && bytes < MAX_BYTES_READ) {
        let Some(call) = state.get::<CallNote>(&call_row(number)) else { break };
        newest.extend(if tools.is_some() { call.previous } else { number.checked_sub(1) });
        bytes += call.size;
        recent.push(PastCall {
            arguments: kept(state, &arguments_row(number)),
            result: call.ok.map_or(Kept::Value(Value::Null), |_| kept(state, &result_row(number))),
            tool: call.tool,
            decision: call.decision,
            ok: call.ok,
        });
    }
    recent.reverse();
    PastCalls { dropped: total.saturating_sub(recent.len() as u64), recent }
}

fn keep(state: &mut State<'_>, row: Row, value: &Value) -> usize {
    let size = json::size(value);
    if size > MAX_KEPT_BYTES {
        state.remove(row);
        return 0;
    }
    state.put(row, value);
    size
}

fn kept(state: &mut State<'_>, row: &Row) -> Kept {
    state.get(row).map_or(Kept::Dropped, Kept::Value)
}

fn list(state: &mut State<'_>, name: &str, note: &mut ToolNote) {
    if !std::mem::replace(&mut note.is_listed, true) {
        let mut tools = listed_tools(state);
        tools.extend((tools.len() < MAX_TOOLS).then(|| name.to_owned()));
        state.put(Row::session("tools"), &tools);
    }
}

fn listed_tools(state: &mut State<'_>) -> Vec<String> {
    state.get(&Row::session("tools")).unwrap_or_default()
}

fn tool_note(state: &mut State<'_>, tool: &str) -> ToolNote {
    state.get(&tool_row(tool)).unwrap_or_default()
}

fn tool_row(tool: &str) -> Row {
    Row::session(["tool/", tool].concat())
}

fn call_row(number: u64) -> Row {
    Row::session(format!("call/{number}"))
}

fn arguments_row(number: u64) -> Row {
    Row::personal(format!("arguments/{number}"))
}

fn result_row(number: u64) -> Row {
    Row::personal(format!("result/{number}"))
}

fn last_result_row(tool: &str) -> Row {
    Row::personal(format!("last-result/{tool}"))
}
