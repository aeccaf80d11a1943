//! A patch's tests are tried on the base.

use labelwright_testkit::{
    assert_has,
    github::MAINTAINER,
    model::{Reply, Role},
    sample,
    world::World,
};
use serde_json::json;

use crate::local::{Project, Tried};

const PLAN_FILES: (&str, &str) = ("- `sum.sh`", "- `**`");
const RUN_ALL: &str =
    "[[check]]\nname = 'test'\nrun = 'for test in tests/*.sh; do ./\"$test\" || exit; done'\ntests = true\n";
const FIX: &str = "sed -i 's/ - / + /' sum.sh";
const GOOD_TEST: &str = "printf '#!/bin/sh\\n[ $(sh sum.sh 2 3) = 5 ]\\n' > 'tests/더 하기.sh'; chmod +x tests/*.sh";
const IDLE_TEST: &str = "printf '#!/bin/sh\\n[ $(sh sum.sh 2 0) = 2 ]\\n' > tests/idle.sh; chmod +x tests/*.sh";

/// Its base is green.
fn shell_project(policy: &str) -> Option<Project> {
    let project = Project::new(&[(sample::POLICY_PATH, policy), ("tests/zero.sh", "[ $(sh sum.sh 0 0) = 0 ]\n")])?;
    project.repository.git(&["update-index", "--chmod=+x", "tests/zero.sh"]);
    project.repository.git(&["commit", "--quiet", "--message", "Let the test run"]);
    project.model.always(Role::Planner, Reply::Text(sample::PLAN.replace(PLAN_FILES.0, PLAN_FILES.1)));
    Some(project)
}

fn try_as(project: &Project, task: &str) -> Tried {
    project.run(project.command().args(["--task", task, sample::BODY]))
}

fn requests(tried: &Tried) -> u64 {
    tried.outcome["usage"]["requests"].as_u64().unwrap()
}

#[test]
fn a_fix_without_proof_gets_one_repair_round_and_is_then_a_draft() {
    let Some(project) = shell_project(RUN_ALL) else { return };
    project.model.always(Role::Generator, Reply::shell_and_finish(FIX));
    let tried = try_as(&project, "bugfix");
    assert_eq!((&tried.outcome["result"], &tried.outcome["proof"]), (&json!("draft"), &json!("no_new_tests")));
    assert_eq!((requests(&tried), tried.succeeded), (4, false));
    assert_has!(project.model.requests()[2].text(), "adds or changes no test");

    let tried = try_as(&project, "feature");
    assert_eq!((&tried.outcome["result"], &tried.outcome["proof"]), (&json!("ready"), &json!("no_new_tests")));
    assert_eq!(requests(&tried), 3);
}

#[test]
fn the_repair_round_can_bring_proof_and_the_same_tests_run_on_the_base_once() {
    let Some(project) = shell_project(RUN_ALL) else { return };
    let edits = [format!("{FIX}; {IDLE_TEST}"), GOOD_TEST.to_owned()];
    project.model.queue(Role::Generator, edits.map(|script| Reply::shell_and_finish(&script)));
    let tried = try_as(&project, "bugfix");
    assert_eq!(tried.outcome["proof"], "proven");
    assert_has!(project.model.requests()[2].text(), "pass on the base too");
    assert_has!(project.model.requests()[3].text(), "Proven");

    project.model.always(Role::Generator, Reply::shell_and_finish(&format!("{FIX}; {GOOD_TEST}")));
    let tried = try_as(&project, "bugfix");
    assert_eq!((&tried.outcome["proof"], requests(&tried)), (&json!("proven"), 3));
    assert_eq!(tried.log.matches("running the patch's tests on the base").count(), 1);
}

#[test]
fn what_proves_nothing_is_named() {
    let helper = "echo 'echo 5' > five.sh; echo 'sh five.sh' > tests/five.sh; chmod +x tests/*.sh";
    let unmarked = RUN_ALL.replace("tests = true", "");
    let red_base = RUN_ALL.replace("run = '", "run = 'sh test.sh || exit; ");
    for (policy, script, reason) in [
        (RUN_ALL, format!("{FIX}; {IDLE_TEST}"), "pass on the base too"),
        (RUN_ALL, format!("{FIX}; {helper}"), "do not build or load"),
        (RUN_ALL, IDLE_TEST.to_owned(), "nothing but tests"),
        (RUN_ALL, GOOD_TEST.to_owned(), "do not pass with the whole patch"),
        (&unmarked, format!("{FIX}; {GOOD_TEST}"), "tests = true"),
        (&red_base, format!("{FIX}; {IDLE_TEST}"), "the base fails without"),
    ] {
        let Some(project) = shell_project(policy) else { return };
        project.model.always(Role::Generator, Reply::shell_and_finish(&script));
        let tried = try_as(&project, "bugfix");
        assert_eq!((&tried.outcome["result"], &tried.outcome["proof"]), (&json!("draft"), &json!("not_proven")));
        assert_has!(tried.outcome["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn tests_inside_a_rust_file_are_tried_on_its_old_source() {
    let policy = "[[check]]\nname = 'test'\nrun = 'rustc --test lib.rs -o /tmp/tests && /tmp/tests'\ntests = true\n";
    let Some(project) =
        Project::new(&[(sample::POLICY_PATH, policy), ("lib.rs", "fn sum(a: i8, b: i8) -> i8 { a - b }\n")])
    else {
        return;
    };
    project.model.always(Role::Planner, Reply::Text(sample::PLAN.replace(PLAN_FILES.0, PLAN_FILES.1)));
    for (function, proof, reason) in [("sum", "proven", "`tests::adds`"), ("add", "not_proven", "do not build")] {
        let content = format!(
            "fn {function}(a: i8, b: i8) -> i8 {{ a + b }}\n#[cfg(test)]\nmod tests {{\n    #[test]\n    \
             fn adds() {{ assert_eq!(super::{function}(2, 3), 5) }}\n}}\n"
        );
        let write = ("write_file", json!({"path": "lib.rs", "content": content}));
        project.model.always(Role::Generator, Reply::Calls(vec![write, ("finish", json!({"summary": "It adds."}))]));
        let tried = try_as(&project, "bugfix");
        assert_eq!(tried.outcome["proof"], proof);
        assert_has!(tried.outcome["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn a_revision_of_a_fix_still_needs_proof_and_ai_fix_only_reports_it() {
    let policy = format!("revisions = 1\n{}", sample::POLICY);
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, &policy)]) else { return };
    let issue = world.open_issue();
    world.github.state().label(issue, "ai:fix", MAINTAINER);
    world.model.queue(Role::Evaluator, [Reply::Text(sample::review("NEEDS_CHANGES", "Say why."))]);
    let mut first = world.request(issue);
    first.work();
    world.model.always(Role::Generator, Reply::shell_and_finish("echo '# It adds.' >> sum.sh"));
    let outcome = world.finish(world.run_started_by(|| world.deliver(&first.publish()))).outcome();
    assert_eq!((&outcome["result"], &outcome["verdict"]), (&json!("draft"), &json!("PASS")));
    assert_has!(world.pull().body.unwrap(), "| Proof | `no_new_tests` |", "Not proven");

    let outcome = world.finish(world.command(2, "/ai-fix Say more.")).outcome();
    assert_eq!((&outcome["result"], &outcome["proof"]), (&json!("ready"), &json!("no_new_tests")));
    assert_eq!(outcome["usage"]["requests"], 3);
}
