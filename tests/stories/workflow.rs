//! The shipped `ai-dev.yml`: executed by `act`, linted, and held to least privilege.

use std::{collections::BTreeMap, env, fs, path::Path, process::Command};

use labelwright_testkit::{
    assert_has, assert_lacks,
    github::{ACTIONS_BOT, REPOSITORY},
    model::{self, Reply, Role},
    sample, tools,
    workflow::{self, Workflow},
    world::World,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const JOBS: [&str; 4] = ["plan", "implement", "evaluate", "publish"];
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn steps(job: &str) -> Vec<Value> {
    Workflow::parse(workflow::SHIPPED).0["jobs"][job]["steps"].as_array().unwrap().clone()
}

#[test]
fn actionlint_and_zizmor_pass() {
    for (linter, options) in [("actionlint", &[][..]), ("zizmor", &["--offline"])] {
        let Some(linter) = tools::program(linter) else { continue };
        let output = Command::new(linter).args(options).arg(workflow::PATH).current_dir(ROOT).output().unwrap();
        assert!(
            output.status.success(),
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

#[test]
fn no_job_has_both_a_model_key_and_a_right_to_write() {
    let workflow = Workflow::parse(workflow::SHIPPED);
    assert_eq!((&workflow.0["permissions"], workflow.0["jobs"].as_object().unwrap().len()), (&json!({}), 4));
    for job in JOBS {
        let permissions = workflow.permissions(job);
        assert_eq!(permissions.values().any(|level| level == "write"), job == "publish");
        assert_eq!(workflow.job_mentions(job, "secrets."), job != "publish");
        assert!(!permissions.contains_key("id-token"));
        for action in steps(job).iter().filter_map(|step| step["uses"].as_str()) {
            let (name, pin) = action.split_once('@').unwrap();
            assert!(name.ends_with("load-artifact") && pin.len() == 40, "{action}");
        }
    }
}

#[test]
fn b15_artifacts_are_uploaded_whole_and_passed_on_by_id() {
    for job in JOBS {
        let steps = steps(job);
        let using =
            |action: &str| steps.iter().find(|step| step["uses"].as_str().is_some_and(|uses| uses.contains(action)));
        let upload = using("/upload-artifact").unwrap();
        let with = &upload["with"];
        assert_eq!(
            [&upload["if"], &with["include-hidden-files"], &with["if-no-files-found"]],
            [&json!("always()"), &json!(true), &json!("error")]
        );
        assert_has!(with["name"], "github.run_attempt");
        assert!(
            job == "plan"
                || using("/download-artifact").unwrap()["with"]["artifact-ids"]
                    .as_str()
                    .unwrap()
                    .contains(".outputs.artifact")
        );
    }
}

#[test]
fn b18_no_expression_is_pasted_into_a_script_and_no_input_reaches_a_step() {
    for step in JOBS.into_iter().flat_map(steps) {
        assert_lacks!(step["run"], "${{");
        assert_lacks!(step, "inputs.", "github.event");
    }
}

/// `act` opens a socket to a public address when it starts, so the whole test runs again where there is only loopback.
fn without_network(test: impl FnOnce()) {
    const INSIDE: &str = "LABELWRIGHT_TEST_NAMESPACE";
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let unshare = || {
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
        unshare
    };
    let works = unshare().arg("true").status().is_ok_and(|status| status.success());
    if tools::required("a network namespace", works.then_some(()))
        .and(tools::program("act"))
        .and(tools::sandbox())
        .is_some()
    {
        let name = std::thread::current().name().unwrap().to_owned();
        let output =
            unshare().arg(env::current_exe().unwrap()).args(["--exact", &name]).env(INSIDE, "1").output().unwrap();
        assert_has!(String::from_utf8_lossy(&output.stdout), "test result: ok. 1 passed");
    }
}

struct Acted {
    /// By job. A skipped job is missing.
    results: BTreeMap<String, String>,
    log: String,
}

/// Has `act` execute the workflow for a run, then hands its artifacts to the fake and tells the server.
fn act(world: &World, run: u64, yaml: &str, checksum: Option<&str>) -> Acted {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name);
    let runner = tools::binary_path("labelwright-runner");
    let real_checksum = String::from_utf8(Command::new("sha256sum").arg(&runner).output().unwrap().stdout).unwrap();
    world.github.state().release_asset = fs::read(runner).unwrap();
    let token =
        world.github.state().issue_token(ACTIONS_BOT, Workflow::parse(workflow::SHIPPED).permissions("publish"));
    ["home", "store", "project"].iter().for_each(|name| fs::create_dir(path(name)).unwrap());
    fs::write(path("ai-dev.yml"), yaml).unwrap();
    fs::write(
        path("event.json"),
        json!({"ref": "refs/heads/main", "inputs": world.github.state().run(run).inputs}).to_string(),
    )
    .unwrap();

    let mut act = Command::new(tools::on_path("act").unwrap());
    act.env_clear()
        .env("HOME", path("home"))
        .env("PATH", env::var_os("PATH").unwrap())
        .env("ACT_DISABLE_VERSION_CHECK", "1");
    act.env("DOCKER_HOST", format!("unix://{}", path("none.sock").display())).current_dir(path("project"));
    act.args([
        "workflow_dispatch",
        "--json",
        "-W",
        "../ai-dev.yml",
        "-e",
        "../event.json",
        "-P",
        "ubuntu-24.04=-self-hosted",
    ]);
    act.args(["--container-daemon-socket", "-", "--no-cache-server", "--action-offline-mode"]);
    for action in steps("publish").iter().filter_map(|step| step["uses"].as_str()) {
        let name = action.trim_start_matches("actions/").split('@').next().unwrap();
        act.arg("--local-repository").arg(format!("{action}={ROOT}/tests/stand-ins/{name}"));
    }
    let url = &world.github.url;
    for (option, setting) in [
        ("--env", format!("STANDIN_STORE={}", path("store").display())),
        ("--env", format!("GITHUB_REPOSITORY={REPOSITORY}")),
        ("--env", format!("GITHUB_RUN_ID={run}")),
        ("--env", format!("GITHUB_API_URL={url}")),
        ("--env", format!("GITHUB_SERVER_URL={url}")),
        ("--var", format!("LABELWRIGHT_RUNNER_URL={url}/acme/tools/releases/download/v1/labelwright-runner")),
        ("--var", format!("LABELWRIGHT_RUNNER_SHA256={}", checksum.unwrap_or(&real_checksum[..64]))),
        ("--var", format!("GOOGLE_GEMINI_BASE_URL={}", world.model.url)),
        ("--var", "GEMINI_MODELS=first,second".to_owned()),
        ("--secret", format!("GITHUB_TOKEN={token}")),
        ("--secret", format!("GEMINI_API_KEY={}", model::KEY)),
    ] {
        act.args([option, &setting]);
    }
    let output = act.output().unwrap();
    let lines: Vec<Value> =
        String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let log = lines.iter().filter_map(|line| line["msg"].as_str()).map(str::trim_end).collect::<Vec<_>>().join("\n");
    eprintln!("{log}\n{}", String::from_utf8_lossy(&output.stderr));

    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    for artifact in entries(&path("store")).iter().flat_map(|id| entries(id)) {
        let files: BTreeMap<_, _> =
            entries(&artifact).iter().map(|file| (name(file), fs::read(file).unwrap())).collect();
        if !files.is_empty() {
            world.github.state().upload_artifact(run, &name(&artifact), files);
        }
    }
    let completed = world.github.state().complete_run(run, if output.status.success() { "success" } else { "failure" });
    world.deliver(&completed);
    let result = |line: &Value| Some((line["jobID"].as_str()?.to_owned(), line["jobResult"].as_str()?.to_owned()));
    Acted { results: lines.iter().filter_map(result).filter(|(_, result)| result != "skipped").collect(), log }
}

fn results(acted: &Acted) -> [&str; 4] {
    JOBS.map(|job| acted.results.get(job).map_or("skipped", String::as_str))
}

#[test]
fn act_takes_a_signed_label_through_the_shipped_workflow_to_a_pull_request() {
    without_network(|| {
        let world = World::start();
        let issue = world.open_issue();
        let acted = act(&world, world.request(issue).run, workflow::SHIPPED, None);
        assert_eq!(results(&acted), ["success"; 4]);
        let pull = world.pull();
        assert_eq!((pull.title.as_str(), pull.pull.unwrap().head.as_str()), (sample::TITLE, "ai/issue-1"));
        assert_eq!(world.github.repository.file("ai/issue-1", "sum.sh").unwrap(), sample::FIXED);
        assert_has!(world.comments(pull.number)[0], "## Verdict\n\nPASS");
        assert_has!(world.status(issue), "Ready for your review", "/pull/2)");
        assert_lacks!(acted.log, sample::BODY);
    });
}

#[test]
fn act_runs_publish_whatever_happened_before() {
    without_network(|| {
        let world = World::start();
        let run = |checksum| {
            let issue = world.open_issue();
            (act(&world, world.request(issue).run, workflow::SHIPPED, checksum), world.status(issue))
        };
        world.model.queue(Role::Planner, [Reply::text("# No change\nIt works.")]);
        let (acted, status) = run(None);
        assert_eq!(results(&acted), ["success", "skipped", "skipped", "success"]);
        assert_has!(status, "Nothing to change");

        world.model.always(Role::Generator, Reply::quota("Day"));
        let (acted, status) = run(None);
        assert_eq!(results(&acted), ["success", "failure", "skipped", "failure"]);
        assert_has!(status, "daily quota");

        let requests = world.model.requests().len();
        let (acted, status) = run(Some(&"0".repeat(64)));
        assert_eq!(
            (results(&acted), world.model.requests().len()),
            (["failure", "skipped", "skipped", "failure"], requests)
        );
        assert_has!(status, "without reporting an outcome");
    });
}

#[test]
fn act_gives_a_run_the_same_title_as_the_fake_does() {
    without_network(|| {
        let world = World::start();
        let run = world.request(world.open_issue()).run;
        let mut probe = Workflow::parse(workflow::SHIPPED).0;
        let step = json!({"env": {"TITLE": probe["run-name"]}, "run": "echo \"[$TITLE]\""});
        probe["jobs"] = json!({"title": {"runs-on": "ubuntu-24.04", "steps": [step]}});
        let title = world.github.state().run(run).title.clone();
        assert_has!(act(&world, run, &probe.to_string(), None).log, format!("[{title}]"));
        world.github.state().run(run).inputs.remove("request");
        assert_has!(act(&world, run, &probe.to_string(), None).log, "[Labelwright for #1, by hand]");
    });
}
