//! A mock bank on loopback. It reads one order number a line, books it, and sends it back as a receipt.

use std::{io, net::SocketAddr, time::Duration};

use futures::{SinkExt, StreamExt, TryStreamExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::codec::{Framed, LinesCodec, LinesCodecError};

type Connection = Framed<TcpStream, LinesCodec>;

pub(super) fn codec() -> LinesCodec {
    LinesCodec::new_with_max_length(64)
}

/// Opens the bank. With a `cut_at`, it cuts its first connection once that many charges are in flight.
pub async fn open(mut cut_at: Option<usize>) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            println!("bank: connected");
            let connection = Framed::new(socket, codec());
            let outcome = match cut_at.take() {
                Some(count) => break_down(connection, count).await,
                None => serve(connection).await,
            };
            if let Err(error) = outcome {
                println!("bank: {error}");
            }
        }
    });
    Ok(address)
}

/// Answers 40% of the charges, books another 30% in silence, and loses the rest.
async fn break_down(mut connection: Connection, count: usize) -> Result<(), LinesCodecError> {
    let orders: Vec<_> = connection.by_ref().take(count).try_collect().await?;
    for (place, order) in orders.into_iter().enumerate().take(count * 7 / 10) {
        println!("booked: {order}");
        if place < count * 4 / 10 {
            connection.send(order).await?;
        }
    }
    // Closing with unread input would reset the connection, and could lose the receipts too.
    SinkExt::<String>::close(&mut connection).await?;
    connection.try_for_each(|_lost| std::future::ready(Ok(()))).await
}

async fn serve(connection: Connection) -> Result<(), LinesCodecError> {
    let (receipts, orders) = connection.split();
    let book = |order: String| async move {
        tokio::time::sleep(Duration::from_millis(20)).await;
        println!("booked: {order}");
        Ok(order)
    };
    orders.map_ok(book).try_buffer_unordered(1000).forward(receipts).await
}
