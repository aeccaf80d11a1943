//! The planner's answer: a plan, or the reason why there is none.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sections;

const GOAL: &str = "Goal";
const FILES: &str = "Affected files";
const STEPS: &str = "Steps";
const SECTIONS: [&str; 6] = [GOAL, FILES, STEPS, "Test plan", "Risks / unknowns", "Out of scope"];
const NO_CHANGE: &str = "No change";
const NEEDS_INFORMATION: &str = "Needs information";

#[derive(Debug, PartialEq)]
pub enum Answer {
    Plan(Plan),
    NoChange(String),
    NeedsInformation(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan(String);

/// On failure, what is wrong, in words that let the model mend it.
pub fn parse(answer: &str) -> Result<Answer, String> {
    let found = sections::split(answer, &SECTIONS);
    let text_of = |name| sections::text_of(&found, name);
    if text_of(STEPS).is_none() {
        let other = sections::split(answer, &[NEEDS_INFORMATION, NO_CHANGE]);
        let said = |name| sections::text_of(&other, name).filter(|text| !text.is_empty());
        if let Some(answer) =
            said(NEEDS_INFORMATION).map(Answer::NeedsInformation).or(said(NO_CHANGE).map(Answer::NoChange))
        {
            return Ok(answer);
        }
    }
    if found.is_empty() {
        return Err(format!(
            "it must be a `# Plan` with its sections, `# {NO_CHANGE}` with the reason, or `# {NEEDS_INFORMATION}` with questions"
        ));
    }
    let problem = |name| match text_of(name) {
        None => Some(format!("`## {name}` is missing")),
        Some(text) if text.is_empty() && [GOAL, FILES, STEPS].contains(&name) => Some(format!("`## {name}` is empty")),
        Some(_) => None,
    };
    let problems: Vec<_> = SECTIONS.into_iter().filter_map(problem).collect();
    if !problems.is_empty() {
        return Err(problems.join(", "));
    }
    let sections = SECTIONS.map(|name| format!("\n## {name}\n\n{}\n", text_of(name).unwrap_or_default()));
    Ok(Answer::Plan(Plan(format!("# Plan\n{}", sections.concat()))))
}

impl Plan {
    /// A maintainer's plan is kept to the letter, whatever they did to its headings.
    pub fn approved(text: String) -> Option<Self> {
        (!text.trim_start_matches('\u{feff}').trim().is_empty()).then_some(Self(text))
    }

    pub fn goal(&self) -> String {
        self.section(GOAL)
    }

    fn section(&self, name: &str) -> String {
        sections::text_of(&sections::split(&self.0, &SECTIONS), name).unwrap_or_default()
    }

    /// What each line of `## Affected files` puts in backticks, or else the word that it starts with.
    pub fn files(&self) -> Vec<String> {
        let paths = |line: &str| -> Vec<String> {
            let mut words = line.split_whitespace().map(|word| word.trim_matches(['*', ':', ',']));
            let named: Vec<_> = match line.contains('`') {
                true => line.split('`').skip(1).step_by(2).collect(),
                false => words.find(|word| word.contains(char::is_alphabetic)).into_iter().collect(),
            };
            named
                .into_iter()
                .map(|path| without_line_number(path.trim_start_matches("./")).to_owned())
                .filter(|path| !path.is_empty())
                .collect()
        };
        self.section(FILES).lines().flat_map(paths).collect()
    }
}

fn without_line_number(path: &str) -> &str {
    path.split_once(':')
        .filter(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()))
        .map_or(path, |(path, _)| path)
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    const PLAN: &str = "# Plan\n\n## Goal\n\n합계를 고친다.\n\n## Affected files\n\n- `src/a b.rs`: the sum\n1. **tests/a.rs** (new)\n\n\
                        ## Steps\n\n```sh\n## Goal\n```\n\n### Detail\n\n## Test plan\n\nRun.\n\n## Risks / unknowns\n\nNone.\n\n\
                        ## Out of scope\n\nRest.\n";

    fn plan(text: &str) -> Plan {
        match parse(text) {
            Ok(Answer::Plan(plan)) => plan,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_plan_reads_the_same_however_it_is_dressed() {
        for dressed in [
            PLAN.to_owned(),
            format!("\u{feff}{}", PLAN.replace('\n', "\r\n")),
            format!("Here it is:\n\n{PLAN}"),
            format!("```markdown\n{PLAN}```"),
            format!("Sure.\n\n````md\n{PLAN}````\nAnything else?"),
            PLAN.replace("## Affected files", "### 2. **AFFECTED FILES:**")
                .replace("Risks / unknowns", "Risks and Unknowns"),
        ] {
            assert_eq!(plan(&dressed).to_string(), PLAN, "{dressed}");
        }
        assert_eq!(plan(PLAN).files(), ["src/a b.rs", "tests/a.rs"]);
        assert_eq!(plan(&PLAN.replace("`src/a b.rs`", "`./a:12` and `b`")).files()[..2], ["a", "b"]);
    }

    #[test]
    fn what_is_wrong_is_named() {
        let broken = PLAN.replace("합계를 고친다.", "").replace("## Test plan", "");
        assert_eq!(parse(&broken), Err("`## Goal` is empty, `## Test plan` is missing".into()));
    }

    #[test]
    fn no_change_and_questions_are_answers_if_they_say_why() {
        assert_eq!(parse("# No change\nIt works."), Ok(Answer::NoChange("It works.".into())));
        assert_eq!(parse("## needs information: Which OS?"), Ok(Answer::NeedsInformation("Which OS?".into())));
        assert_eq!(parse("# No changes needed\nFine."), Ok(Answer::NoChange("Fine.".into())));
        assert_eq!(parse("# Needs more information\nWhy?"), Ok(Answer::NeedsInformation("Why?".into())));
        assert!(parse("# No change").unwrap_err().contains("with the reason"));
        assert!(plan(&format!("{PLAN}\n## Needs information\nWhich OS?")).to_string().ends_with("Which OS?\n"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_written_plan_reads_back_the_same(steps in r"x([a가 #>:\-\n]|\n```\n){0,40}") {
            let text = PLAN.replace("### Detail", &steps);
            if let Ok(Answer::Plan(first)) = parse(&text) {
                prop_assert_eq!(plan(&first.to_string()), first);
            } else {
                prop_assert!(steps.contains("```"));
            }
        }
    }
}
