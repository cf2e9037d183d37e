//! The parser of connection strings, for `fuzz/`.

use super::options::Options;

/// A URL, or `key=value` pairs. Nothing connects to what it names.
pub fn connection_string(text: &str) {
    if let Ok(options) = Options::parse(text) {
        assert!(!options.servers.is_empty());
        assert!(options.config.get_hosts().is_empty() && options.config.get_hostaddrs().is_empty());
    }
}
