//! Copies a SQLite store into an empty PostgreSQL database.

use std::{env, error::Error, fs};

use actors_grains::{prelude::*, store};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [file, url] = &Vec::from_iter(env::args().skip(1))[..] else {
        return Err("usage: copy-store SQLITE_FILE POSTGRES_URL".into());
    };
    // Opening would create it, and the copy of an empty store succeeds.
    fs::metadata(file).map_err(|error| format!("{file}: {error}"))?;
    let (from, to) = (SqliteStore::open(file).await?, PostgresStore::connect(url).await?);
    println!("{:?}", store::copy(&from, &to).await?);
    Ok(())
}
