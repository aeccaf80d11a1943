//! What a delivery asks of the server, as it is stored with the request.

use serde::{Deserialize, Serialize};

use crate::{
    command::{Command, Reading, Verb},
    entities::{Account, Issue, IssueEvent, Location, Place, Repository},
    labels,
    request_id::{Kind, RequestId},
};

/// How far a delivery's time may be from that of the act behind it, in seconds.
pub const SLACK: i64 = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub repository: Repository,
    /// The issue or pull request, as it stood then.
    pub issue: Issue,
    pub sender: Option<Account>,
    pub cause: Cause,
    /// In Unix seconds, by GitHub's clock.
    pub at: i64,
    /// For a continuation, the run that it follows.
    pub after: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Label,
    Comment(Said),
    Ci { commit: String, held: bool },
}

/// A comment that holds a command, or tries to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub place: Place,
    pub id: u64,
    pub node_id: String,
    pub reading: Reading,
    pub location: Option<Location>,
}

impl Trigger {
    pub fn request_id(&self) -> RequestId {
        let (kind, key) = match (self.after, &self.cause) {
            (Some(run), _) => (Kind::After, run),
            (_, Cause::Label) => (Kind::Label, self.at.unsigned_abs()),
            (_, Cause::Comment(said)) => (said.place.into(), said.id),
            (_, Cause::Ci { commit, held }) => {
                (if *held { Kind::Held } else { Kind::Ci }, RequestId::commit_key(commit))
            }
        };
        RequestId { kind, repository: self.repository.id, issue: self.issue.number, key }
    }

    pub fn command(&self) -> Option<&Command> {
        match &self.cause {
            Cause::Comment(Said { reading: Reading::Command(command), .. }) => Some(command),
            _ => None,
        }
    }

    pub fn verb(&self) -> Option<Verb> {
        self.command().map(|command| command.verb)
    }

    pub fn starts_a_run(&self) -> bool {
        matches!(self.cause, Cause::Label | Cause::Ci { held: false, .. })
            || self.verb().is_some_and(Verb::starts_a_run)
    }

    /// Whether `other` is the same label within moments, as it is when a client adds the label twice.
    pub fn may_be_repeated_by(&self, other: &Self) -> bool {
        let stance = |issue: &Issue| (issue.is_closed(), labels::veto(&issue.labels));
        [self, other].iter().all(|trigger| trigger.request_id().kind == Kind::Label)
            && (self.at - other.at).abs() <= SLACK
            && (&self.sender, &self.issue.title, &self.issue.body)
                == (&other.sender, &other.issue.title, &other.issue.body)
            && stance(&self.issue) == stance(&other.issue)
    }

    /// Whether nobody removed the label between the two.
    pub fn is_same_labelling(&self, other: &Self, events: &[IssueEvent]) -> bool {
        let between = self.at.min(other.at)..=self.at.max(other.at);
        !events.iter().any(|event| event.is_of_ready("unlabeled") && between.contains(&event.created_at.as_second()))
    }

    /// The same words at the same place, given again, need only the later run.
    pub fn is_superseded_by(&self, later: &Self) -> bool {
        let words = |trigger: &Self| match &trigger.cause {
            Cause::Comment(said) if trigger.after.is_none() => Some((said.reading.clone(), said.location.clone())),
            _ => None,
        };
        self.starts_a_run()
            && self.issue.number == later.issue.number
            && words(self).is_some()
            && words(self) == words(later)
    }
}

/// Something that ends the requests made before it.
#[derive(Debug, PartialEq)]
pub struct Withdrawal {
    pub repository: u64,
    pub issue: u64,
    /// For a pull request from this repository, its branch.
    pub branch: Option<String>,
    pub at: i64,
    pub act: Act,
}

#[derive(Debug, PartialEq)]
pub enum Act {
    Unlabelled,
    Vetoed(&'static str),
    Closed,
}

impl Withdrawal {
    /// `trigger` is of a request on this issue or pull request, or on its branch.
    pub fn ends(&self, trigger: &Trigger) -> bool {
        // Commands on an issue's pull request outlive the issue's label, and the issue itself.
        let is_concerned =
            trigger.issue.number == self.issue || self.branch.is_some() || matches!(self.act, Act::Vetoed(_));
        // Deliveries come in any order, so a label added again must outlive a late word of its removal.
        is_concerned && trigger.at < self.at && trigger.starts_a_run()
    }

    pub fn reason(&self) -> String {
        match self.act {
            Act::Unlabelled => "`ai:ready` was removed.".to_owned(),
            Act::Vetoed(label) => format!("`{label}` was added."),
            Act::Closed => format!("#{} was closed.", self.issue),
        }
    }
}
