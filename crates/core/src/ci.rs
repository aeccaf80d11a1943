//! The state of a commit's CI, and its logs reduced to what matters.

use std::{collections::VecDeque, sync::LazyLock};

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::{entities::Run, text::invisible};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ci {
    Failed,
    /// Waiting for someone to approve it, which is neither a pass nor a failure.
    Held,
    Running,
    /// Cancelled, or it could not start.
    Unfinished,
    Passed,
    NothingRan,
}

impl Ci {
    pub fn of_run(run: &Run) -> Self {
        match (run.status.as_deref(), run.conclusion.as_deref()) {
            // Our own workflow, a nightly job or a deployment says nothing about a pull request.
            _ if !matches!(run.event.as_str(), "pull_request" | "pull_request_target" | "push") => Self::NothingRan,
            (Some("action_required"), _) | (_, Some("action_required")) => Self::Held,
            (_, Some("failure" | "timed_out")) => Self::Failed,
            (_, Some("success")) => Self::Passed,
            (_, Some("skipped" | "neutral")) => Self::NothingRan,
            (_, Some(_)) => Self::Unfinished,
            (_, None) => Self::Running,
        }
    }

    pub fn of_commit(runs: &[Run]) -> Self {
        let is_present = |state: &Self| runs.iter().any(|run| Self::of_run(run) == *state);
        [Self::Failed, Self::Held, Self::Running, Self::Unfinished, Self::Passed]
            .into_iter()
            .find(is_present)
            .unwrap_or(Self::NothingRan)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Failed => "CI failed",
            Self::Held => "CI needs approval, so it has neither passed nor failed",
            Self::Running => "CI was still running",
            Self::Unfinished => "CI was cancelled or could not start",
            Self::Passed => "CI passed",
            Self::NothingRan => "No CI ran",
        }
    }
}

/// Drops each run that a later one of the same workflow and event has replaced.
pub fn latest(mut runs: Vec<Run>) -> Vec<Run> {
    runs.sort_by_key(|run| (run.path.clone(), run.event.clone(), std::cmp::Reverse(run.id)));
    runs.dedup_by_key(|run| (run.path.clone(), run.event.clone()));
    runs
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub job: String,
    pub step: Option<String>,
    pub url: String,
    /// Missing if GitHub no longer has it.
    pub log: Option<String>,
}

const LINE_BYTES: usize = 300;
const LEAD_UP_LINES: usize = 40;
const TELLING_LINES: usize = 40;
/// An error's first line is seldom the one that explains it.
const LINES_AFTER_TELLING: u64 = 3;

static TELLING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(?:FAIL(?:ED)?|ERROR|panicked|Traceback|not ok)\b|(?:[Ee]rror|Exception)(?:\[\w+\]| TS\d+)?:")
        .expect("a valid pattern")
});
static STEP_FAILED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"##\[error\]").expect("a valid pattern"));
static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)^(?:\xEF\xBB\xBF)?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1B\[[\d;?]*[A-Za-z]|##\[(?:group|endgroup)\]")
        .expect("a valid pattern")
});

type Line = (u64, Vec<u8>);

/// Takes a log of any size in pieces, and keeps only the first errors and the lead-up to the step's failure.
#[derive(Default)]
pub struct Reducer {
    line: Vec<u8>,
    number: u64,
    recent: VecDeque<Line>,
    telling: Vec<Line>,
    telling_until: u64,
    /// Fixed at the first failed step, since cleaning up after it prints much that is no help.
    lead_up: Option<Vec<Line>>,
}

impl Reducer {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend_line(&bytes[..end]);
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        self.extend_line(bytes);
    }

    pub fn finish(mut self) -> String {
        if !self.line.is_empty() {
            self.end_line();
        }
        let mut kept = [self.telling, self.lead_up.unwrap_or(self.recent.into())].concat();
        kept.sort();
        kept.dedup();
        let (mut text, mut previous) = (Vec::new(), 0);
        for (number, line) in
            kept.into_iter().map(|(number, line)| (number, Some(line))).chain([(self.number + 1, None)])
        {
            text.extend((number > previous + 1).then(|| format!("[{} lines cut]", number - previous - 1)));
            text.extend(
                line.map(|line| invisible::strip(&String::from_utf8_lossy(&DECORATION.replace_all(&line, &b""[..])))),
            );
            previous = number;
        }
        text.join("\n")
    }

    fn extend_line(&mut self, bytes: &[u8]) {
        self.line.extend_from_slice(&bytes[..bytes.len().min(LINE_BYTES - self.line.len())]);
    }

    fn end_line(&mut self) {
        self.number += 1;
        let spare =
            if self.recent.len() == LEAD_UP_LINES { self.recent.pop_front().map(|(_, spare)| spare) } else { None };
        let line = std::mem::replace(&mut self.line, spare.unwrap_or_default());
        self.line.clear();
        let step_failed = STEP_FAILED.is_match(&line);
        if self.telling.len() < TELLING_LINES {
            if step_failed || TELLING.is_match(&line) {
                self.telling_until = self.number + if step_failed { 0 } else { LINES_AFTER_TELLING };
            }
            self.telling.extend((self.number <= self.telling_until).then(|| (self.number, line.clone())));
        }
        self.recent.push_back((self.number, line));
        if step_failed && self.lead_up.is_none() {
            self.lead_up = Some(self.recent.iter().cloned().collect());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    fn reduced(log: &[u8], piece: usize) -> String {
        let mut reducer = Reducer::default();
        log.chunks(piece).for_each(|chunk| reducer.feed(chunk));
        reducer.finish()
    }

    #[test]
    fn an_early_error_and_the_lead_up_are_kept_and_each_cut_is_marked() {
        let noise = "2027-01-01T00:00:00.1234567Z ok\r\n".repeat(100);
        let log = format!(
            "\u{feff}{noise}\x1b[31merror[E0308]: 형식\x1b[0m\n{noise}##[error]Process completed with exit code 1.\n{noise}"
        );
        let (after_error, lead_up) = ("ok\n".repeat(3), "ok\n".repeat(39));
        let expected = format!(
            "[100 lines cut]\nerror[E0308]: 형식\n{after_error}[58 lines cut]\n{lead_up}##[error]Process completed with exit code 1.\n[100 lines cut]"
        );
        assert_eq!(reduced(log.as_bytes(), 7), expected);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_result_is_bounded_and_the_same_for_any_pieces(log in r"(error: 가|##\[error\]|x{400}|\n|\n|ok\n){0,150}", piece in 1..500_usize) {
            let whole = reduced(log.as_bytes(), usize::MAX);
            prop_assert!(whole.len() <= (LEAD_UP_LINES + TELLING_LINES) * (LINE_BYTES + 30));
            prop_assert_eq!(reduced(log.as_bytes(), piece), whole);
        }
    }
}
