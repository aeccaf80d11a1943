//! The command line. Having a test here also makes `cargo test` build the binary that the stories drive.

use std::process::Command;

#[test]
fn a_missing_configuration_is_named() {
    let output =
        Command::new(env!("CARGO_BIN_EXE_labelwright")).args(["serve", "--config", "absent.toml"]).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: reading absent.toml: No such file"));
}
