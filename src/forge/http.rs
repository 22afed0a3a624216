//! JSON over HTTP with a token that must never be shown or sent anywhere else.

use std::time::Duration;

use serde_json::Value;
use ureq::http::{Method, Request};
use ureq::tls::{RootCerts, TlsConfig};

/// What GitHub asks for after a rate limit that names no time. Trying sooner can get a token banned.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);

/// Why a call did not succeed. No message holds the token.
#[derive(Debug)]
pub enum HttpError {
    /// The call is worth trying again, after this time if one is known.
    Transient(String, Option<Duration>),
    /// The token may not do this.
    Forbidden(String),
    Permanent(String),
}

pub struct Reply {
    pub json: Value,
    /// Whether the server says that a list has another page.
    pub has_more: bool,
}

pub struct Client {
    agent: ureq::Agent,
    root: String,
    token: String,
}

impl Client {
    pub fn new(root: &str, token: &str, timeout: Duration) -> Self {
        // A company's own forge has a certificate that only the system's store knows.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let is_local = ["http://127.0.0.1", "http://localhost"].iter().any(|local| root.starts_with(local));
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .tls_config(tls);
        let config = config
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
            .user_agent(concat!("hiplab/", env!("CARGO_PKG_VERSION")));
        Self {
            agent: config.build().into(),
            root: root.trim_end_matches('/').to_owned(),
            token: token.trim().to_owned(),
        }
    }

    fn redacted(&self, text: impl ToString) -> String {
        text.to_string().replace(&self.token, "(hidden)").chars().take(300).collect()
    }

    /// `token_header` is a header's name, and what goes before the token in it.
    pub fn call(
        &self,
        method: Method,
        path: &str,
        token_header: (&str, &str),
        body: Option<&Value>,
    ) -> Result<Reply, HttpError> {
        let what = format!("{method} {}", path.split('?').next().unwrap_or_default());
        let request = Request::builder().method(method).uri(format!("{}{path}", self.root));
        let request = request
            .header(token_header.0, format!("{}{}", token_header.1, self.token))
            .header("Accept", "application/json");
        let sent = match body {
            Some(body) => request
                .header("Content-Type", "application/json")
                .body(body.to_string())
                .map(|request| self.agent.run(request)),
            None => request.body(()).map(|request| self.agent.run(request)),
        };
        let lost = |error: ureq::Error| match error {
            ureq::Error::Timeout(_) => HttpError::Transient(format!("{what} timed out"), None),
            error => HttpError::Transient(self.redacted(format!("{what} failed: {error}")), None),
        };
        let mut response = sent
            .map_err(|_| HttpError::Permanent("the API's address or the token is malformed".into()))?
            .map_err(lost)?;
        let text = response.body_mut().with_config().limit(64 << 20).read_to_string().map_err(lost)?;
        let (json, status) = (serde_json::from_str(&text).unwrap_or(Value::Null), response.status().as_u16());
        let header = |name: &str| {
            response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
                .filter(|value| !value.is_empty())
        };

        let said = ["message", "error", "errors"]
            .iter()
            .filter_map(|key| json.get(key))
            .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let message = self
            .redacted(format!("{what} answered {status} {}", said.collect::<Vec<_>>().join(" ")).trim_end());
        let until = |then: jiff::Timestamp| {
            Duration::try_from(then.duration_since(jiff::Timestamp::now())).unwrap_or_default()
        };
        let as_date =
            |text: &str| Some(until(jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?));
        let retry_after = header("retry-after")
            .and_then(|text| text.parse().ok().map(Duration::from_secs).or_else(|| as_date(text)));
        let reset = header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some("0"));
        let wait =
            retry_after.or_else(|| Some(until(jiff::Timestamp::from_second(reset?.parse().ok()?).ok()?)));
        match status {
            200..300 => Ok(Reply {
                has_more: header("link").is_some_and(|link| link.contains("rel=\"next\""))
                    || header("x-next-page").is_some(),
                json,
            }),
            // GitHub answers 403 for rate limits too.
            403 if wait.is_none() && !message.contains("rate limit") => Err(HttpError::Forbidden(message)),
            403 | 429 => Err(HttpError::Transient(message, wait.or(Some(RATE_LIMIT_WAIT)))),
            500.. => Err(HttpError::Transient(message, wait)),
            _ => Err(HttpError::Permanent(message)),
        }
    }
}
