//! The public listener: verify, screen, store, answer.

mod signature;
mod upload;

use std::{borrow::Cow, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use labelwright_core::{
    event::{self, Screened},
    gates::Finding,
};
use secrecy::SecretString;
use tower_http::catch_panic::CatchPanicLayer;
use tracing::{debug, error, info, warn};
pub use upload::UPLOAD_DEADLINE;

use self::{
    signature::{Signature, Verified},
    upload::{Budget, UploadError},
};
use crate::{
    config::Config,
    metrics::Metrics,
    store::{Delivery, Store, now},
};

struct Ingress {
    config: Arc<Config>,
    secret: SecretString,
    store: Store,
    metrics: Arc<Metrics>,
    budget: Budget,
}

pub fn router(config: Arc<Config>, secret: SecretString, store: Store, metrics: Arc<Metrics>) -> Router {
    Router::new()
        .route("/webhook", post(webhook))
        .route("/healthz", get(|| async { "ok\n" }))
        .layer(CatchPanicLayer::new())
        .with_state(Arc::new(Ingress { config, secret, store, metrics, budget: Budget::default() }))
}

/// What became of a delivery. The text shows in GitHub's list of recent deliveries.
enum Answer {
    Stored,
    Duplicate,
    Irrelevant,
    Stopped(Finding),
    Unsigned,
    Upload(UploadError),
    Malformed(String),
    StoreUnavailable,
}

impl Answer {
    fn parts(self) -> (StatusCode, Cow<'static, str>, Cow<'static, str>) {
        let plain = |status, outcome: &'static str, text: &'static str| (status, outcome.into(), text.into());
        match self {
            Self::Stored => plain(StatusCode::ACCEPTED, "stored", "stored"),
            Self::Duplicate => plain(StatusCode::OK, "duplicate", "already stored"),
            Self::Irrelevant => plain(StatusCode::OK, "irrelevant", "ignored"),
            Self::Stopped(finding) => {
                (StatusCode::OK, format!("gate_{}", finding.gate).into(), format!("ignored: {}", finding.reason).into())
            }
            Self::Unsigned => plain(StatusCode::UNAUTHORIZED, "unsigned", "X-Hub-Signature-256 is missing or wrong"),
            Self::Upload(UploadError::TooLarge) => {
                plain(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "the body is above 25 MiB")
            }
            Self::Upload(UploadError::Stalled) => {
                plain(StatusCode::REQUEST_TIMEOUT, "stalled", "the body did not arrive in 10 s")
            }
            Self::Upload(UploadError::Busy) => {
                plain(StatusCode::SERVICE_UNAVAILABLE, "busy", "too many uploads at once")
            }
            Self::Malformed(problem) => (StatusCode::BAD_REQUEST, "malformed".into(), problem.into()),
            Self::StoreUnavailable => {
                plain(StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", "the store is unavailable")
            }
        }
    }
}

async fn webhook(State(ingress): State<Arc<Ingress>>, headers: HeaderMap, body: Body) -> Response {
    let (Ok(answer) | Err(answer)) = receive(&ingress, &headers, body).await;
    let (status, outcome, text) = answer.parts();
    debug!(%outcome, %text, "delivery answered");
    ingress.metrics.count_delivery(outcome.into_owned());
    (status, text).into_response()
}

async fn receive(ingress: &Ingress, headers: &HeaderMap, body: Body) -> Result<Answer, Answer> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    upload::check_declared_size(&body).map_err(Answer::Upload)?;
    let signature = header("x-hub-signature-256").and_then(Signature::parse).ok_or(Answer::Unsigned)?;
    let upload = ingress.budget.read(body).await.map_err(Answer::Upload)?;
    let verified = signature.verify(&ingress.secret, &upload.bytes).ok_or(Answer::Unsigned)?;

    let guid = header("x-github-delivery").unwrap_or_default();
    let malformed = |problem: String| {
        warn!(guid, problem, "a signed delivery is malformed");
        Answer::Malformed(problem)
    };
    let event = header("x-github-event").ok_or_else(|| malformed("header `X-GitHub-Event` is missing".into()))?;
    let payload =
        payload(&verified, header(header::CONTENT_TYPE.as_str())).map_err(|problem| malformed(problem.into()))?;
    match event::screen(event, &payload, |name| ingress.config.allows(name))
        .map_err(|error| malformed(error.to_string()))?
    {
        Screened::Irrelevant => Ok(Answer::Irrelevant),
        Screened::Stopped(finding) => Ok(Answer::Stopped(finding)),
        Screened::Matters(_) => {
            match ingress.store.receive(&Delivery { guid, event, payload: &payload }, now()).await {
                Ok(is_new) => {
                    info!(guid, event, is_new, "delivery stored");
                    Ok(if is_new { Answer::Stored } else { Answer::Duplicate })
                }
                Err(error) => {
                    error!(guid, error = format!("{error:#}"), "a delivery could not be stored");
                    Err(Answer::StoreUnavailable)
                }
            }
        }
    }
}

/// A hook sends a form unless it is set to JSON.
fn payload<'a>(body: &Verified<'a>, content_type: Option<&str>) -> Result<Cow<'a, str>, &'static str> {
    if content_type.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("application/x-www-form-urlencoded")) {
        let field = form_urlencoded::parse(body.bytes()).find(|(name, _)| name == "payload");
        return field.map(|(_, json)| json).ok_or("form field `payload` is missing");
    }
    str::from_utf8(body.bytes()).map(Cow::Borrowed).map_err(|_| "the body is not UTF-8")
}
