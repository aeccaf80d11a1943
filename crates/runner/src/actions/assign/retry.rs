//! `/ai-retry`: finds the earlier run to go on from.

use anyhow::Result;
use labelwright_core::{
    authority::{self, Order, Proof},
    command::Verb,
    entities::{Access, Run},
    names,
    plan::Plan,
    progress::Stop,
    request_id::{Kind, RequestId},
};

use super::{Assigner, instructed};
use crate::{
    actions::{Halt, saved::Saved},
    assignment::Assignment,
    journal::Journal,
};

/// As long as the workflow keeps its artifacts, and as long again for a request to start afresh.
const LOOK_BACK_SECONDS: i64 = 60 * 24 * 60 * 60;

impl Assigner<'_> {
    /// What was said with this retry, and with earlier ones that got nowhere, is added to the request.
    pub(super) async fn retry(
        &self,
        order: &Order,
        blank: Assignment,
        journal: &mut Journal,
    ) -> Result<Assignment, Halt> {
        let mut retries = vec![order.clone()];
        let assignment = self.go_back(&mut retries, blank, journal).await?;
        Ok(Assignment { brief: retries.iter().rev().fold(assignment.brief.clone(), instructed), ..assignment })
    }

    /// Goes on from the latest run if it got as far as a plan. Otherwise does again what it was asked to do.
    async fn go_back(
        &self,
        retries: &mut Vec<Order>,
        blank: Assignment,
        journal: &mut Journal,
    ) -> Result<Assignment, Halt> {
        let mut was_gone = false;
        for (id, run) in self.earlier_runs().await? {
            match Saved::load_artifact(self.github, &self.authorised.repository, &run).await? {
                Some(Some(saved)) if saved.was_only_words() => continue,
                Some(Some(mut saved)) if saved.has_plan() => {
                    let is_instructed = retries.iter().any(|retry| !retry.command.instruction.is_empty());
                    let has_news = self.take_edited_plan(&mut saved, &blank, journal)? || is_instructed;
                    return saved.go_on(blank, has_news, journal);
                }
                saved => was_gone |= saved.is_none(),
            }
            let assignment = match self.order_behind(id).await? {
                Some(order) if order.command.verb == Verb::Retry => {
                    retries.push(order);
                    continue;
                }
                Some(order) => self.repeat(id, order, blank, journal).await?,
                None if id.kind == Kind::Label => {
                    Assignment { brief: self.vouched_brief(id.issue).await?, trace: Some(id.issue), ..blank }
                }
                None => continue,
            };
            journal.progress().notes.extend(
                was_gone.then(|| "The earlier run's saved work is gone, so this one started again.".to_owned()),
            );
            return Ok(assignment);
        }
        Err(Stop::NoChange("No run here in the last 60 days left anything to retry.".into()).into())
    }

    /// The runs for this issue and its pull request, latest first. Of several for one request, the first did the work.
    async fn earlier_runs(&self) -> Result<Vec<(RequestId, Run)>> {
        let mut runs = self
            .github
            .runs_since(&self.job.repository, self.authorised.proof.at.as_second() - LOOK_BACK_SECONDS)
            .await?;
        runs.sort_by_key(|run| run.id);
        let mut earlier: Vec<(RequestId, Run)> = Vec::new();
        for run in runs.into_iter().filter(|run| run.id < self.job.run) {
            let is_new = |id: &RequestId| id.kind != Kind::Ci && earlier.iter().all(|(known, _)| known != id);
            earlier.extend(
                RequestId::of_run(&run)
                    .filter(|id| self.authorised.numbers().contains(&id.issue))
                    .filter(is_new)
                    .map(|id| (id, run)),
            );
        }
        earlier.reverse();
        Ok(earlier)
    }

    /// Returns whether a maintainer has edited the committed plan since the run saved it.
    fn take_edited_plan(&self, saved: &mut Saved, blank: &Assignment, journal: &mut Journal) -> Result<bool> {
        let Some(path) = saved.committed_plan().map(|trace| format!("{}plan.md", names::trace_folder(trace))) else {
            return Ok(false);
        };
        let was_edited = self
            .read(&blank.position.start, &path)?
            .and_then(Plan::approved)
            .is_some_and(|plan| saved.replace_plan(plan));
        journal.progress().notes.extend(was_edited.then(|| format!("It follows `{path}` as edited since.")));
        Ok(was_edited)
    }

    /// The maintainer's command that `id` names, if it names one.
    async fn order_behind(&self, id: RequestId) -> Result<Option<Order>> {
        let (name, is_pull) = (&self.job.repository, self.is_pull(id));
        let Ok(order) = authority::order(id, &self.github.threads(name, id.issue, is_pull).await?, is_pull) else {
            return Ok(None);
        };
        Ok((self.github.access(name, order.proof.sender.as_ref()).await? == Access::Write).then_some(order))
    }

    async fn repeat(
        &self,
        id: RequestId,
        order: Order,
        blank: Assignment,
        journal: &mut Journal,
    ) -> Result<Assignment, Halt> {
        if self.is_pull(id) && self.authorised.pull.is_none() && order.command.verb != Verb::Approve {
            return Err(
                Stop::NoChange(format!("The last request was made on #{}, so retry it there.", id.issue)).into()
            );
        }
        // A retry stands for the text as it is now, except for an outsider's, which only `/ai-adopt` can vouch for.
        let at = if order.command.verb == Verb::Adopt { order.proof.at } else { self.authorised.proof.at };
        self.command(&Order { proof: Proof { at, ..order.proof }, ..order }, blank, journal).await
    }

    /// Of an issue and its pull request, the retry was given on one.
    fn is_pull(&self, id: RequestId) -> bool {
        (id.issue == self.authorised.number()) == self.authorised.pull.is_some()
    }
}
