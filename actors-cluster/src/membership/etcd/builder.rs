//! From what a person types to the settings of each endpoint.

use std::{fmt, sync::Arc, time::Duration};

use etcd_client::{Certificate, ConnectOptions, GetOptions, TlsOptions};

use super::{EtcdMembership, endpoints::Endpoints};
use crate::{
    MembershipError,
    transport::{address, identity::certificates},
};

/// The driver shares it among a name's addresses. With none, a dead first one would hide the others.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// How to reach etcd. Made by [`EtcdMembership::builder`].
///
/// TLS is used for every endpoint if one of them begins with `https://` or a certificate is given.
///
/// ```no_run
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let membership = actors_cluster::EtcdMembership::builder(["etcd-1:2379, etcd-2:2379"])
///     .authority(std::fs::read("etcd-ca.crt")?)
///     .user("shop", std::env::var("ETCD_PASSWORD")?)
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct EtcdBuilder {
    endpoints: Vec<String>,
    authority: Option<Vec<u8>>,
    certificate_and_key: Option<(Vec<u8>, Vec<u8>)>,
    user: Option<(String, String)>,
    prefix: String,
}

impl EtcdBuilder {
    pub(super) fn new(endpoints: Vec<String>) -> Self {
        let prefix = "actors/".into();
        Self { endpoints, authority: None, certificate_and_key: None, user: None, prefix }
    }

    /// Trusts these PEM certificates to sign etcd's, instead of the system's authorities.
    pub fn authority(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.authority = Some(pem.as_ref().into());
        self
    }

    /// Shows this certificate to etcd. Both are PEM text.
    pub fn client_certificate(
        mut self,
        certificate: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Self {
        self.certificate_and_key = Some((certificate.as_ref().into(), key.as_ref().into()));
        self
    }

    /// Signs in as a user who may read and write the keys under the prefix.
    pub fn user(mut self, name: impl Into<String>, password: impl Into<String>) -> Self {
        self.user = Some((name.into(), password.into()));
        self
    }

    /// What every key begins with: `actors/` unless set. A slash is added if it ends without one.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        if !self.prefix.ends_with('/') {
            self.prefix.push('/');
        }
        self
    }

    /// Connects, and checks that one endpoint lets this user read.
    ///
    /// # Errors
    ///
    /// If an endpoint or certificate is invalid, or if every endpoint is silent for 5 s, is not trusted
    /// or refuses the user. No error holds the password or the key.
    ///
    /// # Cancel safety
    ///
    /// It writes nothing.
    pub async fn connect(self) -> Result<EtcdMembership, MembershipError> {
        let settings = self
            .settings()
            .map_err(|cause| MembershipError::new(format!("invalid settings for etcd: {cause}")))?;
        let endpoints = Arc::new(Endpoints::new(settings));
        endpoints.get(self.prefix.clone(), GetOptions::new()).await?;
        Ok(EtcdMembership { endpoints, prefix: self.prefix })
    }

    fn settings(&self) -> Result<Vec<(String, ConnectOptions)>, String> {
        let all = self.endpoints.join(" ").to_ascii_lowercase();
        if all.contains(['@', '?']) {
            return Err("an endpoint may hold only a scheme, host and port: give a name and \
                        password to `EtcdBuilder::user`"
                .into());
        }
        let secure = all.contains("https://")
            || self.authority.is_some()
            || self.certificate_and_key.is_some();
        let tls = secure.then(|| self.tls()).transpose()?;
        let mut options =
            ConnectOptions::new().with_require_leader(true).with_connect_timeout(CONNECT_TIMEOUT);
        if let Some((name, password)) = &self.user {
            options = options.with_user(name, password);
        }

        let mut settings = Vec::new();
        for text in all.split(',').flat_map(str::split_whitespace) {
            let address = host_and_port(text, secure)?;
            let host = address::host(&address)?;
            settings.push(match tls.clone() {
                Some(tls) => {
                    (format!("https://{address}"), options.clone().with_tls(tls.domain_name(host)))
                }
                None => (format!("http://{address}"), options.clone()),
            });
        }
        if settings.is_empty() {
            return Err("there is no endpoint: give at least one host:port".into());
        }
        Ok(settings)
    }

    /// The driver would take text without a certificate for an empty list.
    fn tls(&self) -> Result<TlsOptions, String> {
        let check = |role, pem| certificates(role, pem).map_err(|error| error.to_string());
        let mut tls = TlsOptions::new();
        if let Some((certificate, key)) = &self.certificate_and_key {
            check("client certificate", certificate)?;
            tls = tls.identity(etcd_client::Identity::from_pem(certificate, key));
        }
        let Some(authority) = &self.authority else { return Ok(tls.with_native_roots()) };
        check("authority", authority)?;
        Ok(tls.ca_certificate(Certificate::from_pem(authority)))
    }
}

/// Leaves out the endpoints too, since a password may have been typed into one.
impl fmt::Debug for EtcdBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EtcdBuilder").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

fn host_and_port(endpoint: &str, secure: bool) -> Result<String, String> {
    let address = match endpoint.split_once("://") {
        Some(("http", _)) if secure => {
            return Err(format!(
                "{endpoint:?} is plain text, but TLS is asked for: write https://"
            ));
        }
        Some(("http" | "https", address)) => address,
        Some(_) => return Err(format!("{endpoint:?} must have http://, https:// or no scheme")),
        None => endpoint,
    };
    let address = address.trim_end_matches('/');
    let has_port = address.contains(':') && !address.ends_with(']');
    Ok(if has_port { address.into() } else { format!("{address}:2379") })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(endpoints: &[&str]) -> Result<Vec<String>, String> {
        let settings = EtcdMembership::builder(endpoints).settings()?;
        Ok(settings.into_iter().map(|(url, _)| url).collect())
    }

    #[test]
    fn endpoints_are_read_as_people_type_them() {
        let read = urls(&[" a:1 ", "HTTP://B:2/, c\n[::1]", "", "10.0.0.1:4,"]).unwrap();
        let expected = ["a:1", "b:2", "c:2379", "[::1]:2379", "10.0.0.1:4"];
        assert_eq!(read, expected.map(|address| format!("http://{address}")));
        assert_eq!(urls(&["a", "https://b"]).unwrap(), ["https://a:2379", "https://b:2379"]);
    }

    #[test]
    fn bad_endpoints_are_refused_with_advice() {
        for (bad, advice) in [
            (" , ", "no endpoint"),
            ("http://a https://b", "write https://"),
            ("etcd://a", "or no scheme"),
            ("a:port", "no valid port"),
            ("http://me:secret, too@a", "EtcdBuilder::user"),
        ] {
            let error = urls(&[bad]).unwrap_err();
            assert!(error.contains(advice) && !error.contains("secret"), "{error}");
        }
    }
}
