//! The fallback chain: asks each model in turn until one answers.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use labelwright_core::policy::{Model, Role};
use reqwest::header::HeaderValue;
use serde_json::Value;

use super::gemini::{self, Conversation, Failure, Reply};
use crate::{environment::variable, journal::Journal, log::say, stages::Bench};

const DEFAULT_URL: &str = "https://generativelanguage.googleapis.com";
const DEFAULT_MODELS: &str = "gemini-3.8-flash,gemini-3.5-flash-lite";
const SILENCE: Duration = Duration::from_mins(3);
/// The pauses before asking a model again, unless it names its own.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

pub struct Settings {
    key: HeaderValue,
    url: String,
    models: Vec<Model>,
}

impl Settings {
    pub fn read(policy_models: &[Model]) -> Result<Self> {
        let key =
            variable("GEMINI_API_KEY").context("GEMINI_API_KEY is not set; in Actions it is a repository secret")?;
        let mut key = HeaderValue::try_from(key).context("GEMINI_API_KEY holds a character that no key has")?;
        key.set_sensitive(true);
        let models = match policy_models {
            [] => Model::chain(&variable("GEMINI_MODELS").unwrap_or(DEFAULT_MODELS.into()))
                .map_err(|error| anyhow!("GEMINI_MODELS: {error}"))?,
            named => named.to_vec(),
        };
        anyhow::ensure!(!models.is_empty(), "GEMINI_MODELS names no model");
        let url = variable("GOOGLE_GEMINI_BASE_URL").unwrap_or(DEFAULT_URL.into());
        Ok(Self { key, url: url.trim_end_matches('/').to_owned(), models })
    }
}

pub struct Chain {
    http: reqwest::Client,
    settings: Settings,
    /// Why each model before the current one was given up.
    given_up: Vec<String>,
}

impl Chain {
    pub fn new(policy_models: &[Model]) -> Result<Self> {
        // A redirect would carry the key's header to wherever it points.
        let http = reqwest::Client::builder().timeout(SILENCE).redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { http, settings: Settings::read(policy_models)?, given_up: Vec::new() })
    }

    pub async fn ask(
        &mut self,
        role: Role,
        conversation: &Conversation,
        may_call_tools: bool,
        bench: &Bench,
        journal: &mut Journal,
    ) -> Result<Reply> {
        while let Some(model) = self.settings.models.get(self.given_up.len()).map(Model::name) {
            let request = conversation.request(model, may_call_tools);
            let mut pauses = PAUSES.into_iter();
            let problem = loop {
                journal.check_budget(bench.policy.limits.model_requests)?;
                say!("{role}: asking {model}");
                let answer = self.post(model, &request).await;
                if let Ok(body) = &answer {
                    let (input, output) = gemini::tokens(body);
                    journal.progress().usage.count(model, input, output);
                    journal.save()?;
                }
                match (answer.and_then(|body| gemini::read_reply(model, &body)), pauses.next()) {
                    (Ok(reply), _) => return Ok(reply),
                    (Err(Failure::Key(problem)), _) => bail!("Gemini {problem} Check the secret GEMINI_API_KEY."),
                    (Err(Failure::Passing { problem, wait }), Some(pause)) => {
                        let wait = wait.unwrap_or(pause);
                        say!("{model} {problem}; asking again in {} s", wait.as_secs());
                        tokio::time::sleep(wait).await;
                    }
                    (Err(Failure::Passing { problem, .. } | Failure::Model(problem)), _) => {
                        break format!("{model} {problem}");
                    }
                }
            };
            say!("{problem}");
            self.given_up.push(problem);
        }
        bail!("no model answered: {}.", self.given_up.join("; ").trim_end_matches('.'))
    }

    async fn post(&self, model: &str, request: &Value) -> Result<Value, Failure> {
        let url = format!("{}/v1beta/models/{model}:generateContent", self.settings.url);
        let exchange = async {
            let response =
                self.http.post(url).header("x-goog-api-key", &self.settings.key).json(request).send().await?;
            Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
        };
        let (status, body) = exchange.await.map_err(|error| match error.is_timeout() {
            true => Failure::Model(format!("was silent for {} s", SILENCE.as_secs())),
            false => Failure::Passing {
                problem: format!("could not be reached ({})", anyhow!(error).root_cause()),
                wait: None,
            },
        })?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() { Ok(body) } else { Err(gemini::read_error(status.as_u16(), &body)) }
    }
}
