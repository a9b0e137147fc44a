//! The front for a client on our standard input and output.

use std::io::{self, Write};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use toolbooth::Booth;

use super::Error;
use super::message::{self, Message};
use super::relay::{Arrival, Outlet, Proxy, Relay, Turns};
use super::servers::{self, Server};
use crate::lines::Lines;
use crate::serve::Acting;

/// After the client has gone, how long the servers have to answer what is in flight.
const DRAIN: Duration = Duration::from_secs(30);
/// How long the last answers have to be judged and written.
const GRACE: Duration = Duration::from_secs(2);

/// Runs until the client stops, or the server if there is only one and it is a command. Returns that server's
/// status if it stopped first. A held call waits up to `wait` for a reviewer.
///
/// # Errors
/// If two servers have one name, or the only one cannot be started.
pub fn proxy(
    booth: Booth,
    acting: Acting,
    servers: Vec<Server>,
    wait: Duration,
) -> Result<Option<ExitStatus>, Error> {
    servers::check_names(&servers)?;
    let may_restart = !matches!(&*servers, [only] if only.is_command());
    let (booth, stopping) = (Arc::new(booth), CancellationToken::new());
    let proxy = Arc::new(Proxy {
        booth: Box::new(move || booth.clone()),
        servers,
        wait,
        may_restart,
        stopping,
        tell,
    });
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let status = runtime.block_on(run(&proxy, acting));
    // A call may still be waiting for the judge.
    runtime.shutdown_background();
    status
}

async fn run(proxy: &Arc<Proxy>, acting: Acting) -> Result<Option<ExitStatus>, Error> {
    let signal = signal()?;
    let relay = Relay::new(proxy.clone(), acting.clone(), Outlet::Direct(write));
    let only = relay.upstreams().next().filter(|_| !proxy.may_restart);
    let process = OptionFuture::from(only.map(|upstream| upstream.start())).await.transpose()?.flatten();
    let (reader, runtime, client_ended) =
        (relay.clone(), Handle::current(), proxy.stopping.clone().drop_guard());
    std::thread::spawn(move || {
        let _held = (client_ended, runtime.enter());
        read(&reader, &acting);
    });

    relay.owed.close();
    let drained = async {
        proxy.stopping.cancelled().await;
        timeout(DRAIN, relay.owed.wait()).await
    };
    let has_server_ended = tokio::select! {
        Some(()) = OptionFuture::from(process.as_ref().map(|process| process.ended())) => !proxy.stopping.is_cancelled(),
        _ = drained => false,
        () = signal => false,
    };
    proxy.stopping.cancel();
    let status = join_all(process.as_ref().map(|process| process.stop())).await.pop().flatten();
    if process.is_some() {
        let _ = timeout(GRACE, relay.owed.wait()).await;
    }
    relay.close().await;
    let _ = timeout(GRACE, relay.owed.wait()).await;
    Ok(status.filter(|_| has_server_ended))
}

/// However standard input fails, the client has ended.
fn read(relay: &Arc<Relay>, acting: &Acting) {
    let (mut turns, runtime) = (Turns::new(), Handle::current());
    for line in Lines::new(io::stdin()).map_while(Result::ok) {
        let turn = runtime.block_on(turns.next());
        let arrival = Arrival { acting: acting.clone(), outlet: Outlet::Direct(write), headers: None, turn };
        match Message::parse(&line) {
            Ok(message) => drop(relay.accept(message, arrival)),
            Err(unreadable) => relay.refuse(unreadable, line, arrival),
        }
    }
}

/// A client that reads no more also closes our input, which ends the proxy.
fn write(message: &Value) {
    let line = message::line(message);
    let _ = tokio::task::block_in_place(|| {
        let mut output = io::stdout().lock();
        output.write_all(&line).and_then(|()| output.flush())
    });
}

fn tell(news: &str) {
    let _ = writeln!(io::stderr(), "toolbooth: {news}");
}

/// The signals are caught from the moment that this returns.
#[cfg(unix)]
fn signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let [terminate, interrupt, hangup] =
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(signal);
    let (mut terminate, mut interrupt, mut hangup) = (terminate?, interrupt?, hangup?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

#[cfg(windows)]
fn signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
