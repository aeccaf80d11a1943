//! Publishes the results that are only words: a plan, a review, a CI summary, the answers to feedback.

use anyhow::{Context, Result};
use labelwright_core::{entities::Place, feedback, inline, progress::Stop};

use super::{Publisher, description, text};
use crate::{assignment::Assignment, log::say};

impl Publisher<'_> {
    pub(super) async fn post_plan(&mut self) -> Result<()> {
        let plan = self.journal.state.progress.plan.as_ref().context("there is no plan.")?;
        self.explanation = Some(self.outward.comment(self.authorised.number(), "plan", &plan.to_string(), None).await?);
        Ok(())
    }

    pub(super) async fn post_ci_summary(&mut self, assignment: &Assignment) -> Result<()> {
        let cause = self.journal.state.progress.diagnosis.as_deref().unwrap_or_default();
        let text = text::ci_summary(&assignment.position.start, &assignment.ci_failures, cause);
        self.outward.comment(self.authorised.number(), "ci", &text, None).await.map(drop)
    }

    pub(super) async fn post_review(&mut self, Assignment { position, .. }: &Assignment) -> Result<()> {
        let (progress, git) = (&self.journal.state.progress, self.job.git()?);
        let (review, text) = progress
            .final_review()
            .and_then(Result::ok)
            .zip(progress.review_with_check_output())
            .context("there is no review.")?;
        git.fetch(&[&position.fork_point, &position.start])?;
        let comments = inline::comments(review.concerns(), &git.readable_diff(&position.fork_point, &position.start)?);
        let text = format!("{}\n\n{text}", description::evidence(self.job, &self.journal.outcome()));
        self.explanation = Some(self.outward.review(self.authorised.number(), &position.start, &text, comments).await?);
        Ok(())
    }

    /// `commit` is missing when nothing was changed.
    pub(super) async fn answer_feedback(&mut self, assignment: &Assignment, commit: Option<&str>) -> Result<()> {
        let (Some(feedback), progress) = (&assignment.feedback, &self.journal.state.progress) else { return Ok(()) };
        let summary = match &progress.stop {
            Some(Stop::NoChange(summary) | Stop::NeedsInformation(summary)) => summary.clone(),
            _ => progress.summary.clone().unwrap_or_default(),
        };
        let answers = feedback::answers(&summary, feedback.items.len(), commit.is_some());
        let answered = || feedback.items.iter().zip(&answers);
        let applied = feedback::applied_marker(
            feedback.as_of,
            answered().filter(|(_, answer)| answer.applied).map(|(item, _)| item),
        );

        // The report goes first and holds every answer, since GitHub may ration the replies.
        let (pull, tally) = (self.authorised.number(), text::tally(&answers));
        let report = text::feedback_report(feedback, &answers, if commit.is_none() { &summary } else { "" });
        self.explanation = Some(self.outward.comment(pull, "feedback", &report, Some(&applied)).await?);
        self.journal.progress().notes.push(tally);
        for (item, answer) in answered().filter(|(item, _)| item.place == Place::Inline) {
            if let Err(error) = self.outward.reply(pull, item.id, &text::thread_reply(answer, commit)).await {
                say!("a thread could not be answered: {error}");
                self.journal
                    .progress()
                    .notes
                    .push("Not every thread could be answered; the report has all the answers.".into());
                break;
            }
        }
        Ok(())
    }
}
