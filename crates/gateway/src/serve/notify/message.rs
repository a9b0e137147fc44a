//! What is said of a new ticket, and to whom. Neither the principal nor anything that was sent is in it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};
use sha2::Sha256;
use toolbooth::review::{Ticket, TicketKind};

use crate::serve::Service;
use crate::serve::telemetry::plain_name;

/// Where new tickets are announced.
#[derive(Clone)]
pub struct Destination {
    url: Url,
    /// The keys that sign a webhook. Slack's address is its own secret.
    signers: Option<Vec<Hmac<Sha256>>>,
}

impl Destination {
    /// A receiver of Standard Webhooks. With several secrets, apart by spaces, a message has a signature of each.
    ///
    /// # Errors
    /// If the URL or a secret is not well formed.
    pub fn webhook(url: &str, secrets: &str) -> Result<Self, String> {
        let signer = |secret: &str| {
            let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
            Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= 24)
        };
        let signers: Option<Vec<_>> = secrets.split_whitespace().map(signer).collect();
        let signers = signers.filter(|signers| !signers.is_empty()).ok_or(
            "a webhook's secret is `whsec_` and at least 24 bytes in base64, as from \
             `echo whsec_$(openssl rand -base64 32)`",
        )?;
        Ok(Self { signers: Some(signers), ..Self::slack(url)? })
    }

    /// An incoming webhook of Slack, or of a chat that takes the same message.
    ///
    /// # Errors
    /// If the URL is not well formed.
    pub fn slack(url: &str) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        Ok(Self { url: url.ok_or("a notification's URL starts with https:// or http://")?, signers: None })
    }

    pub(super) fn channel(&self) -> &'static str {
        if self.signers.is_some() { "webhook" } else { "slack" }
    }

    pub(super) fn key(&self) -> String {
        blake3::hash(format!("{} {}", self.channel(), self.url).as_bytes()).to_string()
    }

    pub(super) fn request(&self, service: &Service, ticket: &Ticket) -> RequestBuilder {
        let link = format!("{}/console/tickets/{}", service.public_url(), ticket.id);
        let request = service.http().post(self.url.clone());
        let Some(signers) = &self.signers else { return request.json(&chat_message(ticket, &link)) };
        let (id, now) = (format!("msg_{}", ticket.id), jiff::Timestamp::now().as_second());
        let body = event(ticket, &link).to_string();
        let sign = |signer: &Hmac<Sha256>| {
            let tag = signer.clone().chain_update(format!("{id}.{now}.{body}")).finalize();
            format!("v1,{}", BASE64_STANDARD.encode(tag.into_bytes()))
        };
        request
            .header("webhook-signature", signers.iter().map(sign).collect::<Vec<_>>().join(" "))
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("content-type", "application/json")
            .body(body)
    }
}

fn event(ticket: &Ticket, link: &str) -> Value {
    json!({
        "type": "approval.created",
        "timestamp": ticket.created_at,
        "data": {
            "approval_id": ticket.id,
            "kind": ticket.kind,
            "tool": ticket.tool.as_deref().and_then(plain_name),
            "reason_code": ticket.reason_code,
            "rules": rules(ticket),
            "reviewers_needed": ticket.reviewers_needed,
            "expires_at": ticket.expires_at,
            "due_at": ticket.due_at,
            "url": link,
        },
    })
}

fn chat_message(ticket: &Ticket, link: &str) -> Value {
    let tool = ticket.tool.as_deref().and_then(plain_name).map_or_else(|| "a tool".to_owned(), code);
    let what = match ticket.kind {
        TicketKind::Call => format!("A call of {tool} waits for review"),
        TicketKind::Result => format!("A result of {tool} waits for review"),
        TicketKind::ToolDefinition => format!("A server has changed {tool}"),
        TicketKind::Injection => "An input was flagged".to_owned(),
        TicketKind::DataSubjectRequest => "A data-subject request has come in".to_owned(),
        kind => format!("A ticket ({}) waits for review", code(kind.as_str())),
    };
    let grounds: Vec<_> = [ticket.reason_code.as_str()].into_iter().chain(rules(ticket)).map(code).collect();
    let due = ticket.due_at.map(|due| format!(" It is due {due:.0}.")).unwrap_or_default();
    let text = format!("{what}: {}.{due} <{}|Open {}>", grounds.join(", "), escaped(link), ticket.id);
    json!({ "text": text, "unfurl_links": false })
}

fn rules(ticket: &Ticket) -> Vec<&str> {
    let mut rules: Vec<_> = ticket.grounds.iter().filter_map(|ground| ground.rule.as_deref()).collect();
    rules.sort_unstable();
    rules.dedup();
    rules.truncate(20);
    rules
}

fn code(text: &str) -> String {
    format!("`{}`", escaped(text).replace(['`', '\n'], " "))
}

/// In Slack's markup these start links and mentions.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
