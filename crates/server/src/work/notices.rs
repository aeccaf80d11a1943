//! Acknowledges a command, and brings a request's one status comment up to date.

use anyhow::{Context, Result};
use labelwright_core::{
    state::{Ending, State},
    trigger::Cause,
};
use labelwright_github::Error;

use super::Services;
use crate::{replies, store::Job};

pub async fn update(Services { config, store, github, outward }: &Services, job: &Job) -> Result<()> {
    let (request, mut notice) = (store.request(job).await?, store.notice(job).await?);
    let is_accepted = request.trigger.command().is_some()
        && !matches!(request.state, State::Ended { ending: Ending::Refused(_), .. });
    if let Cause::Comment(said) = &request.trigger.cause
        && is_accepted
        && request.trigger.after.is_none()
        && !notice.reacted
    {
        match outward.acknowledge(&notice, &request, said).await {
            // The comment may be gone or locked, which must not keep the status from being shown.
            Ok(()) | Err(Error::Refused { .. }) => notice.reacted = true,
            Err(error) => return Err(error).context("reacting to the command"),
        }
    }
    let text = replies::status(&request.trigger, &request.state, config.limits);
    if notice.shown.as_ref() == Some(&text) {
        return Ok(());
    }
    if notice.comment.is_none() && notice.maybe_posted {
        let comments =
            github.comments(request.repository(), request.id.issue).await.context("looking for our comment")?;
        let is_ours = |body: &String| body.starts_with(notice.marker());
        notice.comment =
            comments.iter().find(|comment| comment.body.as_ref().is_some_and(is_ours)).map(|comment| comment.id);
    }
    // Stored first: if the answer is lost, nothing is known of what the comment shows or whether it exists.
    (notice.maybe_posted, notice.shown) = (true, None);
    store.save_notice(job, &notice).await?;
    let shown = match outward.show_status(&notice, &request, &text).await {
        Err(error) if error.is_gone() && notice.comment.is_some() => {
            // Somebody deleted the comment.
            notice.comment = None;
            store.save_notice(job, &notice).await?;
            outward.show_status(&notice, &request, &text).await
        }
        shown => shown,
    };
    (notice.comment, notice.shown) = (Some(shown.context("writing the status comment")?), Some(text));
    store.save_notice(job, &notice).await
}
