//! For scripts/install-check: a call over TLS, in a program that chooses rustls's provider itself.

use actors_cluster::prelude::*;

#[derive(Actor, Grain)]
#[grain(name = "echo")]
struct Echo;

#[handlers]
impl Echo {
    fn echo(&self, number: u8) -> u8 {
        number
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let identity = Identity::from_files("ca.crt", "silo.crt", "silo.key")?;
    let membership = MemoryMembership::new();
    let cluster = || Cluster::new("check", membership.clone()).tls(identity.clone());
    let silo = Silo::builder()
        .cluster(cluster().listen(([127, 0, 0, 1], 0)))
        .grain::<Echo>(|(), _cx| Echo)
        .start()
        .await?;
    assert_eq!(Client::connect(cluster()).await?.grain::<Echo>("key").echo(7).await?, 7);

    // This panics if rustls was built with two providers.
    #[cfg(feature = "own-tls")]
    #[allow(deprecated)]
    let _ = rustls::ClientConfig::builder();
    Ok(silo.shutdown().await?)
}
