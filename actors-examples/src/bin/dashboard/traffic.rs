//! The calls that keep the shop busy. A call that fails is the dashboard's to show.

use std::time::{Duration, Instant};

use actors_grains::prelude::*;
use tokio::time::{MissedTickBehavior, interval};

use crate::{
    grains::{Customer, Product},
    plain::Shop,
};

const HOT_PRODUCT: &str = "espresso-machine";
const TICKS_PER_SECOND: u64 = 50;

fn any_product() -> String {
    format!("mug-{}", fastrand::u32(..300))
}

pub(crate) async fn run(shop: Shop, silo: Silo) -> Result<(), AskError> {
    // Its message fails each time that it is tried.
    silo.grain::<Customer>(0).order("gift-card".into(), 0).await?;

    let (began, mut ticks) =
        (Instant::now(), interval(Duration::from_millis(1000 / TICKS_PER_SECOND)));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    for tick in 0.. {
        ticks.tick().await;
        let wave = 1.0 + (began.elapsed().as_secs_f64() / 6.0).sin() / 3.0;
        for _ in 0..(20.0 * wave) as u32 {
            _ = silo.grain::<Product>(HOT_PRODUCT).view().try_tell();
        }
        for _ in 0..5 {
            _ = silo.grain::<Product>(any_product()).view().try_tell();
        }
        _ = silo.grain::<Customer>(fastrand::u32(..200)).order(any_product(), 1).try_tell();
        _ = shop.payments.charge().try_tell();
        if tick % (TICKS_PER_SECOND / 2) == 0 {
            _ = shop.shipping.ship().try_tell();
        }
        if tick % (30 * TICKS_PER_SECOND) == 0 {
            _ = shop.reports.render().try_tell();
        }
    }
    Ok(())
}
