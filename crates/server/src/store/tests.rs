//! Each test runs on SQLite, and on PostgreSQL when `LABELWRIGHT_TEST_POSTGRES` names a server.

use labelwright_core::{
    entities::Access,
    gates::{self, Candidate, Subject},
    limits::Limits,
    outcome::Conclusion,
    state::{DAY, Ending, Hold, News, RunRef, State},
    trigger::Trigger,
};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection};
use tokio::task::JoinSet;

use super::*;

async fn on_each_database(test: impl AsyncFn(Store)) {
    let folder = tempfile::Builder::new().prefix("a b%41#한").tempdir().unwrap();
    let path = folder.path().join("test.db");
    test(Store::open(&Database::Sqlite(path.clone())).await.unwrap()).await;
    assert!(path.metadata().unwrap().len() > 0);
    if let Some(server) = labelwright_testkit::tools::postgres() {
        let name = format!("test_{}", fastrand::u64(..));
        let mut admin = AnyConnection::connect(&format!("{server}/postgres")).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut admin).await.unwrap();
        test(Store::open(&Database::Postgres(format!("{server}/{name}"))).await.unwrap()).await;
    }
}

fn labelled(issue: u64, second: i64) -> Trigger {
    let user = json!({"id": 1, "login": "maintainer"});
    serde_json::from_value(json!({
        "repository": {"id": 1_u64 << 60, "full_name": "acme/widget", "default_branch": "main"},
        "issue": {"number": issue, "title": "'; -- \0 한글", "user": user, "labels": [{"name": "ai:ready"}],
                  "updated_at": jiff::Timestamp::from_second(second).unwrap()},
        "sender": user, "cause": "label", "at": second,
    }))
    .unwrap()
}

async fn add(store: &Store, issue: u64, now: i64) -> (Job, Request) {
    store.add_request(&labelled(issue, now), now).await.unwrap();
    loop {
        let job = store.claim(Kind::Request, now).await.unwrap().unwrap();
        let request = store.request(&job).await.unwrap();
        if request.trigger == labelled(issue, now) {
            return (job, request);
        }
    }
}

async fn judge(store: &Store, (job, request): &mut (Job, Request), access: Access, limits: Limits, now: i64) -> State {
    let Trigger { issue, sender, .. } = request.trigger.clone();
    let judgement = gates::admit(Candidate {
        issue: &issue,
        sender: Some((sender.as_ref(), access)),
        subject: Subject::Reply,
        other_findings: vec![],
    });
    store.record_gates(job, request, &judgement, judgement.tell_sender, now).await.unwrap();
    match judgement.decision {
        Ok(_) => store.hold_or_send(job, request, limits, now).await.unwrap(),
        Err(finding) => store.record(job, request, News::End(Ending::Refused(finding)), now).await.unwrap(),
    }
    assert_eq!(store.request(job).await.unwrap().state, request.state);
    request.state.clone()
}

const DONE: News = News::End(Ending::RunMissing);

#[tokio::test]
async fn a_body_is_stored_once_whatever_its_delivery_id() {
    on_each_database(async |store| {
        let delivery = |guid| Delivery { guid, event: "issues", payload: "{\"a\":\"한\"}" };
        assert!(store.receive(&delivery("first"), 1).await.unwrap());
        assert!(!store.receive(&delivery("second"), 2).await.unwrap());
        let job = store.claim(Kind::Delivery, 2).await.unwrap().unwrap();
        assert_eq!(store.delivery(&job).await.unwrap(), ("issues".into(), "{\"a\":\"한\"}".into()));
        store.release(&job, None, 0).await.unwrap();
        assert_eq!(store.next_due(Kind::Delivery, DAY).await.unwrap(), None);
    })
    .await;
}

#[tokio::test]
async fn deliveries_that_arrive_together_each_get_their_own_answer() {
    on_each_database(async |store| {
        let receive = async |payload| store.receive(&Delivery { guid: "", event: "issues", payload }, 1).await.unwrap();
        assert_eq!(tokio::join!(biased; receive("a"), receive("a"), receive("b")), (true, false, true));
        assert_eq!(tokio::join!(biased; receive("b"), receive("c")), (false, true));
    })
    .await;
}

#[tokio::test]
async fn a_commit_that_must_be_on_disk_waits_for_it_also_after_one_that_need_not() {
    on_each_database(async |store| {
        let setting = match store.is_sqlite {
            true => "SELECT CASE synchronous WHEN 2 THEN 'on' ELSE 'off' END FROM pragma_synchronous",
            false => "SELECT current_setting('synchronous_commit')",
        };
        for (keep, expected) in
            [(Keep::Redoable, "off"), (Keep::OnDisk, "on"), (Keep::Redoable, "off"), (Keep::OnDisk, "on")]
        {
            let mut transaction = store.begin(keep).await.unwrap();
            assert_eq!(sqlx::query_scalar::<_, String>(setting).fetch_one(&mut *transaction).await.unwrap(), expected);
            transaction.commit().await.unwrap();
        }
    })
    .await;
}

#[tokio::test]
async fn a_worker_whose_lease_ran_out_can_store_nothing() {
    on_each_database(async |store| {
        let (stale, mut request) = add(&store, 7, 1).await;
        assert!(store.claim(Kind::Request, LEASE).await.unwrap().is_none());
        let fresh = store.claim(Kind::Request, LEASE + 1).await.unwrap().unwrap();
        assert!(store.record(&stale, &mut request, DONE, LEASE).await.is_err());
        store.release(&stale, None, 0).await.unwrap();
        assert_eq!(store.request(&fresh).await.unwrap().state, State::NEW);
        store.record(&fresh, &mut request, DONE, LEASE).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_wake_up_during_work_is_not_lost() {
    on_each_database(async |store| {
        let (mut job, request) = add(&store, 7, 1).await;
        for next in [None, Some(DAY)] {
            store.wake_request(request.id, 2).await.unwrap();
            assert!(store.claim(Kind::Request, 3).await.unwrap().is_none());
            store.release(&job, next, 4).await.unwrap();
            job = store.claim(Kind::Request, 3).await.unwrap().unwrap();
            assert_eq!(job.failures, 4);
        }
        store.release(&job, Some(DAY), 0).await.unwrap();
        assert_eq!(store.next_due(Kind::Request, 3).await.unwrap(), Some(DAY));
    })
    .await;
}

#[tokio::test]
async fn racing_workers_claim_each_job_once_and_keep_the_limit() {
    on_each_database(async |store| {
        for issue in 0..40 {
            store.add_request(&labelled(issue, 1), 1).await.unwrap();
        }
        let mut workers = JoinSet::new();
        for store in std::iter::repeat_n(store, 8) {
            workers.spawn(async move {
                let mut states = Vec::new();
                while store.next_due(Kind::Request, 2).await.unwrap().is_some() {
                    if let Some(job) = store.claim(Kind::Request, 2).await.unwrap() {
                        let request = store.request(&job).await.unwrap();
                        states.push(judge(&store, &mut (job, request), Access::Write, Limits::default(), 2).await);
                    }
                }
                states
            });
        }
        let states = workers.join_all().await.concat();
        assert_eq!((states.len(), states.iter().filter(|state| state.name() == "sent").count()), (40, 5));
    })
    .await;
}

#[tokio::test]
async fn each_limit_holds_a_request_until_it_lifts() {
    on_each_database(async |store| {
        let limits = Limits { active_runs: 1, runs_per_day: 2 };
        let judge = async |request: &mut _, now| judge(&store, request, Access::Write, limits, now).await;
        let held = |hold| State::Waiting { hold: Some(hold) };
        let (mut first, mut same_issue, mut other) =
            (add(&store, 7, 1).await, add(&store, 7, 2).await, add(&store, 8, 3).await);
        let neighbours = store.open_on_branch(same_issue.1.id.repository, 7, None).await.unwrap();
        assert_eq!(neighbours.iter().map(|request| request.id).collect::<Vec<_>>(), [first.1.id, same_issue.1.id]);
        assert_eq!(store.predecessors(same_issue.1.id).await.unwrap()[0].id, first.1.id);
        assert_eq!(judge(&mut same_issue, 4).await, held(Hold::BranchBusy));
        assert_eq!(judge(&mut first, 4).await.name(), "sent");
        assert_eq!(judge(&mut same_issue, 4).await, held(Hold::BranchBusy));
        assert_eq!(judge(&mut other, 4).await, held(Hold::ActiveRuns));
        store.record(&first.0, &mut first.1, DONE, 5).await.unwrap();
        assert_eq!(judge(&mut other, 6).await.name(), "sent");
        store.record(&other.0, &mut other.1, DONE, 7).await.unwrap();
        assert_eq!(judge(&mut same_issue, DAY + 3).await, held(Hold::RunsPerDay));
        assert_eq!(judge(&mut same_issue, DAY + 4).await.name(), "sent");
    })
    .await;
}

#[tokio::test]
async fn a_cancellation_keeps_its_first_reason_and_a_continuation_commits_with_the_end() {
    on_each_database(async |store| {
        let (job, request) = add(&store, 7, 1).await;
        for reason in ["first", "second"] {
            store.cancel(request.id, reason, 2).await.unwrap();
        }
        assert_eq!(store.request(&job).await.unwrap().cancellation.as_deref(), Some("first"));

        let (job, mut other) = add(&store, 8, 1).await;
        other.state =
            State::Running { run: RunRef { id: 9, attempt: 1, url: String::new() }, since: 1, cancelled: false };
        let parked =
            Ending::Reported { result: Conclusion::Parked, reason: String::new(), pull: None, continues: true };
        store.record(&job, &mut other, News::End(parked), 3).await.unwrap();
        let open = store.open_on_branch(other.id.repository, 8, None).await.unwrap();
        assert_eq!(open.iter().map(|request| request.trigger.after).collect::<Vec<_>>(), [Some(9)]);
    })
    .await;
}

#[tokio::test]
async fn only_a_maintainers_request_gets_a_notice() {
    on_each_database(async |store| {
        judge(&store, &mut add(&store, 7, 1).await, Access::Unknown, Limits::default(), 1).await;
        assert!(store.claim(Kind::Notice, DAY).await.unwrap().is_none());
        judge(&store, &mut add(&store, 8, 1).await, Access::Write, Limits::default(), 1).await;
        let job = store.claim(Kind::Notice, DAY).await.unwrap().unwrap();
        let mut notice = store.notice(&job).await.unwrap();
        for (comment, shown) in [(None, None), (Some(1 << 60), Some("text".to_owned())), (None, None)] {
            (notice.comment, notice.shown) = (comment, shown.clone());
            store.save_notice(&job, &notice).await.unwrap();
            let saved = store.notice(&job).await.unwrap();
            assert_eq!((saved.comment, saved.shown), (comment, shown));
        }
    })
    .await;
}

#[tokio::test]
async fn rows_of_the_first_format_open_whole() {
    on_each_database(async |store| {
        sqlx::raw_sql(include_str!("../../tests/data/0001_rows.sql")).execute(&store.pool).await.unwrap();
        let mut states = Vec::new();
        while let Some(job) = store.claim(Kind::Request, 1).await.unwrap() {
            let request = store.request(&job).await.unwrap();
            assert_eq!(request.id.to_string(), job.subject);
            states.push(request.state.detail());
        }
        states.sort();
        let expected = ["", "held: runs_per_day", "ready", "refused by the label gate: the issue is closed", "run 9"];
        assert_eq!(states, expected);
    })
    .await;
}
