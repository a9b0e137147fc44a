//! What the command says of itself.

use crate::Scratch;

/// The indented lines under a heading.
fn section<'a>(help: &'a str, heading: &str) -> Vec<&'a str> {
    let lines = help.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
    lines.take_while(|line| !line.is_empty()).collect()
}

/// The arguments of each `toolbooth` in a line of shell, up to any that are another program's.
fn invocations(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace("; ", " ; "));
    assert!(words.is_some(), "a quote is left open in {line}");
    let words = words.unwrap();
    let arguments = |words: &[String]| {
        let own = words.iter().take_while(|word| !["|", ";", "&&", ">", "<", "--"].contains(&word.as_str()));
        own.cloned().collect()
    };
    words.split(|word| word == "toolbooth").skip(1).map(arguments).collect()
}

#[test]
fn every_command_has_an_example_that_parses_and_is_completed_by_each_shell() {
    let scratch = Scratch::new("");
    let help_of = |words: &[String]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_toolbooth"));
        let output = command.env_clear().args(words).arg("--help").output().unwrap();
        assert!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let scripts = ["bash", "zsh", "fish"].map(|shell| scratch.run(&format!("completions {shell}"), "").out);
    let (mut pending, mut seen) = (vec![Vec::<String>::new()], 0);
    while let Some(path) = pending.pop() {
        let help = help_of(&path);
        let lines = section(&help, "Example");
        // A line that is too long is wrapped, and can then no longer be pasted.
        let is_whole = |line: &&str| line.contains("toolbooth ") || line.ends_with(['|', '\\']);
        let wrapped = lines.windows(2).find(|pair| !is_whole(&pair[1]) && !pair[0].ends_with(['|', '\\']));
        assert_eq!(wrapped, None, "{path:?}");
        let text = lines.join("\n").replace("\\\n", "");
        let examples: Vec<_> = text.lines().flat_map(invocations).collect();
        // The hosts' hooks share their arguments, and so one example.
        let own =
            &path[..path.len().min(if path.first().is_some_and(|first| first == "hook") { 1 } else { 2 })];
        assert!(examples.iter().any(|words| words.starts_with(own)), "{path:?} has no example");
        examples.iter().for_each(|words| drop(help_of(words)));

        let entries = section(&help, "Commands:").into_iter().filter(|line| !line.starts_with("   "));
        for name in entries.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
            assert!(scripts.iter().all(|script| script.contains(name)), "{name} is not completed");
            pending.push([&path[..], &[name.to_owned()]].concat());
        }
        seen += 1;
    }
    assert!(seen > 50, "only {seen} commands were found");
}
