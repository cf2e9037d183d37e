use actors_core::prelude::*;

#[derive(Actor)]
#[actor(mailbx = 1, mailbox = 0, overflow = drop, throughput = -1, on_block)]
#[actor(ask_timeout = 5, throughput_deadline = "5 parsecs", block_threshold = "10us")]
#[actor(mailbox = 2, crate = "actors_core")]
#[actor]
struct Wrong {
    #[actor(mailbox = 1)]
    field: u8,
}

#[handlers(mailbox = 1)]
impl Wrong {
    fn get(&self) -> u8 {
        self.field
    }
}

#[derive(Actor)]
#[actor(mailbox = 1_000_000_001, ask_timeout = "30", block_threshold = "99999999999999999999s")]
union Overlap {
    _byte: u8,
}

#[handlers]
impl Overlap {}

fn main() {
    let _ = Wrong { field: 0 }.spawn().get().try_tell();
}
