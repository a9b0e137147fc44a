//! A run as the JUnit XML that CI systems show.

use super::{Played, Run};

/// One test for each scenario. What fails the run besides, such as the baseline, is a test named `gate`.
pub fn junit(run: &Run) -> String {
    let mut suites: Vec<(&str, Vec<_>)> = run
        .scenarios
        .chunk_by(|a, b| a.suite == b.suite)
        .filter_map(|played| {
            let cases = played.iter().map(|played| (&*played.scenario, problems(played))).collect();
            Some((&*played.first()?.suite, cases))
        })
        .collect();
    let summary = &run.summary;
    if summary.baseline.is_some() || !summary.passed && summary.failed_scenarios == 0 {
        let moved = summary.baseline.iter().flat_map(|drift| &drift.moved).filter(|_| !summary.passed);
        let moved = moved.map(|moved| {
            format!("{}: {}: {} to {}", moved.scenario, moved.what, moved.before.0, moved.after.0)
        });
        suites.push(("gate", vec![("gate", summary.causes.iter().cloned().chain(moved).collect())]));
    }

    let (mut body, mut tests, mut failures) = (String::new(), 0, 0);
    for (suite, cases) in suites {
        let (suite, failed) =
            (escaped(suite), cases.iter().filter(|(_, problems)| !problems.is_empty()).count());
        (tests, failures) = (tests + cases.len(), failures + failed);
        body += &format!(
            "  <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{failed}\" errors=\"0\">\n",
            cases.len()
        );
        for (name, problems) in cases {
            body += &format!("    <testcase classname=\"{suite}\" name=\"{}\"", escaped(name));
            body += &problems.first().map_or_else(
                || "/>\n".to_owned(),
                |first| {
                    let all: Vec<String> = problems.iter().map(|problem| escaped(problem)).collect();
                    format!(
                        ">\n      <failure message=\"{}\">{}</failure>\n    </testcase>\n",
                        escaped(first),
                        all.join("\n")
                    )
                },
            );
        }
        body += "  </testsuite>\n";
    }
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <testsuites name=\"toolbooth eval\" tests=\"{tests}\" failures=\"{failures}\" errors=\"0\">\n{body}</testsuites>\n"
    )
}

fn problems(played: &Played) -> Vec<String> {
    let of_event = |event: &super::Checked| {
        let line = event.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        let mismatches: Vec<String> = event.mismatches.iter().map(ToString::to_string).collect();
        format!("{line}{}: {} ({})", event.what(), mismatches.join("; "), event.reason)
    };
    played.events.iter().filter(|event| !event.mismatches.is_empty()).map(of_event).collect()
}

/// XML 1.0 has no way to write most control characters, so they are spelt out.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' | '\n' | '\t' => format!("&#{};", u32::from(c)),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_unicode().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}
