//! The jobs `plan`, `implement` and `evaluate`, and what they share with `publish`.

pub mod authorise;
pub mod branches;
mod job;

use std::path::Path;

use anyhow::{Context, Result};
pub use job::Job;
use labelwright_core::{brief::Brief, dispatch::Origin, progress::Stop};

use self::authorise::{Authorised, Text};
use crate::{
    journal::{Assignment, Journal},
    log::say,
    stages::{self, Bench, Stage},
};

/// Returns false if the stage failed. A refusal is a job done: `publish` gives the run its colour.
pub async fn work(stage: Stage, folder: &Path) -> Result<bool> {
    let job = Job::from_environment()?;
    let mut journal = if stage == Stage::Plan { Journal::begin(folder, true)? } else { Journal::resume(folder)? };
    let worked = stages::unless_cancelled(run(&job, stage, folder, &mut journal)).await;
    job.set_output("proceed", stages::settle(worked, &mut journal)?)?;
    let progress = journal.progress();
    if progress.stop.is_some() {
        say!("{}", progress.outcome(None).reason);
    }
    Ok(!matches!(progress.stop, Some(Stop::Failed(_))))
}

async fn run(job: &Job, stage: Stage, folder: &Path, journal: &mut Journal) -> Result<bool> {
    let git = job.git()?;
    let (assignment, policy) = if stage == Stage::Plan {
        // The writer is dropped here: these jobs have no way to change anything.
        let (github, _) = job.connect()?;
        let Some(authorised) = authorise::authorise(job, &github, Text::MustBeUnchanged, journal.progress()).await?
        else {
            return journal.save().map(|()| false);
        };
        let branches = branches::read(job, &github, &git, &authorised).await?;
        let assignment = Assignment {
            issue: Some(authorised.issue()),
            brief: brief(job, &authorised),
            budget: authorised.claim.budget,
            position: branches.position(job, &github).await?,
            trusted: branches.trusted,
        };
        journal.state.assignment = Some(assignment.clone());
        journal.save()?;
        (assignment, branches.policy)
    } else {
        let assignment = journal.state.assignment.clone().context("the previous job handed nothing over.")?;
        let policy = stages::read_policy(&git, &assignment.trusted)?;
        (assignment, policy)
    };
    Bench::new(assignment, git, policy, &job.private_folders(folder)).await?.run(stage, journal).await
}

/// Built from GitHub. The server's own brief, in the `prompt` input, is for people to read.
fn brief(job: &Job, authorised: &Authorised) -> Brief {
    let brief = Brief::of_issue(&job.repository, &authorised.admitted);
    match &authorised.claim.origin {
        Origin::Label(_) => brief,
        Origin::ByHand { task, instruction } => brief.by_hand(*task, instruction),
    }
}
