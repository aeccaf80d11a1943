//! The text that goes into a brief, and whether it may.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use labelwright_core::{
    authority::{self, Order, Proof},
    brief::Brief,
    ci::Ci,
    entities::{Access, Account, Issue, PullRequest, Thread},
    feedback::{self, Feedback, Rules},
    gates::{self, Finding, Gate},
    names,
    text::{excerpt, visible},
};
use labelwright_github::Error;

use super::Assigner;
use crate::{actions::Halt, assignment::Assignment, journal::Journal, log::say};

impl Assigner<'_> {
    /// The issue as it is now, or why that may not be what the sender saw.
    pub(super) async fn unchanged_issue(&self, number: u64, proof: &Proof) -> Result<Result<Issue, Finding>> {
        let name = &self.job.repository;
        // The history is read after the text, so it shows every edit that the text holds.
        let Some(issue) = Error::unless_gone(self.github.issue(name, number).await)? else {
            return Ok(Err(Finding::failed(Gate::Trigger, format!("there is no issue {number}"))));
        };
        let (edit, events) =
            tokio::try_join!(self.github.last_body_edit(name, number), self.github.issue_events(name, number))?;
        Ok(authority::frozen(proof, edit.as_ref(), &events).into_result().map(|()| issue))
    }

    /// The text of an issue by someone with write access, unchanged since the trigger.
    pub(super) async fn vouched_brief(&self, number: u64) -> Result<Brief, Halt> {
        let issue = self.unchanged_issue(number, &self.authorised.proof).await??;
        gates::author(issue.user.as_ref(), &self.github.access(&self.job.repository, issue.user.as_ref()).await?)
            .into_result()?;
        Ok(Brief::of_issue(&self.job.repository, &issue))
    }

    /// A pull request's text is only context, and bots keep editing it. So it is left out where an issue's would be refused.
    pub(super) async fn pull_brief(&self, proof: &Proof) -> Result<Brief> {
        let (name, pull) = (&self.job.repository, self.authorised.admitted.issue());
        let is_ours = self.authorised.pull.as_ref().is_some_and(PullRequest::is_ours);
        let is_vouched = is_ours || self.github.access(name, pull.user.as_ref()).await? == Access::Write;
        let brief = match self.unchanged_issue(pull.number, proof).await? {
            Ok(pull) if is_vouched => Brief::of_issue(name, &pull),
            _ => {
                say!(
                    "the pull request's text is left out: it changed after the request, or its author has no write access"
                );
                Brief::of_issue(name, pull).without_text()
            }
        };
        self.with_history(brief).await
    }

    pub(super) async fn with_ci(&self, assignment: Assignment, journal: &mut Journal) -> Result<Assignment> {
        let runs = self.github.runs_of_commit(&self.job.repository, &assignment.position.start).await?;
        let (state, ci_failures) = (Ci::of_commit(&runs), self.github.ci_failures(&self.job.repository, &runs).await?);
        if matches!(state, Ci::Held | Ci::NothingRan | Ci::Running | Ci::Unfinished) {
            journal.progress().notes.push(format!("{}, and there were no CI logs to read.", state.describe()));
        }
        Ok(Assignment { brief: assignment.brief.clone().with_ci(state, &ci_failures), ci_failures, ..assignment })
    }

    pub(super) async fn feedback(&self, threads: &[Thread], proof: &Proof) -> Result<Feedback> {
        let authors: HashMap<_, _> = threads
            .iter()
            .flat_map(|thread| &thread.remarks)
            .flat_map(|remark| &remark.author)
            .map(|author| (author.id, author))
            .collect();
        let mut writers = HashSet::new();
        for (id, author) in authors {
            writers
                .extend((self.github.access(&self.job.repository, Some(author)).await? == Access::Write).then_some(id));
        }
        Ok(feedback::gather(
            threads,
            &Rules { command_at: proof.at, writers: &writers, review_bots: &self.branches.policy.review_bots() },
        ))
    }

    /// A round's verdict is on the whole pull request, so it must know what that is for and what was found wanting.
    async fn with_history(&self, mut brief: Brief) -> Result<Brief> {
        if let Some(issue) = self.branches.issue {
            match self.issue_brief(issue, self.branches.work_head.as_ref().unwrap_or(&self.branches.base_head)).await {
                Ok(original) => {
                    brief = brief.with("What the pull request is for", &original.frozen_text(), original.body.source)
                }
                Err(Halt::Stop(_)) => say!("the issue's text is left out"),
                Err(Halt::Fault(error)) => return Err(error),
            }
        }
        let marker = format!("{}review ", names::MARKER_PREFIX);
        let is_workflow = |author: &Account| author.is_bot() && author.login == "github-actions";
        let remarks = self.authorised.threads.iter().flat_map(|thread| &thread.remarks);
        let reviews = remarks
            .filter(|remark| remark.body.starts_with(&marker) && remark.author.as_ref().is_some_and(is_workflow));
        let latest = reviews.max_by_key(|review| review.at).map(|review| excerpt(&visible::text(&review.body), 20_000));
        Ok(brief.with(
            "Latest review, whose concerns stand until they are mended",
            &latest.unwrap_or_default(),
            "Labelwright's evaluator",
        ))
    }

    /// The issue as `/ai-adopt` froze it in `commit`, or else as a maintainer wrote it.
    pub(super) async fn issue_brief(&self, issue: u64, commit: &str) -> Result<Brief, Halt> {
        let (name, path) = (&self.job.repository, format!("{}request.md", names::trace_folder(issue)));
        match self.read(commit, &path)? {
            Some(frozen) => {
                Ok(Brief::of_issue(name, &self.github.issue(name, issue).await?).with_frozen_text(&frozen, &path))
            }
            None => self.vouched_brief(issue).await,
        }
    }

    /// A command given as a reply is about what was said above it.
    pub(super) async fn with_thread(&self, brief: Brief, order: &Order) -> Result<Brief> {
        let said = self.feedback(&[Thread { resolved: false, ..order.thread.clone() }], &order.proof).await?;
        let remarks = said.items.iter().flat_map(|item| &item.remarks);
        Ok(remarks.fold(brief, |brief, (author, text)| brief.with("Earlier in the command's thread", text, author)))
    }

    pub(super) fn read(&self, commit: &str, path: &str) -> Result<Option<String>> {
        self.git.fetch(&[commit])?;
        Ok(self.git.file(commit, path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }
}
