//! What a failing tick logs and counts.

use actors_core::__private::telemetry::Count;
use actors_grains::prelude::*;
use tokio::time::sleep;

use crate::{capture::Capture, rig::*};

#[derive(Actor, Grain)]
#[grain(key = (String, u32))]
struct Faulty;

#[handlers]
impl Faulty {
    async fn set(&mut self, cx: &Context<Self>) {
        cx.remind("bill", Schedule::after(secs(1))).await.unwrap();
    }

    #[on_reminder]
    fn due(&mut self) -> Result<(), &'static str> {
        Err("not now")
    }
}

#[tokio::test(start_paused = true)]
async fn every_failed_tick_is_counted_and_ten_a_second_are_logged_with_their_grain() {
    let capture = Capture::start();
    let store = Rig::default();
    let silo = Silo::builder().store(store.clone()).grain(|(), _| Faulty).start().await.unwrap();
    for number in 0..50_u32 {
        silo.grain::<Faulty>(("shop".to_owned(), number)).set().await.unwrap();
    }
    store.next(Op::Reminders, Mishap::Fail);
    sleep(millis(1900)).await;
    assert_eq!(capture.count(Count::TickFailure), 50);
    for (event, times) in [("tick failed", 10), ("tick not recorded", 1)] {
        capture.assert_logged(event, times, &["Faulty", "shop", "bill"]);
    }
}
