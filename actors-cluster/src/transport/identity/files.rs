//! The three files of an identity, which another program may be rewriting as they are read.

use std::{
    path::{self, Path, PathBuf},
    thread,
    time::Duration,
};

use actors_grains::__private::tls;

use super::{Credentials, IdentityError, Name, credentials};

const ROLES: [&str; 3] = ["authority", "certificate", "key"];
/// How long changed files must stay as they are. A bundle that is cut off between two authorities
/// looks whole, and a swap of Kubernetes' symlinks can fall between two reads.
const SETTLING: Duration = Duration::from_millis(50);
/// If the files have not settled by then, the old certificates stay until the next heartbeat.
const MAX_READS: usize = 4;

type Contents = [Vec<u8>; 3];

pub(super) struct Files {
    paths: [PathBuf; 3],
    in_use: Contents,
}

impl Files {
    /// Keeps no files if one is a pipe, which can be read only once.
    pub(super) fn open(paths: [&Path; 3]) -> Result<(Option<Self>, Credentials), IdentityError> {
        for (role, path) in ROLES.iter().zip(paths) {
            if path.to_string_lossy().contains("-----BEGIN") {
                let advice = format!("the {role} is PEM text, not a path: use `from_pem`");
                return Err(IdentityError(advice));
            }
        }
        // The program may change its directory. Symlinks stay unresolved, since a renewal moves them.
        let paths = paths.map(|given| path::absolute(given).unwrap_or_else(|_| given.into()));
        let mut in_use = read(&paths)?;
        if paths.iter().any(|path| path.metadata().is_ok_and(|metadata| !metadata.is_file())) {
            return Ok((None, credentials(&in_use)?));
        }
        let credentials = credentials(&in_use).or_else(|_| {
            in_use = settled(read(&paths), || read(&paths))?;
            credentials(&in_use)
        })?;
        Ok((Some(Self { paths, in_use }), credentials))
    }

    /// What the files hold now, unless that is in use already.
    pub(super) fn renewed(
        &mut self,
        name: Option<&Name>,
    ) -> Result<Option<Credentials>, IdentityError> {
        let contents = match read(&self.paths) {
            Ok(same) if same == self.in_use => return Ok(None),
            first => settled(first, || read(&self.paths))?,
        };
        if contents == self.in_use {
            return Ok(None);
        }
        let credentials = credentials(&contents)?;
        name.map_or(Ok(()), |name| credentials.check_name(name))?;
        self.in_use = contents;
        Ok(Some(credentials))
    }
}

fn read(paths: &[PathBuf; 3]) -> Result<Contents, IdentityError> {
    let [authority, certificate, key] =
        [0, 1, 2].map(|index| tls::read_file(ROLES[index], &paths[index]).map_err(IdentityError));
    Ok([authority?, certificate?, key?])
}

/// Reads until two reads in a row agree, or both fail.
fn settled(
    mut last: Result<Contents, IdentityError>,
    mut read: impl FnMut() -> Result<Contents, IdentityError>,
) -> Result<Contents, IdentityError> {
    for _ in 1..MAX_READS {
        thread::sleep(SETTLING);
        let next = read();
        if next.as_ref().ok() == last.as_ref().ok() {
            return next;
        }
        last = next;
    }
    Err(IdentityError("the certificate files keep changing".into()))
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn changed_files_must_stand_for_50_ms_within_4_reads() {
        let contents = |byte: u8| Ok([vec![byte], vec![], vec![]]);
        let outcome = |later: [u8; 3]| {
            let mut later = later.into_iter();
            settled(contents(0), || contents(later.next().unwrap())).map(|read| read[0][0]).ok()
        };
        let began = Instant::now();
        assert_eq!(outcome([0, 1, 1]), Some(0));
        assert!(began.elapsed() >= Duration::from_millis(50));
        assert_eq!(outcome([1, 2, 2]), Some(2));
        assert_eq!(outcome([1, 2, 3]), None);
    }
}
