//! Planning first, and outsiders' issues.

use labelwright_testkit::{
    assert_has, assert_lacks,
    github::{MAINTAINER, STRANGER},
    model::Role,
    sample,
    world::World,
};

const BRANCH: &str = "ai/issue-1";
const PLAN: &str = ".harness/1/plan.md";

/// Issue 1, with its plan in pull request 2. The sample's fix has no test, so building it gives a draft.
fn planned() -> Option<World> {
    let world = World::with_runner(&[])?;
    let issue = world.open_issue();
    for label in ["ai:plan", "ai:fix"] {
        world.github.state().label(issue, label, MAINTAINER);
    }
    world.run(issue);
    Some(world)
}

#[test]
fn approve_builds_exactly_the_plan_as_it_stood_without_planning_again() {
    for number in [1, 2] {
        let Some(world) = planned() else { return };
        let edited = "내 계획\r\n\r\n## Steps\r\n\r\nJust flip the sign in `sum.sh`.\r\n";
        world.github.repository.push(BRANCH, &[(PLAN, edited)]);
        let execution = world.command(number, "/ai-approve");
        world.github.repository.push(BRANCH, &[(PLAN, "LATER")]);
        let outcome = world.finish(execution).outcome();
        assert_eq!([&outcome["result"], &outcome["proof"]], ["draft", "no_new_tests"]);

        assert_eq!(world.model.requests_of(Role::Planner).len(), 1);
        let prompt = world.model.requests_of(Role::Generator)[0].text();
        assert_has!(prompt, edited, sample::BODY, "\nbugfix\n");
        assert_lacks!(prompt, "LATER", "Change the operator");
        assert_eq!(world.github.repository.file(BRANCH, PLAN).unwrap(), "LATER");
        assert_eq!(world.pull().title, sample::TITLE);
        assert_has!(world.pull().body.unwrap(), "Closes #1.", "Verdict: PASS");
    }
}

#[test]
fn a_plan_that_was_merged_can_still_be_approved() {
    let Some(world) = planned() else { return };
    world.github.state().merge(2, MAINTAINER);
    assert_eq!(world.finish(world.command(1, "/ai-approve")).outcome()["pull_request"]["number"], 3);
}

#[test]
fn reject_closes_the_plan_and_nothing_is_built_from_it() {
    let Some(world) = planned() else { return };
    let head = world.github.repository.head(BRANCH);
    world.say(1, STRANGER, "/ai-reject");
    assert!(!world.pull().closed);
    world.say(1, MAINTAINER, "/ai-reject");
    assert!(world.pull().closed && !world.issue(1).closed);
    assert_has!(world.status(1), "The plan is rejected, and #2 is closed.");

    world.finish(world.command(1, "/ai-approve"));
    assert_has!(world.status(1), "the plan was rejected");
    assert_eq!((world.github.repository.head(BRANCH), world.model.requests().len()), (head, 1));
}

#[test]
fn with_no_waiting_plan_approve_and_reject_do_nothing() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.open_issue();
    world.finish(world.command(issue, "/ai-approve"));
    assert_has!(world.status(issue), "no plan to approve");
    world.run(issue);
    world.say(2, MAINTAINER, "/ai-reject");
    assert_has!(world.status(2), "No plan is waiting here.");
    assert!(!world.pull().closed);
}

#[test]
fn an_outsiders_issue_is_adopted_with_its_visible_text_frozen_and_built_only_after_approval() {
    let Some(world) = World::with_runner(&[]) else { return };
    let issue = world.github.state().open_issue(STRANGER, "합계 버그", "It subtracts.<!-- HIDDEN -->");
    world.deliver(&world.ready(issue));
    assert_has!(world.status(issue), "Not started", "`/ai-adopt`");

    let execution = world.command(issue, "/ai-adopt");
    world.github.state().edit_body(issue, "It subtracts wrongly.<!-- HIDDEN -->", STRANGER);
    assert_has!(world.finish(execution).outcome()["reason"], "`frozen` gate");
    assert_has!(world.finish(world.command(issue, "/ai-retry")).outcome()["reason"], "`frozen` gate");
    world.finish(world.command(issue, "/ai-adopt"));
    assert_eq!(world.github.repository.changed_files("main", BRANCH), [PLAN, ".harness/1/request.md"]);
    assert!(world.model.requests_of(Role::Generator).is_empty());

    world.github.state().edit_body(issue, "LATER", STRANGER);
    world.github.state().retitle(issue, "LATER", STRANGER);
    assert_eq!(world.finish(world.command(issue, "/ai-approve")).outcome()["result"], "ready");
    for request in world.model.requests() {
        assert_has!(request.text(), "합계 버그", "It subtracts wrongly.");
        assert_lacks!(request.text(), "HIDDEN", "LATER");
    }
    assert_eq!(world.pull().title, "합계 버그");
}

#[test]
fn no_other_command_builds_a_waiting_plan_and_a_built_plan_is_not_built_again() {
    let Some(world) = planned() else { return };
    world.github.state().add_inline(2, MAINTAINER, PLAN, (1, 1), "Add a step.");
    for command in ["/ai-apply-review", "/ai-fix"] {
        world.finish(world.command(2, command));
        assert_has!(world.status(2), "a plan that has not been approved");
    }
    world.finish(world.command(2, "/ai-plan Another way?"));
    assert_has!(world.status(2), "which this command has not changed");
    assert!(world.model.requests_of(Role::Generator).is_empty());

    world.finish(world.command(2, "/ai-approve"));
    let head = world.github.repository.push(BRANCH, &[("sum.sh", "expr $1 + $2\n")]);
    world.finish(world.command(2, "/ai-approve"));
    assert_has!(world.status(2), "has been built already");
    assert_eq!(world.github.repository.head(BRANCH), Some(head));

    world.github.repository.push(BRANCH, &[(PLAN, "A second plan.")]);
    assert_eq!(world.finish(world.command(2, "/ai-approve")).outcome()["result"], "draft");
}

#[test]
fn a_retry_follows_the_plan_as_it_was_edited_since() {
    let Some(world) = planned() else { return };
    let mut execution = world.command(1, "/ai-approve");
    execution.work();
    world.say(1, MAINTAINER, "/ai-cancel");
    world.finish(execution);
    world.github.repository.push(BRANCH, &[(PLAN, "The edited plan.")]);
    assert_eq!(world.finish(world.command(1, "/ai-retry")).outcome()["result"], "draft");
    assert_has!(world.model.requests_of(Role::Generator).pop().unwrap().text(), "The edited plan.");
}

#[test]
fn a_plan_that_a_person_edits_during_a_run_is_kept_and_the_runs_own_is_posted() {
    let Some(world) = planned() else { return };
    world.github.state().unlabel(1, "ai:plan", MAINTAINER);
    let mut execution = world.request(1);
    execution.job("plan");
    world.github.repository.push(BRANCH, &[(PLAN, "Mine.")]);
    world.finish(execution);
    assert_eq!(world.github.repository.file(BRANCH, PLAN).unwrap(), "Mine.");
    assert_has!(world.comments(2)[0], "Change the operator.");
}
