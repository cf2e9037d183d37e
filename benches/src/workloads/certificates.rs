//! An authority and one certificate for 127.0.0.1, which both ends use.

use std::{fs, path::Path};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::run::Result;

const FILES: [&str; 3] = ["authority.pem", "certificate.pem", "key.pem"];

pub(super) struct Certificates {
    pub(super) authority: String,
    pub(super) certificate: String,
    pub(super) key: String,
    /// Unique to the folder, so that no cluster finds the dead members of an earlier one.
    pub(super) cluster: String,
}

impl Certificates {
    pub(super) fn create(folder: &Path) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let certificate =
            CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &authority)?;
        for (file, pem) in
            FILES.into_iter().zip([authority.pem(), certificate.pem(), key.serialize_pem()])
        {
            fs::write(folder.join(file), pem)?;
        }
        Self::read(folder)
    }

    pub(super) fn read(folder: &Path) -> Result<Self> {
        let [authority, certificate, key] = FILES.map(|file| fs::read_to_string(folder.join(file)));
        let cluster = folder.file_name().ok_or("the folder has no name")?.to_string_lossy().into();
        Ok(Self { authority: authority?, certificate: certificate?, key: key?, cluster })
    }
}
