//! Which cryptography TLS uses.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The provider that the program has installed, or else one that rustls was built with: ring, or
/// failing that aws-lc-rs. It installs nothing.
///
/// # Errors
///
/// If there is none.
pub fn provider() -> Result<Arc<CryptoProvider>, String> {
    CryptoProvider::get_default().cloned().or_else(|| built_in().map(Arc::new)).ok_or_else(|| {
        "TLS has no cryptography: depend on rustls with its feature `aws_lc_rs` or `ring`, or \
         call `CryptoProvider::install_default` first"
            .into()
    })
}

/// rustls's own choice panics unless it has exactly one provider, and `cfg` cannot see another
/// crate's features. But a glob import hides an outer name only if it has that name itself.
#[allow(unused_imports, clippy::useless_conversion, reason = "both depend on rustls's features")]
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
fn built_in() -> Option<CryptoProvider> {
    use self::{absent as aws_lc_rs, absent as ring};
    {
        use rustls::crypto::*;
        Option::from(ring::default_provider()).or_else(|| aws_lc_rs::default_provider().into())
    }
}

mod absent {
    #[allow(dead_code, reason = "rustls may have both providers")]
    pub(super) fn default_provider() -> Option<super::CryptoProvider> {
        None
    }
}
