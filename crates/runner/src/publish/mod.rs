//! `publish`: the only job with a write token. It runs whatever happened before, and runs no code of the repository.

mod change;
mod commit;
mod description;
mod outward;
mod posts;
mod text;

use std::path::Path;

use anyhow::Result;
use labelwright_core::{
    labels::TaskType,
    outcome::{Conclusion, Outcome, PullRef},
    progress::Stop,
};
use labelwright_github::GitHub;

use self::outward::Outward;
use crate::{
    actions::{
        Halt, Job,
        authorise::{self, Ask, Authorised},
    },
    journal::Journal,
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
    // Only this job may ask for another run, or say that it has published.
    (journal.progress().revises, journal.state.is_published) = (false, false);
    let outcome = publish(&job, &mut journal).await.unwrap_or_else(|halt| {
        journal.progress().stop = Some(halt.into_stop());
        journal.outcome()
    });
    journal.save()?;
    journal.write_outcome(&outcome)?;
    say!("== {}\n{}", outcome.result, outcome.reason);
    Ok(outcome.is_green_run())
}

async fn publish(job: &Job, journal: &mut Journal) -> Result<Outcome, Halt> {
    if matches!(journal.progress().stop, Some(Stop::Unauthorised { .. })) {
        return Ok(journal.outcome());
    }
    // Asked again, since the artifact proves nothing and the request may have been withdrawn meanwhile.
    let (github, writer) = job.connect()?;
    let authorised = authorise::authorise(job, &github, journal.progress()).await?;
    let outward = Outward::new(job, &github, writer, &authorised);
    let mut publisher =
        Publisher { job, github: &github, authorised: &authorised, outward, journal, pull: None, explanation: None };
    if let Err(halt) = publisher.publish_result().await {
        publisher.journal.progress().stop = Some(halt.into_stop());
    }
    // Nobody asked for a CI summary, so nobody is told that there is none.
    if !matches!(authorised.ask, Ask::CiSummary)
        && let Err(error) = publisher.explain().await
    {
        say!("the maintainer could not be told: {error:#}");
    }
    let Publisher { pull, explanation, outward, .. } = publisher;
    Ok(Outcome { pull_request: pull, explanation, writes: outward.into_writes(), ..journal.outcome() })
}

struct Publisher<'a> {
    job: &'a Job,
    github: &'a GitHub,
    authorised: &'a Authorised,
    outward: Outward<'a>,
    journal: &'a mut Journal,
    /// Set as soon as there is one, so that it is reported even if a later step fails.
    pull: Option<PullRef>,
    /// The address of the comment with the details.
    explanation: Option<String>,
}

impl Publisher<'_> {
    async fn publish_result(&mut self) -> Result<(), Halt> {
        let Some(assignment) = self.journal.state.assignment.clone() else { return Ok(()) };
        let (result, task) = (self.journal.outcome().result, assignment.task());
        if assignment.is_round
            && (result == Conclusion::NoChange
                || (result == Conclusion::Ready && matches!(task, TaskType::Plan | TaskType::Review)))
        {
            self.note_conflicts_of_branch(&assignment).await?;
        }
        match (result, task) {
            (Conclusion::NoChange, _) => return Ok(self.answer_feedback(&assignment, None).await?),
            (Conclusion::Refused | Conclusion::Parked | Conclusion::Failed, _) => return Ok(()),
            (_, TaskType::CiSummary) => self.post_ci_summary(&assignment).await?,
            (_, TaskType::Review) => self.post_review(&assignment).await?,
            (_, TaskType::Plan) if assignment.is_round => self.post_plan().await?,
            _ => self.publish_change(&assignment).await?,
        }
        self.journal.state.is_published = true;
        Ok(())
    }

    /// Says why there is no result, unless that has been said or another run will bring one.
    async fn explain(&mut self) -> Result<()> {
        let outcome = self.journal.outcome();
        let is_told = self.explanation.is_some() && outcome.result == Conclusion::NoChange;
        if matches!(outcome.result, Conclusion::NoChange | Conclusion::Refused | Conclusion::Failed) && !is_told {
            let patch = std::fs::read(self.journal.patch()).unwrap_or_default();
            let text = text::explanation(self.job, &outcome, self.authorised.may_push, &patch);
            self.explanation = Some(self.outward.comment(self.authorised.number(), "outcome", &text, None).await?);
        }
        Ok(())
    }
}
