//! Finds a request's run on GitHub, and learns how it ended.

use std::io::{Cursor, Read};

use anyhow::{Context, Result};
use labelwright_core::{
    dispatch::{LABEL_SLACK, RequestId},
    entities::Run,
    names,
    outcome::Outcome,
    state::{Ending, News, RunRef, State},
};
use labelwright_github::GitHub;
use tracing::warn;

use crate::store::Request;

const MAX_OUTCOME_BYTES: usize = 8 << 20;

/// Of several runs for the request, the one that the runner lets work.
pub async fn find(github: &GitHub, request: &Request) -> Result<Option<RunRef>> {
    // The label's time is from GitHub's clock, so a wrong clock here hides nothing.
    let runs = github.runs_since(request.repository(), request.id.at - LABEL_SLACK).await.context("listing runs")?;
    Ok(runs.iter().filter(|run| RequestId::of_run(run) == Some(request.id)).min_by_key(|run| run.id).map(RunRef::from))
}

pub async fn follow(github: &GitHub, request: &Request, known: &RunRef) -> Result<News> {
    let Some(run) = read(github, request, known.id).await? else {
        return Ok(News::RunMissing);
    };
    if !run.is_completed() || run.attempt() != known.attempt || matches!(request.state, State::Ended { .. }) {
        return Ok(News::RunSeen(RunRef::from(&run)));
    }
    let Some(outcome) = outcome(github, request, &run).await.context("reading the run's outcome")? else {
        return Ok(News::End(Ending::Unreported { conclusion: run.conclusion.unwrap_or_default() }));
    };
    if let Some(winner) = outcome.lost_to.filter(|winner| *winner < run.id)
        && let Some(winner) = read(github, request, winner).await?
    {
        return Ok(News::RunSeen(RunRef::from(&winner)));
    }
    Ok(News::End(outcome.into()))
}

async fn read(github: &GitHub, request: &Request, run: u64) -> Result<Option<Run>> {
    match github.run(request.repository(), run).await {
        Err(error) if error.is_gone() => Ok(None),
        run => run.map(Some).context("reading the run"),
    }
}

async fn outcome(github: &GitHub, request: &Request, run: &Run) -> Result<Option<Outcome>> {
    let artifact = github.artifact(request.repository(), run.id, &names::outcome_artifact(run.attempt())).await?;
    let Some(artifact) =
        artifact.filter(|artifact| !artifact.expired && artifact.size_in_bytes <= MAX_OUTCOME_BYTES as u64)
    else {
        return Ok(None);
    };
    let zip = match github.download(request.repository(), &artifact, MAX_OUTCOME_BYTES).await {
        Err(error) if error.is_gone() => return Ok(None),
        zip => zip?,
    };
    Ok(unpack(zip)
        .inspect_err(|_| warn!(request = %request.id, run = run.id, "the outcome artifact is unreadable"))
        .ok())
}

fn unpack(zip: Vec<u8>) -> Result<Outcome> {
    let mut json = Vec::new();
    zip::ZipArchive::new(Cursor::new(zip))?
        .by_name("outcome.json")?
        .take(MAX_OUTCOME_BYTES as u64)
        .read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
