//! Reads the TLS options that the driver does not know, and leaves it the rest.

use std::{error::Error, path::PathBuf};

use actors_core::__private::BoxError;
use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::SslMode};

use super::tls::Trust;

pub(super) struct Options {
    pub(super) config: Config,
    pub(super) trust: Trust,
}

#[derive(Default)]
struct TlsOptions {
    mode: Option<String>,
    roots: Option<String>,
}

impl Options {
    /// No error quotes `text`: after a slip in quoting, any part of it may be the password.
    pub(super) fn parse(text: &str) -> Result<Self, BoxError> {
        let text = text.trim();
        let mut tls = TlsOptions::default();
        let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
        let rest = if is_url { tls.take_from_url(text)? } else { tls.take_from_pairs(text)? };
        let mut config: Config = rest.parse().map_err(|error: tokio_postgres::Error| {
            let cause = error.source().unwrap_or(&error).to_string();
            if cause.starts_with("unknown option") && text.contains("password") {
                return "an option is unknown, or the password needs quoting".to_owned();
            }
            cause
        })?;
        if config.get_hosts().is_empty() {
            // The driver starts TLS only with a name.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        if config.get_hosts().is_empty() {
            return Err("it names no host".into());
        }
        let (mode, trust) = tls.resolve()?;
        config.ssl_mode(mode);
        Ok(Self { config, trust })
    }
}

impl TlsOptions {
    fn slot(&mut self, key: &str) -> Result<Option<&mut Option<String>>, BoxError> {
        match key {
            "sslmode" => Ok(Some(&mut self.mode)),
            "sslrootcert" => Ok(Some(&mut self.roots)),
            "sslcert" | "sslkey" => Err("client certificates are not supported".into()),
            _ => Ok(None),
        }
    }

    fn take_from_url(&mut self, url: &str) -> Result<String, BoxError> {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        if address.matches('@').count() > 1 || query.contains('@') {
            return Err("it is unclear where the password ends: write @ as %40 and ? as %3F".into());
        }
        let mut kept = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').ok_or("a parameter has no `=`")?;
            match self.slot(key)? {
                Some(slot) => *slot = Some(percent_decode_str(value).decode_utf8()?.into()),
                None => kept.push(pair),
            }
        }
        Ok(format!("{address}?{}", kept.join("&")))
    }

    fn take_from_pairs(&mut self, mut text: &str) -> Result<String, BoxError> {
        let is_key = |key: &str| {
            !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        };
        let mut kept = Vec::new();
        while !text.is_empty() {
            let (key, rest) = text.split_once('=').filter(|(key, _)| is_key(key.trim_end())).ok_or(
                "expected postgres://... or key=value pairs, with values that hold spaces in 'quotes'",
            )?;
            let (value, rest) = split_value(rest.trim_start())?;
            match self.slot(key.trim_end())? {
                Some(slot) => *slot = Some(value),
                None => kept.push(&text[..text.len() - rest.len()]),
            }
            text = rest.trim_start();
        }
        Ok(kept.join(" "))
    }

    fn resolve(self) -> Result<(SslMode, Trust), BoxError> {
        let system = self.roots.as_deref() == Some("system");
        let file = self.roots.filter(|path| !system && !path.is_empty()).map(PathBuf::from);
        let name = self.mode.as_deref().unwrap_or(if system { "verify-full" } else { "prefer" });
        let mode = match name {
            "disable" => return Ok((SslMode::Disable, Trust::Anyone)),
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                return Err(format!("sslmode must be {modes}").into());
            }
        };
        let trust = match file {
            Some(roots) => Trust::File { roots, check_name: name == "verify-full" },
            None if system || name.starts_with("verify") => Trust::System,
            None => Trust::Anyone,
        };
        Ok((mode, trust))
    }
}

/// The value at the start of `text`, without quotes or escapes, and what follows it.
fn split_value(text: &str) -> Result<(String, &str), BoxError> {
    let quoted = text.strip_prefix('\'');
    let mut rest = quoted.unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match (rest.next(), quoted.is_some()) {
            (Some('\\'), _) => value.extend(rest.next()),
            (Some('\''), true) | (None, false) => break,
            (Some(space), false) if space.is_whitespace() => break,
            (Some(other), _) => value.push(other),
            (None, true) => return Err("a quote is not closed".into()),
        }
    }
    Ok((value, rest.as_str()))
}
