//! Turns the handed-over patch into a commit, taking nothing in the artifact on trust.

use anyhow::{Context, Result, bail, ensure};
use labelwright_core::{
    entities::PullRequest, guards::Violation, labels::TaskType, names, outcome::failed_checks, policy::Trace,
};
use labelwright_github::GitHub;

use super::text;
use crate::{
    actions::{Job, branches::Branches},
    git::Git,
    journal::{Assignment, Journal},
    log::REDACTOR,
    stages,
};

/// Only [`Change::check`] builds one, so holding it proves that the commit passed the guards and is what was checked.
pub struct Checked {
    branch: String,
    commit: String,
    is_pushed: bool,
    commits_trace: bool,
    holds_implementation: bool,
}

impl Checked {
    pub fn branch(&self) -> &str {
        &self.branch
    }

    pub fn commit(&self) -> &str {
        &self.commit
    }

    pub fn is_pushed(&self) -> bool {
        self.is_pushed
    }

    /// Whether the plan and the review are files of the commit.
    pub fn commits_trace(&self) -> bool {
        self.commits_trace
    }

    pub fn holds_implementation(&self) -> bool {
        self.holds_implementation
    }
}

pub struct Change<'a> {
    pub job: &'a Job,
    pub git: &'a Git,
    pub branches: &'a Branches,
    pub issue: u64,
    pub assignment: &'a Assignment,
    pub journal: &'a Journal,
}

impl Change<'_> {
    pub async fn check(&self, github: &GitHub) -> Result<Result<Checked, Vec<Violation>>> {
        let Self { git, branches, journal, .. } = self;
        let (position, progress) = (&self.assignment.position, &journal.state.progress);
        let is_plan = self.assignment.brief.task.value == TaskType::Plan;
        git.fetch(&[&position.start, &position.fork_point])?;

        let tree = if is_plan { git.tree_of(&position.start)? } else { git.apply(&position.start, &journal.patch())? };
        let as_known_here =
            Assignment { issue: Some(self.issue), trusted: branches.trusted.clone(), ..self.assignment.clone() };
        let violations = stages::violations(git, &as_known_here, &branches.policy, &tree, journal.patch_bytes()?)?;
        if !violations.is_empty() {
            return Ok(Err(violations));
        }
        ensure!(is_plan || progress.checked_tree.as_ref() == Some(&tree), "the patch is not the one that was checked.");

        let is_theirs = branches.open_pull().is_some_and(PullRequest::was_opened_by_a_person);
        if is_theirs && !failed_checks(&progress.checks).is_empty() {
            bail!("checks fail with this patch, so it was not pushed to a pull request that a person opened.");
        }
        let commits_trace = !is_theirs && (is_plan || branches.policy.trace == Trace::Commit);
        let holds_implementation =
            git.changed_paths(&position.fork_point, &tree)?.iter().any(|path| names::is_implementation(path));
        let tree = git.with_files(&tree, &self.trace_files(commits_trace)?)?;
        let (commit, is_pushed) = self.commit(github, &tree).await?;
        Ok(Ok(Checked { branch: branches.work.clone(), commit, is_pushed, commits_trace, holds_implementation }))
    }

    /// The plan and review files are the runner's to write, so whatever the patch did to them is undone.
    fn trace_files(&self, commits_trace: bool) -> Result<Vec<(String, Option<Vec<u8>>)>> {
        let progress = &self.journal.state.progress;
        let file = |(name, text): (&str, Option<String>)| {
            let path = format!("{}{name}", names::trace_folder(self.issue));
            let content = match text.filter(|_| commits_trace) {
                Some(text) => Some(REDACTOR.apply(&text).into_bytes()),
                None => self.git.file(&self.assignment.position.start, &path)?,
            };
            Ok((path, content))
        };
        let texts =
            [("plan.md", progress.plan.as_ref().map(ToString::to_string)), ("review.md", progress.review_text())];
        texts.into_iter().map(file).collect()
    }

    /// A commit of `tree` that the work branch can move forward to, and whether the branch is there already.
    async fn commit(&self, github: &GitHub, tree: &str) -> Result<(String, bool)> {
        let Self { git, branches, .. } = self;
        let position = &self.assignment.position;
        if let Some(head) = &branches.work_head {
            git.fetch(&[head])?;
            let is_continued = position.head.as_ref() != Some(head) || position.start == *head;
            // So it is when this job is run again, or when a run had nothing to add.
            if is_continued && git.tree_of(head)? == tree {
                return Ok((head.clone(), true));
            }
        }
        ensure!(
            branches.work_head == position.head,
            "`{}` changed during the run, and nobody's commits are ever overwritten.",
            branches.work
        );
        let mut parents = vec![position.start.as_str()];
        if position.head.as_ref() != Some(&position.start) {
            let is_on_base = position.start == branches.base_head || {
                let parted = github.merge_base(&self.job.repository, &branches.base_head, &position.start).await;
                parted.context("comparing with the base")? == position.start
            };
            ensure!(is_on_base, "the patch starts from a commit that is not on `{}`.", branches.base);
            // A merged branch that was not deleted becomes a parent, since only a force-push could drop it.
            parents.extend(position.head.as_deref());
        }
        Ok((git.commit(tree, &parents, &text::commit_message(self.issue, &self.assignment.brief))?, false))
    }
}
