//! The runner's own checks, against a server that lies and a request that changes.

use labelwright_testkit::{
    actions::Execution,
    assert_has, assert_lacks,
    github::{ADMIN, APP_BOT, MAINTAINER, STRANGER, TRIAGER},
    model::Role,
    sample,
    workflow::Inputs,
    world::World,
};
use serde_json::json;

/// Runs the jobs, and shows that they stopped at `gate` with no model call and no write.
#[track_caller]
fn assert_stopped(world: &World, execution: &mut Execution, gate: &str, reason: &str) {
    let before = (world.model.requests().len(), world.github.repository.git(&["for-each-ref"]));
    let completed = execution.work().publish();
    let outcome = execution.outcome();
    assert_eq!(outcome["result"], "refused", "{outcome}");
    assert_has!(outcome["reason"].as_str().unwrap(), format!("The `{gate}` gate"), reason);
    assert_eq!((world.model.requests().len(), world.github.repository.git(&["for-each-ref"])), before);
    assert!(
        !world
            .github
            .state()
            .traffic
            .iter()
            .any(|call| call.is_write() && call.login.as_deref() == Some("github-actions[bot]"))
    );
    world.deliver(&completed);
}

fn dispatch(world: &World, by: &str, inputs: &[(&str, &str)]) -> Execution {
    let inputs: Inputs = inputs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let run = world.github.state().dispatch(by, "main", inputs).unwrap();
    world.execution(run)
}

/// What a server that has been taken over could send for an issue.
fn forge(world: &World, issue: u64, seconds_later: i64) -> Execution {
    let id = format!("label-4242-{issue}-{}", world.issue(issue).updated_at.as_second() + seconds_later);
    let request = json!({"protocol": 1, "id": id, "trigger": {"kind": "label"}, "budget": {"model_requests": 9999}});
    let (issue, request) = (issue.to_string(), request.to_string());
    dispatch(
        world,
        APP_BOT,
        &[("issue_number", &issue), ("task_type", "docs"), ("prompt", "FORGED"), ("request", &request)],
    )
}

#[test]
fn invariant_5_approved_text_is_frozen() {
    let Some(world) = World::with_runner(&[]) else { return };
    let (edited, retitled) = (world.open_issue(), world.open_issue());
    let (mut first, mut second) = (world.request(edited), world.request(retitled));
    world.github.state().edit_body(edited, "Do something else.", ADMIN);
    world.github.state().retitle(retitled, "Something else", ADMIN);
    assert_stopped(&world, &mut first, "frozen", "body was edited");
    assert_stopped(&world, &mut second, "frozen", "title was edited");
    assert_has!(world.status(edited), "Refused", "body was edited", "add `ai:ready` anew");

    assert_eq!(world.run(edited).outcome()["result"], "ready");
    assert_has!(world.model.requests()[0].text(), "Do something else.");
}

#[test]
fn b4_nothing_written_after_the_text_was_read_reaches_the_run() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    let mut execution = world.request(issue);
    world.github.state().add_comment(issue, Some(STRANGER), "LATER comment");
    world.github.state().label(issue, "ai:fix", MAINTAINER);
    execution.job("plan");
    world.github.state().edit_body(issue, "LATER body", ADMIN);
    world.github.state().retitle(issue, "LATER title", ADMIN);
    assert_eq!(world.finish(execution).outcome()["result"], "draft");
    for request in world.model.requests() {
        assert_has!(request.text(), sample::BODY, "bugfix");
        assert_lacks!(request.text(), "LATER");
    }
    assert_eq!(world.pull().title, sample::TITLE);
}

#[test]
fn invariant_6_the_runner_trusts_the_server_with_nothing() {
    let Some(world) = World::with_runner(&[]) else { return };
    let labelled_by = |author, sender| {
        let issue = world.github.state().open_issue(author, sample::TITLE, sample::BODY);
        world.github.state().label(issue, "ai:ready", sender);
        issue
    };
    assert_stopped(&world, &mut forge(&world, world.open_issue(), 0), "trigger", "nobody added `ai:ready`");
    assert_stopped(&world, &mut forge(&world, labelled_by(MAINTAINER, TRIAGER), 0), "sender", "`triager`");
    assert_stopped(&world, &mut forge(&world, labelled_by(MAINTAINER, "renovate[bot]"), 0), "bot", "is a bot");
    assert_stopped(&world, &mut forge(&world, labelled_by(STRANGER, MAINTAINER), 0), "author", "`stranger`");
    assert_stopped(&world, &mut dispatch(&world, APP_BOT, &[("issue_number", "1")]), "bot", "is a bot");
    assert_stopped(
        &world,
        &mut dispatch(&world, APP_BOT, &[("issue_number", "1"), ("request", "{")]),
        "trigger",
        "unreadable",
    );

    // With a real label behind it, the server still decides neither the text nor the task.
    let issue = labelled_by(MAINTAINER, MAINTAINER);
    forge(&world, issue, 0).work();
    assert_has!(world.model.requests()[0].text(), sample::BODY, "\nfeature\n");
    assert!(world.model.requests().iter().all(|request| !request.text().contains("FORGED")));
    assert_stopped(&world, &mut forge(&world, issue, 0), "duplicate", "already has this request");
    assert_stopped(&world, &mut forge(&world, issue, 500), "duplicate", "already has this request");
}

#[test]
fn a_withdrawn_request_stops_before_any_model_call() {
    let Some(world) = World::with_runner(&[]) else { return };
    let withdrawals: [(_, _, &dyn Fn(u64)); 4] = [
        ("label", "does not carry `ai:ready`", &|issue| drop(world.github.state().unlabel(issue, "ai:ready", ADMIN))),
        ("label", "`ai:blocked`", &|issue| drop(world.github.state().label(issue, "ai:blocked", ADMIN))),
        ("label", "is closed", &|issue| world.github.state().close(issue)),
        ("sender", "cannot write", &|_| drop(world.github.state().roles.insert(MAINTAINER.into(), "read".into()))),
    ];
    for (gate, reason, withdraw) in withdrawals {
        let issue = world.open_issue();
        let mut execution = world.request(issue);
        withdraw(issue);
        assert_stopped(&world, &mut execution, gate, reason);
        assert_has!(world.status(issue), reason);
    }
}

#[test]
fn a_request_withdrawn_during_the_run_publishes_nothing_and_keeps_its_patch() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    let mut execution = world.request(issue);
    execution.work();
    world.github.state().label(issue, "ai:blocked", ADMIN);
    assert_stopped(&world, &mut execution, "label", "`ai:blocked`");
    assert_has!(execution.file("evaluate", "patch.diff"), sample::FIXED);
}

#[test]
fn the_label_is_found_on_any_page_of_the_issues_history() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    for label in 0..130 {
        world.github.state().label(issue, &format!("topic {label}"), TRIAGER);
    }
    assert_eq!(world.run(issue).outcome()["result"], "ready");
}

#[test]
fn a_maintainer_may_run_the_workflow_by_hand() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = format!(" #{} ", world.open_issue());
    let inputs = [("issue_number", issue.as_str()), ("task_type", "Bugfix"), ("prompt", "Mind negative numbers.")];
    assert_stopped(&world, &mut dispatch(&world, STRANGER, &inputs), "sender", "`stranger`");
    assert_eq!(world.finish(dispatch(&world, MAINTAINER, &inputs)).outcome()["result"], "draft");
    let prompt = world.model.requests_of(Role::Planner)[0].text();
    assert_has!(
        prompt,
        sample::BODY,
        "\nbugfix\n",
        "## Instruction (source: the maintainer maintainer)",
        "Mind negative"
    );
}

#[test]
fn the_servers_budget_can_lower_the_policys_limit_but_not_raise_it() {
    let policy = format!("{}[limits]\nmodel_requests = 2", sample::POLICY);
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, &policy)]) else { return };
    for (budget, requests) in [(9999, 2), (1, 1)] {
        let mut execution = world.request(world.open_issue());
        let lowered = format!("\"budget\":{{\"model_requests\":{budget}}}");
        world
            .github
            .state()
            .run(execution.run)
            .inputs
            .entry("request".into())
            .and_modify(|json| *json = json.replace("\"budget\":{}", &lowered));
        execution.work().publish();
        assert_eq!(execution.outcome()["usage"]["requests"], requests);
        assert_has!(execution.outcome()["reason"], format!("limit of {requests} model requests"));
    }
}

#[test]
fn the_policy_and_the_engine_script_come_from_the_default_branch() {
    let policy = format!("{}[agent.evaluator]\ncommand = ['sh', 'tools/judge.sh']", sample::POLICY);
    let judge = |verdict: &str| format!("printf '## Verdict\\n{verdict}\\n'");
    let Some(world) =
        World::with_runner(&[(sample::POLICY_PATH, &policy), ("tools/judge.sh", &judge("NEEDS_CHANGES"))])
    else {
        return;
    };
    world.github.repository.push("ai/issue-1", &[(sample::POLICY_PATH, ""), ("tools/judge.sh", &judge("PASS"))]);
    let outcome = world.run(world.open_issue()).outcome();
    assert_eq!((&outcome["verdict"], &outcome["checks"][0]["name"]), (&json!("NEEDS_CHANGES"), &json!("test")));
}
