//! The variables of a condition. Only the part of the event or session that a condition names is converted.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use cel::ExecutionError;
use cel::common::traits::{Indexer, Iterable, Iterator as CelIterator, Sizer};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp, ERROR_TYPE,
    LIST_TYPE, Type,
};
use cel::common::value::{BuiltinRef, CowVal, Val};
use cel::context::VariableResolver;
use jiff::Timestamp;
use serde_json::Value;

use super::hazards::{self, Hazards};
use crate::business::Fields;
use crate::decimal;
use crate::json::Object;
use crate::state::history::{History, Kept, PastCalls};

/// The name under which `path_within` is passed `context.cwd`.
pub(super) const WORKING_DIRECTORY: &str = "@cwd";
const CALLS_OF: &str = "@calls_of_";

/// How many values, or 64-byte runs of text, one evaluation may read.
const MAX_VALUES_READ: usize = 10_000_000;

const INEXACT: &str = "it reads a number that a double cannot hold as written";
const FORGOTTEN: &str = "it reads a part of the session's history that is no longer kept";
const TOO_COSTLY: &str = "it reads more than 10 million values";

/// The name of the variable that holds the earlier calls of these tools.
pub(super) fn calls_of(tools: &[String]) -> String {
    format!("{CALLS_OF}{}", hex::encode(tools.join("\0")))
}

pub(crate) struct Variables<'a> {
    tool: &'a str,
    pub(super) fields: Fields<'a>,
    now: Timestamp,
    history: &'a History,
    result: Option<&'a Value>,
    /// Worked out when first read, and shared by all the conditions of one call.
    hazards: &'a OnceLock<Hazards>,
    values_read: AtomicUsize,
    fault: Mutex<Option<&'static str>>,
}

type Boxed<'a> = Box<dyn Val + 'a>;

impl<'a> Variables<'a> {
    pub(crate) fn new(
        tool: &'a str,
        fields: Fields<'a>,
        now: Timestamp,
        history: &'a History,
        result: Option<&'a Value>,
        hazards: &'a OnceLock<Hazards>,
    ) -> Self {
        Self {
            tool,
            fields,
            now,
            history,
            result,
            hazards,
            values_read: AtomicUsize::new(0),
            fault: Mutex::new(None),
        }
    }

    /// Why the evaluation's outcome cannot be relied on, if it cannot.
    pub(super) fn take_fault(&self) -> Option<&'static str> {
        self.fault.lock().map_or(Some("it panicked"), |mut fault| fault.take())
    }

    fn session(&self, member: &str, rest: Option<&str>) -> Option<Boxed<'_>> {
        let history = self.history;
        Some(match (member, rest) {
            ("calls", None) => self.calls(history.calls.get(&None)?),
            ("last_input", None) => self.kept(history.last_input.as_ref()?),
            ("approved_tools", None) => self.kept(history.approved_tools.as_ref()?),
            ("last_result", None) if history.lost_tools => self.unknown(FORGOTTEN),
            ("last_result", None) => {
                map(history.last_result.iter().map(|(tool, kept)| (&**tool, self.kept(kept))))
            }
            ("last_result", Some(path)) => {
                let (tool, rest) = first_step(path);
                match history.last_result.get(tool)? {
                    Kept::Value(value) => self.inside(value, rest)?,
                    Kept::Dropped => self.unknown(FORGOTTEN),
                }
            }
            _ => return None,
        })
    }

    fn hazards(&self, kind: &str) -> Option<Boxed<'_>> {
        let found =
            self.hazards.get_or_init(|| Hazards::of(self.tool, self.fields.arguments, self.fields.context));
        let subjects =
            found.subjects(kind.parse().ok()?).map(|each| Box::new(CelString::from(each)) as Boxed<'_>);
        Some(Box::new(CelList::from(subjects.collect::<Vec<_>>())))
    }

    fn calls<'b>(&'b self, past: &'b PastCalls) -> Boxed<'b> {
        let calls = past.recent.iter().map(|call| {
            map([
                ("tool", Box::new(CelString::from(&*call.tool)) as Boxed<'_>),
                ("arguments", self.kept(&call.arguments)),
                ("decision", Box::new(CelString::from(call.decision.as_str()))),
                ("ok", call.ok.map_or(Box::new(CelNull), |ok| Box::new(CelBool::from(ok)))),
                ("result", self.kept(&call.result)),
            ])
        });
        match past.dropped {
            0 => Box::new(CelList::from(calls.collect::<Vec<_>>())),
            dropped => {
                Box::new(RecentCalls { recent: calls.collect(), dropped, lost: self.stand_in(FORGOTTEN) })
            }
        }
    }

    fn kept<'b>(&'b self, kept: &'b Kept) -> Boxed<'b> {
        match kept {
            Kept::Value(value) => self.convert(value),
            Kept::Dropped => self.unknown(FORGOTTEN),
        }
    }

    fn inside<'b>(&'b self, value: &'b Value, path: Option<&str>) -> Option<Boxed<'b>> {
        let mut steps = path.into_iter().flat_map(|path| path.split('.'));
        Some(self.convert(steps.try_fold(value, |value, step| value.get(step))?))
    }

    fn inside_object<'b>(&'b self, object: &'b Object, path: Option<&str>) -> Option<Boxed<'b>> {
        match path.map(first_step) {
            Some((member, rest)) => self.inside(object.get(member)?, rest),
            None => Some(self.object(object)),
        }
    }

    fn convert<'b>(&'b self, value: &'b Value) -> Boxed<'b> {
        let cost = 1 + value.as_str().map_or(0, |text| text.len() / 64);
        if self.values_read.fetch_add(cost, Ordering::Relaxed) > MAX_VALUES_READ {
            self.stand_in(TOO_COSTLY).touch();
            return Box::new(CelNull);
        }
        match value {
            Value::Null => Box::new(CelNull),
            Value::Bool(truth) => Box::new(CelBool::from(*truth)),
            Value::String(text) => Box::new(CelString::from(text.as_str())),
            Value::Number(number) => match decimal::as_double(number.as_str()) {
                Some(double) => Box::new(CelDouble::from(double)),
                None => self.unknown(INEXACT),
            },
            Value::Array(items) => {
                Box::new(CelList::from(items.iter().map(|item| self.convert(item)).collect::<Vec<_>>()))
            }
            Value::Object(members) => self.object(members),
        }
    }

    fn object<'b>(&'b self, members: &'b Object) -> Boxed<'b> {
        map(members.iter().map(|(key, member)| (&**key, self.convert(member))))
    }

    fn unknown(&self, why: &'static str) -> Boxed<'_> {
        Box::new(self.stand_in(why))
    }

    fn stand_in(&self, why: &'static str) -> Unknown<'_> {
        Unknown { why, fault: &self.fault }
    }
}

impl VariableResolver for Variables<'_> {
    /// The interpreter asks for `a.b.c`, then `a.b`, then `a`, until one is known.
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        let value: Boxed<'b> = match first_step(name) {
            ("arguments", rest) => self.inside(self.fields.arguments, rest)?,
            ("principal", rest) => self.inside_object(self.fields.principal, rest)?,
            ("context", rest) => self.inside_object(self.fields.context, rest)?,
            ("result", rest) => self.inside(self.result?, rest)?,
            ("hazards", Some(kind)) => self.hazards(kind)?,
            ("hazards", None) => {
                map(hazards::KINDS.split(' ').filter_map(|kind| Some((kind, self.hazards(kind)?))))
            }
            ("tool", None) => Box::new(CelString::from(self.tool)),
            ("now", None) => {
                let now = chrono::DateTime::from_timestamp_micros(self.now.as_microsecond())?;
                Box::new(CelTimestamp::from(now.fixed_offset()))
            }
            ("session", Some(path)) => {
                let (member, rest) = first_step(path);
                self.session(member, rest)?
            }
            ("session", None) => {
                let members = ["calls", "approved_tools", "last_result", "last_input"].into_iter();
                map(members.filter_map(|member| Some((member, self.session(member, None)?))))
            }
            (WORKING_DIRECTORY, None) => Box::new(CelString::from(
                self.fields.context.get("cwd").and_then(Value::as_str).unwrap_or_default(),
            )),
            (name, None) if name.starts_with(CALLS_OF) => {
                let mut lists = self.history.calls.iter();
                self.calls(
                    lists.find(|(tools, _)| tools.as_ref().is_some_and(|tools| calls_of(tools) == name))?.1,
                )
            }
            _ => return None,
        };
        Some(CowVal::Owned(value))
    }
}

fn first_step(path: &str) -> (&str, Option<&str>) {
    path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)))
}

pub(super) fn map<'a>(members: impl IntoIterator<Item = (&'a str, Boxed<'a>)>) -> Boxed<'a> {
    let members: HashMap<_, _> =
        members.into_iter().map(|(key, value)| (CelMapKey::from(key), value)).collect();
    Box::new(CelMap::from(members))
}

/// Stands in for a value that cannot be known. It may be carried about, but looking at it spoils the
/// evaluation: CEL's `==` cannot fail, and would quietly answer false.
#[derive(Clone, Copy, Debug)]
struct Unknown<'a> {
    why: &'static str,
    fault: &'a Mutex<Option<&'static str>>,
}

impl Unknown<'_> {
    fn touch(&self) {
        if let Ok(mut fault) = self.fault.lock() {
            fault.get_or_insert(self.why);
        }
    }
}

impl Val for Unknown<'_> {
    fn get_type(&self) -> &Type {
        self.touch();
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        static TYPE: Type = ERROR_TYPE;
        &TYPE
    }

    fn equals(&self, _: &dyn Val) -> bool {
        self.touch();
        false
    }

    fn as_any(&self) -> Option<&dyn std::any::Any> {
        self.touch();
        None
    }

    fn as_builtin<'b, 'v>(&'b self) -> BuiltinRef<'b, 'v>
    where
        Self: 'v,
    {
        self.touch();
        BuiltinRef::Other
    }

    fn clone_as_boxed<'v>(&self) -> Boxed<'v>
    where
        Self: 'v,
    {
        Box::new(*self)
    }
}

/// A list of calls whose oldest were not read. A search that ends early among the rest is still exact.
#[derive(Clone, Debug)]
struct RecentCalls<'a> {
    recent: Vec<Boxed<'a>>,
    dropped: u64,
    lost: Unknown<'a>,
}

impl Val for RecentCalls<'_> {
    fn get_type(&self) -> &Type {
        Self::cel_type()
    }

    fn cel_type() -> &'static Type {
        &LIST_TYPE
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Boxed<'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }
}

impl Sizer for RecentCalls<'_> {
    fn size(&self) -> CelInt {
        CelInt::from(i64::try_from(self.dropped + self.recent.len() as u64).unwrap_or(i64::MAX))
    }
}

impl Indexer for RecentCalls<'_> {
    fn get<'b, 'v>(&'b self, index: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let index = index.downcast_ref::<CelInt>().and_then(|index| u64::try_from(*index.inner()).ok());
        let call =
            index.and_then(|index| self.recent.get(usize::try_from(index.checked_sub(self.dropped)?).ok()?));
        call.map(|call| CowVal::Borrowed(&**call))
            .ok_or_else(|| ExecutionError::function_error("calls", FORGOTTEN))
    }

    fn steal<'v>(self: Box<Self>, index: &dyn Val) -> Result<Boxed<'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(index).map(CowVal::into_owned)
    }
}

impl Iterable for RecentCalls<'_> {
    fn iter<'b, 'v>(&'b self) -> Box<dyn CelIterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        Box::new(Search { calls: self, next: 0 })
    }
}

struct Search<'b, 'a> {
    calls: &'b RecentCalls<'a>,
    next: usize,
}

impl<'b, 'a: 'v, 'v> CelIterator<'b, 'v> for Search<'b, 'a> {
    /// The interpreter fetches an item before it looks whether the search is over, so the last comes twice.
    fn next(&mut self) -> Option<&'b (dyn Val + 'v)> {
        let recent = &self.calls.recent;
        let call = recent.get(self.next).or_else(|| recent.last().filter(|_| self.next == recent.len()));
        self.next += 1;
        if call.is_none() {
            self.calls.lost.touch();
        }
        call.map(|call| &**call as &(dyn Val + 'v))
    }
}
