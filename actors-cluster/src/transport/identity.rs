//! The certificates with which silos and clients know each other.

mod credentials;
mod error;
mod files;
mod spiffe;
mod validity;

use std::{fmt, path::Path, sync::Arc, time::SystemTime};

use rustls::{ClientConfig, ServerConfig, pki_types::ServerName};

pub use self::error::IdentityError;
use self::{
    credentials::{Credentials, Name},
    files::Files,
};
use crate::sys::{Mutex, address};

/// What a silo or client needs for mutual TLS: its certificate, its key, and the authorities that it trusts.
///
/// Give it to [`Cluster::tls`](crate::Cluster::tls). Connections use TLS 1.3.
///
/// Whoever holds a certificate from a trusted authority can call any grain. So give each cluster an
/// authority of its own, or require a [SPIFFE ID](Self::server_name).
///
/// Clones share their certificates, so renewing one renews all.
///
/// ```no_run
/// let identity = actors_cluster::Identity::from_files("ca.crt", "silo.crt", "silo.key")?;
/// # Ok::<(), actors_cluster::IdentityError>(())
/// ```
#[derive(Clone)]
pub struct Identity {
    shared: Arc<Shared>,
    server_name: Option<String>,
    allowed_clients: Vec<String>,
}

struct Shared {
    current: Mutex<Arc<Credentials>>,
    /// Held for the whole of a renewal, which may wait for a disk. Connections never take it.
    files: Mutex<Option<Files>>,
    /// What a silo is known by to its peers, and so what a replacement must hold.
    name_in_use: Mutex<Option<Name>>,
}

impl Identity {
    /// Creates an identity from PEM text.
    ///
    /// `authority` holds one or more trusted certificates. `certificate` holds this program's own, followed
    /// by any intermediate ones.
    ///
    /// # Errors
    ///
    /// - One of the three is not PEM, or the key does not belong to the certificate.
    /// - The certificate is not signed by a trusted authority, or is not valid now.
    /// - The certificate cannot be used by both a client and a server.
    /// - rustls has no `CryptoProvider`, or that lacks one of the certificates' algorithms.
    pub fn from_pem(
        authority: impl AsRef<[u8]>,
        certificate: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Result<Self, IdentityError> {
        let credentials = credentials(&[authority.as_ref(), certificate.as_ref(), key.as_ref()])?;
        Ok(Self::new(credentials, None))
    }

    /// Creates an identity from three PEM files. It blocks while it reads them.
    ///
    /// A silo or client reads them again once a heartbeat, so renewing them needs no restart.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or as [`from_pem`](Self::from_pem).
    pub fn from_files(
        authority: impl AsRef<Path>,
        certificate: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, IdentityError> {
        let (files, credentials) =
            Files::open([authority.as_ref(), certificate.as_ref(), key.as_ref()])?;
        Ok(Self::new(credentials, files))
    }

    /// Expects `name` in every silo's certificate, instead of the host that the silo advertises.
    /// Silos whose addresses are not known in advance can then share a certificate.
    ///
    /// `name` is a DNS name, an IP address, or a SPIFFE ID such as `spiffe://example.org/shop`.
    ///
    /// A SPIFFE authority signs for every workload. So with a SPIFFE ID, a silo accepts only callers who hold
    /// this ID or one given to [`allow_client`](Self::allow_client).
    #[must_use]
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    /// Also accepts callers who hold this SPIFFE ID. Call it once for each ID.
    ///
    /// A silo refuses to start with it unless [`server_name`](Self::server_name) is a SPIFFE ID too.
    #[must_use]
    pub fn allow_client(mut self, spiffe_id: impl Into<String>) -> Self {
        self.allowed_clients.push(spiffe_id.into());
        self
    }

    /// Renews this identity and its clones from PEM text, as [`from_pem`](Self::from_pem) takes it.
    /// New connections use it, and open ones go on. Files that it was made from are no longer read.
    ///
    /// ```no_run
    /// # fn issue() -> [String; 3] { Default::default() }
    /// let [authority, certificate, key] = issue();
    /// let identity = actors_cluster::Identity::from_pem(authority, certificate, key)?;
    /// // Give the cluster a clone, and before the certificate expires:
    /// let [authority, certificate, key] = issue();
    /// identity.replace(authority, certificate, key)?;
    /// # Ok::<(), actors_cluster::IdentityError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As `from_pem`, or if a silo uses this identity and the new certificate does not name it. The old
    /// certificates then stay in use.
    pub fn replace(
        &self,
        authority: impl AsRef<[u8]>,
        certificate: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Result<(), IdentityError> {
        let credentials = credentials(&[authority.as_ref(), certificate.as_ref(), key.as_ref()])?;
        if let Some(name) = &*self.shared.name_in_use.lock() {
            credentials.check_name(name)?;
        }
        let mut files = self.shared.files.lock();
        *files = None;
        *self.shared.current.lock() = credentials.into();
        Ok(())
    }

    /// Takes the files' contents if they have changed, and says whether it did. It blocks.
    ///
    /// If they cannot be used, or would not do for a silo at `address`, the old certificates stay,
    /// and each call says why.
    pub(crate) fn reload(&self, address: Option<&str>) -> Result<bool, IdentityError> {
        let mut files = self.shared.files.lock();
        let Some(files) = &mut *files else { return Ok(false) };
        let name = address.map(|address| self.expected_name(address).map_err(IdentityError));
        let Some(renewed) = files.renewed(name.transpose()?.as_ref())? else { return Ok(false) };
        *self.shared.current.lock() = renewed.into();
        Ok(true)
    }

    /// The certificate in use, as DER.
    pub(crate) fn certificate(&self) -> Vec<u8> {
        self.current().certificate.to_vec()
    }

    /// The earliest end among the certificate and the intermediate ones that it needs.
    pub(crate) fn expires_at(&self) -> SystemTime {
        self.current().validity.expires_at
    }

    /// The start of the certificate that ends at [`expires_at`](Self::expires_at).
    pub(crate) fn valid_from(&self) -> SystemTime {
        self.current().validity.valid_from
    }

    /// The end of the authority that signed the chain. TLS itself does not check it.
    pub(crate) fn authority_expires_at(&self) -> SystemTime {
        self.current().validity.authority_expires_at
    }

    pub(crate) fn client_config(&self) -> Arc<ClientConfig> {
        self.current().client_config(self.spiffe_id())
    }

    pub(crate) fn server_config(&self) -> Arc<ServerConfig> {
        let Some(own) = self.spiffe_id() else { return self.current().server_config() };
        self.current().server_config_for([&self.allowed_clients[..], &[own.into()]].concat())
    }

    /// Whether peers that are set up alike would accept this certificate from a silo at `address`.
    /// If so, [`replace`](Self::replace) asks the same of later ones.
    pub(crate) fn check_name(&self, address: &str) -> Result<(), String> {
        if !self.allowed_clients.is_empty() && self.spiffe_id().is_none() {
            return Err(
                "`Identity::allow_client` needs a SPIFFE ID as `server_name`: without one, \
                        every certificate from the authority is let in"
                    .into(),
            );
        }
        if let Some(other) = self.allowed_clients.iter().find(|id| !spiffe::is_id(id)) {
            return Err(format!("the allowed client {other:?} does not begin with spiffe://"));
        }
        let name = self.expected_name(address)?;
        self.current().check_name(&name).map_err(|error| error.to_string())?;
        *self.shared.name_in_use.lock() = Some(name);
        Ok(())
    }

    /// The name under which to dial a silo at `address`.
    pub(super) fn name_at(&self, address: &str) -> Result<ServerName<'static>, String> {
        let given = self.server_name.clone().filter(|name| !spiffe::is_id(name));
        let name = given.map_or_else(|| address::host(address), Ok)?;
        ServerName::try_from(name.clone()).map_err(|_| {
            format!("the server name {name:?} is not a DNS name, an IP address or a SPIFFE ID")
        })
    }

    fn new(credentials: Credentials, files: Option<Files>) -> Self {
        let current = Mutex::new(credentials.into());
        let shared = Shared { current, files: Mutex::new(files), name_in_use: Mutex::default() };
        Self { shared: shared.into(), server_name: None, allowed_clients: Vec::new() }
    }

    fn current(&self) -> Arc<Credentials> {
        self.shared.current.lock().clone()
    }

    fn spiffe_id(&self) -> Option<&str> {
        self.server_name.as_deref().filter(|name| spiffe::is_id(name))
    }

    fn expected_name(&self, address: &str) -> Result<Name, String> {
        match self.spiffe_id() {
            Some(id) => Ok(Name::Spiffe(id.into())),
            None => self.name_at(address).map(Name::Host),
        }
    }
}

/// Checks the PEM text of an authority, a certificate and a key.
fn credentials(pem: &[impl AsRef<[u8]>; 3]) -> Result<Credentials, IdentityError> {
    Credentials::new(pem[0].as_ref(), pem[1].as_ref(), pem[2].as_ref()).map_err(IdentityError)
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("server_name", &self.server_name).finish_non_exhaustive()
    }
}
