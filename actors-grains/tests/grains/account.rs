//! The grain that most tests use.

use std::time::Duration;

use actors_grains::{SiloBuilder, prelude::*};
use tokio::time::sleep;

use crate::rig::{Log, Rig, blow_up};

#[derive(Actor, Grain)]
#[grain(name = "account")]
pub(crate) struct Account {
    #[state]
    balance: Stored<i64>,
    log: Log,
    waiting: Vec<Reply<i64>>,
}

#[handlers]
impl Account {
    #[on_start]
    fn start(&mut self) {
        self.log.note("start");
    }

    #[on_stop]
    fn finish(&mut self) {
        self.log.note("stop");
    }

    #[on_error]
    fn failed(&mut self, _failure: &Failure) -> Directive {
        Directive::Resume
    }

    pub(crate) fn add(&mut self, amount: i64) -> i64 {
        *self.balance += amount;
        *self.balance
    }

    pub(crate) fn get(&self) -> i64 {
        *self.balance
    }

    pub(crate) fn activation(&self, cx: &Context<Self>) -> String {
        cx.id().to_string()
    }

    pub(crate) fn clear(&mut self) {
        Stored::delete(&mut self.balance);
    }

    pub(crate) fn replace(&mut self, balance: i64) {
        self.balance = Stored::new(balance);
    }

    pub(crate) async fn replace_and_save(&mut self, balance: i64) -> Result<(), AskError> {
        self.balance = Stored::new(balance);
        self.balance.save().await
    }

    pub(crate) fn spoil(&mut self) {
        *self.balance = -1;
        blow_up()
    }

    pub(crate) fn stumble(&self) {
        blow_up()
    }

    pub(crate) fn stumble_before_a_change(&mut self) {
        blow_up()
    }

    pub(crate) fn add_and_refuse(&mut self, amount: i64) -> Result<(), String> {
        *self.balance += amount;
        Err("refused".into())
    }

    pub(crate) async fn add_slowly(&mut self, amount: i64, time: Duration) -> i64 {
        *self.balance += amount;
        sleep(time).await;
        *self.balance
    }

    pub(crate) async fn add_and_save(&mut self, amount: i64) {
        *self.balance += amount;
        let saved = self.balance.save().await;
        self.log.note(format!("saved: {:?}", saved.map_err(|error| error.kind())));
    }

    pub(crate) async fn pay(
        &mut self,
        to: String,
        after: Duration,
        cx: &Context<Self>,
    ) -> Result<i64, AskError> {
        if !after.is_zero() {
            sleep(after).await;
        }
        cx.grain::<Self>(to).add(1).await
    }

    /// Asks each key in turn, each from the turn of the one before.
    pub(crate) async fn relay(
        &mut self,
        mut keys: Vec<String>,
        cx: &Context<Self>,
    ) -> Result<(), AskError> {
        let Some(next) = keys.pop() else { return Ok(()) };
        cx.grain::<Self>(next).relay(keys).await?
    }

    pub(crate) fn leave(&mut self, cx: &Context<Self>) {
        cx.stop();
    }

    pub(crate) fn watch(&mut self, reply: Reply<i64>) {
        self.waiting.push(reply);
    }

    pub(crate) fn add_and_announce(&mut self, amount: i64) {
        *self.balance += amount;
        self.waiting.drain(..).for_each(|reply| reply.send(*self.balance));
    }

    pub(crate) fn tick_every(&mut self, period: Duration, cx: &Context<Self>) {
        cx.every(period, |me| me.tick());
    }

    fn tick(&mut self) {
        self.log.note("tick");
    }

    #[interleave]
    pub(crate) async fn get_slowly(&self, time: Duration) -> i64 {
        sleep(time).await;
        *self.balance
    }

    #[reentrant]
    pub(crate) async fn add_then_wait(this: &This<Self>, amount: i64, time: Duration) -> i64 {
        let balance = this.with(|me| me.add(amount)).await;
        if !time.is_zero() {
            sleep(time).await;
        }
        balance
    }

    #[reentrant]
    pub(crate) async fn spoil_reentrantly(this: &This<Self>) {
        this.with(|me| me.spoil()).await;
    }

    #[blocking]
    pub(crate) fn add_blocking(&mut self, amount: i64) -> i64 {
        self.add(amount)
    }

    #[blocking]
    pub(crate) fn spoil_blocking(&mut self) {
        self.spoil();
    }
}

pub(crate) fn builder(store: &Rig, log: &Log) -> SiloBuilder {
    let log = log.clone();
    let factory = move |balance, _: &_| Account { balance, log: log.clone(), waiting: Vec::new() };
    Silo::builder().store(store.clone()).grain::<Account>(factory)
}

pub(crate) struct Bank {
    pub(crate) silo: Silo,
    pub(crate) store: Rig,
    pub(crate) log: Log,
    /// The account with the key "a".
    pub(crate) a: AccountHandle,
}

impl Bank {
    pub(crate) async fn open() -> Self {
        Self::with(|builder| builder).await
    }

    pub(crate) async fn with(adjust: impl FnOnce(SiloBuilder) -> SiloBuilder) -> Self {
        let (store, log) = Default::default();
        let silo = adjust(builder(&store, &log)).start().await.unwrap();
        Self { a: silo.grain::<Account>("a"), silo, store, log }
    }

    pub(crate) fn account(&self, key: impl ToString) -> AccountHandle {
        self.silo.grain::<Account>(key.to_string())
    }

    pub(crate) async fn stored(&self, key: &str) -> Option<i64> {
        self.store.number("account", key).await
    }

    pub(crate) fn active(&self) -> Vec<String> {
        let mut keys = self.silo.active::<Account>();
        keys.sort();
        keys
    }
}
