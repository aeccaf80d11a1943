//! A request's name. It derives from the trigger, so that every delivery of that names the same request.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};

use crate::entities::{Place, Run};

/// What caused a request, and so what its key is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The key is the Unix second of the label.
    Label,
    /// For these three, the key is the id of the text that holds the command.
    Comment,
    Review,
    Inline,
    /// CI failed, or is held for approval. The key stands for the head commit.
    Ci,
    Held,
    /// A continuation. The key is the id of the run that it follows.
    After,
}

impl From<Place> for Kind {
    fn from(place: Place) -> Self {
        match place {
            Place::Conversation => Self::Comment,
            Place::Review => Self::Review,
            Place::Inline => Self::Inline,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RequestId {
    pub kind: Kind,
    pub repository: u64,
    /// The number of the issue or pull request.
    pub issue: u64,
    pub key: u64,
}

impl RequestId {
    /// A run object does not include its inputs, so the workflow ends its title with the id.
    pub fn of_run(run: &Run) -> Option<Self> {
        run.display_title.split_whitespace().next_back()?.parse().ok()
    }

    /// Every failing workflow of one commit gets the same key, and so one summary.
    pub fn commit_key(commit: &str) -> u64 {
        commit.get(..15).and_then(|start| u64::from_str_radix(start, 16).ok()).unwrap_or_default()
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.serialize(&mut *f)?;
        write!(f, "-{}-{}-{}", self.repository, self.issue, self.key)
    }
}

impl FromStr for RequestId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (kind, numbers) = text.split_once('-')?;
            let kind: Result<_, serde::de::value::Error> = Kind::deserialize(kind.into_deserializer());
            let mut numbers = numbers.split('-').map(|number| number.parse().ok());
            Some(Self {
                kind: kind.ok()?,
                repository: numbers.next()??,
                issue: numbers.next()??,
                key: numbers.next()??,
            })
        };
        read().filter(|id| id.to_string() == text).ok_or("not a request id")
    }
}

impl From<RequestId> for String {
    fn from(id: RequestId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RequestId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_id_has_one_spelling(repository: u64, issue: u64, key: u64, noise in "[0+]") {
            let id = RequestId { kind: Kind::Inline, repository, issue, key };
            prop_assert_eq!(id.to_string().parse(), Ok(id));
            let respelt = format!("inline-{repository}-{noise}{issue}-{key}");
            prop_assert!(respelt.parse::<RequestId>().is_err());
        }
    }
}
