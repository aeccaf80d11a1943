//! The runner's own proof that a run is wanted, from nothing but what GitHub says.

use jiff::Timestamp;

use crate::{
    dispatch::{LABEL_SLACK, Origin, RequestId},
    entities::{Account, Edit, IssueEvent, Run},
    gates::{self, Finding, Gate, RELABEL},
};

/// Who asked for the work, and when.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub sender: Option<Account>,
    pub at: Timestamp,
}

impl Trigger {
    /// Whether `run` was started for this labelling and not for an earlier one.
    fn covers(&self, request: RequestId, run: &Run) -> bool {
        run.created_at >= self.at && request.at >= self.at.as_second() - LABEL_SLACK
    }
}

/// Finds the act behind `run`. `events` are the issue's, oldest first.
pub fn trigger(origin: &Origin, repository: u64, run: &Run, events: &[IssueEvent]) -> Result<Trigger, Finding> {
    let request = match origin {
        Origin::ByHand { .. } => return Ok(Trigger { sender: run.actor.clone(), at: run.created_at }),
        Origin::Label(request) => *request,
    };
    if request.repository != repository {
        return Err(Finding::failed(Gate::Trigger, "the request is for another repository"));
    }
    if RequestId::of_run(run) != Some(request) {
        return Err(Finding::failed(Gate::Trigger, "the run's title does not end with the request id")
            .remedy("Restore the `run-name` line of `ai-dev.yml`."));
    }
    let last_removal = events.iter().rposition(|event| event.is_of_ready("unlabeled"));
    let since_removal = &events[last_removal.map_or(0, |index| index + 1)..];
    let Some(added) = since_removal.iter().find(|event| event.is_of_ready("labeled")) else {
        return Err(match last_removal {
            Some(_) => gates::withdrawn(),
            None => Finding::failed(Gate::Trigger, "nobody added `ai:ready` to this issue"),
        });
    };
    let trigger = Trigger { sender: added.actor.clone(), at: added.created_at };
    match trigger.covers(request, run) {
        true => Ok(trigger),
        false => Err(Finding::failed(Gate::Label, "`ai:ready` was removed and added again after this request")
            .remedy("The newer label has its own request.")),
    }
}

/// The earliest second at which a rival of this request can have been created.
pub fn rivals_since(request: RequestId, trigger: &Trigger) -> i64 {
    request.at.min(trigger.at.as_second()).max(0) - LABEL_SLACK
}

/// The run that has this request instead of `run`: of several, the lowest id wins.
///
/// Any id that points at the same labelling counts, or a replay could slip through under a fresh one.
pub fn rival(request: RequestId, trigger: &Trigger, run: &Run, others: &[Run]) -> Option<u64> {
    let is_rival = |other: &&Run| {
        RequestId::of_run(other).is_some_and(|id| {
            let same_issue = (id.repository, id.issue) == (request.repository, request.issue);
            id == request || (same_issue && trigger.covers(id, other))
        })
    };
    others.iter().filter(is_rival).map(|other| other.id).filter(|id| *id < run.id).min()
}

pub fn duplicate(rival: Option<u64>) -> Finding {
    match rival {
        None => Finding::passed(Gate::Duplicate, "no earlier run has this request"),
        Some(run) => Finding::failed(Gate::Duplicate, format!("run {run} already has this request"))
            .remedy(format!("For a new run, {RELABEL}.")),
    }
}

pub fn frozen(trigger: &Trigger, body_edit: Option<&Edit>, events: &[IssueEvent]) -> Finding {
    let sender = trigger.sender.as_ref().map(|account| account.id);
    // GitHub's times are whole seconds. A tie is harmless only when the sender made the change too.
    let is_late = |at: Timestamp, by: Option<u64>| at > trigger.at || (at == trigger.at && by != sender);
    let retitled = events
        .iter()
        .any(|event| event.event == "renamed" && is_late(event.created_at, event.actor.as_ref().map(|actor| actor.id)));
    let changed = match body_edit {
        _ if retitled => "title",
        Some(edit) if is_late(edit.at, edit.by) => "body",
        _ => return Finding::passed(Gate::Frozen, "the text has not changed since the trigger"),
    };
    Finding::failed(Gate::Frozen, format!("the issue's {changed} was edited after the request was made"))
        .remedy(format!("Read it as it stands now, then {RELABEL}."))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::{event, person, run, second, seeded};

    fn id(at: i64) -> RequestId {
        RequestId { repository: 1, issue: 7, at }
    }

    fn find(request: RequestId, created: i64, events: &[IssueEvent]) -> Result<Trigger, Gate> {
        trigger(&Origin::Label(request), 1, &run(50, request, created), events).map_err(|finding| finding.gate)
    }

    #[test]
    fn the_trigger_is_the_first_label_since_the_last_removal() {
        let events = [event("labeled", 1, 100), event("unlabeled", 1, 200), event("labeled", 2, 300)];
        let twice = [events.as_slice(), &[event("labeled", 3, 301)]].concat();
        assert_eq!(find(id(301), 302, &twice), Ok(Trigger { sender: Some(person(2)), at: second(300) }));
        assert_eq!(find(id(100), 302, &events), Err(Gate::Label));
        assert_eq!(find(id(100), 101, &events[..2]), Err(Gate::Label));
        assert_eq!(find(id(100), 101, &[]), Err(Gate::Trigger));
    }

    #[test]
    fn an_edit_in_the_triggers_second_passes_only_if_the_sender_made_it() {
        let trigger = Trigger { sender: Some(person(1)), at: second(100) };
        let passes = |at, by| frozen(&trigger, Some(&Edit { at: second(at), by }), &[]).passed;
        assert!(passes(99, Some(2)) && passes(100, Some(1)));
        assert!(!passes(100, Some(2)) && !passes(100, None) && !passes(101, Some(1)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn one_labelling_lets_one_run_work_whatever_ids_the_runs_claim(claimed in prop::collection::vec(50..400_i64, 0..8)) {
            let events = [event("labeled", 1, 50), event("unlabeled", 1, 150), event("labeled", 1, 200)];
            let claimed = [claimed, vec![200]].concat();
            let runs: Vec<_> = (0..).zip(claimed).map(|(n, at)| run(n, id(at), 201 + n as i64)).collect();
            let works = |run: &&Run| {
                let request = RequestId::of_run(run).unwrap();
                trigger(&Origin::Label(request), 1, run, &events).is_ok_and(|t| rival(request, &t, run, &runs).is_none())
            };
            prop_assert_eq!(runs.iter().filter(works).count(), 1);
        }
    }
}
