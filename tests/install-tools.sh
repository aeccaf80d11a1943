# shellcheck shell=bash
# Installs the outside tools that the tests use, and exports where they are. Sourced at the project's root.
# A tool that cannot be had is only named here. Its tests then skip themselves, or fail under CI=true.

tools=$(realpath -m "${CARGO_TARGET_DIR:-target}/test-tools")
export PATH="$tools/conda/bin:$PATH:/usr/sbin:/sbin" LABELWRIGHT_TEST_PACKAGES="$tools/npm"

has() { command -v "$1" >/dev/null; }
cannot_have() { echo "cannot install $1: $2" >&2; }
postgres_programs() { find /usr/lib/postgresql -name initdb -printf '%h\n' 2>/dev/null | sort -V | tail -n 1; }

install_system_packages() {
  local missing=() as_root=()
  has bwrap || missing+=(bubblewrap)
  has curl || missing+=(curl)
  has ip || missing+=(iproute2)
  has npm || missing+=(npm)
  has shellcheck || missing+=(shellcheck)
  [[ -n $(postgres_programs) || -n ${LABELWRIGHT_TEST_POSTGRES:-} ]] || missing+=(postgresql)
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo --non-interactive)
  echo "installing ${missing[*]}" >&2
  { "${as_root[@]}" apt-get update -qq && "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "${missing[@]}" >/dev/null; } ||
    cannot_have "${missing[*]}" "that takes apt-get, and root or sudo without a password"
}

install_workflow_tools() {
  local conda pinned=(act=0.2.87 actionlint=1.7.12 zizmor=1.23.1)
  [[ ! -x $tools/conda/bin/zizmor ]] || return 0
  echo "installing ${pinned[*]}" >&2
  { conda=$(command -v micromamba || command -v mamba || command -v conda) &&
    "$conda" create --quiet --yes --prefix "$tools/conda" --override-channels --channel conda-forge "${pinned[@]}" >/dev/null; } ||
    cannot_have "${pinned[*]}" "that takes micromamba, mamba or conda; copies on PATH are used instead"
}

# unpack FOLDER PACKAGE [FILE]: an npm package's files, or just one of them. No install script runs.
unpack() {
  local folder=$LABELWRIGHT_TEST_PACKAGES/$1 package=$2 archive
  shift 2
  [[ ! -d $folder ]] || return 0
  echo "installing $package" >&2
  mkdir -p "$folder.part"
  { archive=$folder.part/$(npm pack --silent --pack-destination "$folder.part" "$package") &&
    tar -xzf "$archive" -C "$folder.part" --strip-components=1 "$@" && rm "$archive" && mv "$folder.part" "$folder"; } ||
    cannot_have "$package" "that takes npm"
}

install_system_packages
install_workflow_tools
unpack openapi @octokit/openapi@24.0.0 package/generated/api.github.com.json
unpack webhooks-examples @octokit/webhooks-examples@7.6.1
unpack graphql-schema @octokit/graphql-schema@16.0.0 package/schema.json
unpack graphql graphql@16.11.0
