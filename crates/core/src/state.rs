//! The life of a request in the server. Times are Unix milliseconds.
//!
//! ```text
//! Waiting ─▶ Sent ─▶ Running ─▶ Ended
//!    └────────┴──────────────────▲   a re-run by hand leads from Ended back to Running
//! ```

use serde::{Deserialize, Serialize};

use crate::{
    entities::Run,
    gates::Finding,
    outcome::{Conclusion, Next, Outcome, PullRef},
    request_id::RequestId,
};

pub const SECOND: i64 = 1_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const DAY: i64 = 24 * 60 * MINUTE;

/// How long a new run may be missing from GitHub's list before an unclear dispatch counts as lost.
const LIST_LAG: i64 = 20 * SECOND;
/// How long a run that GitHub did promise may stay out of sight.
const OUT_OF_SIGHT: i64 = 15 * MINUTE;
/// With the back-off below, this many sends span about three days.
const MAX_SENDS: u32 = 300;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Waiting {
        hold: Option<Hold>,
    },
    /// Stored before the dispatch leaves, so that a crash can never hide one.
    Sent {
        at: i64,
        sends: u32,
        accepted: bool,
    },
    Running {
        run: RunRef,
        since: i64,
        /// GitHub has been asked to cancel the run.
        cancelled: bool,
    },
    Ended {
        ending: Ending,
        run: Option<RunRef>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    BranchBusy,
    RunsPerDay,
    ActiveRuns,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRef {
    pub id: u64,
    pub attempt: u32,
    pub url: String,
}

impl From<&Run> for RunRef {
    fn from(run: &Run) -> Self {
        Self { id: run.id, attempt: run.attempt(), url: run.html_url.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ending {
    Refused(Finding),
    /// A second delivery for one labelling.
    Repeat {
        of: RequestId,
    },
    /// The server's own reply, to a request that needs no run.
    Answered {
        text: String,
    },
    Cancelled {
        reason: String,
    },
    /// GitHub turned the dispatch down.
    Rejected {
        status: u16,
        message: String,
    },
    Reported {
        result: Conclusion,
        reason: String,
        pull: Option<PullRef>,
        /// Another run follows this one.
        continues: bool,
    },
    /// The run ended with no readable outcome.
    Unreported {
        conclusion: String,
    },
    RunMissing,
    GaveUp {
        error: String,
    },
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self::Reported {
            result: outcome.result,
            reason: outcome.summary()
                + if outcome.next == Some(Next::Revise) { " A revision starts by itself." } else { "" },
            continues: outcome.next.is_some(),
            pull: outcome.pull_request,
        }
    }
}

/// Something learnt about a request.
#[derive(Clone, Debug)]
pub enum News {
    Held(Hold),
    Sending,
    /// The dispatch surely did not reach GitHub.
    NotSent,
    /// Accepted by a GitHub that does not say which run it started.
    AcceptedUnnamed,
    RunSeen(RunRef),
    RunCancelled,
    RunMissing,
    End(Ending),
}

impl State {
    pub const NEW: Self = Self::Waiting { hold: None };

    pub fn after(&self, news: News, now: i64) -> Self {
        let ended = |ending| Self::Ended { ending, run: self.run().cloned() };
        match (self, news) {
            (Self::Ended { run: Some(old), .. }, News::RunSeen(run))
                if run.id == old.id && run.attempt > old.attempt =>
            {
                Self::Running { run, since: now, cancelled: false }
            }
            (Self::Ended { .. }, _) => self.clone(),
            (_, News::End(ending)) => ended(ending),
            (Self::Waiting { .. }, News::Held(hold)) => Self::Waiting { hold: Some(hold) },
            (Self::Waiting { .. }, News::Sending) => Self::Sent { at: now, sends: 1, accepted: false },
            (Self::Sent { sends, .. }, News::Sending) if self.may_send(now) => {
                Self::Sent { at: now, sends: sends + 1, accepted: false }
            }
            (Self::Sent { sends: 1, accepted: false, .. }, News::NotSent) => Self::NEW,
            (&Self::Sent { at, sends, .. }, News::AcceptedUnnamed) => Self::Sent { at, sends, accepted: true },
            (Self::Running { run, since, .. }, News::RunCancelled) => {
                Self::Running { run: run.clone(), since: *since, cancelled: true }
            }
            (Self::Running { run: old, .. }, News::RunSeen(run)) if *old == run => self.clone(),
            (Self::Sent { .. } | Self::Running { .. }, News::RunSeen(run)) => {
                Self::Running { run, since: now, cancelled: false }
            }
            (
                Self::Sent { at: since, accepted: true, .. } | Self::Sent { at: since, sends: MAX_SENDS, .. },
                News::RunMissing,
            )
            | (Self::Running { since, .. }, News::RunMissing)
                if now - since >= OUT_OF_SIGHT =>
            {
                ended(Ending::RunMissing)
            }
            _ => self.clone(),
        }
    }

    /// After an unclear answer, a dispatch goes again only once its run has had time to be listed.
    pub fn may_send(&self, now: i64) -> bool {
        match *self {
            Self::Waiting { .. } => true,
            Self::Sent { at, sends, accepted: false } => sends < MAX_SENDS && now - at >= backoff(LIST_LAG, sends),
            _ => false,
        }
    }

    /// When to look at the request again if no webhook or finished run prompts it sooner.
    pub fn next_look(&self, now: i64) -> Option<i64> {
        let slowing = |since: i64, soonest| now + ((now - since) / 4).clamp(soonest, 30 * SECOND);
        match *self {
            Self::Waiting { .. } => Some(now + 30 * SECOND),
            Self::Sent { at, .. } => Some(slowing(at, SECOND)),
            Self::Running { since, .. } => Some(slowing(since, 5 * SECOND)),
            Self::Ended { .. } => None,
        }
    }

    pub fn run(&self) -> Option<&RunRef> {
        match self {
            Self::Running { run, .. } => Some(run),
            Self::Ended { run, .. } => run.as_ref(),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Waiting { .. } => "waiting",
            Self::Sent { .. } => "sent",
            Self::Running { .. } => "running",
            Self::Ended { .. } => "ended",
        }
    }

    /// For the server's log, so with no text that a user or a model wrote.
    pub fn detail(&self) -> String {
        match self {
            Self::Waiting { hold: None } | Self::Sent { .. } => String::new(),
            Self::Waiting { hold: Some(hold) } => {
                format!("held: {}", serde_json::json!(hold).as_str().unwrap_or_default())
            }
            Self::Running { run, .. } => format!("run {}", run.id),
            Self::Ended { ending, .. } => match ending {
                Ending::Refused(finding) => format!("refused by the {} gate: {}", finding.gate, finding.reason),
                Ending::Repeat { of } => format!("repeats {of}"),
                Ending::Answered { .. } => "answered".to_owned(),
                Ending::Cancelled { reason } => format!("cancelled: {reason}"),
                Ending::Rejected { status, message } => format!("dispatch rejected with {status}: {message}"),
                Ending::Reported { result, .. } => result.to_string(),
                Ending::Unreported { conclusion } => format!("no outcome; the run ended as {conclusion}"),
                Ending::RunMissing => "GitHub shows no run".to_owned(),
                Ending::GaveUp { error } => format!("gave up: {error}"),
            },
        }
    }
}

/// `first`, doubled for each further try, up to 15 minutes.
pub fn backoff(first: i64, tries: u32) -> i64 {
    (first << tries.saturating_sub(1).min(20)).min(15 * MINUTE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    fn run(id: u64, attempt: u32) -> RunRef {
        RunRef { id, attempt, url: String::new() }
    }

    fn news() -> impl Strategy<Value = News> {
        prop_oneof![
            Just(News::Held(Hold::ActiveRuns)),
            Just(News::Sending),
            Just(News::Sending),
            Just(News::AcceptedUnnamed),
            (1..3_u64, 1..3_u32).prop_map(|(id, attempt)| News::RunSeen(run(id, attempt))),
            Just(News::RunCancelled),
            Just(News::RunMissing),
            Just(News::End(Ending::Unreported { conclusion: "cancelled".into() })),
        ]
    }

    #[test]
    fn only_a_later_attempt_of_the_same_run_revives_a_request() {
        let ended = State::Ended { ending: Ending::RunMissing, run: Some(run(1, 1)) };
        assert_eq!(ended.after(News::RunSeen(run(1, 1)), 5), ended);
        assert_eq!(ended.after(News::RunSeen(run(2, 2)), 5), ended);
        assert_eq!(
            ended.after(News::RunSeen(run(1, 2)), 5),
            State::Running { run: run(1, 2), since: 5, cancelled: false }
        );
    }

    #[test]
    fn a_request_whose_run_never_shows_comes_to_an_end() {
        let (mut state, mut now) = (State::NEW, 0);
        while let Some(next) = state.next_look(now) {
            now = next;
            state = state.after(if state.may_send(now) { News::Sending } else { News::RunMissing }, now);
            assert!(now < 4 * DAY);
        }
        assert_eq!(state, State::Ended { ending: Ending::RunMissing, run: None });
        assert!(now > 3 * DAY);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn nothing_is_sent_again_soon_or_once_a_run_is_known(steps in prop::collection::vec((news(), 0..MINUTE), 1..30)) {
            let (mut state, mut now, mut last_send, mut run_known) = (State::NEW, 0, None, false);
            for (news, pause) in steps {
                now += pause;
                let sending = matches!(news, News::Sending);
                let next = state.after(news, now);
                if sending && next != state {
                    prop_assert!(!run_known && last_send.is_none_or(|at| now - at >= LIST_LAG));
                    last_send = Some(now);
                }
                state = next;
                run_known |= matches!(state, State::Sent { accepted: true, .. } | State::Running { .. });
                prop_assert_eq!(&serde_json::from_value::<State>(serde_json::json!(state)).unwrap(), &state);
            }
        }
    }
}
