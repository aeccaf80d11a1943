//! A plan that waits for `/ai-approve`.

use anyhow::Result;
use labelwright_core::{
    authority::Order,
    command::Verb,
    gates::{Finding, Gate},
    names,
    plan::Plan,
};

use super::Assigner;
use crate::{
    actions::Halt,
    assignment::{Assignment, Position},
    journal::Journal,
};

impl Assigner<'_> {
    /// The plan as it stood when it was approved, with the request that it answers.
    pub(super) async fn approved_plan(
        &self,
        order: &Order,
        blank: Assignment,
        journal: &mut Journal,
    ) -> Result<Assignment, Halt> {
        let (name, branches) = (&self.job.repository, self.branches);
        let no_plan = |reason: &str| {
            Finding::failed(Gate::Trigger, reason)
                .remedy("For a plan, label the issue `ai:plan` and `ai:ready`, or comment `/ai-adopt`.")
        };
        let issue = branches.issue.ok_or_else(|| no_plan("this is not the pull request of a plan"))?;
        if branches.open_pull().is_none() && branches.pulls.first().is_some_and(|pull| pull.merged_at.is_none()) {
            return Err(no_plan("the plan was rejected").into());
        }
        let approved = match self.github.head_before(name, &branches.work, order.proof.at).await? {
            // The branch did not exist yet.
            Some(commit) if commit.bytes().all(|digit| digit == b'0') => branches.base_head.clone(),
            commit => commit.unwrap_or_else(|| blank.position.start.clone()),
        };
        let plan = self.read(&approved, &format!("{}plan.md", names::trace_folder(issue)))?.and_then(Plan::approved);
        journal.progress().plan = Some(plan.ok_or_else(|| no_plan("there was no plan to approve"))?);
        if self.is_built(issue, &approved, &blank.position)? {
            return Err(Finding::failed(Gate::Trigger, "the plan has been built already")
                .remedy("For more work on it, use `/ai-fix` on the pull request.")
                .into());
        }
        let labels = self.github.issue(name, issue).await?.labels;
        let brief = self.issue_brief(issue, &approved).await?.for_building(&labels);
        Ok(Assignment { brief, trace: Some(issue), plan_is_committed: true, ..blank })
    }

    /// No other command may build what has not been approved.
    pub(super) fn mind_waiting_plan(&self, verb: Verb, blank: &Assignment, journal: &mut Journal) -> Result<(), Halt> {
        let Some(issue) = self.branches.issue else { return Ok(()) };
        let path = format!("{}plan.md", names::trace_folder(issue));
        if self.holds_code(&blank.position)? || self.read(&blank.position.start, &path)?.is_none() {
            return Ok(());
        }
        if verb.pushes() {
            let remedy = format!("Edit `{path}` as you like, then comment `/ai-approve`.");
            return Err(Finding::failed(Gate::Branch, "this pull request holds a plan that has not been approved")
                .remedy(remedy)
                .into());
        }
        journal.progress().notes.push(format!("`/ai-approve` builds `{path}`, which this command has not changed."));
        Ok(())
    }

    /// Code or a review shows that it was, unless the latest commit is a newer plan.
    fn is_built(&self, issue: u64, commit: &str, position: &Position) -> Result<bool> {
        let [plan, request, review] =
            ["plan.md", "request.md", "review.md"].map(|file| format!("{}{file}", names::trace_folder(issue)));
        if !self.holds_code(position)? && self.read(commit, &review)?.is_none() {
            return Ok(false);
        }
        let Some(parent) = self.git.first_parent(commit)? else { return Ok(true) };
        self.git.fetch(&[&parent])?;
        let changed = self.git.changed_paths(&parent, commit)?;
        Ok(!changed.contains(&plan) || changed.iter().any(|path| ![&plan, &request].contains(&path)))
    }

    fn holds_code(&self, Position { fork_point, start, .. }: &Position) -> Result<bool> {
        self.git.fetch(&[fork_point, start])?;
        Ok(self.git.changed_paths(fork_point, start)?.iter().any(|path| names::is_implementation(path)))
    }
}
