//! The `toolbooth` command, run as its users run it. One binary, since each takes long to link.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test fails by panicking")]

mod audit;
mod cases;
mod commands;
mod crash;
mod fronts;
mod fuzz;
mod help;
mod hook_preset;
mod hooks;
mod start;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// A folder with a policy, in which commands run on a store of their own.
struct Scratch(tempfile::TempDir);

struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Scratch {
    fn new(policy: &str) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.write("toolbooth.yaml", policy);
        scratch
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toolbooth"));
        command.args(line.split(' ')).current_dir(&self.0).env_clear().env("TOOLBOOTH_STORE", "store/log.db");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, line: &str, input: impl AsRef<[u8]> + Send) -> Ran {
        let mut child = self.command(line).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_ref()));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    fn rows(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn column(&self, key: &str) -> Vec<String> {
        self.rows().iter().map(|row| row[key].as_str().unwrap_or("-").to_owned()).collect()
    }
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The files in `tests/cases` and in each example whose names end so.
fn files_ending(ending: &str) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let folders = inside(repository().join("examples")).chain([repository().join("tests/cases")]);
    folders.flat_map(inside).filter(|file| file.to_string_lossy().ends_with(ending)).collect()
}
