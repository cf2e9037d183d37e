use actors_core::prelude::*;

#[derive(Actor)]
struct Shop(String);

#[handlers]
impl Shop {
    fn consume(self) {}
    fn boxed(self: Box<Self>) {}
    fn fill(&self, _out: &mut Vec<u8>) {}
    fn show(&self, _item: impl ToString) {}
    fn name(&self) -> &str {
        &self.0
    }
    fn generic<T: Default>(&self) -> T {
        T::default()
    }
    fn bounded(&self) where Self: Sized {}
    fn nested(&self, _name: Option<&str>) {}
    fn object(&self, _item: &dyn ToString) {}
    fn opaque(&self) -> impl Iterator<Item = u8> {
        0..1
    }
    fn never(&self) -> ! {
        panic!()
    }
    unsafe fn risky(&self) {}
    fn exclusive(&self, _cx: &mut Context<Self>) {}
    fn twice(&self, _a: &Context<Self>, _b: &Context<Self>) {}
    fn add_1(&self) {}
    fn add1(&self) {}
}

async fn call_sites(shop: ShopHandle) -> Result<(), AskError> {
    shop.consume().await?;
    shop.fill(&mut Vec::new()).tell().await?;
    shop.show(1).await?;
    let _: usize = shop.name().await?.len();
    let _: u8 = shop.generic().await?;
    shop.nested(Some("a")).await?;
    shop.opaque().await?.count();
    shop.exclusive().await?;
    shop.add1().await?;
    shop.add_1().await
}

fn main() {
    tokio::spawn(call_sites(Shop(String::new()).spawn()));
}
