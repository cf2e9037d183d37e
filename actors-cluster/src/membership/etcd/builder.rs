//! From what a person types to the settings of each endpoint.

use std::{fmt, path::Path, sync::Arc};

use etcd_client::GetOptions;

use super::{
    EtcdMembership,
    credentials::{Credentials, Source, Sources},
    endpoints::Endpoints,
};
use crate::{
    MembershipError,
    sys::{address, control_thread},
};

/// The settings for connecting to etcd. Made by [`EtcdMembership::builder`].
///
/// TLS is used for every endpoint if one of them begins with `https://` or a certificate is given.
///
/// Files are read again for each new connection, so renewing them needs no restart. If one cannot be
/// used then, a warning is logged, and its last good contents are used.
///
/// ```no_run
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let membership = actors_cluster::EtcdMembership::builder(["etcd-1:2379, etcd-2:2379"])
///     .authority_file("etcd-ca.crt")
///     .user("shop", std::env::var("ETCD_PASSWORD")?)
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct EtcdBuilder {
    endpoints: Vec<String>,
    sources: Sources,
    prefix: String,
}

impl EtcdBuilder {
    pub(super) fn new(endpoints: Vec<String>) -> Self {
        Self { endpoints, sources: Sources::default(), prefix: "actors/".into() }
    }

    /// Trusts these PEM certificates to sign etcd's, instead of the system's authorities.
    pub fn authority(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.sources.authority = Some(Source::Text(pem.as_ref().into()));
        self
    }

    /// As [`authority`](Self::authority), from a file that may be renewed.
    pub fn authority_file(mut self, path: impl AsRef<Path>) -> Self {
        self.sources.authority = Some(Source::file(path.as_ref()));
        self
    }

    /// Authenticates to etcd with this certificate and key. Both are PEM text.
    pub fn client_certificate(
        mut self,
        certificate: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Self {
        let text = |pem: &[u8]| Source::Text(pem.into());
        self.sources.certificate_and_key = Some((text(certificate.as_ref()), text(key.as_ref())));
        self
    }

    /// As [`client_certificate`](Self::client_certificate), from files that may be renewed.
    pub fn client_certificate_files(
        mut self,
        certificate: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Self {
        self.sources.certificate_and_key =
            Some((Source::file(certificate.as_ref()), Source::file(key.as_ref())));
        self
    }

    /// Signs in as a user who may read and write the keys under the prefix.
    pub fn user(mut self, name: impl Into<String>, password: impl Into<String>) -> Self {
        self.sources.user_and_password = Some((name.into(), Source::Text(password.into().into())));
        self
    }

    /// As [`user`](Self::user), with the password in a file that may be renewed. Line breaks at the
    /// file's end are not part of the password.
    pub fn user_with_password_file(
        mut self,
        name: impl Into<String>,
        path: impl AsRef<Path>,
    ) -> Self {
        self.sources.user_and_password = Some((name.into(), Source::file(path.as_ref())));
        self
    }

    /// Sets the prefix of every key. The default is `actors/`. A missing final slash is added.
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
    /// If an endpoint, a file or a certificate is invalid, or if every endpoint is silent for 5 s, is not
    /// trusted or refuses the user. No error holds the password or the key.
    ///
    /// # Cancel safety
    ///
    /// It writes nothing.
    pub async fn connect(self) -> Result<EtcdMembership, MembershipError> {
        let invalid = |cause| MembershipError::new(format!("invalid settings for etcd: {cause}"));
        let urls = self.urls().map_err(invalid)?;
        let is_secure = urls[0].starts_with("https://");
        let read = control_thread::runtime()
            .spawn_blocking(move || Credentials::new(self.sources, is_secure));
        let credentials = read.await.map_err(MembershipError::new)?.map_err(invalid)?;
        let endpoints = Arc::new(Endpoints::new(urls, &credentials));
        endpoints.get(self.prefix.clone(), GetOptions::new()).await?;
        Ok(EtcdMembership { endpoints, prefix: self.prefix })
    }

    /// At least one, and all of one scheme.
    fn urls(&self) -> Result<Vec<String>, String> {
        let all = self.endpoints.join(" ").to_ascii_lowercase();
        if all.contains(['@', '?']) {
            return Err("an endpoint may hold only a scheme, host and port: give a name and \
                        password to `EtcdBuilder::user`"
                .into());
        }
        let secure = all.contains("https://")
            || self.sources.authority.is_some()
            || self.sources.certificate_and_key.is_some();
        let scheme = if secure { "https" } else { "http" };
        let mut urls = Vec::new();
        for text in all.split(',').flat_map(str::split_whitespace) {
            let address = host_and_port(text, secure)?;
            address::check_address(&address)?;
            urls.push(format!("{scheme}://{address}"));
        }
        if urls.is_empty() {
            return Err("there is no endpoint: give at least one host:port".into());
        }
        Ok(urls)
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
        EtcdMembership::builder(endpoints).urls()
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
