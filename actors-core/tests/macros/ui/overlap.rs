use actors_core::prelude::*;

#[derive(Actor)]
struct Account;

#[handlers]
impl Account {
    #[interleave]
    async fn exclusive(&mut self) {}

    #[interleave]
    #[blocking]
    fn two_places(&self) {}

    #[interleave]
    async fn interleaved_this(_this: &This<Self>) {}

    #[reentrant]
    async fn borrows(&mut self) {}

    #[reentrant]
    async fn no_actor(_amount: u32) {}

    #[reentrant]
    fn never_awaits(_this: &This<Self>) {}

    #[reentrant]
    async fn owns(_this: This<Self>) {}

    async fn unmarked(&self, _this: &This<Self>) {}

    #[on_start]
    #[interleave]
    async fn start(&self) {}
}

#[derive(Actor)]
struct Unshared(std::cell::Cell<u8>);

#[handlers]
impl Unshared {
    #[interleave]
    fn read(&self) -> u8 {
        self.0.get()
    }
}

fn main() {
    let account = Account.spawn();
    let _ = (account.exclusive(), account.borrows(), account.no_actor(1), account.owns());
}
