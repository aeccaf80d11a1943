//! What the fake GitHub knows.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::Value;

use super::{ACTIONS_BOT, ADMIN, APP_BOT, Exchange, Fault, MAINTAINER, READER, STRANGER, TRIAGER};
use crate::{git::Repository, workflow::Inputs};

/// Login, type, role and `author_association`. An account's id is its place here, plus 100.
pub const ACCOUNTS: [(&str, &str, &str, &str); 9] = [
    (MAINTAINER, "User", "write", "CONTRIBUTOR"),
    (ADMIN, "User", "admin", "OWNER"),
    (TRIAGER, "User", "triage", "COLLABORATOR"),
    (READER, "User", "read", "MEMBER"),
    (STRANGER, "User", "read", "NONE"),
    (ACTIONS_BOT, "Bot", "none", "NONE"),
    (APP_BOT, "Bot", "none", "NONE"),
    ("renovate[bot]", "Bot", "none", "NONE"),
    ("Copilot", "Bot", "none", "NONE"),
];

pub struct State {
    pub(super) url: String,
    pub(super) repository: Repository,
    pub(super) default_branch: String,
    clock: i64,
    last_id: u64,
    pub(super) tokens: BTreeMap<String, Token>,
    /// By login. An account that is missing gets a 404.
    pub roles: BTreeMap<String, String>,
    pub issues: BTreeMap<u64, Issue>,
    pub comments: Vec<Comment>,
    pub runs: Vec<Run>,
    pub artifacts: Vec<Artifact>,
    /// Each with its commit, oldest first.
    pub statuses: Vec<(String, Value)>,
    pub release_asset: Vec<u8>,
    pub faults: Vec<Fault>,
    pub traffic: Vec<Exchange>,
    pub deliveries: Vec<super::Delivery>,

    pub app_public_key: Option<String>,
    pub actions_may_open_pulls: bool,
    /// False for Enterprise Server, which answers a dispatch with 204.
    pub names_dispatched_runs: bool,
    pub run_list_lag: Duration,
    pub max_page_size: usize,
}

#[derive(Clone)]
pub struct Token {
    pub login: String,
    pub permissions: BTreeMap<String, String>,
}

impl Token {
    /// `permission` is `NAME:read` or `NAME:write`. Every token may read metadata.
    pub fn may(&self, permission: &str) -> bool {
        let (name, level) = permission.split_once(':').unwrap();
        name == "metadata" || self.permissions.get(name).is_some_and(|granted| granted == level || granted == "write")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    /// Missing for a deleted account.
    pub author: Option<String>,
    pub closed: bool,
    pub labels: Vec<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub last_edit: Option<(Timestamp, String)>,
    pub events: Vec<Value>,
    pub pull: Option<Pull>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pull {
    pub head: String,
    pub base: String,
    pub draft: bool,
    pub from_fork: bool,
    pub merged: bool,
    /// The base and head commits when it was closed, since the branches move on.
    pub closed_at_commits: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub issue: u64,
    pub author: Option<String>,
    pub body: String,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub id: u64,
    pub title: String,
    pub inputs: Inputs,
    pub actor: String,
    pub attempt: u32,
    /// Missing until the run is completed.
    pub conclusion: Option<String>,
    pub created_at: Timestamp,
    pub head_sha: String,
    pub listed_from: Instant,
}

#[derive(Clone)]
pub struct Artifact {
    pub id: u64,
    pub run: u64,
    pub name: String,
    pub files: BTreeMap<String, Vec<u8>>,
    pub expired: bool,
}

impl State {
    pub(super) fn new(url: &str, repository: Repository, default_branch: &str) -> Self {
        let known = ACCOUNTS.iter().filter(|(login, ..)| *login != "Copilot");
        Self {
            url: url.to_owned(),
            repository,
            default_branch: default_branch.to_owned(),
            clock: 0,
            // Past 2^53, where an id that went through a float comes out changed.
            last_id: (1 << 53) + 1000,
            tokens: BTreeMap::new(),
            roles: known.map(|(login, _, role, _)| (login.to_string(), role.to_string())).collect(),
            issues: BTreeMap::new(),
            comments: Vec::new(),
            runs: Vec::new(),
            artifacts: Vec::new(),
            statuses: Vec::new(),
            release_asset: Vec::new(),
            faults: Vec::new(),
            traffic: Vec::new(),
            deliveries: Vec::new(),
            app_public_key: None,
            actions_may_open_pulls: true,
            names_dispatched_runs: true,
            run_list_lag: Duration::ZERO,
            max_page_size: 100,
        }
    }

    /// Each act gets a second of its own, so that their order never depends on how fast a test runs.
    pub(super) fn tick(&mut self) -> Timestamp {
        self.clock = Timestamp::now().as_second().max(self.clock + 1);
        Timestamp::from_second(self.clock).unwrap()
    }

    pub fn let_seconds_pass(&mut self, seconds: i64) {
        self.clock = self.tick().as_second() + seconds;
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn issue_token(&mut self, login: &str, permissions: BTreeMap<String, String>) -> String {
        let token = format!("ghs_1_{}.{}", self.next_id(), "made-up_".repeat(60));
        self.tokens.insert(token.clone(), Token { login: login.to_owned(), permissions });
        token
    }

    /// What the setup guide grants the server.
    pub fn issue_server_token(&mut self, login: &str) -> String {
        let granted = [("actions", "write"), ("issues", "write"), ("pull-requests", "read"), ("contents", "read")];
        self.issue_token(login, granted.map(|(name, level)| (name.to_owned(), level.to_owned())).into())
    }

    pub fn revoke_tokens(&mut self) {
        self.tokens.clear();
    }

    pub fn issue(&mut self, number: u64) -> &mut Issue {
        self.issues.get_mut(&number).unwrap()
    }

    pub fn run(&mut self, id: u64) -> &mut Run {
        self.runs.iter_mut().find(|run| run.id == id).unwrap()
    }

    pub fn pulls(&self) -> Vec<Issue> {
        self.issues.values().filter(|issue| issue.pull.is_some()).cloned().collect()
    }

    pub fn comments_on(&self, issue: u64) -> Vec<String> {
        self.comments.iter().filter(|comment| comment.issue == issue).map(|comment| comment.body.clone()).collect()
    }

    /// The base and head commits of a pull request.
    pub(super) fn commits_of(&self, pull: &Pull) -> (String, String) {
        let head = |branch| self.repository.head(branch).unwrap();
        pull.closed_at_commits.clone().unwrap_or_else(|| (head(&pull.base), head(&pull.head)))
    }

    /// Every call that tried to change something, as `METHOD path`.
    pub fn writes(&self) -> Vec<String> {
        self.traffic
            .iter()
            .filter(|exchange| exchange.is_write())
            .map(|exchange| format!("{} {}", exchange.method, exchange.path))
            .collect()
    }
}
