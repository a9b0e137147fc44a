//! The flags with which `toolbooth serve` becomes a model proxy.

use std::time::Duration;

use toolbooth_gateway::models::{self, Provider, Upstream};
use toolbooth_gateway::serve::Server;
use toolbooth_gateway::terms;

use crate::output::Usage;

#[derive(clap::Args)]
#[group(id = "models")]
#[command(next_help_heading = "Model proxy")]
pub(crate) struct Arguments {
    /// Guard this server's Chat Completions and Responses under /openai/v1, as in https://api.openai.com/v1.
    /// Its key is read from OPENAI_API_KEY
    #[arg(long, env = "TOOLBOOTH_OPENAI_UPSTREAM", value_name = "URL")]
    openai_upstream: Option<String>,
    /// Guard this server's Messages under /anthropic/v1, as in https://api.anthropic.com. Its key is read from
    /// ANTHROPIC_API_KEY
    #[arg(long, env = "TOOLBOOTH_ANTHROPIC_UPSTREAM", value_name = "URL")]
    anthropic_upstream: Option<String>,
    /// How long an answer with a held call waits for a reviewer, before it says that the call is held
    #[arg(long, env = "TOOLBOOTH_MODEL_WAIT", value_name = "DURATION", default_value = terms::WAIT)]
    #[arg(value_parser = terms::wait)]
    model_wait: Duration,
}

pub(crate) fn mount(server: &mut Server, arguments: &Arguments) -> Result<(), Usage> {
    let upstreams = [
        (Provider::OpenAi, "--openai-upstream", &arguments.openai_upstream),
        (Provider::Anthropic, "--anthropic-upstream", &arguments.anthropic_upstream),
    ];
    for (provider, flag, url) in upstreams {
        let Some(url) = url else { continue };
        let key = std::env::var(provider.key_variable()).ok();
        let upstream =
            Upstream::new(provider, url, key.as_deref()).map_err(|why| Usage(format!("{flag}: {why}")))?;
        server.mount(models::router(server.service(), upstream, arguments.model_wait));
    }
    Ok(())
}
