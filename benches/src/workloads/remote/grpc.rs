//! tonic: one unary method. What its code generator would write is spelled out, which spares `protoc`.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use tonic::{
    Request, Response, Status,
    body::Body,
    codegen::http,
    transport::{
        Certificate, Channel, ClientTlsConfig, Identity, Server, ServerTlsConfig,
        server::TcpIncoming,
    },
};
use tonic_prost::ProstCodec;
use tower::service_fn;

use super::{Certificates, Remote};

#[derive(Clone, prost::Message)]
struct Add {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(uint64, tag = "2")]
    amount: u64,
}

pub(super) struct Grpc(tonic::client::Grpc<Channel>);

fn parse(
    Certificates { authority, certificate, key, .. }: Certificates,
) -> (Certificate, Identity) {
    (Certificate::from_pem(authority), Identity::from_pem(certificate, key))
}

impl Remote for Grpc {
    const NAME: &str = "tonic";

    async fn serve(certificates: Certificates) -> u16 {
        let counts = Arc::new(Mutex::new(HashMap::<String, u64>::new()));
        let add = service_fn(move |request: Request<Add>| {
            let (Add { key, amount }, mut counts) =
                (request.into_inner(), counts.lock().expect("no panic"));
            let count = counts.entry(key).or_default();
            *count += amount;
            std::future::ready(Ok::<_, Status>(Response::new(*count)))
        });
        let service = service_fn(move |request: http::Request<Body>| {
            let add = add.clone();
            async move {
                Ok::<_, Infallible>(
                    tonic::server::Grpc::new(ProstCodec::default()).unary(add, request).await,
                )
            }
        });
        let (authority, identity) = parse(certificates);
        let tls = ServerTlsConfig::new().identity(identity).client_ca_root(authority);
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).expect("a port is free");
        let port = incoming.local_addr().expect("it is bound").port();
        let server = Server::builder().tls_config(tls).expect("the certificates fit");
        tokio::spawn(server.serve_with_incoming(service, incoming.with_nodelay(Some(true))));
        port
    }

    async fn connect(certificates: Certificates, port: u16) -> Self {
        let (authority, identity) = parse(certificates);
        let tls = ClientTlsConfig::new().ca_certificate(authority).identity(identity);
        let endpoint =
            Channel::from_shared(format!("https://127.0.0.1:{port}")).expect("it is a URL");
        let endpoint = endpoint.tls_config(tls).expect("the certificates fit");
        let channel = endpoint.timeout(Duration::from_secs(30)).connect().await;
        Self(tonic::client::Grpc::new(channel.expect("the server answers")))
    }

    fn share(&mut self) -> Self {
        Self(self.0.clone())
    }

    async fn add_one(&mut self, key: &str) -> u64 {
        self.0.ready().await.expect("the channel is open");
        let request = Request::new(Add { key: key.to_owned(), amount: 1 });
        let path = http::uri::PathAndQuery::from_static("/Counts/Add");
        self.0
            .unary(request, path, ProstCodec::default())
            .await
            .expect("the server replies")
            .into_inner()
    }
}
