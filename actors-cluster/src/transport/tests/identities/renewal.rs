//! Certificates that change while they are in use.

use std::{fs, path::PathBuf, time::SystemTime};

use rcgen::date_time_ymd;
use tempfile::TempDir;

use super::*;

const NAMES: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, texts: &[String; 3]) {
        for (name, text) in NAMES.iter().zip(texts) {
            fs::write(self.path(name), text).unwrap();
        }
    }

    fn identity(&self) -> Identity {
        let [authority, certificate, key] = NAMES.map(|name| self.path(name));
        Identity::from_files(authority, certificate, key).unwrap()
    }
}

fn issued(authority: &Authority, name: &str) -> [String; 3] {
    let (certificate, key) = authority.issue(name, |_| {});
    [authority.0.pem(), certificate, key]
}

/// Whether `authority`'s certificates and `identity` accept each other, whichever dials.
async fn works_with(identity: &Identity, authority: &Authority) -> bool {
    let (ours, theirs) = (Security::Tls(identity.clone()), authority.security());
    let accepts = Server::start(ours.clone()).await.dial(&theirs).await.is_ok();
    assert_eq!(Server::start(theirs).await.dial(&ours).await.is_ok(), accepts);
    accepts
}

#[tokio::test]
async fn an_authority_is_replaced_in_three_steps_under_a_running_server() {
    let (old, new, folder) = (Authority::new(), Authority::new(), Folder::new());
    let both = old.0.pem() + &new.0.pem();
    let [[_, old_certificate, old_key], renewed] =
        [&old, &new].map(|authority| issued(authority, "127.0.0.1"));
    folder.write(&[old.0.pem(), old_certificate, old_key]);
    let identity = folder.identity();
    let server = Server::start(Security::Tls(identity.clone())).await;
    let early = Security::Tls(Identity::from_pem(&both, &renewed[1], &renewed[2]).unwrap());
    let reload = || identity.reload(Some(&server.address)).unwrap();
    assert!(!reload());
    server.dial(&early).await.unwrap_err();

    fs::write(folder.path("ca.crt"), &both).unwrap();
    assert!(reload() && !reload());
    server.dial(&early).await.unwrap();
    server.dial(&new.security()).await.unwrap_err();

    folder.write(&[both, renewed[1].clone(), renewed[2].clone()]);
    assert!(reload());
    server.dial(&new.security()).await.unwrap();

    folder.write(&renewed);
    assert!(reload());
    assert!(works_with(&identity, &new).await && !works_with(&identity, &old).await);
}

#[tokio::test]
async fn files_that_cannot_be_used_leave_the_old_certificates() {
    let (old, new, folder) = (Authority::new(), Authority::new(), Folder::new());
    let (before, after) = (issued(&old, "127.0.0.1"), issued(&new, "127.0.0.1"));
    folder.write(&before);
    let identity = folder.identity();
    let refused =
        |cause| says(&identity.reload(Some("127.0.0.1:1")).unwrap_err().to_string(), cause);
    for (index, text, cause) in [
        (0, "", "authority holds no PEM"),
        (0, &after[0], "not signed by the authority"),
        (1, &after[1][..200], "cut short"),
        (1, &after[1], "does not match"),
    ] {
        fs::write(folder.path(NAMES[index]), text).unwrap();
        refused(cause);
    }
    fs::remove_file(folder.path("tls.key")).unwrap();
    refused("cannot read the key");
    folder.write(&issued(&new, "elsewhere"));
    refused("peers would refuse this silo");
    refused("peers would refuse this silo");
    assert!(works_with(&identity, &old).await);
    assert!(identity.reload(None).unwrap(), "a client needs no name");
}

#[cfg(unix)]
#[tokio::test]
async fn a_swap_of_links_is_followed() {
    use std::os::unix::fs::symlink;

    let (old, new, mount) = (Authority::new(), Authority::new(), Folder::new());
    let publish = |authority| {
        let version = Folder::new();
        version.write(&issued(authority, "127.0.0.1"));
        symlink(version.0.path(), mount.path("..data_tmp")).unwrap();
        fs::rename(mount.path("..data_tmp"), mount.path("..data")).unwrap();
        version
    };
    let _first = publish(&old);
    for name in NAMES {
        symlink(format!("..data/{name}"), mount.path(name)).unwrap();
    }
    let identity = mount.identity();
    let _second = publish(&new);
    assert!(identity.reload(None).unwrap());
    assert!(works_with(&identity, &new).await);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_read_only_once() {
    use std::{io::Write, os::fd::AsRawFd};

    let (folder, texts) = (Folder::new(), issued(&Authority::new(), "silo"));
    folder.write(&texts);
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(texts[2].as_bytes()).unwrap();
    drop(writer);
    let key = format!("/dev/fd/{}", reader.as_raw_fd());
    let identity =
        Identity::from_files(folder.path("ca.crt"), folder.path("tls.crt"), key).unwrap();
    assert!(!identity.reload(None).unwrap());
}

#[tokio::test]
async fn a_replacement_reaches_clones_and_must_name_the_silo() {
    let (old, new, folder) = (Authority::new(), Authority::new(), Folder::new());
    folder.write(&issued(&old, "127.0.0.1"));
    let identity = folder.identity();
    let silo = identity.clone();
    silo.check_name("127.0.0.1:7000").unwrap();
    let replace = |[root, certificate, key]: [String; 3]| identity.replace(root, certificate, key);

    says(&replace(issued(&new, "elsewhere")).unwrap_err().to_string(), "would refuse this silo");
    assert!(works_with(&silo, &old).await);
    replace(issued(&new, "127.0.0.1")).unwrap();
    folder.write(&issued(&old, "127.0.0.1"));
    assert!(!silo.reload(None).unwrap());
    assert!(works_with(&silo, &new).await);
}

#[test]
fn the_dates_are_those_of_the_path_to_the_authority() {
    let year = |year| SystemTime::from(date_time_ymd(year, 1, 1));
    let authority = |start, end, signer: Option<&Authority>| {
        let (mut params, key) = (Authority::params(), KeyPair::generate().unwrap());
        (params.not_before, params.not_after) = (year(start).into(), year(end).into());
        Authority(match signer {
            Some(signer) => CertifiedIssuer::signed_by(params, key, &signer.0).unwrap(),
            None => CertifiedIssuer::self_signed(params, key).unwrap(),
        })
    };
    let root = authority(2000, 2400, None);
    let bundle = [&authority(2000, 2100, None), &root, &authority(2000, 2900, None)];
    let bundle = bundle.map(|authority| authority.0.pem()).concat();
    let unneeded = authority(2000, 2001, Some(&root));
    for (middle_ends, expected) in [(2200, [2005, 2200]), (2350, [1975, 2300])] {
        let middle = authority(2005, middle_ends, Some(&root));
        let (own, key) =
            middle.issue("silo", |params| params.not_after = date_time_ymd(2300, 1, 1));
        let chain = own + &unneeded.0.pem() + &middle.0.pem();
        let identity = Identity::from_pem(&bundle, chain, key).unwrap();
        assert_eq!([identity.valid_from(), identity.expires_at()], expected.map(year));
        assert_eq!(identity.authority_expires_at(), year(2400));
    }
}
