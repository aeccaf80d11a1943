//! Which of this machine's files the sandbox may read.
//!
//! Everything is listed, never excluded: a toolchain often sits next to credentials, as `~/.cargo/bin` does.

use std::{
    collections::BTreeSet,
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use crate::environment::{variable, variables};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32";

/// The starts of the names in `/etc` that programs need.
const ETC: &str = "alternatives ca-certificates debian_version fonts group hosts java ld.so localtime maven mime.types \
                   nsswitch.conf os-release passwd perl php protocols python services timezone";
const CERTIFICATES: &str = "/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/ca-trust";

/// What the programs in a `bin` folder expect beside it.
const BESIDE_PROGRAMS: &str = "bin include installs lib lib64 libexec pyenv.d pyvenv.cfg version versions";

/// Variables that name a whole toolchain.
const TOOLCHAIN_HOMES: &str = "GOROOT JAVA_HOME PIPX_HOME RUNNER_TOOL_CACHE RUSTUP_HOME";
const TOOLCHAIN_SETTINGS: &str = "LD_LIBRARY_PATH GOROOT JAVA_HOME PYENV_VERSION RUSTUP_HOME RUSTUP_TOOLCHAIN";

pub struct Mounts {
    system: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    toolchains: BTreeSet<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Mounts {
    pub fn discover(private: &[PathBuf]) -> Self {
        let home = env::home_dir().unwrap_or_default();
        let private: Vec<_> =
            private.iter().chain([&home, &env::temp_dir()]).filter_map(|folder| folder.canonicalize().ok()).collect();
        let mut settings: Vec<_> = variables(TOOLCHAIN_SETTINGS).map(|(name, value)| (name, value.into())).collect();
        let mut wanted: Vec<PathBuf> = variables(TOOLCHAIN_HOMES).map(|(_, folder)| folder.into()).collect();
        // rustup looks in HOME, which is another one inside.
        if variable("RUSTUP_HOME").is_none() && home.join(".rustup").is_dir() {
            settings.push(("RUSTUP_HOME", home.join(".rustup").into()));
            wanted.push(home.join(".rustup"));
        }
        let list = |name| env::split_paths(&variable(name).unwrap_or_default()).collect::<Vec<_>>();
        wanted.extend(
            list("PATH").iter().flat_map(|folder| with_companions(folder)).chain(list("LABELWRIGHT_TOOLCHAINS")),
        );

        let system = system_files();
        let is_in_system = |path: &Path| system.iter().any(|folder| path.starts_with(folder));
        let hidden: Vec<_> = private.iter().filter(|folder| is_in_system(folder)).cloned().collect();
        let is_mountable = |path: &PathBuf| {
            let holds_private = |real: PathBuf| private.iter().any(|folder| folder.starts_with(&real));
            let is_shown = is_in_system(path) && !hidden.iter().any(|folder| path.starts_with(folder));
            path.is_absolute() && !is_shown && path.canonicalize().is_ok_and(|real| !holds_private(real))
        };
        let wanted: BTreeSet<_> = wanted.into_iter().filter(is_mountable).collect();
        let is_outermost = |path: &&PathBuf| !path.ancestors().skip(1).any(|parent| wanted.contains(parent));
        Self { toolchains: wanted.iter().filter(is_outermost).cloned().collect(), system, hidden, variables: settings }
    }

    pub fn arguments(&self) -> Vec<&OsStr> {
        fn read_only(path: &PathBuf) -> [&OsStr; 3] {
            ["--ro-bind-try".as_ref(), path.as_ref(), path.as_ref()]
        }
        let hide = self.hidden.iter().flat_map(|folder| ["--tmpfs".as_ref(), folder.as_os_str()]);
        self.system.iter().flat_map(read_only).chain(hide).chain(self.toolchains.iter().flat_map(read_only)).collect()
    }
}

fn system_files() -> Vec<PathBuf> {
    let is_needed = |name: &OsStr| ETC.split_whitespace().any(|start| name.to_string_lossy().starts_with(start));
    let etc = fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| is_needed(&entry.file_name()));
    let fixed = SYSTEM.split(' ').chain(CERTIFICATES.split(' ')).map(PathBuf::from);
    fixed.chain(etc.map(|entry| entry.path())).filter(|path| path.exists()).collect()
}

/// A folder of programs, with what they need in order to run.
fn with_companions(folder: &Path) -> Vec<PathBuf> {
    match (folder.parent(), folder.file_name().and_then(OsStr::to_str)) {
        (Some(packages), Some(".bin")) if packages.ends_with("node_modules") => vec![packages.to_owned()],
        // Go compiles its standard library from the source beside it.
        (Some(root), Some("bin")) if root.join("pkg/tool").is_dir() => vec![root.to_owned()],
        (Some(root), Some("bin" | "shims")) => {
            BESIDE_PROGRAMS.split(' ').map(|name| root.join(name)).chain([folder.to_owned()]).collect()
        }
        _ => vec![folder.to_owned()],
    }
}
