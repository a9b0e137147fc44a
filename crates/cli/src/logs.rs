//! The service's log, on standard error. A reader that stalls costs lines, never a verdict.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const MAX_WAITING_BYTES: usize = 4 << 20;
/// Lines that come this close together share a write.
const GATHERING: Duration = Duration::from_millis(5);

#[derive(clap::Args, Default)]
#[group(id = "logs")]
#[command(next_help_heading = "Logs")]
pub(crate) struct Arguments {
    /// The form of the log [default: text on a terminal, else json]
    #[arg(long, env = "TOOLBOOTH_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    log_format: Option<Format>,
    /// error, warn (adds blocks), info, or debug (adds approvals and requests) [default: info]
    #[arg(long, env = "TOOLBOOTH_LOG_LEVEL", value_name = "LEVEL")]
    log_level: Option<Level>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Json,
    Text,
}

/// Waits briefly, when dropped, for the last lines to be written.
pub(crate) struct Logs(Arc<Queue>);

pub(crate) fn start(arguments: &Arguments) -> Logs {
    let queue = Arc::new(Queue::default());
    let is_terminal = io::stderr().is_terminal();
    // Libraries can quote URLs and headers.
    let ours = Targets::new().with_target("toolbooth", arguments.log_level.unwrap_or(Level::INFO));
    let lines = || tracing_subscriber::fmt::layer().with_target(false).with_writer(Arc::clone(&queue));
    let registry = tracing_subscriber::registry().with(ours);
    // It fails only if there is a log already.
    let _ = if arguments.log_format.map_or(is_terminal, |format| format == Format::Text) {
        registry.with(lines().with_ansi(is_terminal)).try_init()
    } else {
        registry.with(lines().json().flatten_event(true)).try_init()
    };
    let writer = Arc::clone(&queue);
    std::thread::spawn(move || writer.pour());
    Logs(queue)
}

#[derive(Default)]
struct Queue {
    waiting: Mutex<Waiting>,
    changed: Condvar,
}

#[derive(Default)]
struct Waiting {
    bytes: Vec<u8>,
    dropped: u64,
    is_writing: bool,
}

impl Queue {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pour(&self) {
        loop {
            let waiting = self.changed.wait_while(self.waiting(), |waiting| waiting.bytes.is_empty());
            let next = Waiting { is_writing: true, ..Waiting::default() };
            let taken = std::mem::replace(&mut *waiting.unwrap_or_else(PoisonError::into_inner), next);
            // There is nowhere left to report to if this fails.
            let _ = io::stderr().write_all(&taken.bytes);
            if taken.dropped > 0 {
                tracing::error!(lines = taken.dropped, "standard error was not read, so lines were dropped");
            }
            std::thread::sleep(GATHERING);
            self.waiting().is_writing = false;
            self.changed.notify_all();
        }
    }
}

/// Each write is one whole line.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut waiting = self.waiting();
        if waiting.bytes.len() > MAX_WAITING_BYTES {
            waiting.dropped += 1;
        } else {
            waiting.bytes.extend_from_slice(line);
        }
        if !waiting.is_writing {
            self.changed.notify_all();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        let is_busy = |waiting: &mut Waiting| waiting.is_writing || !waiting.bytes.is_empty();
        drop(self.0.changed.wait_timeout_while(self.0.waiting(), Duration::from_secs(2), is_busy));
    }
}
