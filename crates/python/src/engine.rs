//! A booth in this process.

use std::path::PathBuf;
use std::time::Duration;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use serde::Serialize;
use toolbooth::json::{self, Object};
use toolbooth::{Answer, Booth, Decision, InvalidEvent, Policy, Principal, Store};

use crate::encode::to_json;
use crate::{PolicyError, StoreError};

/// A policy and a store.
#[pyclass(frozen, module = "toolbooth._native")]
pub(crate) struct Engine {
    booth: Booth,
    /// Absent in a dry run.
    place: Option<Place>,
}

#[derive(Clone)]
struct Place {
    store: Option<String>,
    keys: Option<PathBuf>,
}

/// The path of a policy's file, or its text in a tuple of one.
#[derive(FromPyObject)]
enum Source {
    Path(PathBuf),
    Text((String,)),
}

type Text<'py> = Bound<'py, PyBytes>;

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (policy, shadow, store, keys, dry_run))]
    fn new(
        python: Python<'_>,
        policy: Source,
        shadow: Option<Source>,
        store: Option<String>,
        keys: Option<PathBuf>,
        dry_run: bool,
    ) -> PyResult<Self> {
        python.detach(|| {
            let mut policy = policy.load()?;
            if let Some(shadow) = shadow {
                policy = policy.with_shadow(&shadow.load()?);
            }
            let engine = Self::open(policy, (!dry_run).then_some(Place { store, keys }))?;
            engine.booth.store().ensure().map_err(failed)?;
            Ok(engine)
        })
    }

    /// The same booth with no connection or thread, neither of which survives a fork.
    fn afresh(&self) -> PyResult<Self> {
        match &self.place {
            Some(place) => Self::open(self.booth.policy().clone(), Some(place.clone())),
            None => Ok(Self { booth: self.booth.clone(), place: None }),
        }
    }

    /// The decision on an event, and the whole verdict. Bytes are taken as the event's JSON text.
    fn check<'py>(&self, event: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyString>, Text<'py>)> {
        let python = event.py();
        let sent =
            event.cast::<PyBytes>().map_or_else(|_| to_json(event), |text| Ok(text.as_bytes().to_vec()));
        let (decision, verdict) = python.detach(|| {
            let verdict = match sent {
                Ok(sent) => self.booth.check_json(&sent),
                Err(cause) => self.booth.refuse(InvalidEvent(cause), b""),
            };
            let mut text = Vec::with_capacity(1024);
            serde_json::to_writer(&mut text, &verdict).map(|()| (verdict.decision, text)).map_err(failed)
        })?;
        let decision = match decision {
            Decision::Approved => intern!(python, "approved"),
            Decision::RequiresConfirmation => intern!(python, "requires_confirmation"),
            Decision::Denied => intern!(python, "denied"),
        };
        Ok((decision.clone(), PyBytes::new(python, &verdict)))
    }

    fn parameters<'py>(&self, python: Python<'py>, tools: Vec<String>) -> PyResult<Text<'py>> {
        let each = |tool: String| {
            let parameters = self.booth.policy().added_parameters(&tool);
            (tool, parameters.into())
        };
        answer(python, || Ok(tools.into_iter().map(each).collect::<Object>()))
    }

    fn tickets<'py>(&self, python: Python<'py>) -> PyResult<Text<'py>> {
        answer(python, || self.booth.store().tickets(true).map_err(failed))
    }

    fn ticket<'py>(&self, python: Python<'py>, id: &str, wait: f64) -> PyResult<Text<'py>> {
        let wait = Duration::try_from_secs_f64(wait).unwrap_or_default();
        answer(python, || self.booth.store().wait_for_answer(id, wait).map_err(failed))
    }

    fn review<'py>(
        &self,
        python: Python<'py>,
        id: &str,
        approves: bool,
        reviewer: String,
        arguments: Option<&[u8]>,
        note: Option<String>,
    ) -> PyResult<Text<'py>> {
        answer(python, || {
            let arguments = arguments.map(json::parse).transpose().map_err(failed)?;
            let review = Answer { approves, arguments, note, ..Answer::approve(reviewer) };
            self.booth.store().answer(id, review).map_err(failed)
        })
    }

    fn confirm<'py>(
        &self,
        python: Python<'py>,
        id: &str,
        approves: bool,
        user: &[u8],
    ) -> PyResult<Text<'py>> {
        answer(python, || {
            let user: Option<Principal> = serde_json::from_slice(user).map_err(failed)?;
            self.booth.confirm(id, &user.unwrap_or_default(), approves).map_err(failed)
        })
    }
}

impl Engine {
    fn open(policy: Policy, place: Option<Place>) -> PyResult<Self> {
        let store = place.as_ref().map_or_else(|| Ok(Store::in_memory()), Place::open)?;
        Ok(Self { booth: Booth::new(policy, store), place })
    }
}

impl Source {
    fn load(self) -> PyResult<Policy> {
        let policy = match self {
            Self::Path(path) => toolbooth::load_policy(path),
            Self::Text((text,)) => text.parse().map_err(Into::into),
        };
        policy.map_err(|cause| PolicyError::new_err(cause.to_string()))
    }
}

impl Place {
    fn open(&self) -> PyResult<Store> {
        Store::open(self.store.as_deref(), self.keys.as_deref()).map_err(failed)
    }
}

/// Does `work` with the interpreter released, and returns its answer as JSON text.
fn answer<T: Serialize>(python: Python<'_>, work: impl FnOnce() -> PyResult<T> + Send) -> PyResult<Text<'_>> {
    let text = python.detach(|| serde_json::to_vec(&work()?).map_err(failed))?;
    Ok(PyBytes::new(python, &text))
}

pub(crate) fn failed(cause: impl ToString) -> PyErr {
    StoreError::new_err(cause.to_string())
}
