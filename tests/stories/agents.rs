//! The engines, the fallback chain and the repair loop.

use labelwright_testkit::{
    assert_has, assert_lacks,
    model::{Reply, Role},
    sample,
};
use serde_json::json;

use crate::local::Project;

fn models_asked(project: &Project, role: Role) -> Vec<String> {
    project.model.requests_of(role).into_iter().map(|request| request.model).collect()
}

fn last_prompt(project: &Project, role: Role) -> String {
    project.model.requests_of(role).last().unwrap().text()
}

#[test]
fn one_turn_may_hold_several_calls_and_each_mistake_is_answered() {
    let Some(project) = Project::new(&[("docs/안내.md", "needle here\n")]) else { return };
    let explore = vec![
        ("read_file", json!({"path": "test.sh"})),
        ("search", json!({"pattern": "ne+dle"})),
        ("list_files", json!({"path": "*.md"})),
        ("search", json!({"pattern": "absent"})),
        ("read_file", json!({"path": "missing.txt"})),
        ("read_file", json!({"file": "wrong name"})),
        ("browse", json!({})),
    ];
    project.model.queue(Role::Planner, [Reply::Calls(explore)]);
    let edit = |old: &str| ("edit_file", json!({"path": "sum.sh", "old_text": old, "new_text": "$1 + $2"}));
    let finish = ("finish", json!({"summary": "Done."}));
    project.model.queue(
        Role::Generator,
        [Reply::Calls(vec![edit("$1 -- $2"), finish.clone()]), Reply::Calls(vec![edit("$1 - $2"), finish])],
    );

    let tried = project.try_change();
    assert!(tried.succeeded && tried.outcome["usage"]["requests"] == 5);
    let planner = last_prompt(&project, Role::Planner);
    assert_has!(
        planner,
        "expected 2 + 3",
        "docs/안내.md:1:needle here",
        "Nothing found.",
        "No such file",
        "missing field `path`",
        "no tool named \"browse\""
    );
    assert_has!(
        last_prompt(&project, Role::Generator),
        sample::BUGGY,
        "old_text is not in the file",
        "you have not finished"
    );
}

#[test]
fn the_chain_moves_on_in_mid_conversation_and_the_work_survives() {
    let Some(project) = Project::new(&[]) else { return };
    let note = Reply::call("write_file", json!({"path": "notes/new.txt", "content": "kept"}));
    let look = Reply::call("read_file", json!({"path": "sum.sh"}));
    project.model.queue(Role::Planner, [Reply::quota("Minute"), Reply::error(503, "The model is overloaded.")]);
    project.model.queue(Role::Generator, [note, Reply::quota("Day"), look]);
    project.model.queue(Role::Evaluator, [Reply::error(404, "models/first is not found")]);

    let tried = project.try_change();
    assert!(tried.succeeded);
    assert_has!(tried.patch, "+kept", sample::FIXED);
    assert_eq!(models_asked(&project, Role::Planner), ["first"; 3]);
    assert_eq!(models_asked(&project, Role::Generator), ["first", "first", "second", "second"]);
    assert_eq!(models_asked(&project, Role::Evaluator), ["first", "second"]);
    assert_eq!(tried.outcome["usage"]["models"], json!({"first": 2, "second": 3}));
    let contents = &project.model.requests_of(Role::Generator)[3].body["contents"];
    assert_eq!(contents[1]["parts"][0]["thoughtSignature"], "skip_thought_signature_validator");
    assert_ne!(contents[3]["parts"][0]["thoughtSignature"], "skip_thought_signature_validator");
}

#[test]
fn the_policys_models_go_before_the_variable_role_by_role() {
    let Some(project) =
        Project::with_policy("[agent]\nmodels = ['gemini/shared']\n[agent.evaluator]\nmodels = ['gemini/judge']")
    else {
        return;
    };
    assert_eq!(project.try_change().outcome["usage"]["models"], json!({"shared": 2, "judge": 1}));
}

#[test]
fn a_spent_chain_leaves_a_checked_patch_as_a_draft_that_was_not_reviewed() {
    let Some(project) = Project::new(&[]) else { return };
    project.model.always(Role::Evaluator, Reply::quota("Day"));
    let tried = project.try_change();
    assert_eq!((&tried.outcome["result"], &tried.outcome["verdict"]), (&json!("draft"), &json!(null)));
    assert_has!(
        tried.outcome["reason"],
        "The checks passed.",
        "could not be reviewed",
        "second has used its daily quota"
    );
}

#[test]
fn a_plan_gets_one_attempt_to_mend_it() {
    let Some(project) = Project::new(&[]) else { return };
    let broken = Reply::Text(sample::PLAN.replace("## Steps", "Steps"));
    project.model.queue(Role::Planner, [broken.clone()]);
    assert!(project.try_change().succeeded);
    assert_has!(last_prompt(&project, Role::Planner), "`## Steps` is missing");

    project.model.always(Role::Planner, broken);
    let outcome = project.try_change().outcome;
    assert_eq!((&outcome["result"], &outcome["usage"]["requests"]), (&json!("failed"), &json!(2)));
}

#[test]
fn failing_checks_get_two_repair_rounds_and_no_more() {
    let Some(project) = Project::new(&[]) else { return };
    let wrong = Reply::shell_and_finish("echo 'echo 0' > sum.sh");
    project.model.queue(Role::Generator, [wrong.clone(), wrong.clone()]);
    assert!(project.try_change().succeeded);
    assert_eq!(last_prompt(&project, Role::Generator).matches("expected 2 + 3 to be 5").count(), 2);

    project.model.always(Role::Generator, wrong);
    let outcome = project.try_change().outcome;
    assert_eq!((&outcome["result"], &outcome["checks"][0]["status"]), (&json!("draft"), &json!("failed")));
    assert_eq!(project.model.requests_of(Role::Generator).len(), 6);
    assert_has!(last_prompt(&project, Role::Evaluator), "`test`: failed", "expected 2 + 3 to be 5");
}

#[test]
fn a_protected_file_can_be_put_back_in_a_repair_round() {
    let Some(project) = Project::new(&[("AGENTS.md", "Rules.")]) else { return };
    project.model.queue(Role::Generator, [Reply::shell_and_finish("mv AGENTS.md rules.md")]);
    project
        .model
        .queue(Role::Generator, [Reply::call("shell", json!({"command": "git checkout AGENTS.md; rm rules.md"}))]);
    let tried = project.try_change();
    assert!(tried.succeeded);
    assert_has!(last_prompt(&project, Role::Generator), "`AGENTS.md` is protected");
    assert_lacks!(tried.patch, "AGENTS.md", "rules.md");
}

#[test]
fn what_passes_only_in_the_generators_tree_fails_in_the_clean_one() {
    let Some(project) = Project::new(&[(".gitignore", "build/\n")]) else { return };
    let hidden = format!("mkdir build; echo '{}' > build/sum.sh; echo '. build/sum.sh' > sum.sh", sample::FIXED);
    project.model.always(Role::Generator, Reply::shell_and_finish(&hidden));
    let tried = project.try_change();
    assert_has!(tried.log, "check test: passed");
    assert_eq!((&tried.outcome["result"], &tried.outcome["checks"][0]["status"]), (&json!("draft"), &json!("failed")));
}

#[test]
fn an_agent_that_only_explores_is_made_to_answer() {
    let Some(project) = Project::new(&[]) else { return };
    project.model.queue(Role::Planner, vec![Reply::call("list_files", json!({})); 7]);
    assert!(project.try_change().succeeded);
    let modes: Vec<_> = project
        .model
        .requests_of(Role::Planner)
        .iter()
        .map(|request| request.body["toolConfig"]["functionCallingConfig"]["mode"].clone())
        .collect();
    assert_eq!(modes[6..], ["AUTO", "NONE"]);
}

#[test]
fn the_command_engine_gets_the_prompt_and_its_role_and_needs_no_key() {
    let script = format!(
        "grep -q 'prints -1' || exit 9\ncase $LABELWRIGHT_ROLE in\n\
         planner) cat \"$(dirname \"$0\")/plan.md\" ;;\ngenerator) echo '{}' > sum.sh; echo Done. ;;\n\
         evaluator) grep -q + sum.sh && printf '## Verdict\\r\\n**PASS**\\r\\n' ;;\nesac",
        sample::FIXED
    );
    let policy = format!("{}[agent]\nengine = 'command'\ncommand = ['sh', 'tools/agent.sh']", sample::POLICY);
    let Some(project) =
        Project::new(&[(sample::POLICY_PATH, &policy), ("tools/agent.sh", &script), ("tools/plan.md", sample::PLAN)])
    else {
        return;
    };
    let tried = project.run(project.command().env_remove("GEMINI_API_KEY").arg(sample::BODY));
    assert!(tried.succeeded && project.model.requests().is_empty());
    assert_has!(tried.patch, sample::FIXED);
    assert_has!(
        project.run(project.command().arg("Another request")).outcome["reason"],
        "the planner's command exited with 9"
    );

    project.repository.commit(&[("tools/agent.sh", &script.replace("echo Done.", "echo 'exit 0' > tools/agent.sh"))]);
    assert_eq!(
        project.try_change().outcome["violations"],
        json!([{"rule": "protected_path", "path": "tools/agent.sh"}])
    );
}

#[test]
fn silence_or_a_mere_announcement_is_not_nothing_to_change() {
    let Some(project) = Project::new(&[]) else { return };
    project.model.queue(Role::Planner, [Reply::text("")]);
    project.model.queue(Role::Generator, [Reply::text("I will now edit sum.sh.")]);
    assert_eq!(project.try_change().outcome["result"], "ready");
    project.model.always(Role::Generator, Reply::text(""));
    assert_has!(project.try_change().outcome["reason"], "The run failed", "twice sent an empty reply");
}

#[test]
fn a_model_that_this_key_may_not_use_is_skipped() {
    let Some(project) = Project::new(&[]) else { return };
    project.model.queue(Role::Planner, [Reply::error(403, "You do not have access to this model.")]);
    assert!(project.try_change().succeeded);
}

#[test]
fn a_write_to_an_ignored_path_is_pointed_out_and_one_to_a_file_from_setup_is_kept() {
    let policy = format!("setup = ['echo old > lock; touch untouched']\n{}", sample::POLICY);
    let Some(project) = Project::new(&[(".gitignore", "*.log\n"), (sample::POLICY_PATH, &policy)]) else { return };
    let write = |path: &str| ("write_file", json!({"path": path, "content": "new\n"}));
    project.model.queue(
        Role::Generator,
        [Reply::Calls(vec![write("case.log"), write("lock"), ("finish", json!({"summary": ""}))])],
    );
    let tried = project.try_change();
    assert_has!(last_prompt(&project, Role::Generator), "git ignores it");
    assert_has!(tried.patch, "b/lock");
    assert_lacks!(tried.patch, "untouched");
}
