//! A throwaway authority, and a certificate from it for each process.

use std::{fs, path::Path};

use actors_cluster::Identity;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::Result;

pub(crate) fn generate<'a>(folder: &Path, names: impl IntoIterator<Item = &'a str>) -> Result {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "the bank's authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    fs::write(folder.join("authority.crt"), authority.pem())?;

    for name in names {
        // Peers expect the host that a silo advertises.
        let mut request = CertificateParams::new(["127.0.0.1".to_owned()])?;
        request.distinguished_name.push(DnType::CommonName, name);
        let (key, file) = (KeyPair::generate()?, folder.join(name));
        fs::write(file.with_extension("crt"), request.signed_by(&key, &authority)?.pem())?;
        fs::write(file.with_extension("key"), key.serialize_pem())?;
    }
    Ok(())
}

pub(crate) fn identity(folder: &Path, name: &str) -> Result<Identity> {
    let [certificate, key] = ["crt", "key"].map(|end| folder.join(name).with_extension(end));
    Ok(Identity::from_files(folder.join("authority.crt"), certificate, key)?)
}
