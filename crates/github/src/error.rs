//! GitHub's failures, sorted by what the caller may conclude from them.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// GitHub said no, and did nothing.
    #[error("GitHub answered {status}: {message}")]
    Refused { status: u16, message: String },
    /// GitHub did nothing, and will listen again after `wait`.
    #[error("GitHub's rate limit is reached for {} s", wait.as_secs())]
    RateLimited { wait: Duration },
    /// The call may or may not have taken effect.
    #[error("no clear answer from GitHub: {0}")]
    Unclear(String),
    /// The call was never sent.
    #[error("{0}")]
    NotSent(String),
}

impl Error {
    /// The object does not exist, or the token may not know that it does.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Refused { status: 404 | 410, .. })
    }

    /// Turns "gone" into nothing.
    pub fn unless_gone<T>(result: Result<T, Self>) -> Result<Option<T>, Self> {
        match result {
            Err(error) if error.is_gone() => Ok(None),
            result => result.map(Some),
        }
    }

    pub(crate) fn from_answer(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let message = message(body).unwrap_or_else(|| status.canonical_reason().unwrap_or_default().to_owned());
        let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
        let until_reset = || {
            let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
            Some(reset - Timestamp::now().as_second())
        };
        let says_limit = status == StatusCode::TOO_MANY_REQUESTS || message.to_lowercase().contains("rate limit");
        match (status.as_u16(), number("retry-after").or_else(until_reset).or(says_limit.then_some(60))) {
            (403 | 429, Some(seconds)) => {
                Self::RateLimited { wait: Duration::from_secs(seconds.clamp(1, 3600) as u64) }
            }
            (408 | 500.., _) => Self::Unclear(format!("{} {message}", status.as_u16())),
            (status, _) => Self::Refused { status, message },
        }
    }
}

/// A validation failure keeps its cause under `errors`, as strings or as objects.
fn message(body: &[u8]) -> Option<String> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let details = body["errors"].as_array().into_iter().flatten();
    let details = details.filter_map(|detail| detail.as_str().or(detail["message"].as_str()));
    let parts: Vec<_> = body["message"].as_str().into_iter().chain(details).collect();
    (!parts.is_empty()).then(|| parts.join(": ").chars().take(500).collect())
}

/// The innermost cause, since the outer ones repeat each other and may quote a signed address.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
