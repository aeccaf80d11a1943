//! What a pull request says of itself.

use labelwright_core::{
    labels::TaskType,
    outcome::{CheckResult, Conclusion, Outcome},
    progress::Progress,
    text::{code, outgoing::close_fence},
};

use super::text;
use crate::{actions::Job, assignment::Assignment};

pub struct Description {
    subject: String,
    pub issue: Option<u64>,
    /// What was measured. It comes first, so that no cut or stray markup in a model's text can hide it.
    pub evidence: String,
    /// What the models say of the change.
    pub about: String,
    pub is_plan: bool,
    pub is_draft: bool,
    pub is_round: bool,
}

impl Description {
    pub fn new(job: &Job, issue: Option<u64>, assignment: &Assignment, progress: &Progress, outcome: &Outcome) -> Self {
        let is_plan = assignment.task() == TaskType::Plan;
        let evidence = match is_plan {
            true => format!(
                "Edit `plan.md` as you like. `/ai-approve` builds it as it stands, and `/ai-reject` closes this.\n\n{}",
                footer(job, outcome)
            ),
            false => evidence(job, outcome),
        };
        let goal = progress.plan.as_ref().map(|plan| plan.goal());
        let section = |(heading, text): (&str, Option<String>)| {
            Some(format!("### {heading}\n\n{}", close_fence(&text.filter(|text| !text.is_empty())?)))
        };
        let sections = [("Goal", goal), ("The generator's summary", progress.summary.clone())];
        Self {
            subject: text::subject(assignment),
            about: sections.into_iter().filter_map(section).collect::<Vec<_>>().join("\n\n"),
            is_draft: outcome.result == Conclusion::Draft,
            is_round: assignment.is_round,
            issue,
            evidence,
            is_plan,
        }
    }

    pub fn title(&self) -> String {
        if self.is_plan { self.plan_title() } else { self.subject.clone() }
    }

    pub fn plan_title(&self) -> String {
        format!("Plan: {}", self.subject)
    }

    /// A round leaves the pull request's own account alone, so its comment tells the whole of it.
    pub fn round_report(&self, review: &str) -> String {
        format!("{}\n\n{review}\n{}", self.evidence, self.about)
    }
}

pub fn evidence(job: &Job, outcome: &Outcome) -> String {
    let row = |check: &CheckResult| {
        format!("\n| {} | {} | {:.1} s |", code(&check.name).replace('|', "\\|"), check.status, check.seconds)
    };
    let proof = outcome.proof.map(|proof| format!("\n| Proof | `{proof}` | |")).unwrap_or_default();
    let table = match outcome.checks.as_slice() {
        [] => String::new(),
        checks => {
            format!("| Check | Result | Time |\n|---|---|---|{proof}{}\n\n", checks.iter().map(row).collect::<String>())
        }
    };
    let verdict = outcome.verdict.map_or("none".to_owned(), |verdict| verdict.to_string());
    format!("**Verdict: {verdict}.** {}\n\n{table}{}", close_fence(&outcome.reason), footer(job, outcome))
}

fn footer(job: &Job, outcome: &Outcome) -> String {
    let models: Vec<_> =
        outcome.usage.models.iter().map(|(model, requests)| format!("{requests} to {}", code(model))).collect();
    format!(
        "Model requests: {}. [Run]({})",
        if models.is_empty() { "none".to_owned() } else { models.join(", ") },
        job.run_url()
    )
}
