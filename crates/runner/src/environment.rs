//! The runner's environment variables.

use std::env;

/// Where certificates and proxies are, for git and for a project's setup.
const NETWORK_SETTINGS: &str = "SSL_CERT_FILE SSL_CERT_DIR GIT_SSL_CAINFO CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT \
    NODE_EXTRA_CA_CERTS HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

/// An environment variable that holds more than space. Actions sets an undefined secret or variable to nothing.
pub fn variable(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim_start_matches('\u{feff}').trim().to_owned())
        .filter(|value| !value.is_empty())
}

/// Those of the space-separated `names` that are set.
pub fn variables(names: &'static str) -> impl Iterator<Item = (&'static str, String)> {
    names.split_whitespace().filter_map(|name| Some((name, variable(name)?)))
}

pub fn network_settings() -> impl Iterator<Item = (&'static str, String)> {
    variables(NETWORK_SETTINGS)
}
