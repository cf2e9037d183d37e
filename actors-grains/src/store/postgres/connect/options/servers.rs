//! The servers that `host`, `hostaddr` and `port` name.

use std::{fmt, net::IpAddr};

use actors_core::__private::host::BoxError;
use tokio_postgres::config::Host;

use crate::telemetry::log_silo;

const DEFAULT_PORT: u16 = 5432;

pub(crate) struct Server {
    pub(crate) host: Host,
    pub(crate) address: Option<IpAddr>,
    pub(crate) port: u16,
}

/// Each value that the three keys were given.
#[derive(Default)]
pub(super) struct Lists<'a> {
    pub(super) hosts: Vec<&'a str>,
    pub(super) addresses: Vec<&'a str>,
    pub(super) ports: Vec<&'a str>,
}

impl Lists<'_> {
    /// A repeated key adds to its list, as tokio-postgres has it. If the lists then do not fit, the
    /// last value counts, as libpq has it.
    pub(super) fn servers(&self) -> Result<Vec<Server>, BoxError> {
        let lists = [&self.hosts, &self.addresses, &self.ports];
        let Ok(servers) = pair_up(lists.map(|values| values.join(","))) else {
            return pair_up(lists.map(|values| values.last().unwrap_or(&"").to_string()));
        };
        if servers.len() > 1 && (self.hosts.len() > 1 || self.addresses.len() > 1) {
            let first = servers[0].to_string();
            log_silo!(
                warn,
                first,
                "the PostgreSQL connection string gives `host` or `hostaddr` more than once; psql \
                 would use only the last, but each is tried in order"
            );
        }
        Ok(servers)
    }
}

fn pair_up(lists: [String; 3]) -> Result<Vec<Server>, BoxError> {
    let [hosts, addresses, ports] = lists.each_ref().map(|list| match list.as_str() {
        "" => Vec::new(),
        list => list.split(',').map(str::trim).collect(),
    });
    let count = hosts.len().max(addresses.len());
    let fits = |list: &[&str]| list.is_empty() || list.len() == count;
    if count > 0 && !(fits(&hosts) && fits(&addresses) && (fits(&ports) || ports.len() == 1)) {
        return Err("its lists of hosts, addresses and ports differ in length".into());
    }
    let mut servers = Vec::new();
    for index in 0..count {
        let address: Option<IpAddr> = match addresses.get(index) {
            None | Some(&"") => None,
            Some(text) => Some(text.parse().map_err(|_| "`hostaddr` must be an IP address")?),
        };
        let port = match ports.get(index).or(ports.first()) {
            None | Some(&"") => DEFAULT_PORT,
            Some(text) => text.parse().map_err(|_| "`port` must be a number up to 65535")?,
        };
        let host = match (hosts.get(index).and_then(|name| host(name)), address) {
            (Some(host @ Host::Tcp(_)), _) | (Some(host), None) => host,
            // The driver starts TLS only with a name.
            (_, Some(address)) => Host::Tcp(address.to_string()),
            (None, None) => continue,
        };
        servers.push(Server { host, address, port });
    }
    if servers.is_empty() {
        return Err("it names no host: give `host` a name, or the folder of a socket".into());
    }
    Ok(servers)
}

fn host(name: &str) -> Option<Host> {
    Some(match name.as_bytes().first()? {
        #[cfg(unix)]
        b'/' => Host::Unix(name.into()),
        // A socket in the abstract namespace.
        #[cfg(target_os = "linux")]
        b'@' => Host::Unix(name.replacen('@', "\0", 1).into()),
        _ => Host::Tcp(name.into()),
    })
}

impl Server {
    pub(crate) fn is_tcp(&self) -> bool {
        matches!(self.host, Host::Tcp(_))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Tcp(name) if name.contains(':') => write!(f, "[{name}]:{}", self.port),
            Host::Tcp(name) => write!(f, "{name}:{}", self.port),
            #[cfg(unix)]
            Host::Unix(folder) => {
                write!(f, "{}:{}", folder.to_string_lossy().replace('\0', "@"), self.port)
            }
        }
    }
}
