//! What the fake GitHub knows.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::Value;

use super::{ACTIONS_BOT, ADMIN, APP_BOT, Exchange, Fault, MAINTAINER, READER, STRANGER, TRIAGER};
use crate::{git::Repository, workflow::Inputs};

/// Login, type, role and `author_association`. An account's id is its place here, plus 100.
pub const ACCOUNTS: [(&str, &str, &str, &str); 10] = [
    (MAINTAINER, "User", "write", "CONTRIBUTOR"),
    (ADMIN, "User", "admin", "OWNER"),
    (TRIAGER, "User", "triage", "COLLABORATOR"),
    (READER, "User", "read", "MEMBER"),
    (STRANGER, "User", "read", "NONE"),
    (ACTIONS_BOT, "Bot", "none", "NONE"),
    (APP_BOT, "Bot", "none", "NONE"),
    ("renovate[bot]", "Bot", "none", "NONE"),
    ("coderabbitai[bot]", "Bot", "none", "NONE"),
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
    pub(super) pushes: Vec<Push>,
    pub protected_branches: Vec<String>,
    pub release_asset: Vec<u8>,
    pub faults: Vec<Fault>,
    pub traffic: Vec<Exchange>,
    pub deliveries: Vec<super::Delivery>,

    pub app_public_key: Option<String>,
    pub actions_may_open_pulls: bool,
    pub is_itself_a_fork: bool,
    /// The file of the workflow that the next CI run is from.
    pub ci_workflow: &'static str,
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
    pub closed_at: Option<Timestamp>,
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
    pub fork_is_deleted: bool,
    pub merged: bool,
    /// The base and head commits when it was closed, since the branches move on.
    pub closed_at_commits: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub issue: u64,
    pub place: Place,
    pub author: Option<String>,
    pub body: String,
    pub created_at: Timestamp,
    pub edited_at: Option<Timestamp>,
    /// Set on the first comment of a thread.
    pub resolved: bool,
    pub has_eyes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Conversation,
    Review { event: String },
    Inline { path: String, lines: (u64, u64), reply_to: Option<u64> },
}

/// A run of the project's own CI for a pull request. It has one job, with the run's id.
#[derive(Clone, Debug)]
pub struct Ci {
    pub pull: u64,
    pub workflow: &'static str,
    /// Missing once it has expired.
    pub log: Option<Arc<[u8]>>,
}

pub struct Push {
    pub branch: String,
    pub before: String,
    pub after: String,
    pub at: Timestamp,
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
    pub asked_to_cancel: bool,
    pub ci: Option<Ci>,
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
            pushes: Vec::new(),
            protected_branches: Vec::new(),
            release_asset: Vec::new(),
            faults: Vec::new(),
            traffic: Vec::new(),
            deliveries: Vec::new(),
            app_public_key: None,
            actions_may_open_pulls: true,
            is_itself_a_fork: false,
            ci_workflow: "ci.yml",
            names_dispatched_runs: true,
            run_list_lag: Duration::ZERO,
            max_page_size: 100,
        }
    }

    /// Each act gets a second of its own, so that their order never depends on how fast a test runs.
    pub(super) fn tick(&mut self) -> Timestamp {
        self.notice_pushes();
        self.next_second()
    }

    fn next_second(&mut self) -> Timestamp {
        self.clock = Timestamp::now().as_second().max(self.clock + 1);
        Timestamp::from_second(self.clock).unwrap()
    }

    /// Tests push straight to the repository, so a push is dated when the next thing happens.
    fn notice_pushes(&mut self) {
        for line in
            self.repository.git(&["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"]).lines()
        {
            let (after, branch) = line.split_once(' ').unwrap();
            let before = self
                .pushes
                .iter()
                .rfind(|push| push.branch == branch)
                .map_or("0".repeat(40), |push| push.after.clone());
            if before != after {
                let at = self.next_second();
                self.pushes.push(Push { branch: branch.to_owned(), before, after: after.to_owned(), at });
            }
        }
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
        let granted = [("actions", "write"), ("issues", "write"), ("pull-requests", "write"), ("contents", "read")];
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
