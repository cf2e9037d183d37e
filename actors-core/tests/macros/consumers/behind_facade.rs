//! Reaches `actors-core` only through another crate.

#[derive(facade::actors::Actor)]
#[actor(crate = facade::actors, overflow = reject)]
pub struct Echo;

#[facade::actors::handlers(crate = facade::actors)]
impl Echo {
    #[on_stop]
    fn finish(&mut self, _: &facade::actors::StopReason) {}

    #[cfg(not(test))]
    pub async fn echo(&self, text: &str) -> String {
        text.to_owned()
    }
}

pub fn call(echo: &EchoHandle) -> facade::actors::Call<Echo, String> {
    echo.echo("hello")
}
