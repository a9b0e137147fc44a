//! Python values to JSON text, several times faster than the `json` module, and with decimals as written.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::ser::{Error, Serialize, Serializer};
use serde_json::Number;
use toolbooth::json::MAX_DEPTH;

/// Above the engine's limit, so that its message names the cause, and low enough to stop at a cycle.
const MAX_STEPS: usize = 2 * MAX_DEPTH + 8;

/// The JSON text of a value.
#[pyfunction]
pub(crate) fn encode<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    Ok(PyBytes::new(value.py(), &to_json(value).map_err(PyTypeError::new_err)?))
}

/// Fails with the cause if some part has no JSON form.
pub(crate) fn to_json(value: &Bound<'_, PyAny>) -> Result<Vec<u8>, String> {
    let mut text = Vec::with_capacity(512);
    serde_json::to_writer(&mut text, &Json { value: value.clone(), steps: 0 })
        .map_err(|cause| cause.to_string())?;
    Ok(text)
}

struct Json<'py> {
    value: Bound<'py, PyAny>,
    steps: usize,
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        static DECIMAL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        static SIMPLIFY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (value, python) = (&self.value, self.value.py());
        let inner = |value| Json { value, steps: self.steps + 1 };
        if let Ok(text) = value.cast::<PyString>() {
            // Half a surrogate pair, as in a file name that is not UTF-8, is replaced.
            out.serialize_str(&text.to_string_lossy())
        } else if let Ok(truth) = value.cast_exact::<PyBool>() {
            out.serialize_bool(truth.is_true())
        } else if value.is_none() {
            out.serialize_unit()
        } else if value.is_exact_instance_of::<PyInt>() {
            match value.extract() {
                Ok(small) => out.serialize_i64(small),
                Err(_) => as_written(value, out),
            }
        } else if let Ok(number) = value.cast_exact::<PyFloat>() {
            if number.value().is_finite() {
                out.serialize_f64(number.value())
            } else {
                as_written(value, out)
            }
        } else if self.steps > MAX_STEPS {
            Err(Error::custom(format!("nested deeper than {MAX_DEPTH} levels")))
        } else if let Ok(members) = value.cast_exact::<PyDict>() {
            out.collect_map(members.iter().map(|(key, member)| (Key(inner(key)), inner(member))))
        } else if let Ok(items) = value.cast::<PyList>() {
            out.collect_seq(items.iter().map(inner))
        } else if let Ok(items) = value.cast_exact::<PyTuple>() {
            out.collect_seq(items.iter().map(inner))
        } else if DECIMAL
            .import(python, "decimal", "Decimal")
            .and_then(|kind| value.is_instance(kind))
            .unwrap_or(false)
        {
            as_written(value, out)
        } else {
            let simplify = SIMPLIFY.import(python, "toolbooth._values", "simplify");
            inner(simplify.and_then(|simplify| simplify.call1((value,))).map_err(Error::custom)?)
                .serialize(out)
        }
    }
}

/// A key, which JSON needs to be text. `None` and the like are spelt as the `json` module spells them.
struct Key<'py>(Json<'py>);

impl Serialize for Key<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.0.value.is_instance_of::<PyString>() {
            return self.0.serialize(out);
        }
        match serde_json::to_value(&self.0).map_err(Error::custom)? {
            serde_json::Value::String(text) => out.serialize_str(&text),
            other if other.is_array() || other.is_object() => Err(Error::custom("a key must be a scalar")),
            scalar => out.collect_str(&scalar),
        }
    }
}

/// A number by its digits. NaN and infinity become text, which no numeric rule can be satisfied by.
fn as_written<S: Serializer>(number: &Bound<'_, PyAny>, out: S) -> Result<S::Ok, S::Error> {
    let digits = number.str().map_err(Error::custom)?.to_string();
    match digits.parse::<Number>() {
        Ok(number) => number.serialize(out),
        Err(_) => out.serialize_str(&digits),
    }
}
