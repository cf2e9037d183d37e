//! What each of libpq's options means here: it works, changes nothing, or is refused by name.

mod servers;
mod startup;
mod syntax;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use actors_core::__private::host::BoxError;
use tokio_postgres::{
    Config,
    config::{ChannelBinding, SslMode, SslNegotiation},
};

pub(super) use self::servers::Server;
use self::{servers::Lists, syntax::Pair};
use super::tls::{Identity, Tls, Trust};

/// These tune what is never used, or what has one right answer: text is UTF-8, and one host writes.
const IGNORED: &[&str] = &[
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "sslcompression",
    "sslkeylogfile",
    // A key that needs it is refused when it is read.
    "sslpassword",
];

const USE_PASSWORD: &str = "give the password in the string, or with the builder's `password`";
const NO_SERVICES: &str = "write the service's options in the string";
const NO_OAUTH: &str = "use a password or a client certificate";
const NO_LISTS: &str = "revocation lists are not checked";

/// To ignore these would skip a check or reach another server: the key, the values that are
/// harmless, and advice.
const REFUSED: &[(&str, &[&str], &str)] = &[
    ("gssencmode", &["disable", "prefer"], "encrypt with `sslmode`"),
    ("min_protocol_version", &["3.0"], "the protocol is 3.0"),
    ("oauth_client_id", &[], NO_OAUTH),
    ("oauth_client_secret", &[], NO_OAUTH),
    ("oauth_issuer", &[], NO_OAUTH),
    ("oauth_scope", &[], NO_OAUTH),
    ("passfile", &[], USE_PASSWORD),
    ("replication", &["0", "false", "no", "off"], "an ordinary connection is needed"),
    ("require_auth", &[], "`channel_binding=require` demands SCRAM"),
    ("requirepeer", &[], "protect the socket's folder instead"),
    ("scram_client_key", &[], USE_PASSWORD),
    ("scram_server_key", &[], USE_PASSWORD),
    ("service", &[], NO_SERVICES),
    ("servicefile", &[], NO_SERVICES),
    ("sslcrl", &[], NO_LISTS),
    ("sslcrldir", &[], NO_LISTS),
    (
        "target_session_attrs",
        &["any", "prefer-standby", "primary", "read-write"],
        "only a server that takes writes will do",
    ),
];

pub(super) struct Options {
    pub(super) servers: Vec<Server>,
    /// Names no host.
    pub(super) config: Config,
    pub(super) tls: Tls,
    /// Settings of the server, to make in each transaction.
    pub(super) locals: Vec<(&'static str, String)>,
}

/// The last value of each key that has not been taken yet.
struct Values<'a>(BTreeMap<&'a str, &'a str>);

impl Options {
    /// No error quotes a value: after a slip in quoting, any of them may be part of the password.
    pub(super) fn parse(text: &str) -> Result<Self, BoxError> {
        let pairs = syntax::pairs(text)?;
        let (mut config, mut lists) = (Config::new(), Lists::default());
        let mut values = Values(BTreeMap::new());
        for (key, bytes) in &pairs {
            if key == "password" {
                if !bytes.is_empty() {
                    config.password(bytes);
                }
                continue;
            }
            let value = str::from_utf8(bytes).ok().filter(|value| !value.contains('\0'));
            match (key.as_str(), value.ok_or("a value is not UTF-8, or holds a zero byte")?) {
                ("host", value) => lists.hosts.push(value),
                ("hostaddr", value) => lists.addresses.push(value),
                ("port", value) => lists.ports.push(value),
                ("requiressl", "1") => drop(values.0.insert("sslmode", "require")),
                ("requiressl", "0") => {}
                (key, value) => drop(values.0.insert(key, value)),
            }
        }

        values.screen()?;
        values.session(&mut config)?;
        values.tcp(&mut config)?;
        let mut tls = values.tls(&mut config)?;
        let (locals, switches) = startup::split(values.text("options").unwrap_or_default());
        if !switches.is_empty() {
            config.options(switches);
        }
        if let Some(index) = pairs.iter().position(|(key, _)| values.0.contains_key(&**key)) {
            return Err(unknown(&pairs[..index], &pairs[index]).into());
        }
        let servers = lists.servers()?;
        if config.get_ssl_mode() == SslMode::Disable || !servers.iter().any(Server::is_tcp) {
            (tls.trust, tls.identity) = (Trust::Anyone, None);
        }
        Ok(Self { servers, config, tls, locals })
    }
}

/// Names the key, unless it may be the rest of a password.
fn unknown(before: &[Pair], (key, value): &Pair) -> String {
    if before.last().is_some_and(|(key, _)| key.ends_with("password")) || value.contains(&b'@') {
        return "an option is unknown, or the password needs quoting".into();
    }
    format!("unknown option `{key}`")
}

impl<'a> Values<'a> {
    /// An empty value is as good as none.
    fn text(&mut self, key: &str) -> Option<&'a str> {
        self.0.remove(key).filter(|value| !value.is_empty())
    }

    fn number(&mut self, key: &str) -> Result<Option<i64>, String> {
        let number = self.text(key).map(|text| text.trim().parse()).transpose();
        number.map_err(|_| format!("`{key}` must be a whole number"))
    }

    /// Zero or less stands for the default.
    fn positive(&mut self, key: &str) -> Result<Option<u32>, String> {
        let number = self.number(key)?.filter(|&number| number > 0);
        Ok(number.map(|number| number.min(i32::MAX.into()) as u32))
    }

    fn one_of(&mut self, key: &str, choices: &[&'a str]) -> Result<Option<&'a str>, String> {
        let Some(value) = self.0.remove(key) else { return Ok(None) };
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value));
        Ok(Some(choice.ok_or_else(|| format!("`{key}` must be one of {}", choices.join(", ")))?))
    }

    fn screen(&mut self) -> Result<(), String> {
        self.0.retain(|key, _| !IGNORED.contains(key));
        for &(key, harmless, advice) in REFUSED {
            if self.text(key).is_some_and(|value| !harmless.contains(&value)) {
                return Err(match harmless {
                    [] => format!("`{key}` is not supported: {advice}"),
                    _ => format!("`{key}` may only be {}: {advice}", harmless.join(", ")),
                });
            }
        }
        Ok(())
    }

    fn session(&mut self, config: &mut Config) -> Result<(), String> {
        if let Some(user) = self.text("user") {
            config.user(user);
        }
        if let Some(database) = self.text("dbname") {
            config.dbname(database);
        }
        let fallback = self.text("fallback_application_name").unwrap_or("actors");
        config.application_name(self.0.remove("application_name").unwrap_or(fallback));
        let binding = self.one_of("channel_binding", &["disable", "prefer", "require"])?;
        config.channel_binding(match binding {
            Some("disable") => ChannelBinding::Disable,
            Some("require") => ChannelBinding::Require,
            _ => ChannelBinding::Prefer,
        });
        Ok(())
    }

    fn tcp(&mut self, config: &mut Config) -> Result<(), String> {
        let seconds = |number: u32| Duration::from_secs(number.into());
        if let Some(limit) = self.positive("connect_timeout")? {
            config.connect_timeout(seconds(limit));
        }
        let unacknowledged = self.positive("tcp_user_timeout")?.unwrap_or(30_000);
        config
            .tcp_user_timeout(Duration::from_millis(unacknowledged.into()))
            .keepalives(self.number("keepalives")? != Some(0))
            .keepalives_idle(seconds(self.positive("keepalives_idle")?.unwrap_or(15)))
            .keepalives_interval(seconds(self.positive("keepalives_interval")?.unwrap_or(5)));
        // The second is the name that tokio-postgres gives it.
        if let Some(count) =
            self.positive("keepalives_count")?.or(self.positive("keepalives_retries")?)
        {
            config.keepalives_retries(count);
        }
        Ok(())
    }

    fn tls(&mut self, config: &mut Config) -> Result<Tls, String> {
        let roots = self.text("sslrootcert");
        let is_system = roots == Some("system");
        let modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
        let default = if is_system { "verify-full" } else { "prefer" };
        let mode = self.one_of("sslmode", &modes)?.unwrap_or(default);
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        });
        if self.one_of("sslnegotiation", &["postgres", "direct"])? == Some("direct") {
            config.ssl_negotiation(SslNegotiation::Direct);
        }
        let trust = match roots.filter(|_| !is_system).map(PathBuf::from) {
            Some(roots) => Trust::File { roots, check_name: mode == "verify-full" },
            None if is_system || mode.starts_with("verify") => Trust::System,
            None => Trust::Anyone,
        };

        let is_wanted = self.one_of("sslcertmode", &["allow", "disable"])? != Some("disable");
        let identity = match (self.text("sslcert"), self.text("sslkey")) {
            (Some(certificate), Some(key)) if is_wanted => {
                Some(Identity { certificate: certificate.into(), key: key.into() })
            }
            (Some(_), None) | (None, Some(_)) if is_wanted && mode != "disable" => {
                return Err("`sslcert` and `sslkey` must be given together".into());
            }
            _ => None,
        };

        let versions = ["", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
        let oldest = self.one_of("ssl_min_protocol_version", &versions)?;
        let newest = self
            .one_of("ssl_max_protocol_version", &versions)?
            .filter(|version| !version.is_empty());
        let is_allowed =
            |version| oldest <= Some(version) && newest.is_none_or(|newest| version <= newest);
        let (tls12, tls13) = (is_allowed("TLSv1.2"), is_allowed("TLSv1.3"));
        if !tls12 && !tls13 {
            return Err("`ssl_max_protocol_version` leaves neither TLSv1.2 nor TLSv1.3".into());
        }
        let sends_name = self.number("sslsni")? != Some(0);
        Ok(Tls { trust, identity, tls12, tls13, sends_name })
    }
}
