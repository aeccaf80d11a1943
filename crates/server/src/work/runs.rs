//! Finds a request's run on GitHub, and learns how it ended.

use anyhow::{Context, Result};
use labelwright_core::{
    entities::Run,
    names,
    outcome::Outcome,
    request_id::RequestId,
    state::{Ending, News, RunRef, State},
    trigger::SLACK,
};
use labelwright_github::{Error, GitHub};

use crate::store::Request;

/// Of several runs for the request, the one that the runner lets work.
pub async fn find(github: &GitHub, request: &Request) -> Result<Option<RunRef>> {
    // The trigger's time is from GitHub's clock, so a wrong clock here hides nothing.
    let runs = github.runs_since(request.repository(), request.trigger.at - SLACK).await.context("listing runs")?;
    Ok(runs.iter().filter(|run| RequestId::of_run(run) == Some(request.id)).min_by_key(|run| run.id).map(RunRef::from))
}

pub async fn follow(github: &GitHub, request: &Request, known: &RunRef) -> Result<News> {
    let Some(run) = read(github, request, known.id).await? else {
        return Ok(News::RunMissing);
    };
    if !run.is_completed() || run.attempt() != known.attempt || matches!(request.state, State::Ended { .. }) {
        return Ok(News::RunSeen(RunRef::from(&run)));
    }
    let files = github.artifact(request.repository(), run.id, &names::outcome_artifact(run.attempt())).await;
    let files = files.context("reading the run's outcome")?.unwrap_or_default();
    let outcome = files.get("outcome.json").and_then(|json| serde_json::from_slice::<Outcome>(json).ok());
    if let Some(winner) = outcome.as_ref().and_then(|outcome| outcome.lost_to).filter(|winner| *winner < run.id)
        && let Some(winner) = read(github, request, winner).await?
    {
        return Ok(News::RunSeen(RunRef::from(&winner)));
    }
    Ok(News::End(match (outcome, request.cancellation.clone()) {
        (Some(outcome), None) => outcome.into(),
        // A cancellation can come too late, and then what was written is reported.
        (Some(outcome), Some(reason)) if !outcome.writes.is_empty() => Ending::Reported {
            reason: format!(
                "{}\n\nThe run had published when it was cancelled, and nothing follows it. {reason}",
                outcome.summary()
            ),
            result: outcome.result,
            pull: outcome.pull_request,
            continues: false,
        },
        (_, Some(reason)) => Ending::Cancelled { reason },
        (_, None) => Ending::Unreported { conclusion: run.conclusion.unwrap_or_default() },
    }))
}

async fn read(github: &GitHub, request: &Request, run: u64) -> Result<Option<Run>> {
    Error::unless_gone(github.run(request.repository(), run).await).context("reading the run")
}
