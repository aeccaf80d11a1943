//! What the runner says in comments and commits.

use labelwright_core::{
    ci::Failure,
    feedback::{Answer, Feedback},
    labels::TaskType,
    outcome::{Conclusion, Outcome},
    plan::Plan,
    text::{
        code, excerpt, fenced,
        outgoing::{self, close_fence},
    },
};
use labelwright_github::escape_branch;

use crate::{actions::Job, assignment::Assignment, log::REDACTOR};

const MAX_SUBJECT_CHARACTERS: usize = 72;
const MAX_SHOWN_PATCH_BYTES: usize = 20_000;

pub fn subject(assignment: &Assignment) -> String {
    Some(assignment.brief.title.value.clone())
        .filter(|title| !title.is_empty())
        .unwrap_or_else(|| "Untitled change".to_owned())
}

pub fn commit_message(number: u64, assignment: &Assignment, plan: Option<&Plan>) -> String {
    let goal = plan.and_then(|plan| Some(plan.goal().lines().next()?.trim_end_matches('.').to_owned()));
    let subject = match (assignment.task(), goal) {
        (TaskType::Plan, _) => format!("Plan: {}", subject(assignment)),
        _ if assignment.findings.is_some() && assignment.plan_is_committed => "Mend what the review found".to_owned(),
        (_, Some(goal)) if assignment.is_round => goal,
        _ => subject(assignment),
    };
    format!(
        "{}\n\nWritten by Labelwright for #{number}.\n",
        outgoing::line(&subject, &REDACTOR, MAX_SUBJECT_CHARACTERS)
    )
}

/// For a run that ends without a result. Any patch is handed over.
pub fn explanation(job: &Job, outcome: &Outcome, may_push: bool, patch: &[u8]) -> String {
    let next_step = match outcome.result {
        _ if !may_push => "To ask again, repeat the command.",
        Conclusion::NoChange if outcome.questions.is_some() => {
            "Put the answers in the request, or after `/ai-retry` in a comment."
        }
        Conclusion::NoChange if outcome.usage.requests == 0 => "`/ai-help` lists the commands.",
        Conclusion::NoChange => "If something is still missing, say what after `/ai-retry` in a comment.",
        Conclusion::Refused => {
            "Make that part of the change by hand, or say how to avoid it after `/ai-retry` in a comment."
        }
        _ => "Once the cause is gone, comment `/ai-retry`. It goes on from what this run saved.",
    };
    let kept = "\n\nThe work so far is `patch.diff` in the run's artifacts, for `git apply`.";
    let handover = match str::from_utf8(patch) {
        Ok("") => String::new(),
        Ok(patch) if patch.len() <= MAX_SHOWN_PATCH_BYTES => format!("{kept}\n\n{}", fenced("diff", patch)),
        _ => kept.to_owned(),
    };
    format!(
        "{}\n\n---\n\n{next_step} [Run]({}){handover}",
        close_fence(&excerpt(&outcome.reason, 30_000)),
        job.run_url()
    )
}

pub fn not_opened(job: &Job, base: &str, branch: &str, error: &str, forbidden: bool) -> String {
    let link = format!("{}/compare/{}...{}?expand=1", job.web_url(), escape_branch(base), escape_branch(branch));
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

pub fn ci_summary(commit: &str, failures: &[Failure], cause: &str) -> String {
    let describe = |failure: &Failure| {
        let step = failure.step.as_deref().map(|step| format!(", step {}", code(step))).unwrap_or_default();
        let log = failure
            .log
            .as_deref()
            .map_or("GitHub no longer has its log.".to_owned(), |log| fenced("text", &excerpt(log, 8_000)));
        format!("\n\n### Job {}{step}\n\n[Full log]({})\n\n{log}", code(&failure.job), failure.url)
    };
    let cause = match cause.trim() {
        "" => "No model could be asked for the likely cause.".to_owned(),
        cause => format!("### Likely cause\n\n{}", close_fence(&excerpt(cause, 8_000))),
    };
    let jobs: String = failures.iter().map(describe).collect();
    format!("**CI failed on {commit}.** Nothing has been changed; `/ai-fix` tries to mend it.\n\n{cause}{jobs}")
}

pub fn tally(answers: &[Answer]) -> String {
    format!("Feedback: {} of {} applied.", answers.iter().filter(|answer| answer.applied).count(), answers.len())
}

/// What was left out and what was not applied come first, since a long list is cut from the end.
pub fn feedback_report(feedback: &Feedback, answers: &[Answer], reason: &str) -> String {
    let left_out: Vec<_> = feedback.left_out.iter().map(|(why, count)| format!("{count} {}", why.reason())).collect();
    let left_out = match left_out.as_slice() {
        [] => "Nothing was left out.".to_owned(),
        _ => format!("Comments left out: {}.", left_out.join("; ")),
    };
    let mut lines: Vec<_> = (1..).zip(&feedback.items).zip(answers).collect();
    lines.sort_by_key(|(_, answer)| answer.applied);
    let line = |((number, item), answer): ((u32, &labelwright_core::feedback::Item), &Answer)| {
        let place = item.location.as_ref().map(|location| format!(" on {location}")).unwrap_or_default();
        format!("- [F{number}]({}){place}: {}\n", item.url, thread_reply(answer, None))
    };
    let list: String = lines.into_iter().map(line).collect();
    format!(
        "**{}** The answers are the generator's own. {left_out}\n\n{}\n\n{list}",
        tally(answers),
        close_fence(&excerpt(reason, 4_000))
    )
}

pub fn thread_reply(answer: &Answer, commit: Option<&str>) -> String {
    let verdict = match (answer.applied, commit) {
        (true, Some(commit)) => format!("Applied in {commit}."),
        (true, None) => "Applied.".to_owned(),
        (false, _) => "Not applied.".to_owned(),
    };
    format!("{verdict} {}", answer.note.chars().take(500).collect::<String>()).trim_end().to_owned()
}
