//! What can go wrong with a request, and how HTTP says it.

use actors_core::prelude::*;
use actors_examples::inventory::OutOfStock;
use axum::{
    http::{StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
};

#[derive(Debug)]
pub(crate) enum ShopError {
    NoSuch(&'static str),
    EmptyCart,
    OutOfStock,
    /// The bank got the charge for this order, or may yet, and has not answered.
    MaybePaid(u32),
    Database(rusqlite::Error),
    Call(AskError),
}

impl IntoResponse for ShopError {
    fn into_response(self) -> Response {
        let (status, text) = match self {
            Self::NoSuch(thing) => (StatusCode::NOT_FOUND, format!("there is no such {thing}")),
            Self::EmptyCart => (StatusCode::CONFLICT, "the cart is empty".into()),
            Self::OutOfStock => (StatusCode::CONFLICT, "there is not enough in stock".into()),
            Self::MaybePaid(order) => {
                (StatusCode::GATEWAY_TIMEOUT, format!("the bank has not confirmed order {order}"))
            }
            Self::Database(error) => {
                eprintln!("the record of orders failed: {error}");
                (StatusCode::INTERNAL_SERVER_ERROR, "the record of orders failed".into())
            }
            Self::Call(error) => {
                // The whole text may hold a panic's message, which is not for customers.
                eprintln!("{error}");
                let status = StatusCode::from_u16(error.http_status());
                (status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), error.kind().to_string())
            }
        };
        let retry = (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(RETRY_AFTER, "1")]);
        (status, retry, text).into_response()
    }
}

impl From<AskError> for ShopError {
    fn from(error: AskError) -> Self {
        Self::Call(error)
    }
}

impl From<OutOfStock> for ShopError {
    fn from(_: OutOfStock) -> Self {
        Self::OutOfStock
    }
}

impl From<rusqlite::Error> for ShopError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error)
    }
}
