//! Prints the ranker's features for `training/select/train.py`.
//!
//! Reads `{request, tools}` JSON Lines on standard input, and writes for each a list of features by tool.

// The selector's own code, so that training sees exactly what it will.
#[path = "../src/select"]
mod select {
    #![expect(dead_code, reason = "only the features are printed")]
    pub mod actions;
    pub mod arguments;
    pub mod features;
    pub mod matching;
    pub mod parameters;
    pub mod request;
    pub mod terms;
    pub mod values;
    pub mod vectors;
}

use select::features::{Candidate, compare};
use select::request::Request;
use serde_json::Value;
// The selector names this module from the root of its crate.
use toolbooth_detect::words;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for line in std::io::stdin().lines() {
        let row: Value = serde_json::from_str(&line?)?;
        let request = Request::new(text(&row, "request"));
        let tools = row.get("tools").and_then(Value::as_array).ok_or("a row has no tools")?;
        let candidate = |tool| {
            Candidate::new(&request, text(tool, "name"), text(tool, "description"), tool.get("parameters"))
        };
        println!("{:?}", compare(&request, &tools.iter().map(candidate).collect::<Vec<_>>()));
    }
    Ok(())
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}
