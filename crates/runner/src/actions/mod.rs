//! The jobs `plan`, `implement` and `evaluate`, and what they share with `publish`.

mod assign;
pub mod authorise;
pub mod branches;
mod job;
mod saved;

use std::path::Path;

use anyhow::{Context, Result};
pub use job::Job;
use labelwright_core::{gates::Finding, progress::Stop};

use self::assign::Assigner;
use crate::{
    journal::Journal,
    log::say,
    stages::{self, Bench, Stage},
};

/// Why a job goes no further.
pub enum Halt {
    Stop(Box<Stop>),
    Fault(anyhow::Error),
}

impl Halt {
    pub fn into_stop(self) -> Stop {
        match self {
            Self::Stop(stop) => *stop,
            Self::Fault(error) => Stop::Failed(format!("{error:#}")),
        }
    }
}

impl From<Stop> for Halt {
    fn from(stop: Stop) -> Self {
        Self::Stop(Box::new(stop))
    }
}

impl From<Finding> for Halt {
    fn from(finding: Finding) -> Self {
        Stop::Unauthorised { finding, lost_to: None }.into()
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fault(error)
    }
}

impl From<labelwright_github::Error> for Halt {
    fn from(error: labelwright_github::Error) -> Self {
        Self::Fault(error.into())
    }
}

/// Returns false if the stage failed. A refusal is a job done: `publish` gives the run its colour.
pub async fn work(stage: Stage, folder: &Path) -> Result<bool> {
    let job = Job::from_environment()?;
    let mut journal = if stage == Stage::Plan { Journal::begin(folder, true)? } else { Journal::resume(folder)? };
    let worked = stages::unless_cancelled(run(&job, stage, folder, &mut journal)).await;
    let proceeds = journal.settle(worked.map_err(Halt::into_stop))?;
    job.set_output("proceed", proceeds)?;
    let progress = journal.progress();
    if progress.stop.is_some() {
        say!("{}", progress.outcome(None).reason);
    }
    Ok(!matches!(progress.stop, Some(Stop::Failed(_))))
}

async fn run(job: &Job, stage: Stage, folder: &Path, journal: &mut Journal) -> Result<bool, Halt> {
    // The writer is dropped here: these jobs have no way to change anything.
    let (git, (github, _)) = (job.git()?, job.connect()?);
    let (assignment, policy) = if stage == Stage::Plan {
        let mut authorised = authorise::authorise(job, &github, journal.progress()).await?;
        let (earlier, branches) = (authorised.earlier.take(), branches::read(job, &github, &git, &authorised).await?);
        let assigner = Assigner { job, github: &github, git: &git, authorised: &authorised, branches: &branches };
        (assigner.assign(earlier, journal).await?, branches.policy)
    } else {
        let mut assignment = journal.state.assignment.clone().context("the previous job handed nothing over.")?;
        if stage == Stage::Evaluate {
            branches::follow_head(job, &github, &git, &mut assignment.position, journal).await?;
        }
        let policy = stages::read_policy(&git, &assignment.trusted)?;
        (assignment, policy)
    };
    journal.state.assignment = Some(assignment.clone());
    journal.save()?;
    Ok(Bench::new(assignment, git, policy, &job.private_folders(folder)).await?.run(stage, journal).await?)
}
