//! All that the server says to maintainers: what happened, and what to do next.

use labelwright_core::{
    gates::RELABEL,
    names::WORKFLOW,
    outcome::{Conclusion, PullRef},
    state::{Ending, Hold, Limits, State},
    text::{code, outgoing::close_fence},
};

/// The text of a request's status comment.
pub fn status(state: &State, limits: Limits) -> String {
    let (headline, detail) = match state {
        State::Waiting { hold: Some(hold) } => ("Waiting", waiting(*hold, limits)),
        State::Waiting { hold: None } | State::Sent { .. } => {
            ("Starting", "GitHub has not shown the run yet. Labelwright keeps trying.".to_owned())
        }
        State::Running { .. } => {
            ("Working", "It plans, implements, checks and reviews, then updates this comment.".to_owned())
        }
        State::Ended { ending, .. } => ended(ending),
    };
    let pull = match state {
        State::Ended { ending: Ending::Reported { pull: Some(PullRef { number, url }), .. }, .. } => {
            Some(format!("[Pull request #{number}]({url})"))
        }
        _ => None,
    };
    let links: Vec<_> = pull.into_iter().chain(state.run().map(|run| format!("[Run]({})", run.url))).collect();
    format!("**Labelwright: {headline}.** {}\n\n{}", links.join(" · "), close_fence(&detail)).replacen(" \n", "\n", 1)
}

fn waiting(hold: Hold, limits: Limits) -> String {
    let cause = match hold {
        Hold::IssueBusy => "An earlier run for this issue has not ended yet".to_owned(),
        Hold::RunsPerDay => format!("This repository has had its {} runs for 24 hours", limits.runs_per_day),
        Hold::ActiveRuns => format!("The server's limit on active runs, {}, is reached", limits.active_runs),
    };
    format!("{cause}. This request starts by itself.")
}

fn ended(ending: &Ending) -> (&'static str, String) {
    match ending {
        Ending::Refused(finding) => ("Not started", finding.explain()),
        Ending::Repeat { .. } => ("Not started", "The same label already has a request.".to_owned()),
        Ending::Rejected { status, message } => (
            "Not started",
            format!(
                "GitHub rejected the run with {status}: {}\n\n{} Then {RELABEL}.",
                code(message),
                remedy(*status, message)
            ),
        ),
        Ending::Reported { result, reason, .. } => {
            let headline = match result {
                Conclusion::Ready => "Ready for your review",
                Conclusion::Draft => "Draft",
                Conclusion::NoChange => "No change made",
                Conclusion::Refused => "Refused",
                Conclusion::Failed => "Failed",
            };
            (headline, reason.clone())
        }
        Ending::Unreported { conclusion } => (
            "No result",
            format!(
                "The run ended as {} without reporting an outcome. See its log, then re-run it, or {RELABEL}.",
                code(conclusion)
            ),
        ),
        Ending::RunMissing => (
            "No result",
            format!("GitHub shows no run for this request. Check that Actions is enabled, then {RELABEL}."),
        ),
        Ending::GaveUp { error } => (
            "No result",
            format!("Three days of tries failed, the last with {}. Once that is mended, {RELABEL}.", code(error)),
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
        _ if mentions("no ref") => "The default branch has changed since the label was added.".to_owned(),
        _ => format!("Replace `.github/workflows/{WORKFLOW}` with the copy that came with this version of the server."),
    }
}
