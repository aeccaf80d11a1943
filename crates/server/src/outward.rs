//! The server's one way out. Each write needs a value that only the checks can build, and is paced and recorded.

use anyhow::Result;
use labelwright_core::{
    dispatch::Inputs,
    event::Implemented,
    gates::Admitted,
    text::{
        outgoing::{self, MAX_BODY_BYTES},
        redact::Redactor,
    },
    trigger::Said,
};
use labelwright_github::{Dispatched, Error, Writer};
use serde_json::json;
use tracing::info;

use crate::{
    config,
    pacer::{Pacer, Turn},
    store::{Notice, Request, Store, now},
};

pub struct Outward {
    writer: Writer,
    store: Store,
    redactor: Redactor,
    pacer: Pacer,
    ask_for_run: bool,
}

impl Outward {
    pub fn new(writer: Writer, store: Store, redactor: Redactor, config: &config::GitHub) -> Self {
        Self {
            writer,
            store,
            redactor,
            pacer: Pacer::new(config.write_interval),
            ask_for_run: config.return_run_details,
        }
    }

    /// Taken before the intent to dispatch is stored, so that no wait lies between the two.
    pub async fn dispatch_turn(&self) -> Turn {
        self.pacer.urgent_turn().await
    }

    pub async fn dispatch(&self, turn: Turn, request: &Request, admitted: &Admitted) -> Result<Dispatched, Error> {
        let mut inputs =
            Inputs::new(&request.trigger, admitted, request.branch.as_deref().filter(|_| admitted.issue().is_pull()));
        // Anyone who can read the repository can read a run's inputs.
        inputs.prompt = inputs.prompt.map(|prompt| self.redactor.apply(&prompt));
        let writer =
            self.pass(turn, &request.id.to_string(), "dispatch", request.repository(), request.id.issue).await?;
        writer
            .dispatch(request.repository(), &request.trigger.repository.default_branch, &inputs, self.ask_for_run)
            .await
    }

    /// Posts the status comment, or edits it if the notice has one. Returns the comment's id.
    pub async fn show_status(&self, notice: &Notice, request: &Request, text: &str) -> Result<u64, Error> {
        // The marker comes first, so that the comment can never begin with a command.
        let text = outgoing::body(text, &self.redactor, MAX_BODY_BYTES, "The rest is in the run's log.");
        let body = format!("{}\n{text}", notice.marker());
        let action = if notice.comment.is_some() { "edit comment" } else { "comment" };
        let (repository, issue) = (request.repository(), request.id.issue);
        let writer =
            self.pass(self.pacer.spare_turn().await, &request.id.to_string(), action, repository, issue).await?;
        match notice.comment {
            Some(comment) => writer.edit_comment(repository, comment, &body).await.map(|()| comment),
            None => writer.comment(repository, issue, &body).await.map(|comment| comment.id),
        }
    }

    pub async fn acknowledge(&self, _: &Notice, request: &Request, said: &Said) -> Result<(), Error> {
        let writer = self
            .pass(
                self.pacer.spare_turn().await,
                &request.id.to_string(),
                "react",
                request.repository(),
                request.id.issue,
            )
            .await?;
        writer.acknowledge(request.repository(), said).await
    }

    /// Only the store builds a request, and this stops nothing but that request's own run.
    pub async fn cancel_run(&self, request: &Request) -> Result<(), Error> {
        let Some(run) = request.state.run().filter(|_| request.cancellation.is_some()) else {
            return Ok(());
        };
        let writer = self
            .pass(
                self.pacer.urgent_turn().await,
                &request.id.to_string(),
                "cancel run",
                request.repository(),
                request.id.issue,
            )
            .await?;
        writer.cancel_run(request.repository(), run.id).await
    }

    pub async fn close_plan(&self, _: &Admitted, request: &Request, pull: u64) -> Result<(), Error> {
        let writer = self
            .pass(
                self.pacer.spare_turn().await,
                &request.id.to_string(),
                "close pull request",
                request.repository(),
                pull,
            )
            .await?;
        writer.close_pull(request.repository(), pull).await
    }

    pub async fn close_issue(&self, delivery: &str, implemented: &Implemented<'_>) -> Result<(), Error> {
        let (repository, issue) = (&implemented.merge().repository.full_name, implemented.merge().issue);
        let writer = self.pass(self.pacer.spare_turn().await, delivery, "close issue", repository, issue).await?;
        writer.close_issue(repository, issue).await
    }

    /// The only place that hands out the writer, and only once the action is on record.
    async fn pass(&self, _: Turn, subject: &str, action: &str, repository: &str, issue: u64) -> Result<&Writer, Error> {
        let detail = json!({"write": action, "repository": repository, "issue": issue});
        let recorded = self.store.audit(subject, "write", detail, now()).await;
        recorded.map_err(|error| Error::NotSent(format!("recording the write: {error:#}")))?;
        info!(subject, action, repository, issue, "writing to GitHub");
        Ok(&self.writer)
    }
}
