//! Slash commands: the whole first word of a comment, in any letter case.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    labels::TaskType,
    text::{invisible, normalised, visible},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Fix,
    Test,
    Docs,
    Plan,
    Review,
    ApplyReview,
    Adopt,
    Approve,
    Reject,
    Cancel,
    Retry,
    Help,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("/ai-")?;
        self.serialize(f)
    }
}

impl Verb {
    pub const ALL: [Self; 12] = [
        Self::Fix,
        Self::Test,
        Self::Docs,
        Self::Plan,
        Self::Review,
        Self::ApplyReview,
        Self::Adopt,
        Self::Approve,
        Self::Reject,
        Self::Cancel,
        Self::Retry,
        Self::Help,
    ];

    /// The task that the verb itself sets. The others take theirs from an issue or an earlier run, or start none.
    pub fn task(self) -> Option<TaskType> {
        match self {
            Self::Fix => Some(TaskType::Bugfix),
            Self::Test => Some(TaskType::Test),
            Self::Docs => Some(TaskType::Docs),
            Self::Plan | Self::Adopt => Some(TaskType::Plan),
            Self::Review => Some(TaskType::Review),
            Self::ApplyReview => Some(TaskType::ApplyReview),
            Self::Approve | Self::Reject | Self::Cancel | Self::Retry | Self::Help => None,
        }
    }

    pub fn fits(self, on_pull: bool) -> bool {
        match self {
            Self::Adopt => !on_pull,
            _ => on_pull || self.task().is_none(),
        }
    }

    pub fn starts_a_run(self) -> bool {
        !matches!(self, Self::Reject | Self::Cancel | Self::Help)
    }

    pub fn stops_runs(self) -> bool {
        matches!(self, Self::Reject | Self::Cancel)
    }

    /// Whether, on a pull request, it may add a commit.
    pub fn pushes(self) -> bool {
        self.starts_a_run() && !matches!(self, Self::Plan | Self::Review)
    }

    pub fn purpose(self) -> &'static str {
        match self {
            Self::Fix => "Fixes what you describe, and what fails in CI, in a new commit",
            Self::Test => "Adds tests in a new commit",
            Self::Docs => "Updates documentation in a new commit",
            Self::Plan => "Posts a plan, and commits nothing",
            Self::Review => "Posts a review with inline comments, and commits nothing",
            Self::ApplyReview => "Applies the open feedback of maintainers and allowed review bots",
            Self::Adopt => "Takes over an outsider's issue: freezes its visible text, and plans",
            Self::Approve => "Builds the waiting `plan.md` exactly as it stands",
            Self::Reject => "Closes the pull request of a waiting plan",
            Self::Cancel => "Cancels the running and waiting requests here",
            Self::Retry => "Goes on from the plan or patch that the last run saved",
            Self::Help => "Shows this list",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub verb: Verb,
    /// The visible rest of the comment.
    pub instruction: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Command(Command),
    /// Meant as a command, with the likeliest one.
    NearMiss(Verb),
    /// A command that belongs on a pull request and is on an issue, or the other way round.
    Misplaced(Verb),
}

/// Nothing for prose, which includes quotes, code and a command anywhere but at the start.
pub fn read(comment: &str, on_pull: bool) -> Option<Reading> {
    let start = invisible::strip(&normalised(&comment[..comment.floor_char_boundary(1_000)]));
    let line = start.lines().find(|line| !line.trim().is_empty())?;
    let typed = line.split_whitespace().next().filter(|word| word.rfind('/') == Some(0))?;
    let word = typed.to_ascii_lowercase();
    let Some(verb) = Verb::ALL.into_iter().find(|verb| verb.to_string() == word) else {
        return near_miss(&word, line).map(Reading::NearMiss);
    };
    let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
    Some(if indent.len() >= 4 || indent.contains('\t') {
        // GitHub shows this line as code.
        Reading::NearMiss(verb)
    } else if verb.fits(on_pull) {
        let seen = visible::text(comment);
        let instruction =
            seen.split_once(typed).map_or("", |(_, rest)| rest.trim_start_matches([' ', '\t']).trim_matches('\n'));
        Reading::Command(Command { verb, instruction: instruction.to_owned() })
    } else {
        Reading::Misplaced(verb)
    })
}

/// The command in a comment, if it holds one that fits its place.
pub fn parse(comment: &str, on_pull: bool) -> Option<Command> {
    match read(comment, on_pull)? {
        Reading::Command(command) => Some(command),
        Reading::NearMiss(_) | Reading::Misplaced(_) => None,
    }
}

/// Other bots have commands too, so only a word that looks like ours gets a hint.
fn near_miss(word: &str, line: &str) -> Option<Verb> {
    let meant = match word {
        "/ai" => line.split_whitespace().take(2).collect::<Vec<_>>().join("-").to_ascii_lowercase(),
        _ => word.to_owned(),
    };
    let distance = |verb: &Verb| match meant.starts_with(&verb.to_string()) {
        true => 0,
        false => strsim::osa_distance(&meant, &verb.to_string()),
    };
    let nearest = Verb::ALL.into_iter().min_by_key(distance)?;
    match distance(&nearest) {
        0..=2 => Some(nearest),
        _ => (word == "/ai" || word.starts_with("/ai-")).then_some(Verb::Help),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    #[test]
    fn b6_a_command_is_read_however_it_was_typed() {
        for comment in
            ["/ai-fix 널 검사\n\nthen test", "\u{feff}\r\n  /AI-Fix\t널 검사<!-- hidden -->\r\n\r\nthen test\r\n"]
        {
            assert_eq!(
                parse(comment, true),
                Some(Command { verb: Verb::Fix, instruction: "널 검사\n\nthen test".into() })
            );
        }
        assert_eq!(parse("/ai-fix\r\nnext line", true).unwrap().instruction, "next line");
    }

    #[test]
    fn b6_prose_quotes_and_code_are_not_commands() {
        let comments = [
            "",
            "please /ai-fix",
            "Thanks.\n/ai-fix",
            "> /ai-fix",
            "`/ai-fix`",
            "```\n/ai-fix\n```",
            "<!-- -->/ai-fix",
            "/lgtm",
            "/fix",
            "/api/docs is down",
        ];
        for comment in comments {
            assert_eq!(read(comment, true), None, "{comment}");
        }
    }

    #[test]
    fn b6_a_near_miss_is_a_hint_and_never_the_command() {
        for comment in
            ["/ai-fix-all", "/ai-fix.md", "/ai-fix:", "/ai_fix", "/aifix", "/ai-fxi", "/ai fix it", "    /ai-fix"]
        {
            assert_eq!(read(comment, true), Some(Reading::NearMiss(Verb::Fix)), "{comment}");
        }
        assert_eq!(read("/ai-deploy", true), Some(Reading::NearMiss(Verb::Help)));
        assert_eq!(read("/ai-fix", false), Some(Reading::Misplaced(Verb::Fix)));
        assert_eq!(read("/ai-adopt", true), Some(Reading::Misplaced(Verb::Adopt)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_the_whole_first_word_counts(
            verb in prop::sample::select(&Verb::ALL[..]),
            before in "[a가>`* \r\n]{0,3}",
            after in "[a가.\\- \r\n]{0,3}",
        ) {
            let whole = before.trim().is_empty() && after.chars().next().is_none_or(char::is_whitespace);
            let read = parse(&format!("{before}{verb}{after}"), verb != Verb::Adopt).map(|command| command.verb);
            prop_assert_eq!(read, whole.then_some(verb));
        }
    }
}
