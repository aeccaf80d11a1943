//! Judges a patch from its files alone. The repair loop asks first, and `publish` asks again.
//!
//! A blocking violation refuses the patch. A flag makes its pull request a draft, for a person to look at.

mod contract;
mod damage;
mod manifests;
mod paths;
mod protected;
mod shape;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

pub use paths::Patterns;
pub use protected::Protected;
use serde::{Deserialize, Serialize};

use crate::{
    labels::TaskType,
    text::{code, redact::Redactor},
};

pub const MAX_FILES: usize = 100;
pub const MAX_PATCH_BYTES: u64 = 4 << 20;
/// A file is judged whole, and a larger one is not read.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    ProtectedPath,
    LinkOutOfTree,
    Submodule,
    Secret,
    TooLarge,
    DamagedText,

    OutsidePlan,
    OutsideArea,
    SourceChanged,
    TestDeleted,
    TestSkipped,
    TestEmptied,
    CheckChanged,
    Rewritten,
    LineEndings,
    NewBinary,
    NewExecutable,
    VersionBump,
    InstallScript,
    Dependencies,
}

impl Rule {
    pub fn blocks(self) -> bool {
        use Rule::*;
        matches!(self, ProtectedPath | LinkOutOfTree | Submodule | Secret | TooLarge | DamagedText)
    }

    /// Follows the file's name.
    fn complaint(self) -> &'static str {
        match self {
            Self::ProtectedPath => "is protected",
            Self::LinkOutOfTree => "is a link that leads out of the tree, or may",
            Self::Submodule => "changes a submodule",
            Self::Secret => "gets a secret, or something shaped like one",
            Self::TooLarge => "is above 32 MiB",
            Self::DamagedText => "gets damaged text: invalid UTF-8, U+FFFD, or garbled or escaped Hangul",
            Self::OutsidePlan => "is not among the plan's affected files",
            Self::OutsideArea => "is outside the request's areas",
            Self::SourceChanged => "is source, which this type of task should leave alone",
            Self::TestDeleted => "loses tests",
            Self::TestSkipped => "skips tests",
            Self::TestEmptied => "loses assertions",
            Self::CheckChanged => "is a script or configuration behind a check",
            Self::Rewritten => "is rewritten almost entirely",
            Self::LineEndings => "changes its line endings",
            Self::NewBinary => "is a new binary file",
            Self::NewExecutable => "becomes executable",
            Self::VersionBump => "changes the version",
            Self::InstallScript => "changes what runs on installation",
            Self::Dependencies => "changes dependencies",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub rule: Rule,
    /// Empty when the rule is about the whole patch.
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    File,
    Executable,
    Link,
    Submodule,
}

/// A file before or after the patch.
#[derive(Clone, Debug)]
pub struct Version {
    pub path: String,
    pub mode: Mode,
    /// A link's is its target. Missing for a submodule, and above [`MAX_FILE_BYTES`].
    pub content: Option<Vec<u8>>,
}

/// The two paths differ for a renamed file.
#[derive(Clone, Debug)]
pub struct Change {
    pub old: Option<Version>,
    pub new: Option<Version>,
}

impl Version {
    fn text(&self) -> Option<&str> {
        let is_file = matches!(self.mode, Mode::File | Mode::Executable);
        self.content
            .as_deref()
            .filter(|bytes| is_file && !bytes.contains(&0))
            .and_then(|bytes| str::from_utf8(bytes).ok())
    }
}

impl Change {
    fn versions(&self) -> impl Iterator<Item = &Version> {
        self.new.iter().chain(&self.old)
    }

    fn path(&self) -> &str {
        self.versions().next().map_or("", |version| &version.path)
    }

    /// Empty where the file is missing or is not text.
    fn texts(&self) -> (&str, &str) {
        let [old, new] =
            [&self.old, &self.new].map(|version| version.as_ref().and_then(Version::text).unwrap_or_default());
        (old, new)
    }
}

/// The lines of `text` that `other` does not have.
fn lines_not_in<'a>(text: &'a str, other: &'a str) -> impl Iterator<Item = &'a str> {
    let known: HashSet<_> = other.lines().collect();
    text.lines().filter(move |line| !line.trim().is_empty() && !known.contains(line))
}

/// What one request may do.
pub struct Guards<'a> {
    pub protected: Protected,
    pub redactor: &'a Redactor,
    pub task: TaskType,
    /// Missing if the plan names no files.
    pub planned: Option<Patterns>,
    /// Missing if the request has no area that the policy knows.
    pub areas: Option<Patterns>,
    /// The command lines of the checks.
    pub checks: Vec<&'a str>,
}

/// Asked first, so that no file of a huge patch is read.
pub fn size(files: usize, patch_bytes: u64) -> Option<Violation> {
    (files > MAX_FILES || patch_bytes > MAX_PATCH_BYTES)
        .then(|| Violation { rule: Rule::TooLarge, path: String::new() })
}

impl Guards<'_> {
    pub fn judge(&self, change: &Change) -> Vec<Violation> {
        let protected = change.versions().filter(|version| self.protected.covers(&version.path));
        let mut violations: Vec<_> =
            protected.map(|version| Violation { rule: Rule::ProtectedPath, path: version.path.clone() }).collect();
        violations.dedup();
        if !violations.is_empty() {
            return violations;
        }
        let rules = [
            shape::judge(change, &self.protected),
            damage::judge(change, self.redactor),
            contract::judge(change, self),
            manifests::judge(change, !self.checks.is_empty()),
        ];
        let broken = rules.into_iter().flatten().filter(|(_, is_broken)| *is_broken);
        broken.map(|(rule, _)| Violation { rule, path: change.path().to_owned() }).collect()
    }
}

pub fn describe(violations: &[Violation]) -> String {
    const SHOWN: usize = 12;
    let describe = |Violation { rule, path }: &Violation| match path.as_str() {
        "" => format!("the patch is above {MAX_FILES} files or {} MiB", MAX_PATCH_BYTES >> 20),
        path => format!("{} {}", code(path), rule.complaint()),
    };
    let more = (violations.len() > SHOWN).then(|| format!("and {} more", violations.len() - SHOWN));
    violations.iter().take(SHOWN).map(describe).chain(more).collect::<Vec<_>>().join("; ")
}
