//! Values for this crate's tests.

use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};

use crate::{
    dispatch::RequestId,
    entities::{Access, Account, Issue, IssueEvent, Label, Repository, Run},
    event::Labelled,
    gates::{self, Admitted, Candidate},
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

pub fn labelled() -> Labelled {
    let repository = Repository { id: 1, full_name: "acme/widget".into(), default_branch: "main".into() };
    Labelled { repository, issue: issue(), sender: Some(person(1)) }
}

pub fn admitted(issue: &Issue) -> Admitted {
    let candidate = Candidate {
        issue,
        sender: Some(&person(1)),
        sender_access: Access::Write,
        author_access: Access::Write,
        by_label: true,
        other_findings: vec![],
    };
    gates::admit(candidate).decision.unwrap()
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
    }
}
