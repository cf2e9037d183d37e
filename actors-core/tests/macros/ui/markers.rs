use actors_core::prelude::*;

#[derive(Actor)]
struct Marked;

#[handlers]
impl Marked {
    #[on_start]
    fn start(&mut self, _port: u16) {}

    #[on_start]
    fn start_again(&mut self) {}

    #[on_stop]
    #[on_error]
    #[skip_abandoned]
    fn finish(&mut self, _reason: StopReason) {}

    #[on_error]
    fn failed(&mut self, _failure: &Failure) {}

    #[blocking]
    async fn both(&mut self) {}

    #[blocking(pool)]
    #[blocking]
    fn twice(&mut self) {}

    #[blocking]
    fn no_receiver() {}
}

#[derive(Actor)]
struct Returns;

#[handlers]
impl Returns {
    #[on_start]
    fn start(&mut self) -> u8 {
        0
    }

    #[on_error]
    fn failed(&mut self) -> bool {
        true
    }
}

fn main() {
    let _ = Marked.spawn().both().try_tell();
}
