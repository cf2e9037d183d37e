//! Takes the servers and the TLS options out of a connection string, and leaves the driver the rest.

use std::{error::Error, fmt, net::IpAddr, path::PathBuf};

use actors_core::__private::BoxError;
use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use super::tls::Trust;

const DEFAULT_PORT: u16 = 5432;
const SERVER_KEYS: [&str; 3] = ["host", "hostaddr", "port"];

pub(super) struct Options {
    pub(super) servers: Vec<Server>,
    /// Names no host.
    pub(super) config: Config,
    pub(super) trust: Trust,
}

pub(super) struct Server {
    pub(super) host: Host,
    pub(super) address: Option<IpAddr>,
    pub(super) port: u16,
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
        let mut read = |with_servers| -> Result<Config, BoxError> {
            let take = if is_url { TlsOptions::take_from_url } else { TlsOptions::take_from_pairs };
            take(&mut tls, text, with_servers)?.parse().map_err(|error: tokio_postgres::Error| {
                let cause = error.source().unwrap_or(&error).to_string();
                if cause.starts_with("unknown option") && text.contains("password") {
                    return "an option is unknown, or the password needs quoting".into();
                }
                cause.into()
            })
        };
        // Twice, since a `Config` cannot forget a host.
        let (servers, mut config) = (servers(&read(true)?)?, read(false)?);
        let (mode, trust) = tls.resolve()?;
        config.ssl_mode(mode);
        Ok(Self { servers, config, trust })
    }
}

fn servers(config: &Config) -> Result<Vec<Server>, BoxError> {
    let (addresses, ports) = (config.get_hostaddrs(), config.get_ports());
    let hosts = match config.get_hosts() {
        // The driver starts TLS only with a name.
        [] => addresses.iter().map(|address| Host::Tcp(address.to_string())).collect(),
        hosts => hosts.to_vec(),
    };
    if hosts.is_empty() {
        return Err("it names no host".into());
    }
    if ![0, hosts.len()].contains(&addresses.len()) || ![0, 1, hosts.len()].contains(&ports.len()) {
        return Err("its lists of hosts, addresses and ports differ in length".into());
    }
    let server = |(index, host)| {
        let port = *ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
        Server { host, address: addresses.get(index).copied(), port }
    };
    Ok(hosts.into_iter().enumerate().map(server).collect())
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Tcp(name) => write!(f, "{name}:{}", self.port),
            #[cfg(unix)]
            Host::Unix(folder) => write!(f, "{}:{}", folder.display(), self.port),
        }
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

    fn take_from_url(&mut self, url: &str, with_servers: bool) -> Result<String, BoxError> {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        if address.matches('@').count() > 1 || query.contains('@') {
            return Err("it is unclear where the password ends: write @ as %40 and ? as %3F".into());
        }
        let mut kept = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').ok_or("a parameter has no `=`")?;
            match self.slot(key)? {
                Some(slot) => *slot = Some(percent_decode_str(value).decode_utf8()?.into()),
                None if !with_servers
                    && SERVER_KEYS.contains(&&*percent_decode_str(key).decode_utf8()?) => {}
                None => kept.push(pair),
            }
        }
        let (scheme, rest) = address.split_once("://").expect("it begins with a scheme");
        let (user, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
        let (servers, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let servers = if with_servers { servers } else { "" };
        Ok(format!("{scheme}://{user}{servers}{path}?{}", kept.join("&")))
    }

    fn take_from_pairs(&mut self, mut text: &str, with_servers: bool) -> Result<String, BoxError> {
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
                None if !with_servers && SERVER_KEYS.contains(&key.trim_end()) => {}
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
