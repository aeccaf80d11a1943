//! Publishes a commit, with its pull request, status and review.

use anyhow::{Context, Result, anyhow};
use labelwright_core::{
    entities::PullRequest,
    labels::TaskType,
    outcome::PullRef,
    review::Verdict,
    text::{code, code_list},
};
use labelwright_github::Error;

use super::{
    Publisher,
    commit::{Change, Checked},
    description::Description,
    text,
};
use crate::{
    actions::{
        Halt,
        branches::{self, Branches},
    },
    assignment::Assignment,
    git::Git,
};

impl Publisher<'_> {
    pub(super) async fn publish_change(&mut self, assignment: &Assignment) -> Result<(), Halt> {
        let (job, is_plan) = (self.job, assignment.task() == TaskType::Plan);
        let git = job.git()?;
        let branches = branches::read(job, self.github, &git, self.authorised).await?;
        let change = Change {
            job,
            git: &git,
            branches: &branches,
            authorised: self.authorised,
            assignment,
            journal: self.journal,
        };
        let checked = change.check(self.github).await?;
        self.journal.progress().flags = checked.flags().to_vec();
        self.outward.push(&git, &checked)?;
        self.note_conflicts(&git, &branches, &assignment.position.fork_point, checked.commit())?;

        let outcome = self.journal.outcome();
        if !is_plan {
            self.outward.set_status(&checked, &outcome).await?;
        }
        let description = Description::new(job, branches.issue, assignment, &self.journal.state.progress, &outcome);
        let pull = match branches.open_pull() {
            Some(pull) => pull.clone(),
            None => self.open_pull(&checked, &branches.base, &description).await?,
        };
        self.pull = Some(PullRef { number: pull.number, url: pull.html_url.clone() });
        // A new plan says nothing of the code that the branch already has, and a round does not describe a person's work.
        let keeps_description = (is_plan && checked.holds_implementation()) || (assignment.is_round && !pull.is_ours());
        if branches.open_pull().is_some() && !keeps_description {
            self.outward.update_pull(&checked, &pull, &description).await?;
        }

        let progress = &self.journal.state.progress;
        if let Some(plan) = progress.plan.as_ref().filter(|_| checked.lacks_plan()) {
            self.outward.comment(pull.number, "plan", &plan.to_string(), None).await?;
        }
        if let Some(review) = progress.review_with_check_output().filter(|_| !is_plan) {
            let text = if assignment.is_round { description.round_report(&review) } else { review };
            self.outward.comment(pull.number, "review", &text, None).await?;
        }
        self.answer_feedback(assignment, Some(checked.commit())).await?;

        let has_rounds_left = assignment.followed().is_some_and(|lineage| lineage.revision < branches.policy.revisions);
        self.journal.progress().revises = has_rounds_left && outcome.verdict == Some(Verdict::NeedsChanges);
        Ok(())
    }

    /// For a run that pushes nothing.
    pub(super) async fn note_conflicts_of_branch(&mut self, Assignment { position, .. }: &Assignment) -> Result<()> {
        let git = self.job.git()?;
        let branches = branches::read(self.job, self.github, &git, self.authorised).await?;
        self.note_conflicts(&git, &branches, &position.fork_point, &position.start)
    }

    fn note_conflicts(&mut self, git: &Git, branches: &Branches, fork_point: &str, head: &str) -> Result<()> {
        if branches.base_head != fork_point && head != fork_point {
            git.fetch(&[&branches.base_head, fork_point, head])?;
            if let Err(paths) = git.merge(fork_point, &branches.base_head, head)? {
                let note = format!(
                    "{} has moved, and conflicts with this branch in {}.",
                    code(&branches.base),
                    code_list(&paths)
                );
                self.journal.progress().notes.push(note);
            }
        }
        Ok(())
    }

    async fn open_pull(&mut self, checked: &Checked, base: &str, description: &Description) -> Result<PullRequest> {
        let error = match self.outward.open_pull(checked, base, description).await {
            Ok(pull) => return Ok(pull),
            Err(error) => error,
        };
        // An answer may have been lost after the pull request was opened.
        let pulls =
            self.github.pulls_from(&self.job.repository, checked.branch()).await.context("opening the pull request")?;
        let forbidden = matches!(error, Error::Refused { status: 403, .. });
        let opened = pulls.into_iter().find(|pull| pull.is_open() && pull.base.branch == base);
        opened.ok_or_else(|| anyhow!(text::not_opened(self.job, base, checked.branch(), &error.to_string(), forbidden)))
    }
}
