//! A provider: where it is, and which headers cross to it and back.

use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use bytes::Bytes;
use reqwest::Url;

/// Headers of one connection or one encoding, and those that carry a credential of ours.
const NOT_PASSED: [&str; 17] = [
    "accept-encoding",
    "api-key",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "set-cookie",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-api-key",
];

/// Whose APIs an upstream speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Chat Completions and Responses, under `/openai/v1`.
    OpenAi,
    /// Messages, under `/anthropic/v1`.
    Anthropic,
}

/// A server that runs models.
#[derive(Clone)]
pub struct Upstream {
    pub(super) provider: Provider,
    /// What paths such as `/messages` are added to.
    base: String,
    key: Option<String>,
}

impl Provider {
    /// The environment variable in which its own SDK looks for the key.
    pub fn key_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
        }
    }

    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::OpenAi => "/openai",
            Self::Anthropic => "/anthropic",
        }
    }
}

impl Upstream {
    /// `url` is the base URL that the provider's SDK would be given, with or without its `/v1`.
    ///
    /// # Errors
    /// If it is not a plain HTTP or HTTPS URL, or the key cannot stand in a header.
    pub fn new(provider: Provider, url: &str, key: Option<&str>) -> Result<Self, String> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none()
        };
        let url = Url::parse(url.trim()).ok().filter(is_plain);
        let url = url.ok_or("expected a URL such as https://api.example.com/v1, with no query")?;
        let base = url.as_str().trim_end_matches('/');
        let has_version = base.ends_with("/v1") || provider == Provider::OpenAi && url.path() != "/";
        let key = key.map(str::trim).filter(|key| !key.is_empty());
        if key.is_some_and(|key| HeaderValue::from_str(key).is_err()) {
            return Err(format!("{} holds a character that no header can", provider.key_variable()));
        }
        Ok(Self {
            provider,
            base: format!("{base}{}", if has_version { "" } else { "/v1" }),
            key: key.map(str::to_owned),
        })
    }

    /// The client's request, with the provider's key in place of its own. `path` has the query.
    pub(super) fn request(
        &self,
        client: &reqwest::Client,
        method: Method,
        path: &str,
        headers: &HeaderMap,
        body: Bytes,
    ) -> reqwest::RequestBuilder {
        let request = client.request(method, format!("{}{path}", self.base)).headers(passed(headers));
        let request = request.header(header::ACCEPT_ENCODING, "identity").body(body);
        // Each version of Anthropic's API takes the key where its SDK puts it.
        match &self.key {
            Some(key) if self.provider == Provider::Anthropic && headers.contains_key("x-api-key") => {
                request.header("x-api-key", key)
            }
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }
}

/// The headers that mean the same on the other side.
pub(super) fn passed(headers: &HeaderMap) -> HeaderMap {
    let passes =
        |name: &HeaderName| !NOT_PASSED.contains(&name.as_str()) && !name.as_str().starts_with("toolbooth-");
    headers
        .iter()
        .filter(|(name, _)| passes(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_is_taken_as_each_sdk_takes_it() {
        let base = |provider, url| Upstream::new(provider, url, None).map(|upstream| upstream.base);
        for provider in [Provider::OpenAi, Provider::Anthropic] {
            for url in
                ["https://api.example.com", "https://api.example.com/v1", " https://api.example.com/v1/"]
            {
                assert_eq!(base(provider, url).unwrap(), "https://api.example.com/v1");
            }
            assert!(base(provider, "api.example.com:8080").is_err());
        }
        assert_eq!(base(Provider::OpenAi, "http://a.example/v2/ai/").unwrap(), "http://a.example/v2/ai");
        assert_eq!(
            base(Provider::Anthropic, "http://a.example/claude").unwrap(),
            "http://a.example/claude/v1"
        );
    }
}
