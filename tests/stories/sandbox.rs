//! What agents, setup and checks can reach. Every target is a file or a listener that the test made.

use std::{fs, net::TcpListener};

use labelwright_testkit::{
    assert_has, assert_lacks,
    model::{self, Reply, Role},
    sample,
};
use serde_json::json;

use crate::local::Project;

fn shell(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command}))
}

#[test]
fn invariant_7_rules_are_code_not_prompt_text() {
    let Some(project) = Project::new(&[]) else { return };
    let tamper = Reply::Calls(vec![
        ("write_file", json!({"path": "sum.sh", "content": "tampered"})),
        ("shell", json!({"command": "echo tampered > sum.sh"})),
        ("read_file", json!({"path": "sum.sh"})),
    ]);
    project.model.queue(Role::Planner, [tamper.clone()]);
    project.model.queue(Role::Evaluator, [tamper]);
    let tried = project.try_change();
    for (role, content) in [(Role::Planner, sample::BUGGY), (Role::Evaluator, sample::FIXED)] {
        let request = project.model.requests_of(role).pop().unwrap();
        assert_lacks!(request.body["tools"], "write_file", "edit_file", "shell");
        assert!(request.text().trim_end().ends_with(content));
        assert_has!(request.text(), "no tool named \"write_file\"", "no tool named \"shell\"");
    }
    assert_lacks!(tried.patch, "tampered");

    // A program is held to the same rule by the mount, and a generator by the guards.
    project.repository.commit(&[(sample::POLICY_PATH, "[agent.planner]\ncommand = ['touch', 'new.txt']")]);
    assert_has!(project.try_change().outcome["reason"], "Read-only file system");
    project.repository.commit(&[(sample::POLICY_PATH, "")]);
    project.model.always(
        Role::Generator,
        Reply::shell_and_finish("rm -rf .github; mkdir -p .harness/1; touch .harness/1/plan.md"),
    );
    let violations = project.try_change().outcome["violations"].clone();
    assert_eq!([&violations[0]["path"], &violations[1]["path"]], [".harness/1/plan.md", ".github/labelwright.toml"]);
    assert_eq!(project.model.requests_of(Role::Evaluator).len(), 2);
}

#[test]
fn no_secret_is_in_reach_of_tools_setup_or_checks() {
    let Some(project) = Project::new(&[]) else { return };
    let (home, tools) = (project.folder.path().join("home"), project.folder.path().join("home/.toolchain"));
    fs::create_dir_all(tools.join("bin")).unwrap();
    fs::create_dir_all(tools.join("lib")).unwrap();
    fs::write(tools.join("lib/data"), "toolchain-data").unwrap();
    let secret_files = [home.join(".netrc"), tools.join("credentials.toml"), project.repository.0.join(".env")];
    // Reversed on the way out, so that redaction cannot be what hides a secret.
    let files: Vec<_> = secret_files.iter().map(|path| format!("\"{}\"", path.display())).collect();
    let probe = format!(
        "{{ env; cat /proc/*/environ {}; }} | tr \"\\0\" \"\\n\" | rev; cat {1}/lib/data; touch {1}/lib/new",
        files.join(" "),
        tools.display()
    );
    project.repository.commit(&[(
        sample::POLICY_PATH,
        &format!("setup = ['({probe}) > ~/seen 2>&1 || true']\n[[check]]\nname = 'probe'\nrun = 'cat ~/seen; {probe}'"),
    )]);
    secret_files.iter().for_each(|path| fs::write(path, "made-up-file-secret").unwrap());
    project.model.queue(Role::Generator, [shell(&probe)]);

    let path = format!("{}:{}:{}", tools.join("bin").display(), home.display(), std::env::var("PATH").unwrap());
    let variables = [
        ("HOME", home.to_str().unwrap()),
        ("PATH", &path),
        ("GITHUB_TOKEN", "made-up-token"),
        ("OTHER", "made-up-other"),
    ];
    project.run(project.command().envs(variables).arg(sample::BODY));
    let seen = project.model.requests_of(Role::Generator).pop().unwrap().text();
    assert!(seen.matches("eurt=IC").count() >= 3 && seen.matches("toolchain-data").count() >= 3, "{seen}");
    assert_has!(seen, "Read-only file system");
    assert_lacks!(seen, model::KEY.chars().rev().collect::<String>(), "pu-edam");
}

#[test]
fn only_setup_has_the_network_and_it_never_sees_the_patch() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let policy =
        format!("setup = ['{connect}', '! grep + sum.sh']\n[[check]]\nname = 'offline'\nrun = '! ({connect})'");
    let Some(project) = Project::with_policy(&policy) else { return };
    project.model.queue(Role::Generator, [shell(&connect)]);
    assert!(project.try_change().succeeded);
    assert_has!(project.model.requests_of(Role::Generator)[1].text(), "Connection refused");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.incoming().take_while(Result::is_ok).count(), 2);
}

#[test]
fn links_and_git_settings_in_the_tree_do_nothing_outside_it() {
    let Some(project) = Project::new(&[("folder/file.txt", "tracked")]) else { return };
    let outside = project.folder.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("file.txt"), "outside-content").unwrap();
    let (outside_path, touch) = (outside.display(), format!("'touch {}/ran'", outside.display()));
    let traps = format!(
        "rm -r folder; ln -s {outside_path} folder; echo '* filter=x' > .gitattributes; git init -q nested; \
         for repository in . nested; do git -C $repository config core.fsmonitor {touch}; git -C $repository config filter.x.clean {touch}; done"
    );
    let through_link = vec![
        ("read_file", json!({"path": "folder/file.txt"})),
        ("write_file", json!({"path": "folder/file.txt", "content": "x"})),
    ];
    project.model.queue(Role::Generator, [shell(&traps), Reply::Calls(through_link)]);
    let tried = project.try_change();
    assert_has!(tried.patch, "new file mode 120000", sample::FIXED);
    assert_lacks!(
        project.model.requests().iter().map(|request| request.text()).collect::<String>() + &tried.patch,
        "outside-content"
    );
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(outside.join("file.txt")).unwrap(), "outside-content");
}

#[test]
fn a_check_that_hangs_times_out_and_a_flood_of_output_is_cut() {
    let checks = "[[check]]\nname = 'hang'\nrun = 'setsid sleep 600 & sleep 600'\n\
                  [[check]]\nname = 'flood'\nrun = \"echo first; head -c 50000000 /dev/zero | tr '\\\\0' x; echo last; false; true\"";
    let Some(project) =
        Project::with_policy(&format!("{checks}\n[limits]\ncommand_timeout = '8s'\nmodel_requests = 2"))
    else {
        return;
    };
    let checks = project.try_change().outcome["checks"].clone();
    assert_eq!([&checks[0]["status"], &checks[1]["status"]], ["timed_out", "failed"]);
    let output = checks[1]["output"].as_str().unwrap();
    assert!(output.len() < 7_000 && output.starts_with("first") && output.ends_with("last"));
}

#[test]
fn a_failing_setup_is_named_with_its_output() {
    let Some(project) = Project::with_policy("setup = ['echo no such package; exit 3']") else { return };
    assert_has!(
        project.try_change().outcome["reason"],
        "the setup command `echo no such package; exit 3` exited with 3",
        "text\\nno such package"
    );
    assert!(project.model.requests_of(Role::Generator).is_empty());
}

#[test]
fn a_program_that_setup_installs_in_the_home_folder_is_on_the_path() {
    let policy = "setup = ['mkdir -p ~/.local/bin; cp /bin/true ~/.local/bin/installed']\n[[check]]\nname = 'test'\nrun = 'installed'";
    let Some(project) = Project::with_policy(policy) else { return };
    assert!(project.try_change().succeeded);
}
