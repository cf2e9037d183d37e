//! Serves the transfers of the `bank` example over HTTP. A request with an `Idempotency-Key` is safe to repeat.
//!
//! ```text
//! curl localhost:8080/accounts/3/transfers --json '{"payee": 4, "cents": 250}' -H 'Idempotency-Key: rent-may'
//! ```

use std::{env, error::Error};

use actors_examples::bank::{self, Account, AccountId, TransferError};
use actors_grains::prelude::*;
use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde::Deserialize;
use tokio::{net::TcpListener, signal::ctrl_c};

const LONGEST_KEY: usize = 255;

#[derive(Deserialize)]
struct Transfer {
    payee: AccountId,
    cents: u64,
}

/// Answers with the number of the payer's entry.
async fn transfer(
    State(silo): State<Silo>,
    Path(payer): Path<AccountId>,
    headers: HeaderMap,
    Json(Transfer { payee, cents }): Json<Transfer>,
) -> (StatusCode, String) {
    let call = silo.grain::<Account>(payer).transfer(payee, cents);
    let outcome = match headers.get("idempotency-key").map(|key| key.to_str()) {
        None => call.await,
        Some(Ok(key)) if (1..=LONGEST_KEY).contains(&key.len()) => call.once(key).await,
        Some(_) => {
            return (
                StatusCode::BAD_REQUEST,
                format!("a key has 1 to {LONGEST_KEY} ASCII characters"),
            );
        }
    };
    match outcome {
        Ok(Ok(number)) => (StatusCode::CREATED, number.to_string()),
        Ok(Err(error @ TransferError::NoSuchAccount(_))) => {
            (StatusCode::NOT_FOUND, error.to_string())
        }
        Ok(Err(error)) => (StatusCode::CONFLICT, error.to_string()),
        // With this handler and this store, nothing else is unsupported.
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            (StatusCode::UNPROCESSABLE_ENTITY, "the key belongs to another transfer".into())
        }
        Err(error) => (error.http_status().try_into().unwrap(), error.kind().to_string()),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let [file, address] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: bank-http FILE HOST:PORT".into());
    };
    let listener = TcpListener::bind(address).await?;
    bank::upgrade(SqliteStore::open(file).await?).await?;
    let silo =
        bank::register(Silo::builder().store(SqliteStore::open(file).await?)).start().await?;
    println!("listening: http://{}", listener.local_addr()?);
    let app = Router::new().route("/accounts/{payer}/transfers", post(transfer));
    let server = axum::serve(listener, app.with_state(silo.clone()));
    server.with_graceful_shutdown(async { _ = ctrl_c().await }).await?;
    Ok(silo.shutdown().await?)
}
