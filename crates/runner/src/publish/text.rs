//! All that the runner says on GitHub.

use labelwright_core::{
    brief::Brief,
    gates::RELABEL,
    labels::TaskType,
    outcome::{CheckResult, CheckStatus, Conclusion, Outcome, Usage},
    progress::Progress,
    text::{
        code, excerpt, fenced,
        outgoing::{self, close_fence},
    },
};

use crate::{actions::Job, log::REDACTOR};

const MAX_SUBJECT_CHARACTERS: usize = 72;

/// What a pull request says of itself.
pub struct Description {
    subject: String,
    pub body: String,
    pub is_plan: bool,
    pub is_draft: bool,
}

impl Description {
    pub fn new(job: &Job, issue: u64, brief: &Brief, progress: &Progress, outcome: &Outcome) -> Self {
        let is_plan = brief.task.value == TaskType::Plan;
        let goal = progress.plan.as_ref().map(|plan| plan.goal()).unwrap_or_default();
        // What was measured comes first, so that no cut or stray markup in a model's text can hide it.
        let mut parts = match is_plan {
            true => vec![format!("To have it built, remove `ai:plan` from the issue, then {RELABEL}.")],
            false => {
                let verdict = outcome.verdict.map_or("none".to_owned(), |verdict| verdict.to_string());
                vec![format!("**Verdict: {verdict}.** {}", close_fence(&outcome.reason)), check_table(&outcome.checks)]
            }
        };
        parts.push(format!("{} [Run]({})", usage(&outcome.usage), job.run_url()));
        parts.push(format!("### Goal\n\n{goal}"));
        parts.extend(
            progress
                .summary
                .as_ref()
                .filter(|summary| !summary.is_empty())
                .map(|summary| format!("### The generator's summary\n\n{summary}")),
        );
        parts.retain(|part| !part.is_empty());
        Self {
            subject: subject(issue, brief),
            body: parts.join("\n\n"),
            is_plan,
            is_draft: outcome.result == Conclusion::Draft,
        }
    }

    pub fn title(&self) -> String {
        if self.is_plan { self.plan_title() } else { self.subject.clone() }
    }

    pub fn plan_title(&self) -> String {
        format!("Plan: {}", self.subject)
    }
}

fn subject(issue: u64, brief: &Brief) -> String {
    Some(brief.title.value.clone()).filter(|title| !title.is_empty()).unwrap_or_else(|| format!("Issue {issue}"))
}

pub fn commit_message(issue: u64, brief: &Brief) -> String {
    let prefix = if brief.task.value == TaskType::Plan { "Plan: " } else { "" };
    let subject = outgoing::line(&format!("{prefix}{}", subject(issue, brief)), &REDACTOR, MAX_SUBJECT_CHARACTERS);
    format!("{subject}\n\nWritten by Labelwright for issue #{issue}.\n")
}

fn check_table(checks: &[CheckResult]) -> String {
    let row = |check: &CheckResult| {
        format!("\n| {} | {} | {:.1} s |", code(&check.name).replace('|', "\\|"), check.status, check.seconds)
    };
    match checks {
        [] => String::new(),
        _ => format!("| Check | Result | Time |\n|---|---|---|{}", checks.iter().map(row).collect::<String>()),
    }
}

fn usage(usage: &Usage) -> String {
    let models: Vec<_> =
        usage.models.iter().map(|(model, requests)| format!("{requests} to {}", code(model))).collect();
    format!("Model requests: {}.", models.join(", "))
}

/// The review, then the output of each check that did not pass.
pub fn review(progress: &Progress) -> Option<String> {
    let failures = progress.checks.iter().filter(|check| check.status != CheckStatus::Passed);
    let output = |check: &CheckResult| {
        format!("\n## The check {} {}\n\n{}\n", code(&check.name), check.status, fenced("text", &check.output))
    };
    Some(progress.review_text()? + &failures.map(output).collect::<String>())
}

/// For the issue, when a run ends without a finished pull request.
pub fn explanation(job: &Job, outcome: &Outcome, has_patch: bool) -> String {
    let next_step = match outcome.result {
        Conclusion::NoChange if outcome.questions.is_some() => {
            format!("Put the answers in the issue's text, then {RELABEL}.")
        }
        Conclusion::NoChange => format!("If something is still missing, say what in the issue's text, then {RELABEL}."),
        Conclusion::Refused => format!("Make that part of the change by hand, or narrow the issue, then {RELABEL}."),
        _ => format!("Once the cause is gone, re-run the failed jobs, or {RELABEL}."),
    };
    let kept = if has_patch { " The work so far is `patch.diff` in the run's artifacts." } else { "" };
    let reason = close_fence(&excerpt(&outcome.reason, 30_000));
    format!("{reason}\n\n---\n\n{next_step}{kept} [Run]({})", job.run_url())
}

pub fn not_opened(job: &Job, base: &str, branch: &str, error: &str, forbidden: bool) -> String {
    let escaped = |name: &str| {
        name.split('/')
            .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>())
            .collect::<Vec<_>>()
            .join("/")
    };
    let link = format!("{}/compare/{}...{}?expand=1", job.web_url(), escaped(base), escaped(branch));
    let setting = match forbidden {
        true => {
            " To let Labelwright do it, turn on \"Allow GitHub Actions to create and approve pull requests\" under Settings, Actions, General."
        }
        false => "",
    };
    format!(
        "`{branch}` is pushed, but its pull request could not be opened ({error}). [Open it yourself]({link}).{setting}"
    )
}
