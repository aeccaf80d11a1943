//! Values for this crate's tests.

use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};

use crate::{
    entities::{Access, Account, Issue, IssueEvent, Label, Place, Remark, Repository, Run, Thread},
    gates::{self, Admitted, Candidate, Subject},
    request_id::RequestId,
    trigger::{Cause, Trigger},
};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn second(at: i64) -> Timestamp {
    Timestamp::from_second(at).unwrap()
}

pub fn person(id: u64) -> Account {
    Account { id, login: format!("user{id}"), kind: Some("User".into()) }
}

pub fn labels(names: &[&str]) -> Vec<Label> {
    names.iter().map(|name| Label { name: name.to_string() }).collect()
}

pub fn issue() -> Issue {
    Issue {
        number: 7,
        title: "Sums are wrong".into(),
        body: None,
        state: Some("open".into()),
        user: Some(person(1)),
        labels: labels(&["ai:ready"]),
        updated_at: second(100),
        pull_request: None,
    }
}

pub fn labelled() -> Trigger {
    let repository = Repository { id: 1, full_name: "acme/widget".into(), default_branch: "main".into() };
    Trigger { repository, issue: issue(), sender: Some(person(1)), cause: Cause::Label, at: 100, after: None }
}

pub fn admitted(issue: &Issue) -> Admitted {
    gates::admit(Candidate {
        issue,
        sender: Some((Some(&person(1)), Access::Write)),
        subject: Subject::Reply,
        other_findings: vec![],
    })
    .decision
    .unwrap()
}

pub fn remark(id: u64, by: u64, at: i64, body: &str) -> Remark {
    Remark {
        id,
        author: Some(person(by)),
        body: body.into(),
        url: String::new(),
        at: second(at),
        edited_at: None,
        hidden: false,
    }
}

pub fn thread(remarks: Vec<Remark>) -> Thread {
    Thread { place: Place::Conversation, location: None, resolved: false, remarks }
}

pub fn event(kind: &str, by: u64, at: i64) -> IssueEvent {
    IssueEvent {
        event: kind.into(),
        actor: Some(person(by)),
        created_at: second(at),
        label: labels(&["AI:ready"]).pop(),
    }
}

pub fn run(id: u64, request: RequestId, created: i64) -> Run {
    Run {
        id,
        display_title: format!("Labelwright #7 {request}"),
        html_url: String::new(),
        status: None,
        conclusion: None,
        run_attempt: None,
        created_at: second(created),
        actor: Some(person(1)),
        event: "workflow_dispatch".into(),
        path: String::new(),
        head_branch: None,
        head_sha: String::new(),
    }
}
