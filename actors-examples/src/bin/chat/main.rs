//! A chat server on axum's websockets. `docs/services.md` shows how to use it.

mod bot;
mod connection;
mod event;
mod history;
mod room;
mod routes;

use std::{env, error::Error, io, path::PathBuf, process::ExitCode};

use actors_grains::prelude::*;
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
};

use crate::{
    bot::Bot,
    history::History,
    room::Room,
    routes::{Chat, router},
};

const USAGE: &str = "usage: chat [FILE [IP:PORT]]";
/// What the system may keep for a client that does not read. By default that grows to megabytes.
const SEND_BUFFER: u32 = 32 * 1024;

async fn run(file: PathBuf, address: &str) -> Result<(), Box<dyn Error>> {
    let listener = listen(address).map_err(|error| format!("{address}: {error}"))?;

    // Each part is added after those that it calls, so it stops before them.
    let root = Supervisor::new(Strategy::OneForOne);
    let history = History::supervise(move || History::open(&file));
    let history = root.child(history.options(Options::new().own_thread())).await?;
    let bot = root.child(Bot::supervise(Bot::default)).await?;
    let rooms = Silo::builder().grain::<Room>(move |(), _| Room::new(history.clone()));
    let rooms = rooms.start_under(&root).await?;
    let connections = root.group();

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    println!("listening: http://{}", listener.local_addr()?);
    tokio::select! {
        served = axum::serve(listener, router(Chat { rooms, bot, connections })) => served?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _failed = root.stopped() => {}
    }

    let report = root.stop().await;
    println!("stopped: {report}");
    if report.is_clean() { Ok(()) } else { Err("it did not stop cleanly".into()) }
}

fn listen(address: &str) -> Result<TcpListener, Box<dyn Error>> {
    let address: std::net::SocketAddr = address.parse()?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.set_send_buffer_size(SEND_BUFFER)?;
    socket.bind(address)?;
    Ok(socket.listen(1024)?)
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let mut arguments = env::args_os().skip(1);
    let file = arguments.next().unwrap_or("chat.db".into());
    let address = arguments.next().unwrap_or("127.0.0.1:3000".into());
    let outcome = if arguments.next().is_some() || file.to_string_lossy().starts_with('-') {
        Err(USAGE.into())
    } else {
        run(file.into(), &address.to_string_lossy()).await
    };
    outcome.map_or_else(
        |error| {
            eprintln!("chat: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
