//! Plan, implement and evaluate: the same code for `try` and for the jobs in Actions.

mod evaluate;
mod implement;
mod plan;

use std::{fmt, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use labelwright_core::{labels::TaskType, names::POLICY_PATH, policy::Policy, text::fenced};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    assignment::Assignment,
    git::Git,
    guards::{self, Findings},
    journal::Journal,
    log::say,
    sandbox::Sandbox,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Plan,
    Implement,
    Evaluate,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plan => "plan",
            Self::Implement => "implement",
            Self::Evaluate => "evaluate",
        })
    }
}

/// What a stage works with.
pub struct Bench {
    pub assignment: Assignment,
    pub git: Git,
    pub policy: Policy,
    pub sandbox: Sandbox,
}

impl Bench {
    pub async fn new(assignment: Assignment, git: Git, policy: Policy, private: &[PathBuf]) -> Result<Self> {
        git.fetch(&[&assignment.position.start, &assignment.position.fork_point])?;
        Ok(Self { assignment, git, policy, sandbox: Sandbox::new(private).await? })
    }

    /// Runs one stage, and returns whether another follows it.
    pub async fn run(&self, stage: Stage, journal: &mut Journal) -> Result<bool> {
        say!("== {stage}");
        let stop = match stage {
            Stage::Plan => plan::run(self, journal).await?,
            Stage::Implement => implement::run(self, journal).await?,
            Stage::Evaluate => evaluate::run(self, journal).await?,
        };
        let ends_with_plan = matches!(self.assignment.task(), TaskType::Plan | TaskType::CiSummary);
        let goes_on = stop.is_none() && stage != Stage::Evaluate && !ends_with_plan;
        journal.progress().stop = stop;
        journal.save()?;
        Ok(goes_on)
    }

    fn guard(&self, tree: &str, journal: &Journal) -> Result<Findings> {
        guards::judge(&self.git, &self.assignment, &self.policy, tree, journal)
    }
}

/// The policy at `trusted`, a commit of the default branch.
pub fn read_policy(git: &Git, trusted: &str) -> Result<Policy> {
    git.fetch(&[trusted])?;
    match git.file(trusted, POLICY_PATH)? {
        Some(bytes) => parse_policy(bytes).with_context(|| format!("reading `{POLICY_PATH}`")),
        None => {
            say!("no {POLICY_PATH} is committed, so there is no setup and nothing is checked");
            Ok(Policy::default())
        }
    }
}

pub fn parse_policy(bytes: Vec<u8>) -> Result<Policy> {
    let text = String::from_utf8(bytes).map_err(|_| anyhow!("the file is not UTF-8"))?;
    Policy::parse(&text).map_err(|problem| anyhow!("it is not valid.\n\n{}", fenced("text", &problem)))
}

/// Ends `work`, and with it the sandbox, when Actions or a person cancels the run.
pub async fn unless_cancelled<T, E: From<anyhow::Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    let listen = |kind| signal(kind).context("listening for signals");
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        result = work => return result,
    }
    Err(anyhow!("it was cancelled or ran out of time.").into())
}
