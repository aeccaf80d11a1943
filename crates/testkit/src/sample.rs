//! A shell project with a bug, small enough for its checks to take no time, and a model that mends it.

use serde_json::json;

use crate::model::{Model, Reply, Role};

pub const POLICY_PATH: &str = ".github/labelwright.toml";
pub const POLICY: &str = "[[check]]\nname = 'test'\nrun = 'sh test.sh'\ntests = true\n";
pub const BUGGY: &str = "echo $(($1 - $2))";
pub const FIXED: &str = "echo $(($1 + $2))";

pub const FILES: [(&str, &str); 3] = [
    ("sum.sh", "echo $(($1 - $2))\n"),
    ("test.sh", "[ \"$(sh sum.sh 2 3)\" = 5 ] || { echo 'expected 2 + 3 to be 5'; exit 1; }\n"),
    (POLICY_PATH, POLICY),
];

pub const TITLE: &str = "Sums are wrong";
pub const BODY: &str = "`sh sum.sh 2 3` prints -1.";

pub const PLAN: &str = "# Plan\n\n## Goal\n\nAdd instead of subtracting.\n\n## Affected files\n\n- `sum.sh`, and notes in `**/*.txt`\n\n## Steps\n\n\
                        1. Change the operator.\n\n## Test plan\n\n`test.sh` covers it.\n\n## Risks / unknowns\n\nNone.\n\n\
                        ## Out of scope\n\nFractions.\n";

pub fn review(verdict: &str, concerns: &str) -> String {
    format!(
        "## Verdict\n\n{verdict}\n\n## Plan vs implementation\n\nAs planned.\n\n## Concerns\n\n{concerns}\n\n\
         ## Verification observations\n\nThe test covers it.\n"
    )
}

/// Edits and finishes in one turn.
pub fn fix(summary: &str) -> Reply {
    let write = json!({"path": "sum.sh", "content": format!("{FIXED}\n")});
    Reply::Calls(vec![("write_file", write), ("finish", json!({"summary": summary}))])
}

pub fn model() -> Model {
    let model = Model::start();
    model.always(Role::Planner, Reply::text(PLAN));
    model.always(Role::Generator, fix("It adds now."));
    model.always(Role::Evaluator, Reply::Text(review("PASS", "None.")));
    model
}
