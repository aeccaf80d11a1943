//! GitHub's objects, cut down to the fields that Labelwright reads.
//!
//! Values that GitHub may add to are strings, and accounts are optional because deleted ones arrive as null.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{labels, names, text::outgoing};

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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

    pub fn is_pull(&self) -> bool {
        self.pull_request.is_some()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct IssueEvent {
    pub event: String,
    pub actor: Option<Account>,
    pub created_at: Timestamp,
    pub label: Option<Label>,
}

impl IssueEvent {
    pub(crate) fn is_of_ready(&self, kind: &str) -> bool {
        self.event == kind && self.label.as_ref().is_some_and(|label| label.is(labels::READY))
    }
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

/// GitHub keeps three kinds of comment, each with its own ids.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Conversation,
    Review,
    Inline,
}

/// An inline thread. A conversation comment or a review summary is a thread of one.
#[derive(Clone, Debug)]
pub struct Thread {
    pub place: Place,
    pub location: Option<Location>,
    pub resolved: bool,
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Debug)]
pub struct Remark {
    pub id: u64,
    pub author: Option<Account>,
    pub body: String,
    pub url: String,
    /// When it was published. A comment in a pending review is written earlier.
    pub at: Timestamp,
    pub edited_at: Option<Timestamp>,
    pub hidden: bool,
}

impl Remark {
    pub fn changed_at(&self) -> Timestamp {
        self.at.max(self.edited_at.unwrap_or(self.at))
    }
}

/// Where an inline comment is. `line` is null once the code has changed, and all lines are for a whole file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub path: String,
    #[serde(alias = "startLine")]
    pub start_line: Option<u64>,
    pub line: Option<u64>,
    #[serde(alias = "originalLine")]
    pub original_line: Option<u64>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::code(&self.path))?;
        match (self.start_line, self.line, self.original_line) {
            (Some(start), Some(end), _) if start != end => write!(f, ", lines {start} to {end}"),
            (_, Some(line), _) => write!(f, ", line {line}"),
            (_, None, Some(line)) => write!(f, ", line {line} of an earlier commit"),
            (_, None, None) => Ok(()),
        }
    }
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
    #[serde(default)]
    pub event: String,
    #[serde(default)]
    pub path: String,
    pub head_branch: Option<String>,
    #[serde(default)]
    pub head_sha: String,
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
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub merged_at: Option<Timestamp>,
    pub user: Option<Account>,
    #[serde(default)]
    pub labels: Vec<Label>,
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

    /// The issue whose work branch this is from.
    pub fn issue(&self) -> Option<u64> {
        names::issue_of_branch(&self.head.branch).filter(|_| self.is_from_same_repository())
    }

    /// That issue, unless somebody took the closing keyword out of the text that Labelwright wrote.
    pub fn issue_to_close(&self) -> Option<u64> {
        let body = self.body.as_deref().unwrap_or_default();
        self.issue().filter(|issue| !body.contains(&names::marker("start")) || outgoing::closes(body, *issue))
    }

    pub fn as_issue(&self) -> Issue {
        let Self { number, title, body, state, user, labels, updated_at, .. } = self.clone();
        Issue { number, title, body, state: Some(state), user, labels, updated_at, pull_request: Some(PullLink {}) }
    }

    /// Whether Labelwright opened it. Any other is treated as a person's.
    pub fn is_ours(&self) -> bool {
        self.issue().is_some() && self.user.as_ref().is_some_and(Account::is_bot)
    }
}
