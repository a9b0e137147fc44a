//! A server that we start, and talk to over its standard input and output.

use std::collections::HashMap;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

use super::{Exchange, Inbox, OnDrop, Sending, cancelled, failure, stopped, unreadable};
use crate::lines;
use crate::mcp::message::{self, Fault, Message, Unreadable};
use crate::mcp::servers::Launch;

/// How long a server has to exit by itself, and as long again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// How many messages may wait for a server that does not read.
const MAX_QUEUED: usize = 8_192;
const PROGRESS_TOKEN: &str = "/params/_meta/progressToken";
const SUBSCRIPTION: &str = "/params/_meta/io.modelcontextprotocol~1subscriptionId";
/// What a server that does not inherit our environment still gets of it, beside `LC_*`.
const BASIC_VARIABLES: [&str; 20] = [
    "APPDATA",
    "COMSPEC",
    "HOME",
    "HOMEDRIVE",
    "HOMEPATH",
    "LANG",
    "LOCALAPPDATA",
    "LOGNAME",
    "PATH",
    "PATHEXT",
    "PROGRAMFILES",
    "SHELL",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    "USERPROFILE",
];

pub(in crate::mcp) struct Process {
    /// The input has a task of its own, so that a request that is dropped never leaves half a line. An empty
    /// line closes it.
    input: mpsc::Sender<Vec<u8>>,
    child: tokio::sync::Mutex<Child>,
    pending: Mutex<Pending>,
    ended: CancellationToken,
    is_shared: bool,
}

#[derive(Default)]
struct Pending {
    /// By the JSON text of the id that the server knows.
    requests: HashMap<String, Waiter>,
    count: u64,
}

#[derive(Clone)]
struct Waiter {
    number: u64,
    /// The id and the progress token that the client knows.
    id: Value,
    token: Option<Value>,
    is_subscription: bool,
    messages: mpsc::Sender<Result<Message, Fault>>,
}

impl Process {
    pub(super) fn start(launch: &Launch, inbox: Inbox) -> Result<Arc<Self>, Fault> {
        let (program, arguments) =
            launch.words.split_first().ok_or_else(|| failure("the command is empty"))?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        if let Some(own) = &launch.environment {
            let is_basic =
                |name: &str| name.starts_with("LC_") || BASIC_VARIABLES.contains(&&*name.to_uppercase());
            let basic = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_basic));
            command.env_clear().envs(basic).envs(own.iter().cloned());
        }
        if let Some(folder) = &launch.folder {
            command.current_dir(folder);
        }
        let mut child =
            command.spawn().map_err(|cause| failure(format!("cannot run {}: {cause}", program.display())))?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or_else(stopped)?;
        let (input, queued) = mpsc::channel(MAX_QUEUED);
        let (pending, ended, is_shared) = (Mutex::default(), CancellationToken::new(), inbox.is_shared);
        let process = Arc::new(Self { input, child: child.into(), pending, ended, is_shared });
        tokio::spawn(write(stdin, queued));
        tokio::spawn(read(stdout, Arc::downgrade(&process), inbox));
        Ok(process)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// Returns once its output has closed.
    pub(in crate::mcp) async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// As MCP lays down, its input is closed, then it is asked to stop, and then killed.
    pub(in crate::mcp) async fn stop(&self) -> Option<ExitStatus> {
        // A full queue means that the server reads nothing, and it is then stopped below.
        let _ = self.input.try_send(Vec::new());
        let mut child = self.child.lock().await;
        if timeout(GRACE, child.wait()).await.is_err() {
            #[cfg(unix)]
            if let Some(pid) = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
                let _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
            }
            if timeout(GRACE, child.wait()).await.is_err() {
                let _ = child.kill().await;
            }
        }
        // Its last answers may still be in the pipe, which a process that it started may also hold open.
        let _ = timeout(GRACE, self.ended()).await;
        self.end();
        child.try_wait().ok().flatten()
    }

    pub(super) async fn ask(
        self: &Arc<Self>,
        request: &mut Value,
        sending: &mut Sending,
    ) -> Result<Exchange, Fault> {
        let room = self.input.reserve().await.map_err(|_| stopped())?;
        let (messages, received) = mpsc::channel(64);
        let (own_id, token) =
            (request.get("id").cloned().unwrap_or_default(), request.pointer(PROGRESS_TOKEN).cloned());
        let is_subscription = request.get("method").is_some_and(|method| method == "subscriptions/listen");
        let id = {
            let mut pending = self.pending.lock();
            if self.has_ended() {
                return Err(stopped());
            }
            let mut id = (!self.is_shared).then(|| own_id.clone());
            let id = loop {
                pending.count += 1;
                match id.filter(|id| !pending.requests.contains_key(&id.to_string())) {
                    Some(free) => break free,
                    None => id = Some(format!("toolbooth/relayed/{}", pending.count).into()),
                }
            };
            let waiter = Waiter {
                number: pending.count,
                id: own_id.clone(),
                token: token.clone(),
                is_subscription,
                messages,
            };
            pending.requests.insert(id.to_string(), waiter);
            id
        };
        let label = |request: &mut Value, id: &Value, token: Option<&Value>| {
            message::set(request, "/id", id.clone());
            token.into_iter().for_each(|token| message::set(request, PROGRESS_TOKEN, token.clone()));
        };
        label(request, &id, self.is_shared.then_some(&id));
        room.send(message::line(request));
        label(request, &own_id, token.as_ref());
        sending.turn = None;

        let (process, words) = (self.clone(), sending.cancellation.clone());
        let cancel = move || {
            if process.pending.lock().requests.remove(&id.to_string()).is_some() {
                let _ = process.input.try_send(message::line(&cancelled(&id, &words)));
            }
        };
        Ok(Exchange {
            messages: ReceiverStream::new(received).boxed(),
            cancel: OnDrop(Some(Box::new(cancel))),
        })
    }

    pub(super) async fn send(&self, message: &Value) {
        // A server that has stopped has no use for it.
        let _ = self.input.send(message::line(message)).await;
    }

    /// The request that a message is about, with the client's id or token put back in the message. These
    /// transports do not say whose a log line or a question is, so it goes with the latest request.
    fn addressee(&self, message: &mut Message) -> Option<Waiter> {
        let mut pending = self.pending.lock();
        let by_id = |id: &Value| pending.requests.get(&id.to_string()).cloned();
        let latest = || {
            pending
                .requests
                .values()
                .filter(|each| !each.is_subscription)
                .max_by_key(|each| each.number)
                .cloned()
        };
        match message {
            Message::Response { id, body } => {
                let waiter = pending.requests.remove(&id.to_string())?;
                message::set(body, "/id", waiter.id.clone());
                message::set(body, &SUBSCRIPTION.replacen("params", "result", 1), waiter.id.clone());
                Some(waiter)
            }
            Message::Notification { body, .. } if body.pointer(SUBSCRIPTION).is_some() => {
                let waiter = by_id(body.pointer(SUBSCRIPTION)?)?;
                message::set(body, SUBSCRIPTION, waiter.id.clone());
                Some(waiter)
            }
            Message::Notification { method, body } if method == "notifications/progress" => {
                let token = body.pointer("/params/progressToken")?;
                let by_token =
                    || pending.requests.values().find(|each| each.token.as_ref() == Some(token)).cloned();
                let waiter = if self.is_shared { by_id(token)? } else { return by_token().or_else(latest) };
                message::set(body, "/params/progressToken", waiter.token.clone()?);
                Some(waiter)
            }
            // A server may end a subscription by this alone. Without its waiter, the client's request ends too.
            Message::Notification { method, body } if method == "notifications/cancelled" => {
                let id = body.pointer("/params/requestId")?.to_string();
                pending.requests.retain(|key, waiter| *key != id || !waiter.is_subscription);
                None
            }
            Message::Notification { method, .. } if method != "notifications/message" => None,
            Message::Notification { .. } | Message::Request { .. } => latest(),
        }
    }

    fn end(&self) {
        let mut pending = self.pending.lock();
        self.ended.cancel();
        pending.requests.clear();
    }
}

async fn write(mut stdin: ChildStdin, mut queued: mpsc::Receiver<Vec<u8>>) {
    while let Some(line) = queued.recv().await
        && !line.is_empty()
        && stdin.write_all(&line).await.is_ok()
    {}
}

async fn read(stdout: ChildStdout, process: Weak<Process>, inbox: Inbox) {
    let mut output = BufReader::with_capacity(64 << 10, stdout);
    while let Ok(Some(line)) = lines::next_line(&mut output).await {
        let Some(process) = process.upgrade() else { return };
        let (mut message, is_readable) = match inbox.read(&line) {
            Ok(message) => (message, true),
            Err(Unreadable { id, is_response: true, .. }) => {
                (Message::Response { id, body: Value::Null }, false)
            }
            Err(_) => continue,
        };
        match process.addressee(&mut message) {
            Some(waiter) => {
                _ = waiter.messages.send(is_readable.then_some(message).ok_or_else(unreadable)).await
            }
            // An answer to nothing that we know of has not been judged, yet a lenient client might match it.
            None if matches!(message, Message::Response { .. }) => {}
            None => inbox.put(message).await,
        }
    }
    process.upgrade().into_iter().for_each(|process| process.end());
}
