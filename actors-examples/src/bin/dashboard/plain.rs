//! The plain actors. The printer gets stuck, and holds up the two that depend on it.

use std::{error::Error, time::Duration};

use actors_core::prelude::*;
use tokio::time::sleep;

#[derive(Actor)]
pub(crate) struct Printer;

#[handlers]
impl Printer {
    async fn print_label(&mut self) {
        // As a device that never answers would.
        std::future::pending().await
    }
}

#[derive(Actor)]
pub(crate) struct Warehouse(PrinterHandle);

#[handlers]
impl Warehouse {
    async fn pack(&mut self) -> Result<(), AskError> {
        self.0.print_label().no_timeout().await
    }
}

#[derive(Actor)]
pub(crate) struct Shipping(WarehouseHandle);

#[handlers]
impl Shipping {
    pub(crate) async fn ship(&mut self) -> Result<(), AskError> {
        self.0.pack().no_timeout().await?
    }
}

#[derive(Actor)]
pub(crate) struct Payments;

#[handlers]
impl Payments {
    pub(crate) async fn charge(&mut self) {
        sleep(Duration::from_millis(fastrand::u64(1..12))).await;
        assert!(fastrand::u32(..150) > 0, "the bank sent a reply that cannot be read");
    }
}

#[derive(Actor)]
pub(crate) struct Reports;

#[handlers]
impl Reports {
    // It should be `#[blocking]`.
    #[allow_blocking]
    pub(crate) fn render(&self) {
        std::thread::sleep(Duration::from_millis(160));
    }
}

pub(crate) struct Shop {
    pub(crate) shipping: ShippingHandle,
    pub(crate) payments: PaymentsHandle,
    pub(crate) reports: ReportsHandle,
}

impl Shop {
    pub(crate) async fn start(root: &Supervisor) -> Result<Self, Box<dyn Error>> {
        let pause = Duration::from_millis(100);
        let payments = Payments::supervise(|| Payments).no_limit().backoff(pause, pause);
        let payments = root.child(payments).await?;
        let reports = root.child(Reports::supervise(|| Reports)).await?;
        let delivery = root.supervisor(Strategy::RestForOne);
        let printer = delivery.child(Printer::supervise(|| Printer)).await?;
        let warehouse =
            delivery.child(Warehouse::supervise(move || Warehouse(printer.clone()))).await?;
        let shipping =
            delivery.child(Shipping::supervise(move || Shipping(warehouse.clone()))).await?;
        Ok(Self { shipping, payments, reports })
    }
}
