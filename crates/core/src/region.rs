//! Labelwright's part of a pull request's body. People edit that body too, inside the markers as well as outside.

use sha2::{Digest, Sha256};

use crate::names::{MARKER_PREFIX, marker};

pub struct Region<'a> {
    /// The issue, and whether this is only its plan.
    pub issue: Option<(u64, bool)>,
    /// What was measured, which must always be current.
    pub evidence: &'a str,
    /// What the models say of the change.
    pub about: &'a str,
    pub keeps_old_about: bool,
}

impl Region<'_> {
    /// `body` with this region in place of the old one, or at its end if there is none or a marker was removed.
    pub fn put_into(&self, body: &str) -> String {
        let relation = |issue, is_plan| format!("{} #{issue}.", if is_plan { "Plan for" } else { "Closes" });
        let Some(old) = Old::find(body) else {
            let relation = self.issue.map(|(issue, is_plan)| relation(issue, is_plan));
            let parts =
                [Some(body.to_owned()).filter(|body| !body.trim().is_empty()), relation, Some(self.render(None))];
            return parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
        };
        let before = match self.issue {
            Some((issue, false)) => old.before.replacen(&relation(issue, true), &relation(issue, false), 1),
            _ => old.before.to_owned(),
        };
        let kept =
            (self.keeps_old_about || digest(old.about) != old.about_digest).then_some((old.about, old.about_digest));
        let rescued = match digest(old.evidence) == old.evidence_digest {
            true => String::new(),
            false => format!("\n\n### An earlier result, as somebody edited it\n\n{}\n", old.evidence.trim()),
        };
        format!("{before}{}{rescued}{}", self.render(kept), old.after)
    }

    /// The middle marker holds a digest of each half as we wrote it, so that an edit can be told.
    fn render(&self, kept_about: Option<(&str, &str)>) -> String {
        let about_digest = digest(self.about);
        let (about, about_digest) = kept_about.unwrap_or((self.about, &about_digest));
        let middle = marker(&format!("about {} {about_digest}", digest(self.evidence)));
        format!("{}\n{}\n\n{middle}\n\n{}\n\n{}", marker("start"), self.evidence, about.trim(), marker("end"))
    }
}

struct Old<'a> {
    before: &'a str,
    evidence: &'a str,
    evidence_digest: &'a str,
    about_digest: &'a str,
    about: &'a str,
    after: &'a str,
}

impl<'a> Old<'a> {
    fn find(body: &'a str) -> Option<Self> {
        let (before, rest) = body.rsplit_once(&marker("start"))?;
        let (inside, after) = rest.split_once(&marker("end"))?;
        let (evidence, rest) = inside.split_once(&format!("{MARKER_PREFIX}about "))?;
        let (digests, about) = rest.split_once(" -->")?;
        let (evidence_digest, about_digest) = digests.split_once(' ')?;
        Some(Self { before, evidence, evidence_digest, about_digest, about, after })
    }
}

/// Saving in a browser changes the line ends, which is no edit.
fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text.split_whitespace().collect::<Vec<_>>().join(" "))[..6])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    fn put(body: &str, evidence: &str, about: &str, is_plan: bool) -> String {
        Region { issue: Some((7, is_plan)), evidence, about, keeps_old_about: false }.put_into(body)
    }

    #[test]
    fn an_unedited_region_is_replaced_and_a_plan_becomes_its_implementation() {
        let planned = put("", "one\ntwo", "first", true);
        assert!(planned.starts_with("Plan for #7."));
        assert_eq!(put(&planned, "new", "second", false), put("", "new", "second", false));
        assert!(!put(&planned.replace('\n', "\r\n"), "new", "second", false).contains("two"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_note_survives_wherever_it_is_put_and_the_evidence_stays_current(place in 0..200_usize) {
            let mut body = put("", "old result", "old story", false);
            body.insert_str(place.min(body.len()), "메모");
            for round in ["second result", "third result"] {
                body = put(&body, round, "new story", false);
                prop_assert!(body.contains(round), "{}", body);
            }
            // Inside the digests it was never visible.
            prop_assert!(body.matches("메모").count() == 1 || body.contains("An earlier result"), "{}", body);
        }
    }
}
