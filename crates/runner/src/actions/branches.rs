//! The default, base and work branches as they are on GitHub now.

use anyhow::{Context, Result, ensure};
use labelwright_core::{entities::PullRequest, names, policy::Policy, text::code};
use labelwright_github::GitHub;

use super::{Job, authorise::Authorised};
use crate::{git::Git, journal::Position, stages};

pub struct Branches {
    /// The head of the default branch.
    pub trusted: String,
    pub policy: Policy,
    pub base: String,
    pub base_head: String,
    pub work: String,
    pub work_head: Option<String>,
    /// From the work branch into the base, newest first.
    pub pulls: Vec<PullRequest>,
}

pub async fn read(job: &Job, github: &GitHub, git: &Git, authorised: &Authorised) -> Result<Branches> {
    let head_of =
        |branch: &str| git.remote_branch(branch)?.with_context(|| format!("there is no branch {}.", code(branch)));
    let default = &authorised.repository.default_branch;
    let trusted = head_of(default)?;
    let policy = stages::read_policy(git, &trusted)?;
    let base = policy.base.clone().unwrap_or_else(|| default.clone());
    let base_head = match base == *default {
        true => trusted.clone(),
        false => head_of(&base).with_context(|| format!("finding the `base` of `{}`", names::POLICY_PATH))?,
    };
    let work = names::work_branch(authorised.issue());
    ensure!(work != base && work != *default, "`{work}` is the base or default branch, and those are never pushed to.");
    let work_head = git.remote_branch(&work)?;
    let mut pulls = match work_head {
        Some(_) => github.pulls_from(&job.repository, &work).await?,
        None => Vec::new(),
    };
    pulls.retain(|pull| pull.base.branch == base);
    Ok(Branches { trusted, policy, base, base_head, work, work_head, pulls })
}

impl Branches {
    pub fn open_pull(&self) -> Option<&PullRequest> {
        self.pulls.iter().find(|pull| pull.is_open())
    }

    /// The work branch is continued, unless all of it has been merged. After a squash it would bring that work back.
    pub async fn position(&self, job: &Job, github: &GitHub) -> Result<Position> {
        let is_merged =
            |head: &&String| self.pulls.iter().any(|pull| pull.merged_at.is_some() && pull.head.sha == **head);
        let (start, fork_point) = match self.work_head.as_ref().filter(|head| !is_merged(head)) {
            Some(head) => (head.clone(), github.merge_base(&job.repository, &self.base_head, head).await?),
            None => (self.base_head.clone(), self.base_head.clone()),
        };
        Ok(Position { start, fork_point, head: self.work_head.clone() })
    }
}
