//! `toolbooth._native`: the engine and an HTTP client, for the Python package beside this folder.
//!
//! Only JSON text crosses the boundary, so Python's events are read by the same parser as every other front's.
//! The interpreter is released for all that can take time.

mod encode;
mod engine;
mod http;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::create_exception!(toolbooth, Error, PyException, "The base of toolbooth's exceptions.");
pyo3::create_exception!(toolbooth, PolicyError, Error, "The policy does not load.");
pyo3::create_exception!(
    toolbooth,
    StoreError,
    Error,
    "The store or the server failed, or refused a request."
);

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // A panic's message can quote the text being judged, and standard error often ends up in a log.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        eprintln!("toolbooth: internal error at {place}");
    }));
    let python = module.py();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", python.get_type::<Error>())?;
    module.add("PolicyError", python.get_type::<PolicyError>())?;
    module.add("StoreError", python.get_type::<StoreError>())?;
    module.add_class::<engine::Engine>()?;
    module.add_class::<http::Client>()?;
    module.add_function(wrap_pyfunction!(encode::encode, module)?)
}
