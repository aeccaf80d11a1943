//! `publish`: the only job with a write token. It runs whatever happened before, and runs no code of the repository.

mod commit;
mod outward;
mod text;

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use labelwright_core::{
    entities::PullRequest,
    labels::TaskType,
    outcome::{Conclusion, Outcome, PullRef},
    progress::Stop,
};
use labelwright_github::{Error, GitHub};

use self::{
    commit::{Change, Checked},
    outward::Outward,
};
use crate::{
    actions::{
        Job,
        authorise::{self, Authorised, Text},
        branches,
    },
    journal::{Assignment, Journal},
    log::say,
};

/// Returns whether the run is green.
pub async fn run(folder: &Path) -> Result<bool> {
    let job = Job::from_environment()?;
    let mut journal = Journal::resume(folder).or_else(|error| {
        let mut journal = Journal::begin(folder, true)?;
        journal.progress().stop = Some(Stop::Failed(format!("{error:#}")));
        anyhow::Ok(journal)
    })?;
    let outcome = publish(&job, &mut journal).await.unwrap_or_else(|error| {
        journal.progress().stop = Some(Stop::Failed(format!("{error:#}")));
        outcome_of(&journal)
    });
    journal.write_outcome(&outcome)?;
    say!("== {}\n{}", outcome.result, outcome.reason);
    Ok(outcome.is_green_run())
}

async fn publish(job: &Job, journal: &mut Journal) -> Result<Outcome> {
    if matches!(journal.progress().stop, Some(Stop::Unauthorised { .. })) {
        return Ok(outcome_of(journal));
    }
    // Asked again, since the artifact proves nothing and the request may have been withdrawn meanwhile.
    let (github, writer) = job.connect()?;
    let Some(authorised) = authorise::authorise(job, &github, Text::AlreadyRead, journal.progress()).await? else {
        return Ok(outcome_of(journal));
    };
    let mut publisher = Publisher {
        job,
        github: &github,
        authorised: &authorised,
        outward: Outward::new(job, &github, writer, &authorised),
        pull: None,
    };

    if let (Some(assignment), Conclusion::Ready | Conclusion::Draft) =
        (&journal.state.assignment, outcome_of(journal).result)
    {
        let published = publisher.publish_change(assignment, journal).await;
        journal.progress().stop = published.unwrap_or_else(|error| Some(Stop::Failed(format!("{error:#}"))));
    }
    let mut outcome = outcome_of(journal);
    if !matches!(outcome.result, Conclusion::Ready | Conclusion::Draft) {
        let has_patch = journal.patch_bytes().is_ok_and(|bytes| bytes > 0);
        let comment = text::explanation(job, &outcome, has_patch);
        match publisher.outward.comment(authorised.issue(), "outcome", &comment).await {
            Ok(url) => outcome.explanation = Some(url),
            Err(error) => say!("the issue could not be told: {error:#}"),
        }
    }
    Ok(Outcome { pull_request: publisher.pull, writes: publisher.outward.into_writes(), ..outcome })
}

fn outcome_of(journal: &Journal) -> Outcome {
    journal.state.progress.outcome(journal.state.assignment.as_ref().map(|assignment| assignment.brief.task.value))
}

struct Publisher<'a> {
    job: &'a Job,
    github: &'a GitHub,
    authorised: &'a Authorised,
    outward: Outward<'a>,
    /// Set as soon as there is one, so that it is reported even if a later step fails.
    pull: Option<PullRef>,
}

impl Publisher<'_> {
    async fn publish_change(&mut self, assignment: &Assignment, journal: &Journal) -> Result<Option<Stop>> {
        let (job, progress, issue) = (self.job, &journal.state.progress, self.authorised.issue());
        let git = job.git()?;
        let branches = branches::read(job, self.github, &git, self.authorised).await?;
        let change = Change { job, git: &git, branches: &branches, issue, assignment, journal };
        let checked = match change.check(self.github).await? {
            Ok(checked) => checked,
            Err(violations) => return Ok(Some(Stop::Violations(violations))),
        };
        self.outward.push(&git, &checked)?;

        let outcome = outcome_of(journal);
        if assignment.brief.task.value != TaskType::Plan {
            self.outward.set_status(&checked, &outcome).await?;
        }
        let description = text::Description::new(job, issue, &assignment.brief, progress, &outcome);
        let pull = match branches.open_pull() {
            Some(pull) => pull.clone(),
            None => self.open_pull(&checked, &branches.base, &description).await?,
        };
        self.pull = Some(PullRef { number: pull.number, url: pull.html_url.clone() });
        // A new plan says nothing of the code that the branch already has.
        if branches.open_pull().is_some() && !(description.is_plan && checked.holds_implementation()) {
            self.outward.update_pull(&checked, &pull, &description).await?;
        }
        if let Some(plan) = progress.plan.as_ref().filter(|_| !checked.commits_trace()) {
            self.outward.comment(pull.number, "plan", &plan.to_string()).await?;
        }
        if let Some(review) = text::review(progress).filter(|_| !description.is_plan) {
            self.outward.comment(pull.number, "review", &review).await?;
        }
        Ok(None)
    }

    async fn open_pull(
        &mut self,
        checked: &Checked,
        base: &str,
        description: &text::Description,
    ) -> Result<PullRequest> {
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
