//! Takes a request one step further.

use anyhow::{Context, Result};
use labelwright_core::{
    gates::Admitted,
    state::{Ending, News, State},
};
use labelwright_github::{Dispatched, Error};
use tracing::warn;

use super::{Services, admission, answers, runs};
use crate::{
    replies,
    store::{Job, Request, now},
};

/// Does what the request's state calls for, and returns when to look at it again.
pub async fn advance(services: &Services, job: &Job) -> Result<Option<i64>> {
    let mut request = services.store.request(job).await?;
    let cancelled = request.cancellation.clone().map(|reason| News::End(Ending::Cancelled { reason }));
    let news = match &request.state {
        State::Waiting { hold: None } => {
            admission::repeated(services, &request).await?.map(|of| News::End(Ending::Repeat { of }))
        }
        State::Waiting { hold: Some(_) } => {
            cancelled.or(services.config.limits.hold(services.store.load(&request, now()).await?).map(News::Held))
        }
        State::Sent { .. } => {
            // Asked before the list is read, so that the list is newer than the time a run may need to appear.
            let may_send = request.state.may_send(now());
            match runs::find(&services.github, &request).await? {
                Some(run) => Some(News::RunSeen(run)),
                None if may_send => cancelled,
                None => Some(News::RunMissing),
            }
        }
        State::Running { cancelled: false, .. } if cancelled.is_some() => {
            match services.outward.cancel_run(&request).await {
                // A run that cannot be stopped is still followed, and its `publish` job checks for itself.
                Ok(()) | Err(Error::Refused { .. }) => Some(News::RunCancelled),
                Err(error) => return Err(error).context("cancelling the run"),
            }
        }
        State::Running { run, .. } | State::Ended { run: Some(run), .. } => {
            Some(runs::follow(&services.github, &request, run).await?)
        }
        State::Ended { run: None, .. } => return Ok(None),
    };
    // A run that was not being followed may have ended already.
    let looks_again = match &news {
        Some(News::RunSeen(run)) => Some(run) != request.state.run(),
        news => matches!(news, Some(News::RunCancelled)),
    };
    match news {
        Some(news) => services.store.record(job, &mut request, news, now()).await?,
        None => start(services, job, &mut request).await?,
    }
    Ok(request.state.next_look(now()).map(|due| if looks_again { now() } else { due }))
}

/// The gates run right before every dispatch, so a request that waited never leaves on an old permission.
async fn start(services: &Services, job: &Job, request: &mut Request) -> Result<()> {
    let ending = match (admission::judge(services, job, request).await?, request.cancellation.clone()) {
        (Err(finding), _) => Ending::Refused(finding),
        (Ok(_), Some(reason)) => Ending::Cancelled { reason },
        (Ok(admitted), None) if request.trigger.starts_a_run() => {
            return dispatch(services, job, request, &admitted).await;
        }
        (Ok(admitted), None) => Ending::Answered { text: answers::answer(services, request, &admitted).await? },
    };
    services.store.record(job, request, News::End(ending), now()).await
}

async fn dispatch(services: &Services, job: &Job, request: &mut Request, admitted: &Admitted) -> Result<()> {
    let Services { config, store, outward, .. } = services;
    if request.trigger.command().is_some() {
        supersede_earlier(services, request).await?;
    }
    let expects_to_send = config.limits.hold(store.load(request, now()).await?).is_none();
    let turn = if expects_to_send { Some(outward.dispatch_turn().await) } else { None };
    let before = request.state.clone();
    store.hold_or_send(job, request, config.limits, now()).await?;
    if !matches!(request.state, State::Sent { .. }) || request.state == before {
        return Ok(());
    }
    let turn = match turn {
        Some(turn) => turn,
        None => outward.dispatch_turn().await,
    };
    let news = match outward.dispatch(turn, request, admitted).await {
        Ok(Dispatched::Run(run)) => News::RunSeen(run),
        Ok(Dispatched::Unnamed) => News::AcceptedUnnamed,
        Err(Error::Refused { status, message }) => News::End(Ending::Rejected { status, message }),
        Err(Error::Unclear(error)) => {
            warn!(request = %request.id, error, "the dispatch had no clear answer; looking for its run");
            return Ok(());
        }
        Err(error @ (Error::RateLimited { .. } | Error::NotSent(_))) => {
            store.record(job, request, News::NotSent, now()).await?;
            return Err(error).context("dispatching");
        }
    };
    store.record(job, request, news, now()).await
}

async fn supersede_earlier(Services { store, .. }: &Services, request: &Request) -> Result<()> {
    let open = store.open_on_branch(request.id.repository, request.id.issue, request.branch.as_deref()).await?;
    for earlier in open.iter().take_while(|other| other.id != request.id) {
        if matches!(earlier.state, State::Waiting { hold: Some(_) })
            && earlier.trigger.is_superseded_by(&request.trigger)
        {
            store.cancel(earlier.id, replies::SUPERSEDED, now()).await?;
        }
    }
    Ok(())
}
