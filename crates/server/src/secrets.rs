//! Secrets, from the environment or from files that it names.

use std::{env, fs};

use anyhow::{Context, Result, bail};
use labelwright_core::text::redact::Redactor;
use labelwright_github::Credentials;
use secrecy::{ExposeSecret, SecretString};

const WEBHOOK_SECRET: &str = "LABELWRIGHT_WEBHOOK_SECRET";
const TOKEN: &str = "LABELWRIGHT_GITHUB_TOKEN";
const APP_KEY: &str = "LABELWRIGHT_APP_KEY";

pub struct Secrets {
    pub webhook: SecretString,
    pub credentials: Credentials,
}

impl Secrets {
    pub fn read(app_id: Option<u64>) -> Result<Self> {
        let webhook = read(WEBHOOK_SECRET)?.with_context(|| {
            format!("{WEBHOOK_SECRET} is empty or not set, and without it anyone could start a run")
        })?;
        let credentials = match (app_id, read(APP_KEY)?, read(TOKEN)?) {
            (Some(id), Some(key), _) => Credentials::App { id, key },
            (Some(_), None, _) => bail!("github.app_id is configured, but {APP_KEY} is empty or not set"),
            (None, Some(_), _) => bail!("{APP_KEY} is set, but github.app_id is not configured"),
            (None, None, Some(token)) => Credentials::Token(token),
            (None, None, None) => bail!("set {TOKEN}, or github.app_id and {APP_KEY}"),
        };
        Ok(Self { webhook, credentials })
    }

    pub fn redactor(&self) -> Redactor {
        let (Credentials::Token(github) | Credentials::App { key: github, .. }) = &self.credentials;
        Redactor::new([self.webhook.expose_secret(), github.expose_secret()])
    }
}

fn read(name: &str) -> Result<Option<SecretString>> {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    let value = match (variable(name), variable(&format!("{name}_FILE"))) {
        (Some(_), Some(_)) => bail!("set {name} or {name}_FILE, not both"),
        // The path is left out of the message, in case the secret itself was put there.
        (None, Some(path)) => fs::read_to_string(path).with_context(|| format!("reading the file in {name}_FILE"))?,
        (value, None) => value.unwrap_or_default(),
    };
    let value = value.trim_start_matches('\u{feff}').trim();
    Ok((!value.is_empty()).then(|| value.into()))
}
