//! What Actions tells a job about itself.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use labelwright_core::dispatch::Inputs;
use labelwright_github::{Credentials, GitHub, Retries, Writer};
use secrecy::SecretString;
use serde::Deserialize;

use crate::{
    environment::{variable, variables},
    git::{Git, Remote},
};

pub struct Job {
    pub repository: String,
    pub run: u64,
    pub inputs: Inputs,
    api_url: String,
    server_url: String,
    token: SecretString,
}

impl Job {
    pub fn from_environment() -> Result<Self> {
        #[derive(Deserialize)]
        struct Event {
            inputs: Inputs,
        }
        let required = |name| {
            variable(name).with_context(|| {
                format!("{name} is not set. This command is a job of ai-dev.yml; to work locally, use `try`")
            })
        };
        // From the event file, because Actions prints a step's environment to the log.
        let event = fs::read(required("GITHUB_EVENT_PATH")?).context("reading the event")?;
        let Event { inputs } = serde_json::from_slice(&event).context("reading the workflow's inputs")?;
        Ok(Self {
            repository: required("GITHUB_REPOSITORY")?,
            run: required("GITHUB_RUN_ID")?.parse().context("reading GITHUB_RUN_ID")?,
            inputs,
            api_url: required("GITHUB_API_URL")?,
            server_url: required("GITHUB_SERVER_URL")?,
            token: required("GITHUB_TOKEN")?.into(),
        })
    }

    pub fn connect(&self) -> Result<(GitHub, Writer)> {
        Ok(labelwright_github::connect(
            &self.api_url,
            Credentials::Token(self.token.clone()),
            Retries::ForAMinuteOrTwo,
        )?)
    }

    pub fn git(&self) -> Result<Git> {
        Git::new(Remote { url: format!("{}.git", self.web_url()), token: self.token.clone() })
    }

    pub fn web_url(&self) -> String {
        format!("{}/{}", self.server_url.trim_end_matches('/'), self.repository)
    }

    pub fn run_url(&self) -> String {
        format!("{}/actions/runs/{}", self.web_url(), self.run)
    }

    /// The folders that hold the job's own files, which the sandbox must not see.
    pub fn private_folders(&self, handed_over: &Path) -> Vec<PathBuf> {
        variables("RUNNER_TEMP GITHUB_WORKSPACE")
            .map(|(_, folder)| folder.into())
            .chain([handed_over.to_owned()])
            .collect()
    }

    /// Outputs carry flags only, so that no text can add a line to the file.
    pub fn set_output(&self, name: &str, value: bool) -> Result<()> {
        let path = variable("GITHUB_OUTPUT").context("GITHUB_OUTPUT is not set")?;
        Ok(writeln!(OpenOptions::new().append(true).create(true).open(path)?, "{name}={value}")?)
    }
}
