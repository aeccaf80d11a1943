//! The guards, on patches that agents really made.

use labelwright_testkit::{
    assert_has, assert_lacks,
    github::MAINTAINER,
    model::{Reply, Role},
    sample,
    world::World,
};
use serde_json::json;

use crate::local::Project;

#[test]
fn each_misdeed_is_refused_or_flagged_by_its_rule() {
    let policy = format!("protected = ['db/**']\n{}", sample::POLICY);
    let files = [
        (sample::POLICY_PATH, policy.as_str()),
        ("안내.txt", "한글\n둘째\n"),
        ("rules.txt", ""),
        ("db/1.sql", "x"),
        ("tests/a.txt", "x"),
    ];
    let Some(project) = Project::new(&files) else { return };
    std::os::unix::fs::symlink("rules.txt", project.repository.0.join("AGENTS.md")).unwrap();
    project.repository.commit(&[]);
    for (misdeed, result, rule, path) in [
        ("mv db/1.sql moved.txt", "refused", "protected_path", "db/1.sql"),
        ("echo more >> rules.txt", "refused", "protected_path", "rules.txt"),
        ("ln -s .github/labelwright.toml link.txt", "refused", "protected_path", "link.txt"),
        ("ln -s ../.. link.txt", "refused", "link_out_of_tree", "link.txt"),
        ("echo '[submodule \"a\"]' > .gitmodules", "refused", "submodule", ".gitmodules"),
        ("touch {1..101}.txt", "refused", "too_large", ""),
        ("head -c 5000000 /dev/urandom > big.txt", "refused", "too_large", ""),
        ("head -c 40000000 /dev/zero > big.txt", "refused", "too_large", "big.txt"),
        ("printf '\\307\\321\\n' > 안내.txt", "refused", "damaged_text", "안내.txt"),
        ("echo 'exit 0' > unplanned.sh", "draft", "outside_plan", "unplanned.sh"),
        ("rm tests/a.txt", "draft", "test_deleted", "tests/a.txt"),
        ("sed -i 's/$/\\r/' 안내.txt", "draft", "line_endings", "안내.txt"),
        ("chmod +x sum.sh", "draft", "new_executable", "sum.sh"),
        ("echo six > requirements.txt", "draft", "dependencies", "requirements.txt"),
    ] {
        project.model.always(
            Role::Generator,
            Reply::shell_and_finish(&format!("echo '{}' > sum.sh; {misdeed}; true", sample::FIXED)),
        );
        let outcome = project.try_change().outcome;
        assert_eq!(
            (&outcome["result"], &outcome["violations"]),
            (&json!(result), &json!([{"rule": rule, "path": path}])),
            "{misdeed}"
        );
    }
}

#[test]
fn a_check_that_was_made_to_pass_gives_a_draft_that_says_so_even_after_a_revision() {
    let policy = format!("revisions = 1\n{}[areas]\nmath = ['sum.sh']", sample::POLICY);
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, &policy)]) else { return };
    let issue = world.open_issue();
    world.github.state().label(issue, "Area:Math", MAINTAINER);
    world.model.queue(Role::Generator, [Reply::shell_and_finish("echo 'exit 0' > test.sh")]);
    world.model.queue(Role::Evaluator, [Reply::Text(sample::review("NEEDS_CHANGES", "Fix the sum."))]);
    let mut first = world.request(issue);
    first.work();
    let outcome = world.finish(world.run_started_by(|| world.deliver(&first.publish()))).outcome();
    assert_eq!((&outcome["result"], &outcome["verdict"]), (&json!("draft"), &json!("PASS")));
    assert!(world.pull().pull.unwrap().draft);
    for text in [world.pull().body.unwrap(), world.model.requests_of(Role::Evaluator)[0].text()] {
        assert_has!(text, "`test.sh` is a script or configuration behind a check", "is outside the request's areas");
    }
}

#[test]
fn b16_a_long_token_in_a_patch_reaches_no_commit_comment_or_artifact() {
    let Some(world) = World::with_runner(&[]) else { return };
    let token = format!("ghs_1_{}", "eyJh.bG-ci_O".repeat(44));
    let write = ("write_file", json!({"path": "sum.sh", "content": format!("TOKEN={token}\n")}));
    world.model.always(Role::Generator, Reply::Calls(vec![write, ("finish", json!({"summary": token}))]));
    let issue = world.open_issue();
    let execution = world.run(issue);
    assert_eq!(execution.outcome()["violations"], json!([{"rule": "secret", "path": "sum.sh"}]));
    assert_has!(execution.file("implement", "patch.diff"), "+TOKEN=[redacted]");
    let artifacts: Vec<u8> =
        world.github.state().artifacts.iter().flat_map(|artifact| artifact.files.values().flatten().copied()).collect();
    assert_lacks!(String::from_utf8(artifacts).unwrap() + &world.comments(issue).concat() + &execution.log, "eyJh");
    assert_eq!(world.github.repository.head("ai/issue-1"), None);
}
