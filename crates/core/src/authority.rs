//! The runner's own proof that a run is wanted, from nothing but what GitHub says.

use jiff::Timestamp;

use crate::{
    ci::Ci,
    command::{self, Command},
    entities::{Account, Edit, IssueEvent, Place, PullRequest, Remark, Run, Thread},
    gates::{self, Finding, Gate},
    request_id::{Kind, RequestId},
};

/// Who asked for the work, and when.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    pub sender: Option<Account>,
    pub at: Timestamp,
}

impl Proof {
    /// Whether `run` was started for this labelling and not for an earlier one.
    fn covers(&self, request: RequestId, run: &Run) -> bool {
        request.kind == Kind::Label && run.created_at >= self.at
    }
}

/// The id decides which runs are rivals, so the run's title must show the one in its inputs.
pub fn title(request: RequestId, repository: u64, run: &Run) -> Result<(), Finding> {
    if request.repository != repository {
        return Err(Finding::failed(Gate::Trigger, "the request is for another repository"));
    }
    match RequestId::of_run(run) == Some(request) {
        true => Ok(()),
        false => Err(Finding::failed(Gate::Trigger, "the run's title does not end with the request id")
            .remedy("Restore the `run-name` line of `ai-dev.yml`.")),
    }
}

/// Finds the labelling behind `run`. `events` are the issue's, oldest first.
pub fn label(request: RequestId, run: &Run, events: &[IssueEvent]) -> Result<Proof, Finding> {
    let last_removal = events.iter().rposition(|event| event.is_of_ready("unlabeled"));
    let since_removal = &events[last_removal.map_or(0, |index| index + 1)..];
    let Some(added) = since_removal.iter().find(|event| event.is_of_ready("labeled")) else {
        return Err(match last_removal {
            Some(_) => gates::withdrawn(),
            None => Finding::failed(Gate::Trigger, "nobody added `ai:ready` to this issue"),
        });
    };
    let proof = Proof { sender: added.actor.clone(), at: added.created_at };
    match proof.covers(request, run) {
        true => Ok(proof),
        false => Err(Finding::failed(Gate::Label, "`ai:ready` was removed and added again after this request")
            .remedy("The newer label has its own request.")),
    }
}

/// A command as GitHub has it.
#[derive(Clone, Debug)]
pub struct Order {
    pub proof: Proof,
    pub command: Command,
    /// The thread in which it was given.
    pub thread: Thread,
}

pub fn order(request: RequestId, threads: &[Thread], on_pull: bool) -> Result<Order, Finding> {
    let (thread, remark) = remarks(threads)
        .find(|(thread, remark)| Kind::from(thread.place) == request.kind && remark.id == request.key)
        .ok_or_else(|| Finding::failed(Gate::Trigger, "the comment with the command does not exist, or was deleted"))?;
    if was_edited(thread, remark) {
        return Err(Finding::failed(Gate::Frozen, "the comment with the command was edited")
            .remedy("Post it as a new comment."));
    }
    let command = command::parse(&remark.body, on_pull).filter(|command| command.verb.starts_a_run());
    let command = command.ok_or_else(|| Finding::failed(Gate::Trigger, "that comment asks for no run"))?;
    Ok(Order { proof: Proof { sender: remark.author.clone(), at: remark.at }, command, thread: thread.clone() })
}

/// Finds the failed run behind a CI summary. `runs` are those of the pull request's head commit.
pub fn ci_failure(runs: &[Run]) -> Result<Proof, Finding> {
    let at = runs.iter().map(|run| run.created_at).min().filter(|_| Ci::of_commit(runs) == Ci::Failed);
    at.map(|at| Proof { sender: None, at })
        .ok_or_else(|| Finding::failed(Gate::Trigger, "CI has not failed on the head commit"))
}

/// Those who have asked since `proof` for work to stop. It counts if one of them has write access.
pub fn cancellers<'a>(proof: &Proof, threads: &'a [Thread]) -> Vec<&'a Account> {
    let cancels = |(thread, remark): &(&Thread, &Remark)| {
        remark.at > proof.at
            && !was_edited(thread, remark)
            && command::parse(&remark.body, true).is_some_and(|command| command.verb.stops_runs())
    };
    let mut accounts: Vec<_> =
        remarks(threads).filter(cancels).filter_map(|(_, remark)| remark.author.as_ref()).collect();
    accounts.sort_by_key(|account| account.id);
    accounts.dedup();
    accounts
}

/// Closing the branch's pull request, or removing `ai:ready`, withdraws whatever was asked for on the issue before.
pub fn withdrawal(proof: &Proof, events: &[IssueEvent], pulls: &[PullRequest]) -> Option<Finding> {
    let closed = pulls
        .iter()
        .find(|pull| pull.closed_at.is_some_and(|at| at > proof.at))
        .map(|pull| format!("#{} was closed", pull.number));
    let removed = events.iter().any(|event| event.is_of_ready("unlabeled") && event.created_at > proof.at);
    closed
        .or(removed.then(|| "`ai:ready` was removed".to_owned()))
        .map(|reason| Finding::failed(Gate::Cancelled, reason))
}

fn remarks(threads: &[Thread]) -> impl Iterator<Item = (&Thread, &Remark)> {
    threads.iter().flat_map(|thread| thread.remarks.iter().map(move |remark| (thread, remark)))
}

/// A review and its comments may be reworded freely until they are submitted.
fn was_edited(thread: &Thread, remark: &Remark) -> bool {
    remark.edited_at.is_some_and(|edited| thread.place == Place::Conversation || edited > remark.at)
}

/// The run that has this request instead of `run`: of several, the lowest id wins.
///
/// Any id that points at the same labelling counts, or a replay could slip through under a fresh one.
pub fn rival(request: RequestId, proof: &Proof, run: &Run, others: &[Run]) -> Option<u64> {
    let is_rival = |other: &&Run| {
        RequestId::of_run(other).is_some_and(|id| {
            id == request || (RequestId { key: request.key, ..id } == request && proof.covers(id, other))
        })
    };
    others.iter().filter(is_rival).map(|other| other.id).filter(|id| *id < run.id).min()
}

pub fn duplicate(rival: Option<u64>) -> Finding {
    match rival {
        None => Finding::passed(Gate::Duplicate, "no earlier run has this request"),
        Some(run) => Finding::failed(Gate::Duplicate, format!("run {run} already has this request"))
            .remedy("For a new run, comment `/ai-retry`."),
    }
}

pub fn frozen(trigger: &Proof, body_edit: Option<&Edit>, events: &[IssueEvent]) -> Finding {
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
    Finding::failed(Gate::Frozen, format!("the {changed} was edited after the request was made"))
        .remedy("Read it as it stands now, then ask again: add `ai:ready` anew, or repeat the command.")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::{event, person, remark, run, second, seeded, thread};

    fn id(at: i64) -> RequestId {
        RequestId { kind: Kind::Label, repository: 1, issue: 7, key: at as u64 }
    }

    fn find(request: RequestId, created: i64, events: &[IssueEvent]) -> Result<Proof, Gate> {
        label(request, &run(50, request, created), events).map_err(|finding| finding.gate)
    }

    #[test]
    fn a_command_counts_only_as_it_was_published() {
        let found = |place: Place, kind, edited_at: Option<i64>| {
            let said = Remark { edited_at: edited_at.map(second), ..remark(5, 1, 100, "/ai-fix") };
            order(RequestId { kind, ..id(5) }, &[Thread { place, ..thread(vec![said]) }], true)
                .err()
                .map(|finding| finding.gate)
        };
        assert_eq!(found(Place::Conversation, Kind::Comment, None), None);
        assert_eq!(found(Place::Conversation, Kind::Inline, None), Some(Gate::Trigger));
        assert_eq!(found(Place::Conversation, Kind::Comment, Some(100)), Some(Gate::Frozen));
        assert_eq!(found(Place::Inline, Kind::Inline, Some(99)), None);
        assert_eq!(found(Place::Inline, Kind::Inline, Some(101)), Some(Gate::Frozen));
    }

    #[test]
    fn the_trigger_is_the_first_label_since_the_last_removal() {
        let events = [event("labeled", 1, 100), event("unlabeled", 1, 200), event("labeled", 2, 300)];
        let twice = [events.as_slice(), &[event("labeled", 3, 301)]].concat();
        assert_eq!(find(id(301), 302, &twice), Ok(Proof { sender: Some(person(2)), at: second(300) }));
        assert_eq!(find(id(100), 299, &events), Err(Gate::Label));
        assert_eq!(find(id(100), 101, &events[..2]), Err(Gate::Label));
        assert_eq!(find(id(100), 101, &[]), Err(Gate::Trigger));
    }

    #[test]
    fn an_edit_in_the_triggers_second_passes_only_if_the_sender_made_it() {
        let trigger = Proof { sender: Some(person(1)), at: second(100) };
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
                label(request, run, &events).is_ok_and(|t| rival(request, &t, run, &runs).is_none())
            };
            prop_assert_eq!(runs.iter().filter(works).count(), 1);
        }
    }
}
