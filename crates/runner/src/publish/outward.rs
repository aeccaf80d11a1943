//! The runner's one way out. It exists only for an authorised request, sanitises all text and records each write.

use std::time::Duration;

use anyhow::{Context, Result};
use labelwright_core::{
    entities::{Account, Comment, PullRequest},
    names,
    outcome::{Conclusion, Outcome},
    text::{
        fenced,
        outgoing::{self, MAX_BODY_BYTES},
    },
};
use labelwright_github::{Error, GitHub, NewPull, Status, Writer};

use super::{commit::Checked, text::Description};
use crate::{
    actions::{Job, authorise::Authorised},
    git::{Git, Run},
    log::{REDACTOR, say},
};

const STATUS_CONTEXT: &str = "labelwright/review";
const MAX_STATUS_CHARACTERS: usize = 140;
const MAX_TITLE_CHARACTERS: usize = 250;
/// Leaves most of a pull request's body to people.
const MAX_REGION_BYTES: usize = 20_000;
const MAX_PULL_BODY_CHARACTERS: usize = 65_536;

pub struct Outward<'a> {
    job: &'a Job,
    github: &'a GitHub,
    writer: Writer,
    issue: u64,
    writes: Vec<String>,
}

impl<'a> Outward<'a> {
    pub fn new(job: &'a Job, github: &'a GitHub, writer: Writer, authorised: &Authorised) -> Self {
        Self { job, github, writer, issue: authorised.issue(), writes: Vec::new() }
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
                anyhow::bail!("GitHub refused the push:\n\n{}", fenced("text", &error.to_string()))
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
        let (job, title, body) = (self.job, title(&description.title()), self.region(description));
        let pull = NewPull { title: &title, body: &body, head: checked.branch(), base, draft: description.is_draft };
        self.pass(format!("open a pull request from {}", checked.branch())).open_pull(&job.repository, &pull).await
    }

    /// Touches only the marked region of the body, and a title only if it is still that of our plan.
    pub async fn update_pull(&mut self, _: &Checked, pull: &PullRequest, description: &Description) -> Result<()> {
        let repository = &self.job.repository;
        let body = with_region(pull.body.as_deref().unwrap_or_default(), &self.region(description));
        let title = if pull.title == title(&description.plan_title()) {
            title(&description.title())
        } else {
            pull.title.clone()
        };
        if body.chars().count() <= MAX_PULL_BODY_CHARACTERS {
            let writer = self.pass(format!("edit pull request {}", pull.number));
            writer.edit_pull(repository, pull.number, &title, &body).await.context("editing the pull request")?;
        }
        if pull.draft != description.is_draft && !pull.was_opened_by_a_person() {
            let writer = self.pass(format!("set draft to {} on pull request {}", description.is_draft, pull.number));
            writer.set_draft(repository, pull, description.is_draft).await.context("changing the draft state")?;
        }
        Ok(())
    }

    /// This run's one comment of a kind, posted or brought up to date. Returns its address.
    pub async fn comment(&mut self, on: u64, kind: &str, text: &str) -> Result<String> {
        let (repository, marker) = (&self.job.repository, names::marker(&format!("{kind} {}", self.job.run)));
        let body = format!("{marker}\n{}", self.sanitised(text, MAX_BODY_BYTES));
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

    /// The closing keyword is added here, after the sanitiser has removed everyone else's.
    fn region(&self, description: &Description) -> String {
        let relation = if description.is_plan { "Plan for" } else { "Closes" };
        let text = self.sanitised(&description.body, MAX_REGION_BYTES);
        format!("{}\n{relation} #{}.\n\n{text}\n\n{}", names::marker("start"), self.issue, names::marker("end"))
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

/// `body` with its marked region replaced, or with one added if somebody removed a marker.
fn with_region(body: &str, region: &str) -> String {
    let (start, end) = (names::marker("start"), names::marker("end"));
    let around = body.rsplit_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(&end)?.1)));
    match around {
        Some((before, after)) => format!("{before}{region}{after}"),
        None if body.trim().is_empty() => region.to_owned(),
        None => format!("{body}\n\n{region}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peoples_text_survives_even_when_a_marker_is_lost() {
        let (start, end) = (names::marker("start"), names::marker("end"));
        let region = |text: &str| format!("{start}{text}{end}");
        assert_eq!(
            with_region(&format!("a\r\n{}\r\nb", region("old")), &region("new")),
            format!("a\r\n{}\r\nb", region("new"))
        );
        let damaged = format!("{start}old, then a person's note");
        let twice = with_region(&with_region(&damaged, &region("new")), &region("newer"));
        assert_eq!(twice, format!("{damaged}\n\n{}", region("newer")));
    }
}
