//! The HTTP interface.

use actors_examples::inventory::{Items, SKUS};
use actors_grains::prelude::*;
use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::{get, post, put},
};

use crate::{
    cart::{Cart, Till},
    error::ShopError,
    feed::Feed,
};

type Result<T> = std::result::Result<T, ShopError>;

#[derive(Clone)]
pub(crate) struct Shop {
    pub(crate) silo: Silo,
    pub(crate) till: Till,
}

pub(crate) fn router(shop: Shop, feed: Feed) -> Router {
    Router::new()
        .route("/stock/{sku}", get(stock).post(restock))
        .route("/carts/{customer}", get(cart))
        .route("/carts/{customer}/items/{sku}", put(set_quantity))
        .route("/carts/{customer}/checkout", post(checkout))
        .route("/orders/{order}", get(order))
        .route("/feed", get(|| async { feed.follow() }))
        .route("/actors", get(|| async { Snapshot::take().to_string() }))
        .with_state(shop)
}

fn known(sku: String) -> Result<String> {
    SKUS.contains(&sku.as_str()).then_some(sku).ok_or(ShopError::NoSuch("product"))
}

async fn stock(shop: State<Shop>, Path(sku): Path<String>) -> Result<Json<u64>> {
    Ok(Json(shop.till.inventory.stock(&known(sku)?).await?))
}

async fn restock(shop: State<Shop>, Path(sku): Path<String>, Json(units): Json<u16>) -> Result<()> {
    Ok(shop.till.inventory.restock(known(sku)?, units.into()).await?)
}

async fn cart(shop: State<Shop>, Path(customer): Path<u32>) -> Result<Json<Items>> {
    Ok(Json(shop.silo.grain::<Cart>(customer).contents().await?))
}

async fn set_quantity(
    shop: State<Shop>,
    Path((customer, sku)): Path<(u32, String)>,
    Json(units): Json<u16>,
) -> Result<()> {
    Ok(shop.silo.grain::<Cart>(customer).set(known(sku)?, units.into()).await?)
}

async fn checkout(shop: State<Shop>, Path(customer): Path<u32>) -> Result<(StatusCode, Json<u32>)> {
    Ok((StatusCode::CREATED, Json(shop.silo.grain::<Cart>(customer).checkout().await??)))
}

async fn order(shop: State<Shop>, Path(order): Path<u32>) -> Result<String> {
    shop.till.audit.status(order).await??.ok_or(ShopError::NoSuch("order"))
}
