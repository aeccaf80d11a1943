//! The default, base and work branches as they are on GitHub now.

use anyhow::{Context, Result, ensure};
use labelwright_core::{entities::PullRequest, names, policy::Policy, progress::Stop, text::code};
use labelwright_github::GitHub;

use super::{Halt, Job, authorise::Authorised};
use crate::{assignment::Position, git::Git, journal::Journal, log::say, stages};

pub struct Branches {
    /// The head of the default branch.
    pub trusted: String,
    pub policy: Policy,
    pub base: String,
    pub base_head: String,
    pub work: String,
    pub work_head: Option<String>,
    /// The issue whose work branch that is.
    pub issue: Option<u64>,
    /// From the work branch into the base, newest first.
    pub pulls: Vec<PullRequest>,
}

fn head_of(git: &Git, branch: &str) -> Result<String> {
    git.remote_branch(branch)?.with_context(|| format!("there is no branch {}.", code(branch)))
}

pub async fn read(job: &Job, github: &GitHub, git: &Git, authorised: &Authorised) -> Result<Branches> {
    let default = &authorised.repository.default_branch;
    let trusted = head_of(git, default)?;
    let policy = stages::read_policy(git, &trusted)?;
    let policy_base = policy.base.as_ref().unwrap_or(default);
    let (work, base) = match &authorised.pull {
        Some(pull) => (pull.head.branch.clone(), pull.base.branch.clone()),
        None => (names::work_branch(authorised.number()), policy_base.clone()),
    };
    let is_reserved = [default, policy_base, &base].contains(&&work);
    ensure!(
        !(is_reserved && authorised.may_push),
        "{} is the base or default branch, and is never pushed to.",
        code(&work)
    );
    let base_head = if base == *default { trusted.clone() } else { head_of(git, &base).context("finding the base")? };
    let work_head = git.remote_branch(&work)?;
    let mut pulls = match (&authorised.pull, &work_head) {
        (Some(pull), _) => vec![pull.clone()],
        (None, Some(_)) => github.pulls_from(&job.repository, &work).await?,
        (None, None) => Vec::new(),
    };
    pulls.retain(|pull| pull.base.branch == base);
    Ok(Branches { issue: names::issue_of_branch(&work), trusted, policy, base, base_head, work, work_head, pulls })
}

impl Branches {
    pub fn open_pull(&self) -> Option<&PullRequest> {
        self.pulls.iter().find(|pull| pull.is_open())
    }

    /// The work branch is continued, unless all of it has been merged. After a squash it would bring that work back.
    pub async fn position(&self, job: &Job, github: &GitHub) -> Result<Position> {
        let is_merged =
            |head: &&String| self.pulls.iter().any(|pull| pull.merged_at.is_some() && pull.head.sha == **head);
        let (start, fork_point) =
            starting_points(job, github, &self.base_head, self.work_head.as_ref().filter(|head| !is_merged(head)))
                .await?;
        Ok(Position {
            branch: self.work.clone(),
            base: self.base.clone(),
            start,
            fork_point,
            head: self.work_head.clone(),
        })
    }
}

async fn starting_points(
    job: &Job,
    github: &GitHub,
    base_head: &str,
    work_head: Option<&String>,
) -> Result<(String, String)> {
    Ok(match work_head {
        Some(head) => (head.clone(), github.merge_base(&job.repository, base_head, head).await?),
        None => (base_head.to_owned(), base_head.to_owned()),
    })
}

/// Moves the patch onto whatever was pushed to the work branch since the run began.
pub async fn follow_head(
    job: &Job,
    github: &GitHub,
    git: &Git,
    position: &mut Position,
    journal: &mut Journal,
) -> Result<(), Halt> {
    let head = git.remote_branch(&position.branch)?;
    if head == position.head {
        return Ok(());
    }
    say!("{} has moved; applying the patch to its new head", position.branch);
    let (start, fork_point) = starting_points(job, github, &head_of(git, &position.base)?, head.as_ref()).await?;
    git.fetch(&[&position.start, &start])?;
    match git.merge(&position.start, &start, &git.apply(&position.start, &journal.patch())?)? {
        Ok(tree) => journal.set_patch_between(git, &start, &tree)?,
        Err(paths) => {
            journal.state.patch_conflicts = true;
            let (branch, paths) = (code(&position.branch), labelwright_core::text::code_list(&paths));
            return Err(Stop::Failed(format!(
                "somebody pushed to {branch} meanwhile, and the patch conflicts with their work in {paths}."
            ))
            .into());
        }
    }
    (position.start, position.fork_point, position.head) = (start, fork_point, head);
    Ok(())
}
