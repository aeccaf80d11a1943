//! The runner's one way out. It exists only for an authorised request, sanitises all text and records each write.

use std::time::Duration;

use anyhow::{Context, Result};
use labelwright_core::{
    entities::{Account, Comment, PullRequest, Thread},
    inline::InlineComment,
    names,
    outcome::{Conclusion, Outcome},
    region::Region,
    text::{
        fenced,
        outgoing::{self, MAX_BODY_BYTES},
    },
};
use labelwright_github::{Error, GitHub, NewPull, NewReview, Status, Writer};

use super::{commit::Checked, description::Description};
use crate::{
    actions::{Job, authorise::Authorised},
    git::{Git, Run},
    log::{REDACTOR, say},
};

const STATUS_CONTEXT: &str = "labelwright/review";
const MAX_STATUS_CHARACTERS: usize = 140;
const MAX_TITLE_CHARACTERS: usize = 250;
/// Leaves most of a pull request's body to people.
const MAX_HALF_REGION_BYTES: usize = 10_000;
const MAX_INLINE_BYTES: usize = 4_000;
/// After this many writes they are spaced out, to stay under GitHub's 80 a minute.
const BURST: usize = 20;
const MAX_PULL_BODY_CHARACTERS: usize = 65_536;

pub struct Outward<'a> {
    job: &'a Job,
    github: &'a GitHub,
    writer: Writer,
    /// What had been said when this job began, among it what an earlier attempt posted.
    threads: &'a [Thread],
    writes: Vec<String>,
}

impl<'a> Outward<'a> {
    pub fn new(job: &'a Job, github: &'a GitHub, writer: Writer, authorised: &'a Authorised) -> Self {
        Self { job, github, writer, threads: &authorised.threads, writes: Vec::new() }
    }

    pub fn into_writes(self) -> Vec<String> {
        self.writes
    }

    /// A plain push, which GitHub refuses unless it only adds commits. A refusal is final.
    pub fn push(&mut self, git: &Git, checked: &Checked) -> Result<()> {
        if checked.is_pushed() {
            return Ok(());
        }
        self.pass(format!("push {} to {}", checked.commit(), checked.branch()));
        let pushed = git
            .with_remote(&["push", "--quiet"])
            .arg(format!("{}:refs/heads/{}", checked.commit(), checked.branch()))
            .bytes();
        match pushed {
            Err(error) if git.remote_branch(checked.branch())?.as_deref() != Some(checked.commit()) => {
                let said = fenced("text", &error.to_string());
                // Moving a branch across the base's own changes to workflows counts as changing them.
                let remedy = if said.contains("workflow") {
                    "\n\nIf the branch was merged earlier, delete it first."
                } else {
                    ""
                };
                anyhow::bail!("GitHub refused the push:\n\n{said}{remedy}")
            }
            _ => Ok(()),
        }
    }

    pub async fn set_status(&mut self, checked: &Checked, outcome: &Outcome) -> Result<()> {
        let state = match (outcome.result, outcome.verdict) {
            (Conclusion::Ready, _) => "success",
            (_, Some(_)) => "failure",
            (_, None) => "error",
        };
        let verdict = outcome.verdict.map_or("No verdict".to_owned(), |verdict| verdict.to_string());
        // GitHub refuses four-byte characters in a status.
        let description = format!("{verdict}: {}", outcome.reason).replace(|c: char| c.len_utf8() == 4, "");
        let description = outgoing::line(&description, &REDACTOR, MAX_STATUS_CHARACTERS);
        let (job, target_url) = (self.job, self.job.run_url());
        let status = Status { state, context: STATUS_CONTEXT, description: &description, target_url: &target_url };
        let writer = self.pass(format!("set the status of {} to {state}", checked.commit()));
        writer.set_status(&job.repository, checked.commit(), &status).await.context("setting the commit status")
    }

    pub async fn open_pull(
        &mut self,
        checked: &Checked,
        base: &str,
        description: &Description,
    ) -> Result<PullRequest, Error> {
        let (job, title, body) = (self.job, title(&description.title()), self.described("", description));
        let pull = NewPull { title: &title, body: &body, head: checked.branch(), base, draft: description.is_draft };
        self.pass(format!("open a pull request from {}", checked.branch())).open_pull(&job.repository, &pull).await
    }

    /// Touches only the marked region of the body, and a title only if it is still that of our plan.
    pub async fn update_pull(&mut self, _: &Checked, pull: &PullRequest, description: &Description) -> Result<()> {
        let repository = &self.job.repository;
        let body = self.described(pull.body.as_deref().unwrap_or_default(), description);
        let title = if pull.title == title(&description.plan_title()) {
            title(&description.title())
        } else {
            pull.title.clone()
        };
        if body.chars().count() <= MAX_PULL_BODY_CHARACTERS {
            let writer = self.pass(format!("edit pull request {}", pull.number));
            writer.edit_pull(repository, pull.number, &title, &body).await.context("editing the pull request")?;
        }
        if pull.draft != description.is_draft && pull.is_ours() {
            let writer = self.pass(format!("set draft to {} on pull request {}", description.is_draft, pull.number));
            writer.set_draft(repository, pull, description.is_draft).await.context("changing the draft state")?;
        }
        Ok(())
    }

    /// This run's one comment of a kind, posted or brought up to date. Returns its address.
    /// `record` is a further marker, for a later run to read.
    pub async fn comment(&mut self, on: u64, kind: &str, text: &str, record: Option<&str>) -> Result<String> {
        let (repository, marker) = (&self.job.repository, self.marker(kind));
        let record = record
            .filter(|record| record.len() < MAX_BODY_BYTES / 2)
            .map(|record| format!("\n\n{record}"))
            .unwrap_or_default();
        let body = format!("{marker}\n{}{record}", self.sanitised(text, MAX_BODY_BYTES - record.len()));
        let is_ours = |comment: &Comment| {
            comment.user.as_ref().is_some_and(Account::is_bot)
                && comment.body.as_ref().is_some_and(|body| body.starts_with(&marker))
        };
        let mut pauses = [2, 10].into_iter();
        loop {
            // Looked for first, in case an earlier attempt or an unanswered call has posted it.
            let posted = match self.github.comments(repository, on).await?.into_iter().find(is_ours) {
                Some(ours) if ours.body.as_ref() == Some(&body) => Ok(ours),
                Some(ours) => self
                    .pass(format!("edit the {kind} comment on {on}"))
                    .edit_comment(repository, ours.id, &body)
                    .await
                    .map(|()| ours),
                None => self.pass(format!("post the {kind} comment on {on}")).comment(repository, on, &body).await,
            };
            match (posted, pauses.next()) {
                (Err(Error::Unclear(_)), Some(seconds)) => tokio::time::sleep(Duration::from_secs(seconds)).await,
                (posted, _) => return Ok(posted.with_context(|| format!("posting the {kind} comment"))?.html_url),
            }
        }
    }

    /// A review that comments, with `comments` on their lines. Returns its address.
    pub async fn review(
        &mut self,
        pull: u64,
        commit: &str,
        text: &str,
        mut comments: Vec<InlineComment>,
    ) -> Result<String> {
        let (repository, marker) = (&self.job.repository, self.marker("review"));
        if let Some(url) = find_ours(self.threads.iter(), &marker) {
            return Ok(url);
        }
        for comment in &mut comments {
            comment.text = format!("{}\n{}", self.marker("finding"), self.sanitised(&comment.text, MAX_INLINE_BYTES));
        }
        let body = format!("{marker}\n{}", self.sanitised(text, MAX_BODY_BYTES));
        let review = NewReview { commit, body: &body, comments: &comments };
        let posted = match self.pass(format!("post a review on {pull}")).review(repository, pull, &review).await {
            // GitHub's diff may differ from ours. The review's text holds every concern too.
            Err(Error::Refused { status: 422, .. }) if !comments.is_empty() => {
                self.pass(format!("post a review on {pull}, without inline comments"))
                    .review(repository, pull, &NewReview { comments: &[], ..review })
                    .await
            }
            Err(error @ Error::Unclear(_)) => {
                find_ours(self.github.threads(repository, pull, true).await?.iter(), &marker).ok_or(error)
            }
            posted => posted,
        };
        posted.context("posting the review")
    }

    /// This run's one reply in the thread that starts with the comment `thread`.
    pub async fn reply(&mut self, pull: u64, thread: u64, text: &str) -> Result<(), Error> {
        let (repository, marker) = (&self.job.repository, self.marker("answer"));
        let is_this =
            |known: &&Thread| known.location.is_some() && known.remarks.first().is_some_and(|first| first.id == thread);
        if find_ours(self.threads.iter().filter(is_this), &marker).is_some() {
            return Ok(());
        }
        if self.writes.len() >= BURST {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let body = format!("{marker}\n{}", self.sanitised(text, MAX_INLINE_BYTES));
        match self.pass(format!("reply in the thread {thread}")).reply(repository, pull, thread, &body).await {
            // The thread was deleted meanwhile.
            Err(error) if error.is_gone() => Ok(()),
            replied => replied,
        }
    }

    /// `body` with our region in it. The closing keyword is added after the sanitiser has removed everyone else's.
    fn described(&self, body: &str, description: &Description) -> String {
        let [evidence, about] =
            [&description.evidence, &description.about].map(|text| self.sanitised(text, MAX_HALF_REGION_BYTES));
        let issue = description.issue.map(|issue| (issue, description.is_plan));
        Region { issue, evidence: &evidence, about: &about, keeps_old_about: description.is_round }.put_into(body)
    }

    fn marker(&self, kind: &str) -> String {
        names::marker(&format!("{kind} {}", self.job.run))
    }

    fn sanitised(&self, text: &str, limit: usize) -> String {
        let cut_note =
            format!("This was cut to fit. The whole text is in the artifacts of [the run]({}).", self.job.run_url());
        outgoing::body(text, &REDACTOR, limit, &cut_note)
    }

    /// The only place that hands out the writer, and only once the action is on record.
    fn pass(&mut self, action: String) -> &Writer {
        say!("{action}");
        self.writes.push(action);
        &self.writer
    }
}

fn title(text: &str) -> String {
    outgoing::line(text, &REDACTOR, MAX_TITLE_CHARACTERS)
}

/// The address of the remark that a workflow posted with `marker`.
fn find_ours<'t>(threads: impl Iterator<Item = &'t Thread>, marker: &str) -> Option<String> {
    let mut remarks = threads.flat_map(|thread| &thread.remarks);
    remarks
        .find(|remark| remark.author.as_ref().is_some_and(Account::is_bot) && remark.body.starts_with(marker))
        .map(|remark| remark.url.clone())
}
