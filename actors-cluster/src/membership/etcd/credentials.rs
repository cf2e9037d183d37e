//! The certificates and the password for etcd, whose files are read again for each connection.

use std::{
    path::{self, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use actors_grains::__private::tls;
use rustls::{ClientConfig, RootCertStore, sign::SingleCertAndKey};
use tokio::task::spawn_blocking;

use crate::sys::{Mutex, clock, log_limited};

/// How long a connection waits for the files before it makes do with what they last held.
const READ_LIMIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) enum Source {
    Text(Vec<u8>),
    File(PathBuf),
}

impl Source {
    /// The program may change its directory. Symlinks stay unresolved, since a renewal moves them.
    pub(super) fn file(given: &Path) -> Self {
        Self::File(path::absolute(given).unwrap_or_else(|_| given.into()))
    }

    fn read(&self, role: &str) -> Result<Vec<u8>, String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::File(path) => tls::read_file(role, path),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Sources {
    pub authority: Option<Source>,
    pub certificate_and_key: Option<(Source, Source)>,
    pub user_and_password: Option<(String, Source)>,
}

impl Sources {
    fn tls(&self) -> Result<Arc<ClientConfig>, String> {
        let provider = tls::provider()?;
        let roots = match &self.authority {
            Some(source) => tls::roots("authority", &source.read("authority")?)?,
            None => system_roots()?,
        };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| tls::explain(&error))?
            .with_root_certificates(roots);
        let mut config = match &self.certificate_and_key {
            Some((certificate, key)) => {
                let role = "client certificate";
                let chain = tls::certificates(role, &certificate.read(role)?)?;
                let key = tls::private_key("key", &key.read("key")?)?;
                let own = SingleCertAndKey::from(tls::certified_key(chain, key, &provider)?);
                builder.with_client_cert_resolver(Arc::new(own))
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config.into())
    }

    fn login(&self) -> Result<Option<(String, String)>, String> {
        let Some((user, source)) = &self.user_and_password else { return Ok(None) };
        let password = match source {
            Source::Text(text) => String::from_utf8_lossy(text).into(),
            Source::File(path) => password_in(path)?,
        };
        Ok(Some((user.clone(), password)))
    }
}

/// The path stays out of the errors, in case it is the password itself.
fn password_in(path: &Path) -> Result<String, String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read the password's file: {error}"))?;
    match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        "" => Err("the password's file is empty".into()),
        password => Ok(password.into()),
    }
}

fn system_roots() -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        return Err("this system has no root certificates: set `EtcdBuilder::authority`".into());
    }
    Ok(roots)
}

/// What one connection is made with.
#[derive(Clone)]
pub(super) struct Current {
    pub tls: Option<Arc<ClientConfig>>,
    pub login: Option<(String, String)>,
}

pub(super) struct Credentials {
    sources: Sources,
    last_good: Mutex<Current>,
    /// A disk that hangs then holds one thread, and not one for each attempt.
    reading: Arc<tokio::sync::Mutex<()>>,
}

impl Credentials {
    /// Reads the files, so it blocks.
    pub(super) fn new(sources: Sources, is_secure: bool) -> Result<Arc<Self>, String> {
        let tls = is_secure.then(|| sources.tls()).transpose()?;
        let last_good = Mutex::new(Current { tls, login: sources.login()? });
        Ok(Arc::new(Self { sources, last_good, reading: Arc::default() }))
    }

    /// What the files hold now, or else what they last held that could be used.
    pub(super) async fn current(self: &Arc<Self>) -> Current {
        let Sources { authority, certificate_and_key, user_and_password } = &self.sources;
        let any = [
            authority.as_ref(),
            certificate_and_key.as_ref().map(|pair| &pair.0),
            user_and_password.as_ref().map(|pair| &pair.1),
        ];
        if any.iter().any(|source| matches!(source, Some(Source::File(_)))) {
            let read = async {
                let (guard, this) = (self.reading.clone().lock_owned().await, self.clone());
                spawn_blocking(move || {
                    this.read_again();
                    drop(guard);
                })
                .await
            };
            if clock::timeout(READ_LIMIT, read).await.is_err() {
                warn(format!("the files were not read in {READ_LIMIT:?}"));
            }
        }
        self.last_good()
    }

    fn read_again(&self) {
        let Current { tls, login } = self.last_good();
        let tls = tls.map(|old| self.sources.tls().map_err(warn).unwrap_or(old));
        let login = self.sources.login().map_err(warn).unwrap_or(login);
        *self.last_good.lock() = Current { tls, login };
    }

    fn last_good(&self) -> Current {
        self.last_good.lock().clone()
    }
}

fn warn(reason: String) {
    log_limited!(warn, reason, "keeping the old credentials for etcd");
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_last_password_stands_in_for_a_bad_file_or_one_not_read_in_1_second() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let write = |text| std::fs::write(&file, text).unwrap();
        write("\u{feff}first \r\n");
        let user_and_password = Some(("shop".into(), Source::file(file.path())));
        let sources = Sources { user_and_password, ..Sources::default() };
        let credentials = Credentials::new(sources, false).unwrap();
        let password = async || credentials.current().await.login.unwrap().1;
        write("");
        assert_eq!(password().await, "first ");

        write("second");
        let (stuck, began) = (credentials.reading.lock().await, Instant::now());
        assert_eq!((&*password().await, began.elapsed()), ("first ", Duration::from_secs(1)));
        drop(stuck);
        assert_eq!(password().await, "second");
    }
}
