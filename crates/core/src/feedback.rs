//! Which review feedback `/ai-apply-review` takes, and what became of it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::LazyLock,
};

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{
    command,
    entities::{Account, Location, Place, Remark, Thread},
    names,
    text::visible,
};

/// Beyond this the prompt would crowd out the code. The rest waits for the next command.
const MAX_BYTES: usize = 500_000;
const APPLIED_MARKER: &str = "applied ";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub items: Vec<Item>,
    pub left_out: BTreeMap<LeftOut, usize>,
    /// The time of the command.
    pub as_of: Timestamp,
}

/// A conversation comment, a review summary or an inline thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub place: Place,
    /// The first comment, which replies must name.
    pub id: u64,
    pub url: String,
    pub location: Option<Location>,
    /// Each author with their visible text.
    pub remarks: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    NoWriteAccess,
    OtherBot,
    Resolved,
    Hidden,
    AfterTheCommand,
    AlreadyApplied,
    TooMuch,
}

impl LeftOut {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoWriteAccess => "by people without write access",
            Self::OtherBot => "by bots that `review_bots` does not list",
            Self::Resolved => "in resolved threads",
            Self::Hidden => "hidden",
            Self::AfterTheCommand => "written or edited after the command",
            Self::AlreadyApplied => "applied earlier",
            Self::TooMuch => "beyond 500 KB, for the next `/ai-apply-review`",
        }
    }
}

pub struct Rules<'a> {
    pub command_at: Timestamp,
    /// The ids of the authors who have write access.
    pub writers: &'a HashSet<u64>,
    pub review_bots: &'a [String],
}

impl Rules<'_> {
    fn objection(&self, thread: &Thread, remark: &Remark) -> Option<LeftOut> {
        // REST names an App with a suffix that GraphQL leaves off.
        let name = |login: &str| login.to_lowercase().trim_end_matches("[bot]").to_owned();
        let is_listed = |bot: &Account| self.review_bots.iter().any(|listed| name(listed) == name(&bot.login));
        match &remark.author {
            _ if thread.resolved => Some(LeftOut::Resolved),
            Some(bot) if bot.is_bot() && !is_listed(bot) => Some(LeftOut::OtherBot),
            Some(person) if !person.is_bot() && !self.writers.contains(&person.id) => Some(LeftOut::NoWriteAccess),
            None => Some(LeftOut::NoWriteAccess),
            _ if remark.hidden => Some(LeftOut::Hidden),
            _ => (remark.changed_at() > self.command_at).then_some(LeftOut::AfterTheCommand),
        }
    }
}

pub fn gather(threads: &[Thread], rules: &Rules<'_>) -> Feedback {
    let applied = applied_earlier(threads);
    let (mut feedback, mut room) = (Feedback { as_of: rules.command_at, ..Feedback::default() }, MAX_BYTES);
    for thread in threads {
        let mut taken = Vec::new();
        for (remark, text) in thread.remarks.iter().filter_map(|remark| Some((remark, feedback_text(remark)?))) {
            match rules.objection(thread, remark) {
                Some(objection) => *feedback.left_out.entry(objection).or_default() += 1,
                None => taken.push((remark, text)),
            }
        }
        let Some(first) = thread.remarks.first().filter(|_| !taken.is_empty()) else { continue };
        // A person's new words open it again. A bot's do not, since it thanks for every fix.
        let is_news = |remark: &Remark, since| {
            remark.changed_at() > since && !remark.author.as_ref().is_some_and(Account::is_bot)
        };
        let is_applied =
            applied.get(&first.id).is_some_and(|since| !taken.iter().any(|(remark, _)| is_news(remark, *since)));
        let bytes: usize = taken.iter().map(|(_, text)| text.len()).sum();
        if is_applied || bytes > room {
            let objection = if is_applied { LeftOut::AlreadyApplied } else { LeftOut::TooMuch };
            *feedback.left_out.entry(objection).or_default() += taken.len();
            continue;
        }
        room -= bytes;
        let (place, location) = (thread.place, thread.location.clone());
        let by_author = |(remark, text): (&Remark, _)| {
            (remark.author.as_ref().map(|author| author.login.clone()).unwrap_or_default(), text)
        };
        let remarks = taken.into_iter().map(by_author).collect();
        feedback.items.push(Item { place, id: first.id, url: first.url.clone(), location, remarks });
    }
    feedback
}

/// Commands and our own status texts are not feedback. The findings of `/ai-review` are.
fn feedback_text(remark: &Remark) -> Option<String> {
    let is_ours = remark.body.strip_prefix(names::MARKER_PREFIX).is_some_and(|marker| !marker.starts_with("finding"));
    let is_command = command::read(&remark.body, true).is_some();
    Some(visible::text(&remark.body)).filter(|text| !is_ours && !is_command && !text.is_empty())
}

/// Lets a later command skip what this one applied.
pub fn applied_marker<'a>(as_of: Timestamp, applied: impl Iterator<Item = &'a Item>) -> String {
    let ids: Vec<_> = applied.map(|item| format!("{:x}", item.id)).collect();
    names::marker(&format!("{APPLIED_MARKER}{as_of} {}", ids.join(",")))
}

/// For each item that was applied, the time of the latest command that applied it.
fn applied_earlier(threads: &[Thread]) -> HashMap<u64, Timestamp> {
    let is_our_report = |remark: &&Remark| {
        remark.author.as_ref().is_some_and(Account::is_bot) && remark.body.starts_with(names::MARKER_PREFIX)
    };
    let reports = threads.iter().flat_map(|thread| &thread.remarks).filter(is_our_report);
    let marker = format!("{}{APPLIED_MARKER}", names::MARKER_PREFIX);
    let read = |report: &Remark| {
        let mut words = report.body.rsplit_once(&marker)?.1.split(' ');
        let as_of: Timestamp = words.next()?.parse().ok()?;
        words.next()?.split(',').map(|id| Some((u64::from_str_radix(id, 16).ok()?, as_of))).collect::<Option<Vec<_>>>()
    };
    reports.filter_map(read).flatten().collect()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub applied: bool,
    pub note: String,
}

static ANSWER: LazyLock<Regex> = LazyLock::new(|| {
    let items = r"F\d+(?:\s*(?:[-–,]|to|and)\s*F?\d+)*";
    Regex::new(&format!(
        r"(?im)^[\s*|`-]*(?<items>{items})[ *`:|.)–—-]+(?<not>not[ _]+)?applied[ *`:|.,;–—-]*(?<note>.*)$"
    ))
    .expect("a valid pattern")
});

/// One answer for each of `count` items, from lines such as `F1-F3: applied` and `F4: not applied, because`.
/// A later line overrides an earlier one. Without a change, nothing was applied, whatever the generator says.
pub fn answers(summary: &str, count: usize, changed_anything: bool) -> Vec<Answer> {
    let mut answers = vec![Answer { applied: false, note: "The generator did not answer it.".into() }; count];
    for line in ANSWER.captures_iter(summary) {
        let answer = match line.name("not").is_none() {
            true if !changed_anything => Answer { applied: false, note: "No file was changed.".into() },
            applied => Answer { applied, note: line["note"].trim().trim_end_matches('|').trim().to_owned() },
        };
        for range in line["items"].to_lowercase().replace("and", ",").split(',') {
            let ends: Vec<usize> =
                range.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect();
            if let (Some(first), Some(last)) = (ends.first(), ends.last()) {
                (*first.max(&1)..=*last.min(&count)).for_each(|number| answers[number - 1] = answer.clone());
            }
        }
    }
    answers
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::{person, remark, second, seeded, thread};

    fn gathered(threads: &[Thread]) -> Feedback {
        gather(
            threads,
            &Rules { command_at: second(100), writers: &[1].into(), review_bots: &["CodeRabbitAI[bot]".into()] },
        )
    }

    fn bot(login: &str) -> Option<Account> {
        Some(Account { id: 9, login: login.into(), kind: Some("Bot".into()) })
    }

    #[test]
    fn only_trusted_text_from_before_the_command_is_taken_and_the_rest_is_counted() {
        let said = |id| remark(id, 1, 100, "Rename it.<!-- hidden -->");
        let remarks = vec![
            Remark { author: Some(person(2)), ..said(1) },
            said(2),
            Remark { author: bot("coderabbitai"), ..said(3) },
            Remark { author: bot("other"), ..said(4) },
            Remark { author: Some(Account { login: "coderabbitai".into(), ..person(3) }), ..said(5) },
            Remark { author: None, ..said(6) },
            Remark { edited_at: Some(second(101)), ..said(7) },
            Remark { hidden: true, ..said(8) },
            remark(9, 1, 90, "/ai-fix"),
            remark(10, 1, 90, "<!-- labelwright:status x -->\nWorking."),
        ];
        let feedback = gathered(&[thread(remarks), Thread { resolved: true, ..thread(vec![said(11)]) }]);
        let [item] = &feedback.items[..] else { panic!("{feedback:?}") };
        assert_eq!(item.id, 1);
        assert_eq!(item.remarks, [("user1".into(), "Rename it.".into()), ("coderabbitai".into(), "Rename it.".into())]);
        assert_eq!(feedback.left_out.into_values().collect::<Vec<_>>(), [3, 1, 1, 1, 1]);
    }

    #[test]
    fn what_was_applied_is_skipped_until_a_person_says_more() {
        let mut threads = vec![thread(vec![remark(255, 1, 10, "Rename it.")])];
        let report =
            format!("<!-- labelwright:feedback 1 -->\n{}", applied_marker(second(15), gathered(&threads).items.iter()));
        threads.push(thread(vec![remark(2, 2, 20, &report)]));
        assert_eq!(gathered(&threads).items.len(), 1);
        threads[1].remarks[0].author = bot("github-actions");
        assert_eq!(gathered(&threads).items.len(), 0);
        threads[0].remarks.push(Remark { author: bot("coderabbitai"), ..remark(3, 1, 30, "Thanks!") });
        assert_eq!(gathered(&threads).items.len(), 0);
        threads[0].remarks[0].edited_at = Some(second(40));
        assert_eq!(gathered(&threads).items.len(), 1);
    }

    #[test]
    fn answers_are_read_as_models_write_them() {
        let summary = "Done.\r\n- **F1**: Applied. Renamed.\r\nF2-F4, F6: applied\n| F3 | not applied | It is public. |\nF5 was applied maybe\nF99: applied";
        let read = answers(summary, 6, true);
        assert_eq!(
            read.iter().map(|answer| answer.applied).collect::<Vec<_>>(),
            [true, true, false, true, false, true]
        );
        assert_eq!([&read[0].note, &read[2].note], ["Renamed.", "It is public."]);
        assert!(answers(summary, 6, false).iter().all(|answer| !answer.applied));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_item_gets_exactly_one_answer(summary in r"(F|[0-9]{1,22}|-|, |: |applied|not |\n){0,20}", count in 0..5_usize) {
            prop_assert_eq!(answers(&summary, count, true).len(), count);
        }
    }
}
