//! The command line. Having a test here also makes `cargo test` build the binary that the stories drive.

use std::process::Command;

#[test]
fn a_job_outside_actions_points_to_try() {
    let output = Command::new(env!("CARGO_BIN_EXE_labelwright-runner")).arg("plan").env_clear().output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("to work locally, use `try`"));
}
