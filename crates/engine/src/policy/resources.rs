//! What a policy names outside itself. The engine does no I/O, so its caller fetches these.

use std::ops::Range;
use std::sync::Arc;

/// Fetches what a policy names. Each error is a cause, which is shown at the line that names the thing.
pub trait Resources {
    /// A name for the file at this path, as the policy writes it, and its text.
    ///
    /// # Errors
    /// If it cannot be read.
    fn read(&self, _path: &str) -> Result<(String, String), String> {
        Err("this policy was not loaded from a file".into())
    }

    /// The classifier of this name or in this folder, to which `labels` mean an attack.
    ///
    /// # Errors
    /// If it cannot be loaded.
    fn classifier(&self, _model: &str, _labels: &[String]) -> Result<Arc<dyn Classifier>, String> {
        Err("this build has no runtime for one; install toolbooth with `--features classifier`".into())
    }
}

/// For a policy that names nothing outside itself.
impl Resources for () {}

/// A second opinion for screening.
pub trait Classifier: Send + Sync {
    /// Ranges that cover all of `text`, each with the probability that it holds an attack.
    ///
    /// # Errors
    /// If it cannot tell. The event is then denied.
    fn score(&self, text: &str) -> Result<Vec<(Range<usize>, f32)>, String>;
}
