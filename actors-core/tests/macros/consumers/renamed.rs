//! Knows `actors-core` as `troupe`.

#[derive(troupe::Actor)]
#[actor(crate = troupe, overflow = reject)]
pub struct Echo;

#[troupe::handlers(crate = troupe)]
impl Echo {
    #[on_stop]
    fn finish(&mut self, _: &troupe::StopReason) {}

    #[cfg(not(test))]
    pub async fn echo(&self, text: &str) -> String {
        text.to_owned()
    }
}

pub fn call(echo: &EchoHandle) -> troupe::Call<Echo, String> {
    echo.echo("hello")
}
