//! The relay over standard input and output, in front of a server that it starts.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Outgoing, Relay};
use crate::lines::Lines;

/// After the client has gone: how long the server has to answer what is in flight, and then to exit.
const DRAIN: Duration = Duration::from_secs(30);
const GRACE: Duration = Duration::from_secs(2);
/// How many messages may wait for a server that does not read.
const MAX_QUEUED: usize = 8_192;

#[derive(PartialEq)]
enum Ended {
    Client,
    Server,
    #[cfg(unix)]
    Signal,
}

struct Shared {
    relay: Mutex<Relay>,
    /// The server's input has a thread of its own, so that neither reader ever waits on a full pipe. `None`
    /// closes it.
    to_server: mpsc::SyncSender<Option<Value>>,
}

/// Runs until the client or the server stops. Returns the server's status if it stopped first.
///
/// # Errors
/// If the server cannot be started.
pub fn proxy(relay: Relay, server: &mut Command) -> io::Result<Option<ExitStatus>> {
    let (report, ended) = mpsc::channel();
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
        let (mut signals, report) =
            (signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP])?, report.clone());
        std::thread::spawn(move || signals.forever().try_for_each(|_| report.send(Ended::Signal)));
    }
    let mut child = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let (to_server, queued) = mpsc::sync_channel(MAX_QUEUED);
    let shared = Arc::new(Shared { relay: Mutex::new(relay), to_server });

    std::thread::spawn(move || {
        queued.into_iter().map_while(|message| message).try_for_each(|message| send(&mut input, &message))
    });
    shared.pump(io::stdin(), Relay::from_client, report.clone(), Ended::Client);
    shared.pump(output, Relay::from_server, report, Ended::Server);

    let first = ended.recv().unwrap_or(Ended::Server);
    let has_server_ended = first == Ended::Server;
    if first == Ended::Client {
        let (since, tick) = (Instant::now(), Duration::from_millis(5));
        while shared.relay().is_waiting()
            && since.elapsed() < DRAIN
            && ended.recv_timeout(tick) == Err(mpsc::RecvTimeoutError::Timeout)
        {}
    }
    // A full queue means that the server reads nothing, and it is then stopped below.
    let _ = shared.to_server.try_send(None);
    let status = stop(&mut child)?;
    // Its last answers may still be in the pipe.
    let _ = ended.recv_timeout(if has_server_ended { Duration::ZERO } else { GRACE });
    let unanswered = shared.relay().server_closed();
    let _ = shared.deliver(unanswered);
    Ok(has_server_ended.then_some(status))
}

impl Shared {
    fn pump(
        self: &Arc<Self>,
        stream: impl io::Read + Send + 'static,
        take: fn(&mut Relay, &[u8]) -> Vec<Outgoing>,
        report: mpsc::Sender<Ended>,
        side: Ended,
    ) {
        let shared = self.clone();
        std::thread::spawn(move || {
            // However this side fails, it has ended.
            let _ = Lines::new(stream).try_for_each(|line| {
                let line = line?;
                let outgoing = take(&mut shared.relay(), &line);
                shared.deliver(outgoing)
            });
            report.send(side)
        });
    }

    fn deliver(&self, outgoing: Vec<Outgoing>) -> io::Result<()> {
        outgoing.into_iter().try_for_each(|each| match each {
            Outgoing::ToClient(message) => send(&mut io::stdout().lock(), &message),
            Outgoing::ToServer(message) => self.to_server.send(Some(message)).or(Ok(())),
            Outgoing::ToOperator(news) => writeln!(io::stderr(), "toolbooth: {news}").or(Ok(())),
        })
    }

    fn relay(&self) -> std::sync::MutexGuard<'_, Relay> {
        self.relay.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn send(pipe: &mut impl Write, message: &Value) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    pipe.write_all(&line).and_then(|()| pipe.flush())
}

/// Its input has been closed. As MCP lays down, it is then asked to stop, and then killed.
fn stop(child: &mut Child) -> io::Result<ExitStatus> {
    let exits = |child: &mut Child| {
        let since = Instant::now();
        while child.try_wait()?.is_none() && since.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(5));
        }
        child.try_wait()
    };
    if let Some(status) = exits(child)? {
        return Ok(status);
    }
    #[cfg(unix)]
    rustix::process::kill_process(rustix::process::Pid::from_child(child), rustix::process::Signal::TERM)?;
    exits(child)?;
    child.kill().and_then(|()| child.wait())
}
