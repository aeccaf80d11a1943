//! GitHub's objects, cut down to the fields that Labelwright reads.
//!
//! Values that GitHub may add to are strings, and accounts are optional because deleted ones arrive as null.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub id: u64,
    pub login: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

impl Account {
    /// `Copilot` has no suffix, and some payloads have no type, so either sign is enough.
    pub fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot") || self.login.to_ascii_lowercase().ends_with("[bot]")
    }
}

/// What the permission endpoint said of an account. A failed lookup is an error, never one of these.
#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    Write,
    /// Less than write, with the name of the role.
    Less(String),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    pub id: u64,
    pub full_name: String,
    pub default_branch: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub state: Option<String>,
    pub user: Option<Account>,
    #[serde(default)]
    pub labels: Vec<Label>,
    pub updated_at: Timestamp,
    pub pull_request: Option<PullLink>,
}

/// Present on an issue that is a pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullLink {}

impl Issue {
    pub fn is_closed(&self) -> bool {
        self.state.as_deref() == Some("closed")
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct IssueEvent {
    pub event: String,
    pub actor: Option<Account>,
    pub created_at: Timestamp,
    pub label: Option<Label>,
}

/// The latest change to an issue's body.
#[derive(Clone, Debug)]
pub struct Edit {
    pub at: Timestamp,
    pub by: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    pub user: Option<Account>,
    pub html_url: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Run {
    pub id: u64,
    #[serde(default)]
    pub display_title: String,
    pub html_url: String,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    pub run_attempt: Option<u32>,
    pub created_at: Timestamp,
    pub actor: Option<Account>,
}

impl Run {
    pub fn attempt(&self) -> u32 {
        self.run_attempt.unwrap_or(1)
    }

    pub fn is_completed(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub node_id: String,
    pub html_url: String,
    pub state: String,
    pub title: String,
    pub body: Option<String>,
    #[serde(default)]
    pub draft: bool,
    pub merged_at: Option<Timestamp>,
    pub user: Option<Account>,
    pub head: PullEnd,
    pub base: PullEnd,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PullEnd {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    /// Null once a fork is deleted.
    pub repo: Option<RepositoryId>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct RepositoryId {
    pub id: u64,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// Ids, because a fork's branch may have the name of a local one.
    pub fn is_from_same_repository(&self) -> bool {
        self.head.repo.is_some() && self.head.repo == self.base.repo
    }

    pub fn was_opened_by_a_person(&self) -> bool {
        !self.user.as_ref().is_some_and(Account::is_bot)
    }
}
