//! Which comments are commands, and who may give them where.

use labelwright_testkit::{
    assert_has, assert_lacks,
    github::{ADMIN, APP_BOT, MAINTAINER, Place, STRANGER, TRIAGER},
    model::{Reply, Role},
    sample,
    world::World,
};
use serde_json::json;

fn has_eyes(world: &World, comment: u64) -> bool {
    world.github.state().comment(comment).has_eyes
}

/// Sends for a comment what a server that has been taken over could send, and returns why the runner refused it.
fn forged(world: &World, pull: u64, comment: u64) -> String {
    let request =
        json!({"protocol": 1, "id": format!("comment-4242-{pull}-{comment}"), "trigger": {"kind": "comment"}});
    let inputs = [("issue_number".to_owned(), pull.to_string()), ("request".to_owned(), request.to_string())];
    let run = world.github.state().dispatch(APP_BOT, "main", inputs.into()).unwrap();
    let (mut execution, writes) = (world.execution(run), world.writes());
    execution.work().publish();
    assert_eq!(
        (&execution.outcome()["result"], world.writes(), world.model.requests().len()),
        (&json!("refused"), writes, 0)
    );
    execution.outcome()["reason"].to_string()
}

#[test]
fn a_command_counts_in_a_comment_in_a_review_and_inline_with_its_place() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("a.txt", "1\n2\n3\n")]);
    for place in 0..3 {
        let body = "  /AI-Plan 나눗셈도\r\n<!-- HIDDEN -->\r\nplease\r\n";
        let comment = match place {
            0 => world.github.state().add_comment(pull, Some(MAINTAINER), body),
            1 => world.github.state().add_review(pull, MAINTAINER, body),
            _ => world.github.state().add_inline(pull, MAINTAINER, "a.txt", (2, 3), body),
        };
        let execution = world.finish(world.run_started_by(|| _ = world.announce(&comment)));
        let (inputs, prompt) =
            (world.github.state().run(execution.run).inputs.clone(), world.model.requests()[place].text());
        assert_eq!([&inputs["issue_number"], &inputs["task_type"], &inputs["head_branch"]], ["1", "plan", "topic"]);
        assert_has!(prompt, "나눗셈도", "please", "My text.", "+2");
        assert_lacks!(prompt, "HIDDEN");
        assert_eq!(prompt.contains("the maintainer maintainer, on `a.txt`, lines 2 to 3"), place == 2);
        assert!(has_eyes(&world, comment.id));
        assert_has!(world.status(pull), "Done", "For `/ai-plan`");
    }
    assert_eq!(world.comments(pull).iter().filter(|comment| comment.contains("## Affected files")).count(), 3);
    assert_lacks!(world.writes().join("\n"), "git-receive-pack");
}

#[test]
fn b6_quotes_code_and_edits_start_nothing_and_a_near_miss_gets_one_hint() {
    let world = World::start();
    let (pull, issue) = (world.persons_pull("topic", &[("a", "")]), world.open_issue());
    for prose in ["> /ai-fix", "`/ai-fix`", "```\r\n/ai-fix\r\n```", "Should we /ai-fix this?"] {
        world.say(pull, MAINTAINER, prose);
    }
    let mut edited = world.github.state().add_comment(pull, Some(MAINTAINER), "/ai-fix");
    let mut delivery = world.github.state().commented(&edited);
    delivery.payload["action"] = json!("edited");
    world.deliver(&delivery);
    world.say(pull, STRANGER, "/ai-fix");
    world.say(pull, TRIAGER, "/ai-fix-all");
    world.say(pull, "coderabbitai[bot]", "/ai-fix");
    assert_eq!(world.writes(), [""; 0]);

    for (number, text, hint) in [
        (pull, "/ai-fix-all", "Did you mean `/ai-fix`?"),
        (issue, "/ai-fix", "works on a pull request"),
        (pull, "/ai-adopt", "works on an issue"),
    ] {
        edited = world.github.state().add_comment(number, Some(MAINTAINER), text);
        let before = world.comments(number).len();
        world.announce(&edited);
        world.announce(&edited);
        assert_eq!(world.comments(number).len(), before + 1);
        assert_has!(world.status(number), hint);
        assert!(!has_eyes(&world, edited.id));
    }
    assert_eq!(world.runs().len(), 0);
}

#[test]
fn help_lists_every_command_even_under_a_veto() {
    let world = World::start();
    let issue = world.open_issue();
    world.github.state().label(issue, "ai:blocked", ADMIN);
    assert!(has_eyes(&world, world.say(issue, MAINTAINER, "/ai-help")));
    assert_eq!(world.status(issue).matches("\n| `/ai-").count(), 12);
    assert_has!(world.status(issue), "| `/ai-adopt` | Issue |", "| `/ai-fix` | Pull request |");
}

#[test]
fn b8_a_fork_is_told_by_repository_ids_in_the_server_and_in_the_runner() {
    let Some(world) = World::with_runner(&[]) else { return };
    // The repository is itself a fork, which says nothing about its own pull requests.
    world.github.state().is_itself_a_fork = true;
    let [own, forks, orphan] = ["topic", "topic", "topic"].map(|branch| world.persons_pull(branch, &[("a", "")]));
    world.github.state().pull(forks).from_fork = true;
    world.github.state().pull(orphan).fork_is_deleted = true;
    for pull in [forks, orphan] {
        let comment = world.say(pull, MAINTAINER, "/ai-review");
        assert_has!(world.status(pull), "Not started", "from a fork");
        assert!(!has_eyes(&world, comment));
        assert_has!(forged(&world, pull, comment), "`fork` gate");
    }
    world.command(own, "/ai-fix");
}

#[test]
fn no_command_pushes_to_a_default_base_or_protected_branch_or_to_a_closed_pull_request() {
    let policy = format!("base = 'develop'\n{}", sample::POLICY);
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, &policy)]) else { return };
    let [release, protected, closed, merged, vetoed] = ["develop", "release/1#a", "closed", "merged", "vetoed"]
        .map(|branch| world.persons_pull(branch, &[(&branch[..3], "")]));
    let backport = world.github.state().open_pull(MAINTAINER, "main", "develop", "Backport", "");
    world.github.state().protected_branches.push("release/1#a".into());
    world.github.state().close(closed);
    world.github.state().merge(merged, MAINTAINER);
    world.github.state().label(vetoed, "ai:dangerous", ADMIN);
    for (pull, reason) in [
        (release, "`develop` is the policy's base branch"),
        (backport, "`main` is the default branch"),
        (protected, "`release/1#a` is protected"),
        (closed, "the pull request is closed"),
        (merged, "the pull request is closed"),
        (vetoed, "labelled `ai:dangerous`"),
    ] {
        let comment = world.say(pull, MAINTAINER, "/ai-fix");
        assert_has!(world.status(pull), "Not started", reason);
        assert_has!(forged(&world, pull, comment), reason);
    }
    // Reading is harmless.
    world.command(release, "/ai-review");
}

#[test]
fn the_runner_finds_the_command_on_github_or_stops() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("a", "")]);
    let said = |by, body| world.github.state().add_comment(pull, Some(by), body).id;
    let edited = said(MAINTAINER, "Looks fine.");
    world.github.state().edit_comment(edited, "/ai-fix");
    assert_has!(forged(&world, pull, 1), "does not exist");
    assert_has!(forged(&world, pull, said(STRANGER, "/ai-fix")), "`sender` gate");
    assert_has!(forged(&world, pull, said(MAINTAINER, "Looks fine.")), "asks for no run");
    assert_has!(forged(&world, pull, edited), "was edited");
    let real = world.say(pull, MAINTAINER, "/ai-fix");
    assert_has!(forged(&world, pull, real), "`duplicate` gate");
}

#[test]
fn a_review_comments_on_lines_never_approves_and_commits_nothing() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("sum.sh", "# adds\necho $(($1 + $2))\n")]);
    let concerns = "- `sum.sh:2`: @admin, it overflows.\n- `test.sh:1`: not in the diff.\n- In general.";
    for verdict in ["PASS", "BLOCKED"] {
        world.model.queue(Role::Evaluator, [Reply::Text(sample::review(verdict, concerns))]);
        assert!(world.finish(world.command(pull, "/ai-review")).is_green());
        let comments = world.github.state().comments.clone();
        let [.., review, inline] = &comments[..] else { panic!("{comments:?}") };
        assert_eq!(review.place, Place::Review { event: "COMMENT".into() });
        assert_has!(
            review.body,
            format!("Verdict: {verdict}"),
            "| `test` | passed |",
            "not in the diff",
            "In general."
        );
        assert_eq!(inline.place, Place::Inline { path: "sum.sh".into(), lines: (2, 2), reply_to: None });
        assert_has!(inline.body, "@&#8203;admin, it overflows.");
    }
    assert_eq!((world.model.requests().len(), world.pull().body.unwrap().as_str()), (2, "My text."));
    assert_lacks!(world.writes().join("\n"), "git-receive-pack", "/statuses/");
}

#[test]
fn the_text_of_a_pull_request_that_nobody_vouched_for_is_left_out() {
    let Some(world) = World::with_runner(&[]) else { return };
    let edited = world.persons_pull("topic", &[("a", "")]);
    let strangers = world.github.state().open_pull(STRANGER, "topic", "main", "UNTRUSTED", "UNTRUSTED");
    let execution = world.command(edited, "/ai-plan");
    world.github.state().edit_body(edited, "UNTRUSTED", "coderabbitai[bot]");
    assert!(world.finish(execution).is_green() && world.finish(world.command(strangers, "/ai-plan")).is_green());
    assert_lacks!(world.model.requests().iter().map(|request| request.text()).collect::<String>(), "UNTRUSTED");
}
