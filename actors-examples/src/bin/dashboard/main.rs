//! A small shop under steady traffic, with the dashboard on a thread of its own.
//!
//! There is something to find: one actor is stuck, one grain is hot, and one grain's inbox is paused.

mod grains;
mod plain;
mod traffic;

use std::{env, error::Error, io, panic, thread};

use actors_dashboard::Dashboard;
use actors_grains::prelude::*;
use axum::{Router, response::Redirect, routing::get};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    // The failures are meant, and are to be found on the page.
    panic::set_hook(Box::new(|_| {}));

    let address = env::args().nth(1).unwrap_or("127.0.0.1:0".into());
    let listener =
        std::net::TcpListener::bind(&address).map_err(|error| format!("{address}: {error}"))?;
    println!("listening: http://{}", listener.local_addr()?);

    let root = Supervisor::new(Strategy::OneForOne);
    let silo = grains::builder().start_under(&root).await?;
    let dashboard = Dashboard::new().admin(silo.admin()).show_contents().allow_changes();
    let app = Router::new()
        .route("/", get(Redirect::to("/dashboard")))
        .nest_service("/dashboard", dashboard);
    thread::spawn(move || serve(listener, app).inspect_err(|error| eprintln!("error: {error}")));

    let shop = plain::Shop::start(&root).await?;
    tokio::select! {
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        failed = traffic::run(shop, silo) => Ok(failed?),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn serve(listener: std::net::TcpListener, app: Router) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await
}
