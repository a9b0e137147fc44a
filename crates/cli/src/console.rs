//! The console's part of `toolbooth serve`.

use clap::builder::FalseyValueParser;
use serde::Serialize;
use toolbooth_gateway::console;
use toolbooth_gateway::serve::Server;

use crate::output;

#[derive(clap::Args)]
#[group(id = "console")]
#[command(next_help_heading = "Console")]
pub(crate) struct Arguments {
    /// Serve no console
    #[arg(long, env = "TOOLBOOTH_NO_CONSOLE", value_parser = FalseyValueParser::new())]
    no_console: bool,
    /// Never print a link that signs in as admin, as where others read the output
    #[arg(long, env = "TOOLBOOTH_NO_SIGN_IN_LINK", value_parser = FalseyValueParser::new())]
    no_sign_in_link: bool,
}

/// Where the console is, and at a first start a link that signs in.
#[derive(Serialize)]
pub(crate) struct Greeting {
    console: String,
    sign_in: Option<String>,
}

pub(crate) async fn mount(server: &mut Server, arguments: &Arguments) -> anyhow::Result<Option<Greeting>> {
    if arguments.no_console {
        return Ok(None);
    }
    server.mount(console::router(server.service()));
    let service = server.service().clone();
    let mut greeting = Greeting { console: format!("{}/console", service.public_url()), sign_in: None };
    if !arguments.no_sign_in_link {
        let link = server.service().blocking(move |_| console::first_link(&service)).await?;
        greeting.sign_in =
            link.inspect_err(|cause| tracing::error!(%cause, "no sign-in link")).ok().flatten();
    }
    Ok(Some(greeting))
}

impl Greeting {
    /// The service goes on if its reader has left after the line with the address.
    pub(crate) fn say(self, json: bool) {
        let sentence = match &self.sign_in {
            Some(link) => format!("sign in to the console, once and within an hour, at {link}"),
            None => format!("the console is at {}", self.console),
        };
        let _ = output::say(json, &self, sentence);
    }
}
