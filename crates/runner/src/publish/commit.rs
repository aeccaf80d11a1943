//! Turns the handed-over patch into a commit, taking nothing in the artifact on trust.

use anyhow::{Context, Result, anyhow, ensure};
use labelwright_core::{
    guards::Violation, labels::TaskType, names, outcome::failed_checks, policy::Trace, progress::Stop, text::code,
};
use labelwright_github::GitHub;

use super::text;
use crate::{
    actions::{Halt, Job, authorise::Authorised, branches::Branches},
    assignment::Assignment,
    git::Git,
    guards::{self, Findings},
    journal::Journal,
    log::REDACTOR,
};

/// Only [`Change::check`] builds one, so holding it proves that the commit passed the guards and is what was checked.
pub struct Checked {
    branch: String,
    commit: String,
    is_pushed: bool,
    lacks_plan: bool,
    holds_implementation: bool,
    flags: Vec<Violation>,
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

    /// Whether there is a new plan that is not a file of the commit.
    pub fn lacks_plan(&self) -> bool {
        self.lacks_plan
    }

    pub fn flags(&self) -> &[Violation] {
        &self.flags
    }

    pub fn holds_implementation(&self) -> bool {
        self.holds_implementation
    }
}

pub struct Change<'a> {
    pub job: &'a Job,
    pub git: &'a Git,
    pub branches: &'a Branches,
    pub authorised: &'a Authorised,
    pub assignment: &'a Assignment,
    pub journal: &'a Journal,
}

impl Change<'_> {
    pub async fn check(&self, github: &GitHub) -> Result<Checked, Halt> {
        let Self { git, branches, journal, .. } = self;
        let position = &self.assignment.position;
        let is_plan = self.assignment.task() == TaskType::Plan;
        git.fetch(&[&position.start, &position.fork_point])?;
        let tree = if is_plan { git.tree_of(&position.start)? } else { git.apply(&position.start, &journal.patch())? };

        let is_theirs = branches.open_pull().is_some_and(|pull| !pull.is_ours());
        let trace = self
            .assignment
            .trace
            .filter(|number| self.authorised.numbers().contains(number) || branches.issue == Some(*number));
        let as_known_here =
            Assignment { trace, is_theirs, trusted: branches.trusted.clone(), ..self.assignment.clone() };
        let Findings { blocking, flags } = guards::judge(git, &as_known_here, &branches.policy, &tree, journal)?;
        if !blocking.is_empty() {
            return Err(Stop::Violations(blocking).into());
        }
        self.check_claims(&tree, is_theirs)?;

        let commits_trace = !is_theirs && (is_plan || branches.policy.trace == Trace::Commit);
        let holds_implementation =
            git.changed_paths(&position.fork_point, &tree)?.iter().any(|path| names::is_implementation(path));
        let is_new_plan = !self.assignment.plan_is_committed;
        let (tree, commits_plan) = match trace {
            Some(trace) => {
                let commits_plan = commits_trace && is_new_plan && !self.plan_was_edited(trace)?;
                (git.with_files(&tree, &self.trace_files(trace, commits_plan, commits_trace)?)?, commits_plan)
            }
            None => (tree, false),
        };
        let (commit, is_pushed) = self.commit(github, &tree).await?;
        Ok(Checked {
            branch: branches.work.clone(),
            commit,
            is_pushed,
            lacks_plan: is_new_plan && !commits_plan,
            holds_implementation,
            flags,
        })
    }

    fn check_claims(&self, tree: &str, is_theirs: bool) -> Result<()> {
        let progress = &self.journal.state.progress;
        ensure!(self.authorised.may_push, "this request may not add a commit.");
        let is_checked = self.assignment.task() == TaskType::Plan || progress.checked_tree.as_deref() == Some(tree);
        ensure!(is_checked, "the patch is not the one that was checked.");
        let mut newly_failing = failed_checks(&progress.checks);
        newly_failing.retain(|name| !progress.failing_before.iter().any(|before| before == name));
        ensure!(
            !is_theirs || newly_failing.is_empty(),
            "these checks newly fail with the patch, so it was not pushed to a pull request that a person opened: {}.",
            newly_failing.join(", ")
        );
        Ok(())
    }

    fn plan_was_edited(&self, trace: u64) -> Result<bool> {
        let (Assignment { planned_at, position, .. }, path) =
            (self.assignment, format!("{}plan.md", names::trace_folder(trace)));
        self.git.fetch(&[planned_at])?;
        Ok(self.git.file(planned_at, &path)? != self.git.file(&position.start, &path)?)
    }

    /// These files are the runner's to write, so whatever the patch did to them is undone.
    fn trace_files(
        &self,
        trace: u64,
        commits_plan: bool,
        commits_trace: bool,
    ) -> Result<Vec<(String, Option<Vec<u8>>)>> {
        let (assignment, progress) = (self.assignment, &self.journal.state.progress);
        let file = |(name, text): (&str, Option<String>)| {
            let path = format!("{}{name}", names::trace_folder(trace));
            let content = match text.filter(|_| commits_trace) {
                Some(text) => Some(REDACTOR.apply(&text).into_bytes()),
                None => self.git.file(&assignment.position.start, &path)?,
            };
            Ok((path, content))
        };
        let plan = progress.plan.as_ref().filter(|_| commits_plan).map(ToString::to_string);
        let request = assignment.is_adopted.then(|| assignment.brief.frozen_text());
        [("plan.md", plan), ("review.md", progress.review_text()), ("request.md", request)]
            .into_iter()
            .map(file)
            .collect()
    }

    /// A commit of `tree` that the work branch can move forward to, and whether the branch is there already.
    async fn commit(&self, github: &GitHub, tree: &str) -> Result<(String, bool), Halt> {
        let Self { git, branches, assignment, .. } = self;
        let position = &assignment.position;
        if let Some(head) = &branches.work_head {
            git.fetch(&[head])?;
            let is_continued = position.head.as_ref() != Some(head) || position.start == *head;
            // So it is when this job is run again, or when a run had nothing to add.
            if is_continued && git.tree_of(head)? == tree {
                return Ok((head.clone(), true));
            }
        }
        if branches.work_head != position.head {
            return Err(match assignment.followed() {
                Some(lineage) if !lineage.resumed => Stop::Parked.into(),
                _ => anyhow!(
                    "{} moved after the patch was checked, and nobody's commits are ever overwritten.",
                    code(&branches.work)
                )
                .into(),
            });
        }
        let mut parents = vec![position.start.as_str()];
        if position.head.as_ref() != Some(&position.start) {
            self.check_start_is_on_base(github).await?;
            // A merged branch that was not deleted becomes a parent, since only a force-push could drop it.
            parents.extend(position.head.as_deref());
        }
        let message =
            text::commit_message(self.authorised.number(), assignment, self.journal.state.progress.plan.as_ref());
        Ok((git.commit(tree, &parents, &message)?, false))
    }

    async fn check_start_is_on_base(&self, github: &GitHub) -> Result<()> {
        let (start, base_head) = (&self.assignment.position.start, &self.branches.base_head);
        let is_on_base = start == base_head
            || github.merge_base(&self.job.repository, base_head, start).await.context("comparing with the base")?
                == *start;
        ensure!(is_on_base, "the patch starts from a commit that is not on {}.", code(&self.branches.base));
        Ok(())
    }
}
