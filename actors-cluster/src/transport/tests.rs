//! The transport on loopback, and what its tests share.

mod connections;
mod identities;
mod limits;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::{
    sync::mpsc::{self, UnboundedReceiver},
    task::JoinHandle,
};
use tracing::subscriber::DefaultGuard;

use super::*;
use crate::sys::{
    address::check_address,
    net::{self, Listener},
};

const HELLO: Hello = Hello { from: Some(1), to: 2, epoch: u64::MAX };

/// Two floods of connections at once could use up the process's files.
static FLOOD: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn params() -> CertificateParams {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, fastrand::u64(..).to_string());
        params
    }

    fn new() -> Self {
        Self(CertifiedIssuer::self_signed(Self::params(), KeyPair::generate().unwrap()).unwrap())
    }

    fn intermediate(&self) -> Self {
        let key = KeyPair::generate().unwrap();
        Self(CertifiedIssuer::signed_by(Self::params(), key, &self.0).unwrap())
    }

    /// A certificate and its key.
    fn issue(&self, name: &str, adjust: fn(&mut CertificateParams)) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        adjust(&mut params);
        (params.signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem())
    }

    fn identity(&self, name: &str) -> Identity {
        let (certificate, key) = self.issue(name, |_| {});
        Identity::from_pem(self.0.pem(), certificate, key).unwrap()
    }

    fn security(&self) -> Security {
        Security::Tls(self.identity("127.0.0.1"))
    }
}

/// Listens for the cluster "shop", and admits those who call member 2.
struct Server {
    address: String,
    served: UnboundedReceiver<(Hello, Connection)>,
    task: JoinHandle<()>,
    lines: UnboundedReceiver<String>,
    _logging: DefaultGuard,
}

#[derive(Clone)]
struct Log(mpsc::UnboundedSender<String>);

impl std::io::Write for Log {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let _ = self.0.send(String::from_utf8_lossy(line).into());
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Server {
    async fn start(security: Security) -> Self {
        Self::on(
            Listener::bind(std::net::SocketAddr::from(([127, 0, 0, 1], 0))).await.unwrap(),
            security,
        )
    }

    fn on(listener: Listener, security: Security) -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        let writer = Log(sender);
        let logger = tracing_subscriber::fmt().with_writer(move || writer.clone()).finish();
        let _logging = tracing::subscriber::set_default(logger);

        let address = listener.local_addr().unwrap().to_string();
        let (sender, served) = mpsc::unbounded_channel();
        let admit = async |hello: Hello| if hello.to == 2 { Ok(()) } else { Err("not\nme".into()) };
        let serve = move |hello, connection| sender.send((hello, connection)).unwrap();
        let task = tokio::spawn(accept_all(listener, security, "shop".into(), admit, serve));
        Self { address, served, task, lines, _logging }
    }

    async fn dial(&self, security: &Security) -> Result<Connection, String> {
        dial(&self.address, security, "shop", HELLO).await
    }

    /// Waits for the next warning, which must give `reason`.
    async fn refused(&mut self, reason: &str) {
        let line = self.lines.recv().await.unwrap();
        says(&line, reason);
        assert_eq!(line.lines().count(), 1, "{line}");
        assert!(self.served.is_empty());
    }
}

#[track_caller]
fn says(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

#[test]
fn addresses_are_host_and_port() {
    for good in ["silo-1.shop.svc:7000", "localhost:1", "my_silo:80", "10.0.0.1:65535", "[::1]:80"]
    {
        assert_eq!(check_address(good), Ok(()));
    }
    for (bad, advice) in [
        ("0.0.0.0:7000", "names no machine"),
        ("[::]:7000", "names no machine"),
        ("[::ffff:0.0.0.0]:7000", "names no machine"),
        ("0:7000", "no valid host"),
        (":7000", "no valid host"),
        (" silo:7000", "no valid host"),
        ("silo:0", "port 0"),
        ("10.0.0.1:0", "port 0"),
        ("tcp://silo:7000", "scheme"),
        ("silo", "no port"),
        ("", "no port"),
        ("silo:70000", "1 to 65535"),
        ("::1:7000", "[2001:db8::1]:7000"),
        ("[::1]", "[2001:db8::1]:7000"),
    ] {
        says(&check_address(bad).unwrap_err(), advice);
    }
}
