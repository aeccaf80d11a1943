//! All that the server says to maintainers: what happened, and what to do next.

use labelwright_core::{
    command::{Reading, Verb},
    gates::RELABEL,
    limits::Limits,
    names::WORKFLOW,
    outcome::{Conclusion, PullRef},
    state::{Ending, Hold, State},
    text::{code, outgoing::close_fence},
    trigger::{Cause, Trigger},
};

pub const CI_HELD: &str = "CI needs approval. GitHub holds the runs for a commit that a workflow pushed, so they have neither \
                           passed nor failed. Read the change, then approve them on this pull request.";

pub const SUPERSEDED: &str = "The same command was given again, and has superseded this one.";

pub fn stopped_by(verb: Verb) -> String {
    let next_step = if verb == Verb::Cancel { " If the run had begun, `/ai-retry` goes on from there." } else { "" };
    format!("A maintainer commented `{verb}`.{next_step}")
}

pub fn help() -> String {
    let row = |verb: Verb| {
        let place = match (verb.fits(false), verb.fits(true)) {
            (true, true) => "Both",
            (true, false) => "Issue",
            (false, _) => "Pull request",
        };
        format!("\n| `{verb}` | {place} | {} |", verb.purpose())
    };
    let rows = Verb::ALL.map(row).concat();
    format!(
        "Label an issue `ai:ready`, or start a comment with a command. The rest of the comment is its instruction.\n\n| Command | Where | Does |\n|---|---|---|{rows}"
    )
}

/// For a comment that was meant as a command.
pub fn hint(reading: &Reading) -> Option<String> {
    Some(match reading {
        Reading::Command(_) => return None,
        Reading::NearMiss(Verb::Help) => "That is not a command. `/ai-help` lists them.".to_owned(),
        Reading::NearMiss(verb) => {
            format!("Did you mean `{verb}`? A command is the whole first word of a new comment, not indented.")
        }
        Reading::Misplaced(Verb::Adopt) => "`/ai-adopt` works on an issue.".to_owned(),
        Reading::Misplaced(verb) => {
            format!("`{verb}` works on a pull request. To start work on an issue, label it `ai:ready`.")
        }
    })
}

pub fn cancelled(requests: usize) -> String {
    match requests {
        0 => "Nothing is running or waiting here.".to_owned(),
        1 => "Cancelled 1 request.".to_owned(),
        _ => format!("Cancelled {requests} requests."),
    }
}

pub fn rejected(closed: Option<u64>, cancelled_requests: usize) -> String {
    match (closed, cancelled_requests) {
        (Some(pull), _) => format!("The plan is rejected, and #{pull} is closed. Its branch is still there."),
        (None, 0) => "No plan is waiting here. To end a pull request that has code, close it.".to_owned(),
        (None, requests) => cancelled(requests),
    }
}

/// The text of a request's status comment.
pub fn status(trigger: &Trigger, state: &State, limits: Limits) -> String {
    let again = if trigger.cause == Cause::Label { RELABEL } else { "give the command again" };
    let (headline, detail) = match state {
        State::Waiting { hold: Some(hold) } => ("Waiting", waiting(*hold, limits)),
        State::Waiting { hold: None } | State::Sent { .. } => {
            ("Starting", "GitHub has not shown the run yet. Labelwright keeps trying.".to_owned())
        }
        State::Running { cancelled: true, .. } => ("Cancelling", "GitHub has been asked to stop the run.".to_owned()),
        State::Running { .. } => {
            ("Working", "This comment is updated when the run ends. `/ai-cancel` stops it.".to_owned())
        }
        State::Ended { ending, .. } => ended(ending, again),
    };
    let pull = match state {
        State::Ended { ending: Ending::Reported { pull: Some(PullRef { number, url }), .. }, .. } => {
            Some(format!("[Pull request #{number}]({url})"))
        }
        _ => None,
    };
    let subject = match (trigger.after, trigger.verb()) {
        (Some(run), _) => Some(format!("Follows run {run}")),
        (None, verb) => verb.map(|verb| format!("For `{verb}`")),
    };
    let run = state.run().map(|run| format!("[Run]({})", run.url));
    let heading = format!(
        "**Labelwright: {headline}.** {}",
        [subject, pull, run].into_iter().flatten().collect::<Vec<_>>().join(" · ")
    );
    format!("{}\n\n{}", heading.trim_end(), close_fence(&detail))
}

fn waiting(hold: Hold, limits: Limits) -> String {
    let cause = match hold {
        Hold::BranchBusy => "An earlier request for this branch has not ended yet".to_owned(),
        Hold::RunsPerDay => format!("This repository has had its {} runs for 24 hours", limits.runs_per_day),
        Hold::ActiveRuns => format!("The server's limit on active runs, {}, is reached", limits.active_runs),
    };
    format!("{cause}. This request starts by itself.")
}

fn ended(ending: &Ending, again: &str) -> (&'static str, String) {
    match ending {
        Ending::Refused(finding) => ("Not started", finding.explain()),
        Ending::Answered { text } => ("Note", text.clone()),
        Ending::Cancelled { reason } => ("Cancelled", reason.clone()),
        Ending::Repeat { .. } => ("Not started", "The same label already has a request.".to_owned()),
        Ending::Rejected { status, message } => (
            "Not started",
            format!(
                "GitHub rejected the run with {status}: {}\n\n{} Then {again}.",
                code(message),
                remedy(*status, message)
            ),
        ),
        Ending::Reported { result, reason, pull, .. } => {
            let headline = match result {
                Conclusion::Ready if pull.is_none() => "Done",
                Conclusion::Ready => "Ready for your review",
                Conclusion::Draft => "Draft",
                Conclusion::NoChange => "No change made",
                Conclusion::Refused => "Refused",
                Conclusion::Parked => "Parked",
                Conclusion::Failed => "Failed",
            };
            (headline, reason.clone())
        }
        Ending::Unreported { conclusion } => (
            "No result",
            format!(
                "The run ended as {} without reporting an outcome. See its log, then re-run it, or {again}.",
                code(conclusion)
            ),
        ),
        Ending::RunMissing => {
            ("No result", format!("GitHub shows no run for this request. Check that Actions is enabled, then {again}."))
        }
        Ending::GaveUp { error } => (
            "No result",
            format!("Three days of tries failed, the last with {}. Once that is mended, {again}.", code(error)),
        ),
    }
}

/// GitHub's wording changes, so it only chooses among remedies and never decides the outcome.
fn remedy(status: u16, message: &str) -> String {
    let mentions = |word: &str| message.to_lowercase().contains(word);
    match status {
        401 => "The server's token is wrong or has expired: give it a new one.".to_owned(),
        403 => "Give the server's token or App the permission Actions: read and write.".to_owned(),
        404 => format!(
            "Put `.github/workflows/{WORKFLOW}` on the default branch, and check that the token covers this repository."
        ),
        _ if mentions("disabled") => format!("Enable `{WORKFLOW}` on the Actions tab."),
        _ if mentions("no ref") => "The default branch has changed since the request was made.".to_owned(),
        _ => format!("Replace `.github/workflows/{WORKFLOW}` with the copy that came with this version of the server."),
    }
}
