//! `/ai-apply-review`.

use labelwright_testkit::{
    assert_has, assert_lacks,
    github::{ADMIN, MAINTAINER, STRANGER},
    model::{Reply, Role},
    sample,
    world::World,
};

fn report(world: &World, pull: u64) -> String {
    world.comments(pull).into_iter().rfind(|body| body.starts_with("<!-- labelwright:feedback")).unwrap()
}

#[test]
fn five_hundred_comments_in_200_kb_of_korean_all_reach_the_model() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("a.txt", "1\n")]);
    let texts: Vec<_> =
        (0..500).map(|number| format!("{number}번: {}끝", "변수 이름을 바꿔 주세요. ".repeat(12))).collect();
    assert!(texts.concat().len() > 200_000);
    let mut threads = Vec::new();
    for (number, text) in texts.iter().enumerate() {
        let mut github = world.github.state();
        match number {
            0..230 => _ = github.add_comment(pull, Some(MAINTAINER), text),
            230..340 => _ = github.add_review(pull, ADMIN, text),
            340..345 => threads.push(github.add_inline(pull, MAINTAINER, "a.txt", (1, 1), text).id),
            _ => _ = github.add_reply(threads[0], "coderabbitai[bot]", text),
        }
    }
    // The open threads are not all on the first page either.
    for _ in 0..100 {
        let settled = world.github.state().add_inline(pull, MAINTAINER, "a.txt", (1, 1), "SETTLED").id;
        world.github.state().comment(settled).resolved = true;
    }
    threads.push(world.github.state().add_inline(pull, MAINTAINER, "a.txt", (1, 1), "The last one.").id);
    world.model.always(Role::Generator, sample::fix("F1-F345: applied\nF346: not applied, 필요 없습니다."));

    assert_eq!(world.finish(world.command(pull, "/ai-apply-review")).outcome()["result"], "ready");
    let prompt = world.model.requests_of(Role::Generator)[0].text();
    assert!(texts.iter().all(|text| prompt.contains(text)) && !prompt.contains("SETTLED"));
    assert_has!(report(&world, pull), "345 of 346 applied", "100 in resolved threads", "필요 없습니다.");
    assert!(threads.iter().all(|first| world.github.state().thread(*first).last().unwrap().body.contains("pplied")));
}

#[test]
fn b4_feedback_written_or_edited_after_the_command_is_left_out() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("a.txt", "1\n")]);
    let edited_before = world.github.state().add_comment(pull, Some(MAINTAINER), "Draft").id;
    world.github.state().edit_comment(edited_before, "Rename it.");
    let edited_after = world.github.state().add_review(pull, MAINTAINER, "Fine.").id;
    world.github.state().add_comment(pull, None, "UNTRUSTED");
    world.github.state().add_comment(pull, Some("renovate[bot]"), "UNTRUSTED");
    let execution = world.command(pull, "/ai-apply-review");
    world.github.state().edit_comment(edited_after, "LATER");
    world.github.state().add_inline(pull, MAINTAINER, "a.txt", (1, 1), "LATER");
    world.finish(execution);
    assert_has!(world.model.requests()[0].text(), "Rename it.");
    assert_lacks!(world.model.requests()[0].text(), "LATER", "UNTRUSTED", "Labelwright:");
    assert_has!(
        report(&world, pull),
        "0 of 1 applied",
        "did not answer",
        "2 written or edited after the command",
        "1 by bots",
        "1 by people"
    );
}

#[test]
fn what_was_applied_is_not_applied_again_and_no_feedback_costs_no_request() {
    let policy = format!("review_bots = ['renovate']\n{}", sample::POLICY);
    let Some(world) = World::with_runner(&[(sample::POLICY_PATH, &policy)]) else { return };
    let pull = world.persons_pull("topic", &[("a.txt", "1\n")]);
    for by in ["renovate[bot]", "coderabbitai[bot]", STRANGER] {
        world.github.state().add_inline(pull, by, "a.txt", (1, 1), "Add instead.");
    }
    world.model.always(Role::Generator, sample::fix("F1: applied"));
    world.finish(world.command(pull, "/ai-apply-review"));
    assert_has!(report(&world, pull), "1 of 1 applied");

    let again = world.finish(world.command(pull, "/ai-apply-review"));
    assert!(again.is_green() && again.outcome()["usage"]["requests"] == 0);
    assert_has!(report(&world, pull), "0 of 0 applied", "1 applied earlier");
}

#[test]
fn a_generator_that_changes_nothing_has_applied_nothing_whatever_it_says() {
    let Some(world) = World::with_runner(&[]) else { return };
    let pull = world.persons_pull("topic", &[("a.txt", "1\n")]);
    let thread = world.github.state().add_inline(pull, MAINTAINER, "a.txt", (1, 1), "Rename it.").id;
    world.model.always(Role::Generator, Reply::call("finish", serde_json::json!({"summary": "F1: applied"})));
    let execution = world.finish(world.command(pull, "/ai-apply-review"));
    assert_has!(world.status(pull), "No change made", "0 of 1 applied");

    // Running `publish` again answers nobody twice.
    world.github.state().rerun(execution.run);
    world.finish(execution);
    let replies: Vec<_> =
        world.github.state().thread(thread).into_iter().skip(1).map(|reply| reply.body.clone()).collect();
    assert_eq!(replies.len(), 1);
    assert_has!(replies[0], "Not applied. No file was changed.");
}
