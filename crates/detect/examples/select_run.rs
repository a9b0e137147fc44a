//! Runs tool selection over `{request, tools}` JSON Lines on standard input.
//!
//! Prints each choice as JSON, and the speed on standard error.

use std::time::Instant;

use serde_json::{Value, json};
use toolbooth_detect::select::{Tool, choose};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut rows, mut tools_seen, mut seconds) = (0.0, 0.0, 0.0);
    for line in std::io::stdin().lines() {
        let row: Value = serde_json::from_str(&line?)?;
        let request = text(&row, "request");
        let listed = row.get("tools").and_then(Value::as_array).ok_or("a row has no tools")?;
        let tools: Vec<Tool> = listed.iter().map(tool).collect();
        let choice = choose(request, &tools);
        let name = choice.tool.and_then(|index| tools.get(index)).map(|tool| tool.name);
        let (arguments, missing, confidence) = (choice.arguments, choice.missing, choice.confidence);
        println!(
            "{}",
            json!({
                "request": request, "tool": name, "confidence": confidence,
                "arguments": arguments, "missing": missing,
            })
        );

        // The fastest pass is the one that other programs disturbed least.
        let timed = |_| {
            let start = Instant::now();
            std::hint::black_box(choose(request, &tools));
            start.elapsed().as_secs_f64()
        };
        seconds += (0..5).map(timed).fold(f64::MAX, f64::min);
        rows += 1.0;
        tools_seen += tools.len() as f64;
    }
    eprintln!("{rows} rows; {:.1} tools and {:.0} µs a row", tools_seen / rows, seconds * 1e6 / rows);
    Ok(())
}

fn tool(tool: &Value) -> Tool<'_> {
    Tool {
        name: text(tool, "name"),
        description: text(tool, "description"),
        parameters: tool.get("parameters"),
    }
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}
