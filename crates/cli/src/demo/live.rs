//! `toolbooth demo --serve`: the service over a scratch store, with sample agents at work.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use toolbooth::Booth;
use toolbooth_gateway::console;
use toolbooth_gateway::serve::keys::{self, NewKey};
use toolbooth_gateway::serve::{self, Scope, Server, Settings};

use super::traffic::Traffic;
use crate::output::{self, Exit};

const TICK: Duration = Duration::from_millis(500);
const TICKS_PER_CONVERSATION: usize = 6;

#[derive(clap::Args)]
#[group(id = "serving")]
pub(super) struct Arguments {
    /// With --serve: HOST:PORT, or a port on loopback [default: 127.0.0.1:8484]
    #[arg(long, value_name = "ADDRESS", requires = "serve", value_parser = crate::serve::address)]
    listen: Option<SocketAddr>,
    /// With --serve: only print the link, and open no browser
    #[arg(long, requires = "serve")]
    no_browser: bool,
}

pub(super) fn run(booth: Booth, arguments: &Arguments, json: bool) -> Result<Exit> {
    let runtime = serve::runtime()?;
    let settings =
        Settings { listen: arguments.listen.unwrap_or(Settings::default().listen), ..Settings::default() };
    let mut server = runtime.block_on(Server::bind(booth.clone(), settings))?;
    server.mount(console::router(server.service()));
    let (_, key) = keys::create(booth.store(), NewKey::new("admin", Scope::Admin))?;
    let link = console::new_link(booth.store(), server.url())?;
    let mut traffic = Traffic::start(booth, json);

    let url = server.url();
    output::say(json, &json!({ "listening": url }), format!("listening on {url}"))?;
    output::say(json, &json!({ "sign_in": link }), format!("sign in to the console at {link}"))?;
    output::say(
        json,
        &json!({ "key": key }),
        format!("this key signs in too, and serves for the API: {key}"),
    )?;
    if !arguments.no_browser && !json && std::io::stdout().is_terminal() {
        open_in_browser(link);
    }

    let (stop, stopped) = mpsc::channel::<()>();
    let agents = std::thread::spawn(move || {
        let is_running = |_: &usize| stopped.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout);
        for tick in (1..).take_while(is_running) {
            traffic.resume();
            if tick % TICKS_PER_CONVERSATION == 0 {
                traffic.converse();
            }
        }
    });
    runtime.block_on(server.run());
    // The scratch store is removed next, and must not be written to again.
    drop(stop);
    Ok(if agents.join().is_ok() { Exit::Success } else { Exit::Fault })
}

/// If this fails, the link is on the terminal.
fn open_in_browser(link: String) {
    let opener = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    std::thread::spawn(move || {
        Command::new(opener)
            .arg(link)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
    });
}
