//! The gates between a trigger and a run. The server and the runner both pass through [`admit`].

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    entities::{Access, Account, Issue},
    labels, names,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Repository,
    Bot,
    Label,
    Sender,
    Author,
    /// Too many runs for one issue in a day.
    Loop,
    /// The run's inputs match something that happened on GitHub.
    Trigger,
    /// No earlier run has this request.
    Duplicate,
    /// The text has not changed since the trigger.
    Frozen,
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One gate's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub gate: Gate,
    pub passed: bool,
    pub reason: String,
    /// The next step, for a failure that a maintainer can do something about.
    pub remedy: Option<String>,
}

impl Finding {
    pub fn passed(gate: Gate, reason: impl Into<String>) -> Self {
        Self { gate, passed: true, reason: reason.into(), remedy: None }
    }

    pub fn failed(gate: Gate, reason: impl Into<String>) -> Self {
        Self { gate, passed: false, reason: reason.into(), remedy: None }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    /// The reason and the next step, as sentences.
    pub fn explain(&self) -> String {
        let remedy = self.remedy.as_deref().map(|remedy| format!(" {remedy}")).unwrap_or_default();
        format!("The `{}` gate stopped this request: {}.{remedy}", self.gate, self.reason)
    }
}

pub const RELABEL: &str = "remove `ai:ready` and add it again";

/// How many runs one issue may have in 24 hours. It ends a loop with automation that adds the label back.
pub const RUNS_PER_ISSUE: u32 = 10;

pub struct Candidate<'a> {
    pub issue: &'a Issue,
    pub sender: Option<&'a Account>,
    pub sender_access: Access,
    pub author_access: Access,
    /// False for a run started by hand, which needs no `ai:ready`.
    pub by_label: bool,
    /// The answers of gates that only the server, or only the runner, can run.
    pub other_findings: Vec<Finding>,
}

/// Only [`admit`] builds one, so holding it proves that every gate passed for this issue.
#[derive(Debug)]
pub struct Admitted {
    issue: Issue,
}

impl Admitted {
    pub fn issue(&self) -> &Issue {
        &self.issue
    }
}

#[derive(Debug)]
pub struct Refusal {
    pub finding: Finding,
    /// Maintainers are told why. Strangers and bots get no reply.
    pub tell_sender: bool,
}

#[derive(Debug)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    pub decision: Result<Admitted, Refusal>,
}

impl Judgement {
    pub fn sender_is_maintainer(&self) -> bool {
        self.decision.as_ref().err().is_none_or(|refusal| refusal.tell_sender)
    }
}

pub fn admit(candidate: Candidate<'_>) -> Judgement {
    let Candidate { issue, sender, sender_access, author_access, by_label, other_findings } = candidate;
    let mut findings = vec![bot(sender, None), writer(Gate::Sender, sender, &sender_access)];
    let tell_sender = findings.iter().all(|finding| finding.passed);
    findings.extend([label(issue, by_label), author(issue.user.as_ref(), &author_access)]);
    findings.extend(other_findings);
    let decision = match findings.iter().find(|finding| !finding.passed) {
        Some(finding) => Err(Refusal { finding: finding.clone(), tell_sender }),
        None => Ok(Admitted { issue: issue.clone() }),
    };
    Judgement { findings, decision }
}

pub fn repository(name: &str, allowed: bool) -> Finding {
    match allowed {
        true => Finding::passed(Gate::Repository, format!("{name} is on the allow-list")),
        false => Finding::failed(Gate::Repository, format!("{name} is not a `[[repository]]` of this server")),
    }
}

/// Under a personal token our comments carry a maintainer's name, so the marker tells them apart.
pub fn bot(sender: Option<&Account>, comment: Option<&str>) -> Finding {
    match sender {
        Some(sender) if sender.is_bot() => Finding::failed(Gate::Bot, format!("`{}` is a bot", sender.login)),
        _ if comment.is_some_and(|body| body.starts_with(names::MARKER_PREFIX)) => {
            Finding::failed(Gate::Bot, "the comment is Labelwright's own")
        }
        _ => Finding::passed(Gate::Bot, "the sender is not a bot"),
    }
}

pub fn run_loop(runs_in_a_day: u32) -> Finding {
    let reason = format!("this issue had {runs_in_a_day} runs in 24 hours, and the cap is {RUNS_PER_ISSUE}");
    match runs_in_a_day < RUNS_PER_ISSUE {
        true => Finding::passed(Gate::Loop, reason),
        false => Finding::failed(Gate::Loop, reason).remedy(format!("Tomorrow, {RELABEL}.")),
    }
}

fn label(issue: &Issue, by_label: bool) -> Finding {
    let failed = |reason: &str| Finding::failed(Gate::Label, reason);
    if issue.pull_request.is_some() {
        failed("this is a pull request, not an issue").remedy("Label an issue instead.")
    } else if issue.is_closed() {
        failed("the issue is closed").remedy(format!("Reopen it, then {RELABEL}."))
    } else if let Some(veto) = labels::veto(&issue.labels) {
        failed(&format!("the issue is labelled `{veto}`")).remedy(format!("Remove `{veto}`, then {RELABEL}."))
    } else if by_label && !labels::has(&issue.labels, labels::READY) {
        withdrawn()
    } else {
        Finding::passed(Gate::Label, "the issue is open and has no veto label")
    }
}

pub(crate) fn withdrawn() -> Finding {
    Finding::failed(Gate::Label, "the issue does not carry `ai:ready` any more").remedy("Add it to start again.")
}

fn author(account: Option<&Account>, access: &Access) -> Finding {
    let finding = writer(Gate::Author, account, access);
    match finding.passed {
        true => finding,
        false => finding.remedy(
            "Only text by people with write access goes to a model. Open an issue in your own words and label that.",
        ),
    }
}

fn writer(gate: Gate, account: Option<&Account>, access: &Access) -> Finding {
    let Some(account) = account else {
        return Finding::failed(gate, format!("the {gate}'s account no longer exists"));
    };
    let who = format!("the {gate} `{}`", account.login);
    match access {
        _ if account.is_bot() => Finding::failed(gate, format!("{who} is a bot")),
        Access::Write => Finding::passed(gate, format!("{who} has write access")),
        Access::Less(role) => Finding::failed(gate, format!("{who} has the role `{role}`, which cannot write")),
        Access::Unknown => Finding::failed(gate, format!("GitHub shows this token no permission for {who}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::{issue, labels, person};

    fn judge(issue: &Issue, sender: &Account, sender_access: Access, author_access: Access) -> Option<(Gate, bool)> {
        let sender = Some(sender);
        let candidate =
            Candidate { issue, sender, sender_access, author_access, by_label: true, other_findings: vec![] };
        admit(candidate).decision.err().map(|refusal| (refusal.finding.gate, refusal.tell_sender))
    }

    #[test]
    fn only_a_maintainer_hears_of_a_refusal() {
        let read = || Access::Less("read".into());
        let vetoed = Issue { labels: labels(&["ai:ready", "AI:Blocked"]), ..issue() };
        assert_eq!(judge(&issue(), &person(1), Access::Write, Access::Write), None);
        assert_eq!(judge(&vetoed, &person(1), Access::Write, Access::Write), Some((Gate::Label, true)));
        assert_eq!(judge(&vetoed, &person(1), read(), Access::Write), Some((Gate::Sender, false)));
        assert_eq!(judge(&issue(), &person(1), Access::Write, read()), Some((Gate::Author, true)));
        assert_eq!(judge(&issue(), &person(1), Access::Unknown, Access::Write), Some((Gate::Sender, false)));
    }

    #[test]
    fn a_bot_is_refused_by_type_or_by_suffix_whatever_its_access() {
        let typed = Account { id: 1, login: "Copilot".into(), kind: Some("Bot".into()) };
        let suffixed = Account { id: 1, login: "renovate[bot]".into(), kind: None };
        for bot in [typed, suffixed] {
            assert_eq!(judge(&issue(), &bot, Access::Write, Access::Write), Some((Gate::Bot, false)));
            let by_bot = Issue { user: Some(bot), ..issue() };
            assert_eq!(judge(&by_bot, &person(1), Access::Write, Access::Write), Some((Gate::Author, true)));
        }
    }
}
