//! The options that say who makes the calls, for `mcp`, `hook` and `keys create`.

use serde_json::Value;
use toolbooth::json::Object;
use toolbooth::{Policy, Principal};

#[derive(clap::Args)]
pub(crate) struct Caller {
    /// The principal's role
    #[arg(long)]
    pub(crate) role: Option<String>,
    /// A further attribute of the principal; the value is JSON, or else text
    #[arg(long, value_name = "NAME=VALUE", value_parser = named_value)]
    attribute: Vec<(String, Value)>,
    /// An attribute for rules to read as `context.NAME`, such as cwd=/home/me/app
    #[arg(long, value_name = "NAME=VALUE", value_parser = named_value)]
    context: Vec<(String, Value)>,
}

impl Caller {
    /// `id` and `--role` win over attributes of those names.
    pub(crate) fn principal(&self, id: Option<&str>) -> Principal {
        let named = [("id", id), ("role", self.role.as_deref())];
        let named = named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.into())));
        let all = self.attributes().into_iter().chain(named);
        all.fold(Principal::default(), |principal, (name, value)| principal.with(&name, value))
    }

    pub(crate) fn attributes(&self) -> Object {
        self.attribute.iter().cloned().collect()
    }

    pub(crate) fn context(&self) -> Object {
        self.context.iter().cloned().collect()
    }

    /// The policy's roles, as a list to show, if it would deny every call of this caller for having none of them.
    pub(crate) fn lacks_role_of(&self, policy: &Policy) -> Option<String> {
        let is_admitted = policy.admits(self.principal(None).role());
        (!is_admitted).then(|| policy.roles().collect::<Vec<_>>().join(", "))
    }
}

fn named_value(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), toolbooth::json::parse(value.as_bytes()).unwrap_or_else(|_| value.into())))
}
