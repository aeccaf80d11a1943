//! The gates between a trigger and a run. The server and the runner both pass through [`admit`].

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    entities::{Access, Account, Issue, PullRequest},
    labels, names,
    policy::{CiSummary, Policy},
    text::code,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Repository,
    Bot,
    Label,
    Sender,
    Author,
    /// The pull request is from this repository.
    Fork,
    /// Its branch is one that may be pushed to.
    Branch,
    /// The policy wants a summary of this CI failure.
    Ci,
    /// No maintainer has cancelled the request.
    Cancelled,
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

    pub fn into_result(self) -> Result<(), Self> {
        if self.passed { Ok(()) } else { Err(self) }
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
    /// The issue or pull request on which the request was made.
    pub issue: &'a Issue,
    /// Missing for a CI failure, which nobody sends.
    pub sender: Option<(Option<&'a Account>, Access)>,
    pub subject: Subject<'a>,
    /// The answers of gates that only the server, or only the runner, can run.
    pub other_findings: Vec<Finding>,
}

/// What a request would act on, which decides its gates.
pub enum Subject<'a> {
    /// It only asks for a reply, or stops work, so no veto applies.
    Reply,
    /// The issue's own text. A run started by hand needs no label.
    Issue {
        author_access: Access,
        by_label: bool,
    },
    /// An issue, on a command that brings or has already settled its text.
    IssueByCommand,
    Pull {
        facts: &'a PullFacts,
        pushes: bool,
    },
}

pub struct PullFacts {
    pub pull: PullRequest,
    pub default_branch: String,
    /// Missing if it is not valid, which the runner then explains.
    pub policy: Option<Policy>,
    pub head_is_protected: bool,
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
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// Maintainers are told what happens. Strangers and bots get no reply.
    pub tell_sender: bool,
    /// A refusal is the first gate that said no.
    pub decision: Result<Admitted, Finding>,
}

pub fn admit(candidate: Candidate<'_>) -> Judgement {
    let Candidate { issue, sender, subject, other_findings } = candidate;
    let mut findings: Vec<_> = sender
        .iter()
        .flat_map(|(sender, access)| [bot(*sender, None), writer(Gate::Sender, *sender, access)])
        .collect();
    let tell_sender = sender.is_some() && findings.iter().all(|finding| finding.passed);
    match subject {
        Subject::Reply => {}
        Subject::Issue { .. } if issue.is_pull() => {
            findings.push(
                Finding::failed(Gate::Label, "this is a pull request, not an issue").remedy("Use a command there."),
            );
        }
        Subject::Issue { author_access, by_label } => {
            findings.extend([label(issue, by_label), author(issue.user.as_ref(), &author_access)])
        }
        Subject::IssueByCommand => findings.push(label(issue, false)),
        Subject::Pull { facts, pushes } => {
            // The fetched one is fresher than a delivery's, and a CI delivery has none.
            findings.extend([label(&facts.pull.as_issue(), false), fork(&facts.pull)]);
            findings.extend(pushes.then(|| branch(facts)));
        }
    }
    findings.extend(other_findings);
    let decision = match findings.iter().find(|finding| !finding.passed) {
        Some(finding) => Err(finding.clone()),
        None => Ok(Admitted { issue: issue.clone() }),
    };
    Judgement { findings, tell_sender, decision }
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
        false => Finding::failed(Gate::Loop, reason).remedy("Ask again tomorrow."),
    }
}

pub fn ci(facts: &PullFacts, is_failed_commit: bool) -> Finding {
    let failed = |reason| Finding::failed(Gate::Ci, reason);
    match facts.policy.as_ref().map(|policy| policy.ci_summary) {
        None => failed("the policy is not valid"),
        Some(CiSummary::Off) => failed("`ci_summary` is off"),
        Some(CiSummary::Own) if !facts.pull.is_ours() => {
            failed("`ci_summary` covers only Labelwright's own pull requests")
        }
        _ if !is_failed_commit => failed("the pull request has a newer commit"),
        _ => Finding::passed(Gate::Ci, "the policy asks for a summary"),
    }
}

/// A veto on an issue also holds for the pull request from its work branch, and the other way round.
pub fn linked_veto(linked: &Issue) -> Option<Finding> {
    let veto = labels::veto(&linked.labels)?;
    Some(
        Finding::failed(Gate::Label, format!("#{} is labelled `{veto}`", linked.number))
            .remedy("Remove that label, then ask again."),
    )
}

fn fork(pull: &PullRequest) -> Finding {
    match pull.is_from_same_repository() {
        true => Finding::passed(Gate::Fork, "the pull request is from this repository"),
        false => Finding::failed(Gate::Fork, "the pull request is from a fork")
            .remedy("Once you have read its code, push it to a branch here and open a pull request from that."),
    }
}

fn branch(PullFacts { pull, default_branch, policy, head_is_protected }: &PullFacts) -> Finding {
    let head = &pull.head.branch;
    let objection = match policy.as_ref().and_then(|policy| policy.base.as_ref()) {
        _ if head == default_branch => "the default branch",
        Some(base) if head == base => "the policy's base branch",
        _ if *head_is_protected => "protected",
        _ => return Finding::passed(Gate::Branch, format!("{} may be pushed to", code(head))),
    };
    Finding::failed(Gate::Branch, format!("{} is {objection}, and is never pushed to", code(head)))
        .remedy("Open an issue for the change and label it `ai:ready`.")
}

fn label(issue: &Issue, by_label: bool) -> Finding {
    let failed = |reason: String| Finding::failed(Gate::Label, reason);
    let it = if issue.is_pull() { "the pull request" } else { "the issue" };
    let again = if by_label { RELABEL } else { "ask again" };
    if issue.is_closed() {
        failed(format!("{it} is closed")).remedy(format!("Reopen it or open another, then {again}."))
    } else if let Some(veto) = labels::veto(&issue.labels) {
        failed(format!("{it} is labelled `{veto}`")).remedy(format!("Remove `{veto}`, then {again}."))
    } else if by_label && !labels::has(&issue.labels, labels::READY) {
        withdrawn()
    } else {
        Finding::passed(Gate::Label, format!("{it} is open and has no veto label"))
    }
}

pub(crate) fn withdrawn() -> Finding {
    Finding::failed(Gate::Label, "the issue does not carry `ai:ready` any more").remedy("Add it to start again.")
}

pub fn author(account: Option<&Account>, access: &Access) -> Finding {
    let finding = writer(Gate::Author, account, access);
    match finding.passed {
        true => finding,
        false => finding.remedy(
            "To take the issue over, read it and comment `/ai-adopt`. That freezes its text and gives you a plan to approve.",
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
        let subject = Subject::Issue { author_access, by_label: true };
        let judgement =
            admit(Candidate { issue, sender: Some((Some(sender), sender_access)), subject, other_findings: vec![] });
        judgement.decision.err().map(|finding| (finding.gate, judgement.tell_sender))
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
