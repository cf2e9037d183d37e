use actors_core::prelude::*;
use std::{thread, time::Duration};

#[derive(Actor)]
struct Slow;

#[handlers]
impl Slow {
    #[on_start]
    fn start(&mut self) {
        std::thread::sleep(Duration::ZERO);
    }

    async fn nested(&mut self) {
        async { thread::sleep(Duration::ZERO) }.await;
        tokio::join!(async { futures::executor::block_on(async {}) });
    }

    fn calls(&mut self, other: SlowHandle, runtime: tokio::runtime::Handle) {
        runtime.block_on(async {});
        assert!(other.nested().blocking_ask().is_ok());
        println!("{:?}", other.nested().blocking_tell());
    }
}

fn main() {
    let _ = Slow.spawn().nested().try_tell();
}
